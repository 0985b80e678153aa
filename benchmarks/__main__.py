"""python -m benchmarks [NAME...]"""

import sys
import tempfile
from pathlib import Path

from benchmarks import cluster, files
from benchmarks.measure import row

BENCHMARKS = {
    each.__name__: each
    for each in (
        files.dumps,
        files.pools,
        files.startup,
        files.html,
        cluster.live,
        cluster.admission,
    )
}

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
row("Work", "Tool", "Result")
row("---", "---", "---")
for name in sys.argv[1:] or BENCHMARKS:
    with tempfile.TemporaryDirectory() as folder:
        BENCHMARKS[name](Path(folder))

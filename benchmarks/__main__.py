"""python -m benchmarks [NAME...]"""

import compileall
import sys
import tempfile
from pathlib import Path

import auditor
from benchmarks import (
    access,
    cliffs,
    cluster,
    files,
    growth,
    history,
    live,
    repositories,
    scale,
    watch,
)
from benchmarks.measure import row

BENCHMARKS = {
    each.__name__: each
    for each in (
        scale.scale,
        files.dumps,
        growth.growth,
        files.pools,
        access.access,
        access.access_growth,
        cliffs.cliffs,
        repositories.repositories,
        files.startup,
        files.html,
        history.audit_log,
        history.year,
        live.live,
        watch.watch,
        watch.watch_memory,
        cluster.admission,
    )
}

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
compileall.compile_dir(Path(auditor.__file__).parent, quiet=1)  # as pip does when it installs
row("Work", "Tool", "Result")
row("---", "---", "---")
for name in sys.argv[1:] or BENCHMARKS:
    with tempfile.TemporaryDirectory() as folder:
        BENCHMARKS[name](Path(folder))

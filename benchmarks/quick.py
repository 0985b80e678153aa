"""python -m benchmarks.quick COMMIT: this checkout beside another commit, in three minutes."""

import compileall
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import history
from benchmarks.generator import Spec, write_dump
from benchmarks.measure import in_turns, row

_ROOT = Path(__file__).parents[1]


def compare(commit: str, folder: Path) -> None:
    other, examples = folder / "other", _ROOT / "examples"
    other.mkdir()
    archive = subprocess.check_output(["git", "archive", commit, "auditor", "policies"], cwd=_ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=other, check=True)
    for tree in (other, _ROOT):
        compileall.compile_dir(tree / "auditor", quiet=1)  # as pip does when it installs
    history.small_day(folder)  # which also writes dump.json
    pools = Spec(10_000, pools=20)
    (folder / "pools.config").write_text(json.dumps(pools.config()))
    write_dump(pools, folder / "pools.json")
    write_dump(Spec(1_000), folder / "dump.yaml")
    example = [f"{examples}/cluster.yaml", f"--config={examples}/taint-auditor.yaml"]
    works = {
        "scan, the example": ["scan", *example, f"{examples}/manifests"],
        "scan, 30,000 pods": ["scan", "dump.json"],
        "scan, 10,000 pods and 20 pools": ["scan", "pools.json", "--config=pools.config"],
        "scan, 1,000 pods as YAML": ["scan", "dump.yaml"],
        "init, 10,000 pods and 20 pools": ["init", "pools.json"],
        "history, 100 MB of audit log": ["history", "out", "--audit-log=audit.log"],
    }
    row("Work", commit, "This checkout", "Time, as a multiple")
    row(*["---"] * 4)
    for title, arguments in works.items():
        commands = [
            ["/usr/bin/env", f"PYTHONPATH={tree}", sys.executable, "-m", "auditor", *arguments]
            for tree in (other, _ROOT)
        ]
        before, now = in_turns(commands, folder, 3)
        row(title, before, now, f"{now.seconds / before.seconds:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(sys.argv[1], Path(scratch))

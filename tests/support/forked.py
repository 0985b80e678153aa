"""The command, forked from a process that has loaded it. That saves a second for each run."""

import atexit
import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path

TIMEOUT = 120
_ROOT = Path(__file__).parents[2]


@cache
def _server(_process):
    command = [sys.executable, "-m", __name__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen(command, cwd=_ROOT, text=True, **pipes)
    atexit.register(server.communicate)
    return server


def run(arguments):
    with tempfile.TemporaryDirectory() as folder:
        files, server = [f"{folder}/out", f"{folder}/err"], _server(os.getpid())
        request = [arguments, dict(os.environ), str(Path.cwd()), files]
        print(json.dumps(request), file=server.stdin, flush=True)
        code = int(server.stdout.readline())
        printed = (Path(file).read_text(encoding="utf-8") for file in files)
        return subprocess.CompletedProcess(arguments, code, *printed)


def _load():
    import_module("auditor.cli.app").app_for([])
    for name in ("policy.engines.opa_process", "inventory.sources.cluster.credentials"):
        import_module(f"auditor.{name}")
    report = import_module("tests.support.run").scan_paths(_ROOT / "examples/tenants/cluster.yaml")
    import_module("auditor.report.formats").render("html", report)
    gc.freeze()


def _serve():
    """It returns in each child, with that child's arguments and surroundings in place."""
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        sys.argv[1:], environment, folder, files = json.loads(line)
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(folder)
        for number, name in enumerate([os.devnull, *files]):
            os.dup2(os.open(name, os.O_RDWR | os.O_CREAT), number)
        signal.alarm(TIMEOUT)
        return
    sys.exit()


if __name__ == "__main__":
    _load()
    _serve()
    import_module("auditor.cli.main").main()

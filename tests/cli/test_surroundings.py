"""The command, where the machine lets it down."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.objects import BLANKET, guarded, listed, pod
from tests.support.run import COMMAND, cli, dump, write

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices and loader")


def redirected(line):
    env = os.environ | {"PYTHONUNBUFFERED": ""}
    command = ["sh", "-c", f'exec "$@" {line}', "sh", *COMMAND]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def on_import(module, action):
    """An environment in which Python does this when it is about to import the module."""
    write(
        "hook/sitecustomize.py",
        f"""import os, resource, signal, sys, time
class Hook:
    def find_spec(self, name, *_):
        if name == {module!r}:
            {action}
sys.meta_path.insert(0, Hook())
""",
    )
    return {"PYTHONPATH": os.pathsep.join(["hook", *sys.path])}


def saved():
    return json.loads(Path("reports/report.json").read_text())


@linux
@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("scan - <&-", 2, "stdin: it is closed"),
        ("report - <&-", 2, "stdin: it is closed"),
        ("report - 0>/dev/null", 2, "stdin: Bad file descriptor"),
        ("scan dump.json <&- --format json", 0, ""),
        ("scan dump.json >&-", 3, "cannot write to stdout: it is closed"),
        ("--version >&-", 3, "cannot write to stdout: it is closed"),
        ("scan dump.json >/dev/full", 3, "cannot write to stdout: No space left on device"),
        ("--help >/dev/full", 3, "[Errno 28] No space left on device"),
        ("scan absent 2>/dev/full", 2, ""),
        ("scan dump.json <&- >&- 2>&-", 3, ""),
    ],
)
def test_a_stream_that_is_closed_or_full(line, code, message):
    dump(guarded())
    done = redirected(line)
    assert (done.returncode, done.stderr) == (code, message and f"error: {message}\n")


def test_messages_for_a_closed_stderr_stay_out_of_the_results():
    done = redirected(f"scan {dump(guarded())} --format json --output-dir reports 2>&-")
    assert (done.returncode, json.loads(done.stdout)) == (0, saved())


def test_an_ascii_locale_reads_and_prints_any_name():
    content = json.dumps(listed([guarded(), pod("a", "r1", [BLANKET])]))
    write("all/zoë.json", content)
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.writestr("zoë.json", content)
    for path in ("all", "all/zoë.json", "all.zip"):
        assert "/zoë.json" in cli("scan", path, "--format", "json", env=ASCII, code=1).stdout


@linux
@pytest.mark.parametrize(("name", "env"), [("zoë", ASCII), (os.fsdecode(b"zo\xeb"), {})])
def test_an_argument_that_the_locale_cannot_read(name, env):
    done = cli("scan", dump(guarded()), "--cluster-name", name, env=env, code=2)
    assert "not text in this locale" in done.stderr
    assert "PYTHONUTF8=1" in done.stderr


@pytest.mark.parametrize(
    ("module", "action", "name"),
    [
        ("typer", "signal.raise_signal(2)", "SIGINT"),
        ("msgspec", "signal.raise_signal(15)", "SIGTERM"),
        (
            "yaml",
            "type('A', (), {'__del__': lambda _: signal.raise_signal(2)})(); time.sleep(60)",
            "SIGINT",
        ),
        # Python 3.11 wraps whatever is raised here in a RuntimeError.
        (
            "yaml",
            "type('A', (), {'a': type('B', (), {'__set_name__': "
            "lambda *_: signal.raise_signal(2)})()})",
            "SIGINT",
        ),
    ],
)
def test_a_signal_during_the_imports(module, action, name):
    done = cli("scan", dump(guarded()), env=on_import(module, action), code=3)
    assert done.stderr == f"error: stopped by {name}\n"


def limit_memory(spare):
    used = "int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()"
    return f"resource.setrlimit(resource.RLIMIT_AS, ({used} + {spare},) * 2)"


@linux
@pytest.mark.parametrize("module", ["typer", "msgspec._core"])
def test_running_out_of_memory_during_the_imports(module):
    done = cli("scan", dump(guarded()), env=on_import(module, limit_memory(0)), code=3)
    (line,) = done.stderr.splitlines()
    assert "memory" in line


@pytest.mark.parametrize(("raised", "is_bug"), [("SystemError", False), ("KeyError", True)])
def test_only_an_unforeseen_error_is_called_a_bug(raised, is_bug):
    env = os.environ | on_import("typer", f"raise {raised}")
    done = subprocess.run([*COMMAND, "rules"], env=env, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "a bug in" in line, "memory" in line) == (3, is_bug, not is_bug)


@linux
def test_running_out_of_memory_replaces_the_last_report_with_an_incomplete_one():
    cli("scan", dump(guarded()), code=0)
    write("large.yaml", b"kind: Pod\n" + b"# filler\n" * 2**24)  # YAML is held whole
    env = on_import("typer", limit_memory(100 * 2**20))
    assert "incomplete: out of memory" in cli("scan", "large.yaml", env=env, code=3).stderr
    assert not saved()["complete"]
    assert [note["code"] for note in saved()["coverage"]["notes"]][:1] == ["out-of-memory"]
    assert "error: out of memory" in cli("init", "large.yaml", env=env, code=3).stderr
    Path("large.yaml").unlink()


@linux
@pytest.mark.parametrize(
    ("library", "package"), [("libatomic.so.1", "libatomic1"), ("libstdc++.so.6", "libstdc++6")]
)
def test_a_library_that_the_embedded_engine_cannot_load_names_its_package(library, package):
    write(f"lib/{library}", "")  # the loader stops at this one
    env = {"LD_LIBRARY_PATH": str(Path("lib").absolute())}
    done = cli("scan", dump(guarded(), pod("a", "r1")), env=env, code=3)
    assert f"`apt-get install {package}`" in done.stderr

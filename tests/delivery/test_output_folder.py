"""Output folders: history, retention, and writes that fail."""

import json
import os
import resource
import signal
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

from auditor.delivery.output_folder import OutputFolder
from auditor.delivery.stores import Folder
from tests.support.objects import guarded, pod
from tests.support.run import COMMAND, NOW, cli, dump, scan, write


def contents(folder="reports"):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


def put(*objects, hours=0, history=0):
    OutputFolder(Folder("reports"), history).put(scan(*objects, now=NOW + timedelta(hours=hours)))


def test_retention_deletes_only_what_the_tool_wrote():
    theirs = [
        "history/20200101T000000Z/report.json",
        "history/20270115T060000Z/notes.txt",
        "readme.txt",
    ]
    for name in theirs:
        write(f"reports/{name}", "theirs")
    for hours in range(4):
        put(guarded(), hours=hours, history=2)
    files = contents()
    assert [name for name in sorted(files) if files[name] == b"theirs"] == theirs
    assert sorted(path.parent.name for path in Path("reports").glob("history/*/report.html")) == [
        "20270115T080000Z",
        "20270115T090000Z",
    ]
    assert files["report.json"] == files["history/20270115T090000Z/report.json"]


def test_the_last_complete_report_outlasts_any_number_of_incomplete_ones():
    put(guarded())
    good = contents()
    for _ in range(2):
        put(pod("a", "unknown"))
        assert {name: contents("reports/last-complete")[name] for name in good} == good
        assert b"last-complete" in contents()["report.html"]
    put(guarded())
    assert contents() == good


def test_a_damaged_previous_report_does_not_stop_the_history():
    write("reports/report.json", "{")
    assert "cannot be read as a JSON report" in " ".join(
        cli("scan", dump(guarded()), "--history", "3", code=0).stdout.split()
    )


def test_a_full_disk_changes_nothing():
    put(guarded())
    good = contents()

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    crowd = dump(guarded(), *(pod(f"p{n}", "r1") for n in range(100)))
    done = subprocess.run(
        [*COMMAND, "scan", crowd], preexec_fn=little_room, capture_output=True, text=True
    )
    assert (done.returncode, "cannot write to reports: File too large" in done.stderr) == (3, True)
    assert contents() == good


def test_sigkill_during_a_write_damages_nothing_and_its_draft_is_swept():
    put(guarded())
    good = contents()
    script = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9); import auditor.__main__"
    assert (
        subprocess.run(
            [sys.executable, "-c", script, "scan", dump(guarded(), pod("a", "r1"))]
        ).returncode
        == -signal.SIGKILL
    )
    assert {name: contents()[name] for name in good} == good
    (draft,) = Path("reports").glob(".*.draft")
    os.utime(draft, (0, 0))
    put(guarded())
    assert contents() == good
    assert json.loads(good["report.json"])["complete"]

"""Output folders: history, retention, and writes that fail."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import pytest

from auditor.report.delivery.output_folder import OutputFolder
from auditor.report.delivery.stores import Folder
from tests.support.objects import guarded, pod
from tests.support.run import COMMAND, NOW, ROOT, cli, dump, scan, write
from tools.processes import free_port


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


def history():
    return sorted(path.name[9:11] for path in Path("reports/history").iterdir())


def test_retention_keeps_the_last_scans_when_the_clock_goes_back():
    for hours in (10, 11, 12, 1, 2):
        put(guarded(), hours=hours, history=3)
    assert history() == ["07", "08", "18"]
    put(guarded(), hours=0, history=3)
    assert history() == ["06", "07", "08"]


def test_the_first_releases_folder_is_a_baseline_and_its_history_goes_first():
    released = ROOT / "tests/report/released"
    for folder in ("", "history/20990101T010000Z/", "history/20990101T020000Z/"):
        write(f"reports/{folder}report.json", (released / "report.json").read_bytes())
        write(f"reports/{folder}.taint-auditor", "\n")
    flags = ["--config", released / "config.yaml", "--history", "2", "--only-new"]
    env = {"SOURCE_DATE_EPOCH": str(int(NOW.timestamp()))}
    done = cli("scan", released / "cluster.json", *flags, "--fail-on=critical", env=env, code=0)
    assert "unchanged, 0 resolved\n" in done.stdout
    assert history() == ["02", "06"]


@pytest.mark.parametrize("age", [7200, -7200], ids=["old", "future"])
def test_retention_clears_what_a_killed_scan_left(age):
    put(guarded(), history=1)
    script = (
        "import os; syncs = iter('..'); "  # those of its record
        "os.fsync = lambda _: next(syncs, 0) or os.kill(os.getpid(), 9); import auditor.__main__"
    )
    killed = subprocess.run([sys.executable, "-c", script, "scan", "dump.json", "--history=1"])
    assert killed.returncode == -signal.SIGKILL
    (draft,) = Path("reports/history").glob("*/.*.draft")
    write("reports/history/20270115T060000Z/.report.csv.0123abcd.draft", "x")
    kept = Path(write("reports/last-complete/.report.csv.0123abcd.draft", "x"))
    theirs = Path(write("reports/history/20200101T000000Z/.notes.0123abcd.draft", "x"))
    put(guarded(), hours=1, history=1)
    assert draft.exists()  # a scan may still be writing it
    for path in (draft, kept, theirs):
        os.utime(path, (time.time() - age,) * 2)
    put(guarded(), hours=2, history=1)
    assert history() == ["00", "08"]
    assert (theirs.exists(), kept.parent.exists()) == (True, False)


@pytest.mark.parametrize("after_incomplete", [False, True])
@pytest.mark.parametrize("failing", ["metrics", "pushgateway", "retention", "stdout"])
def test_a_late_failure_leaves_no_report_that_says_complete(failing, after_incomplete):
    def run(hour, *objects, flags=(), stdout=subprocess.DEVNULL):
        arguments = ["scan", dump(guarded(), *objects), "--only-new"]
        given = ["--history=3", "--metrics-file=m.prom", *flags]
        return subprocess.run(
            [*COMMAND, *arguments, *{flag.partition("=")[0]: flag for flag in given}.values()],
            env=os.environ | {"SOURCE_DATE_EPOCH": str(3600 * hour)},
            stdout=stdout,
        ).returncode

    assert run(1, pod("fine")) == 0
    good = {name: data for name, data in contents().items() if name.startswith("report.")}
    if after_incomplete:
        assert run(2, pod("lost", "unknown")) == 3
    flags = {
        "metrics": [f"--metrics-file={write('a-file', 'x')}/m.prom"],
        "pushgateway": [f"--pushgateway=http://127.0.0.1:{free_port()}"],
        "retention": ["--history=1"],
    }.get(failing, [])
    if failing == "retention":
        write("reports/history/19700101T000000Z/.taint-auditor", "\n")
        write("reports/history/19700101T000000Z/report.html/in-the-way", "x")
    with Path("/dev/full" if failing == "stdout" else os.devnull).open("w") as stdout:
        assert run(3, pod("intruder", "r1"), flags=flags, stdout=stdout) == 3

    files = contents()
    for folder in ("", "history/19700101T030000Z/"):
        report = json.loads(files[f"{folder}report.json"])
        assert (report["complete"], report["clusters"][0]["complete"]) == (False, False)
        notes = [note["code"] for note in report["coverage"]["notes"]]
        assert notes == ["delivery-failed", "last-complete-kept"]
        assert b"Incomplete: this is not a pass" in files[f"{folder}report.html"]
    assert {name: files[f"last-complete/{name}"] for name in good} == good
    metrics = Path("m.prom").read_text()
    assert 'seconds{cluster="local"} 3600\n' in metrics
    assert failing == "metrics" or 'scan_complete{cluster="local"} 0' in metrics
    shutil.rmtree("reports/history")
    assert run(4, pod("intruder", "r1")) == 1

"""Which reports a fleet's folder stands for, and whether they are current."""

import json
import os
import shutil
from datetime import timedelta
from pathlib import Path

import fsspec
import pytest

from auditor.report import formats
from auditor.report.delivery.saved import fetch_reports
from auditor.report.load import parse_report
from tests.support.objects import guarded, pod
from tests.support.run import NOW, cli, codes, scan, write

RELEASED = Path(__file__).parent / "released/report.json"
THEN = {"SOURCE_DATE_EPOCH": str(int(NOW.timestamp()))}


def store(name, *objects, hours=0, folder=None):
    report = scan(guarded(), pod("fine"), *objects, cluster=name, now=NOW + timedelta(hours=hours))
    write(f"{folder or f'f/{name}'}/report.json", formats.render("json", report))


def merged(*flags, code, location="f"):
    done = cli("report", location, "--format", "json", *flags, env=THEN, code=code)
    return parse_report(done.stdout.encode(), "merged")


def names(report):
    return [cluster.name for cluster in report.clusters]


@pytest.mark.parametrize("output", ["f", "f/all"])
@pytest.mark.parametrize("clusters", [["eu"], ["eu", "us"]])
def test_a_merged_report_in_the_fleets_folder_hides_nothing(clusters, output):
    for name in clusters:
        store(name)
    merged("--output-dir", output, code=0)
    merged("--output-dir", output, "--expect", "asia", code=3)
    store("eu", pod("intruder", "r1"), hours=-1)
    report = merged("--output-dir", output, code=1)
    assert (names(report), report.open[0].name) == (clusters, "intruder")
    write("f/eu/report.json", "{")
    assert "f/eu/report.json: cannot be read" in cli("report", "f", env=THEN).stderr


@pytest.mark.parametrize("location", ["f/eu", "f/eu/report.json"])
def test_nor_does_a_copy_of_one_clusters_report(location):
    store("eu")
    merged("--output-dir", "f", location=location, code=0)
    store("eu", pod("intruder", "r1"))
    assert merged(code=1).open[0].name == "intruder"


@pytest.mark.parametrize("output", ["f", "f/all"])
def test_a_cluster_whose_folder_has_gone_is_missing_once(output):
    store("eu")
    store("us", pod("intruder", "r1"))
    merged("--output-dir", output, code=1)
    shutil.rmtree("f/us")
    assert codes(merged("--output-dir", output, code=3))[0] == "report-missing"
    assert names(merged(code=0)) == ["eu"]


@pytest.mark.parametrize("folder", ["us", "west/us"])
@pytest.mark.parametrize(
    "left",
    [
        "report.html",
        "report.csv",
        ".report.json.0123abcd.draft",
        "last-complete/report.json",
        "history/20270101T060000Z/.taint-auditor-1",
    ],
)
def test_a_clusters_folder_without_its_json_is_named(folder, left):
    store("eu")
    write(f"f/{folder}/{left}", "")
    report = merged(code=3)
    assert [(note.cluster, note.message) for note in report.coverage.notes] == [
        (folder, f"f/{folder}/report.json: no such file")
    ]


@pytest.mark.parametrize("folder", ["west/us", "a/b/c/us", "eu/us", "history"])
def test_a_cluster_is_merged_at_any_depth_and_its_earlier_scans_are_not(folder):
    for name, own in (("eu", "eu"), ("us", folder)):
        for below in ("", "/last-complete", "/history/20270101T060000Z"):
            store(name, pod("intruder", "r1"), folder=f"f/{own}{below}")
    write("f/notes/my-report.html", "")
    assert [finding.cluster for finding in merged(code=1).open if finding.pods] == ["eu", "us"]


def test_a_bucket_is_searched_as_deep():
    store("eu")
    store("us", folder="f/west/us")
    write("f/east/asia/report.csv", "")
    bucket = fsspec.filesystem("memory")
    bucket.put("f", "/deep-fleet", recursive=True)
    saved = fetch_reports("memory://deep-fleet")
    bucket.rm("/deep-fleet", recursive=True)
    assert (list(map(names, saved.reports)), list(saved.failures)) == (
        [["eu"], ["us"]],
        ["east/asia"],
    )


def test_links_to_folders_are_followed_once():
    store("eu")
    store("us", folder="elsewhere/west/us")
    Path("f/linked").symlink_to("../elsewhere")
    Path("f/eu/loop").symlink_to("..")
    assert names(merged(code=0)) == ["eu", "us"]


def test_a_folder_that_cannot_be_listed_is_named(monkeypatch):
    def scandir(path, real=os.scandir):
        if Path(path).name in ("west", "lost+found"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    store("eu")
    store("us", folder="f/west/us")
    Path("f/lost+found").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    assert list(fetch_reports("f").failures) == ["west"]


def test_a_deeper_report_with_a_name_that_is_taken_is_named():
    store("eu")
    store("eu", pod("intruder", "r1"), folder="f/a/eu")
    (note,) = merged(code=3).coverage.notes
    assert note.message.startswith("f/a/eu/report.json is a second report of cluster eu")


def test_the_first_releases_merge_of_one_cluster_hides_nothing():
    write("f/report.json", RELEASED.read_bytes())
    store("local")
    assert merged("--fail-on", "high", code=0).coverage.pods == 1


@pytest.mark.parametrize("name", ["local", "other"])
def test_a_scans_own_folder_is_not_taken_for_a_fleet(name):
    store("local", pod("intruder", "r1"), hours=-100, folder="f")
    store(name)
    assert f"so {name} was not merged" in cli("report", "f", env=THEN, code=1).stderr


def test_a_fleet_of_one_goes_stale():
    store("eu", hours=-49)
    report = merged(code=3)
    assert (codes(report), report.pools[0].verdict) == (["report-stale"], "unknown")
    merged("--max-age", "0", code=0)
    merged(location="f/eu", code=0)


def test_a_report_from_the_future_is_not_current():
    store("eu", pod("guest", "r1", labels={"pod-type": "authorized"}), hours=0.1)
    store("us", pod("guest", "r1", labels={"pod-type": "authorized"}), hours=1)
    report = merged(code=3)
    assert [(note.cluster, note.code) for note in report.coverage.notes] == [
        ("us", "report-future")
    ]
    assert [pool.verdict for pool in report.pools] == ["clean", "unknown"]
    for name in set(formats.FORMATS) - {"prometheus"}:
        assert "from the future" in formats.render(name, report)
    assert "us: report from the future" in formats.render("html", report)
    metrics = formats.render("prometheus", report)
    assert 'scan_complete{cluster="us"} 0' in metrics
    assert 'seconds{cluster="us"}' not in metrics
    assert 'seconds{cluster="eu"}' in metrics


def test_a_time_that_was_set_is_named():
    store("eu")
    assert "measured from SOURCE_DATE_EPOCH" in cli("report", "f", env=THEN, code=0).stderr
    for env, clock in ((THEN, "SOURCE_DATE_EPOCH"), ({}, "")):
        cli("scan", "dump.json", env=env, code=0)
        (cluster,) = json.loads(Path("reports/report.json").read_text())["clusters"]
        assert cluster["provenance"]["clock"] == clock
        assert ("by SOURCE_DATE_EPOCH" in Path("reports/report.html").read_text()) == bool(clock)

"""Which reports a fleet's folder stands for, and whether they are current."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from auditor import formats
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


def test_a_cluster_whose_folder_has_gone_is_missing_once():
    store("eu")
    store("us", pod("intruder", "r1"))
    merged("--output-dir", "f", code=1)
    shutil.rmtree("f/us")
    assert codes(merged("--output-dir", "f", code=3))[0] == "report-missing"
    assert names(merged(code=0)) == ["eu"]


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
    assert [pool.verdict for pool in report.pools] == ["isolated", "unknown"]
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

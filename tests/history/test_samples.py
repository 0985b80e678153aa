"""A period from scans alone."""

import csv
import io
import json
import shutil
from datetime import timedelta
from pathlib import Path

import jsonschema
import pytest

from auditor.history.formats import wording
from auditor.report.delivery.seal import Verifier
from auditor.report.delivery.stores import Folder
from auditor.util.errors import InputError
from tests.support.history import (
    CLEAN,
    episodes,
    gaps,
    history,
    minute,
    minutes,
    of_pods_and_nodes,
    record,
    verdicts,
)
from tests.support.keys import key_pair
from tests.support.objects import BLANKET, GUARD, POOL, RESTRICTED, guarded, node, pod
from tests.support.run import ROOT, cli, dump, write

INTRUDER = pod("intruder", "r1")


def hourly(*extras, **options):
    for hour, extra in enumerate(extras):
        record(60 * hour, *CLEAN, *extra, **options)


def test_an_episode_is_bounded_by_the_clean_scans_around_it():
    hourly([], [], [INTRUDER], [INTRUDER], [], [], [INTRUDER])
    period = history()
    assert episodes(period) == [("intruder", 60, 240, None), ("intruder", 300, 360, None)]
    assert [each.ongoing for each in of_pods_and_nodes(period)] == [False, True]
    assert (period.pools[0].basis, period.exit_code("medium"), period.exit_code("never")) == (
        "scans",
        1,
        0,
    )
    for start, end, verdict in [
        (0, 60, "clean"),
        (0, 61, "breached"),
        (125, 130, "breached"),
        (239, 300, "breached"),
        (240, 300, "clean"),
        (360, 360, "breached"),
    ]:
        assert verdicts(history(start=start, end=end)) == {"restricted": verdict}, (start, end)


def test_a_blanket_toleration_exposes_only_while_it_could_get_in():
    kept_out = pod("agent", "g1", [BLANKET], nodeSelector={"kubernetes.io/hostname": "g1"})
    hourly([kept_out], [kept_out], [pod("agent", "g1", [BLANKET])])
    assert verdicts(history(end=60)) == {"restricted": "clean"}
    assert verdicts(history()) == {"restricted": "exposed"}


def test_a_time_without_scans_is_a_gap():
    for at in (0, 60, 120, 300, 481, 541):
        record(at, *CLEAN)
    assert gaps(history(), "no scan") == [(300, 481)]
    assert verdicts(history()) == {"restricted": "unknown"}
    assert gaps(history(start=330, end=340)) == [(330, 340)]
    assert gaps(history(start=481, end=800)) == [(541, 800)]
    assert gaps(history(start=-200, end=300)) == [(-200, 0)]
    assert gaps(history(start=550, end=560)) == [(550, 560)]
    assert gaps(history(max_gap=timedelta(hours=4))) == []


def test_an_incomplete_scan_is_a_gap_and_ends_no_episode():
    record(0, *CLEAN, INTRUDER)
    record(60, pod("web", "unknown"))
    record(120, *CLEAN)
    record(180, pod("web", "unknown"))
    period = history(end=120)
    assert gaps(period, "incomplete") == [(0, 120)]
    assert (episodes(period), verdicts(period)) == (
        [("intruder", 0, 120, None)],
        {"restricted": "breached"},
    )
    assert history(start=180).exit_code("never") == 3


@pytest.mark.parametrize(
    "loosened",
    [
        {"rules": {"unauthorized-pod": {"enabled": False}}},
        {"pools": [POOL | {"name": "other"}]},
    ],
)
def test_one_scan_with_a_looser_config_keeps_the_pool_from_passing(loosened):
    record(0, *CLEAN)
    record(60, *CLEAN, config=loosened)
    record(120, *CLEAN)
    period = history()
    assert verdicts(period)["restricted"] == "unknown"
    assert {minutes(change.time)[0] for change in period.changes if change.kind == "config"} == {
        60,
        120,
    }


def test_tenants_come_and_go_without_doubt():
    family = {
        "name": "t-{value}",
        "forEach": "t",
        "taints": ["t={value}:NoSchedule"],
        "namespaces": ["t-{value}"],
    }
    a, b = (node(n, {"t": n}, [{"key": "t", "value": n, "effect": "NoSchedule"}]) for n in "ab")
    hourly([a], [a, b], [b], config={"pools": [family]})
    assert verdicts(history(pools=["t-{value}"])) == {"t-a": "clean", "t-b": "clean"}
    assert [change.message for change in history(pools=["t-a"]).changes] == ["a left pool t-a"]


def test_changes_of_membership_and_config_are_named():
    exemption = {"rules": ["unauthorized-pod"], "namespace": "shop", "reason": "Agreed"}
    record(0, *CLEAN, guarded("r2"))
    record(
        60,
        *CLEAN,
        guarded("r3"),
        INTRUDER,
        config={"exemptions": [exemption], "systemExemption": False},
    )
    period = history()
    assert [change.message for change in period.changes] == [
        "r2 left pool restricted",
        "r3 joined pool restricted",
        "The config gained the exemption "
        "{rules: [unauthorized-pod], reason: Agreed, namespace: shop}",
        "The config's systemExemption went from true to false",
    ]
    assert [(each.status, each.reason) for each in of_pods_and_nodes(period)] == [
        ("exempt", "Agreed")
    ]
    assert (verdicts(period), period.exit_code("medium")) == ({"restricted": "clean"}, 0)


def test_a_fleet_has_each_cluster_and_a_gap_for_one_that_stopped():
    hourly([], [], [], [], [], [], folder="fleet/eu/a", cluster="a")
    hourly([], [], folder="fleet/b", cluster="b")
    write("fleet/c/report.html", "")
    period = history(sources=["fleet"])
    assert [(p.cluster, p.verdict) for p in period.pools] == [("b", "unknown"), ("a", "clean")]
    assert {gap.cluster for gap in period.gaps} == {"b", "c"}
    assert history(sources=["fleet", "fleet/b"]).pools == period.pools
    record(30, *CLEAN, folder="fleet/d", cluster="b")
    with pytest.raises(InputError, match="both have scans of a cluster b"):
        history(sources=["fleet"])


def test_the_dated_folders_of_the_first_release_are_read():
    shutil.copytree(ROOT / "tests/report/released/output", "out")
    record(180, *CLEAN)
    period = history()
    assert (episodes(period), period.gaps) == ([("intruder", 0, 120, None)], [])
    assert verdicts(period) == {"restricted": "breached"}
    assert verdicts(history(start=120)) == {"restricted": "unknown"}  # that release gave no verdict
    assert verdicts(history(start=180)) == {"restricted": "clean"}
    write("out/history/20270115T070000Z/report.json", "{")
    assert gaps(history(), "cannot be read") == [(0, 120)]


def test_records_of_version_1_open():
    period = history(sources=[str(ROOT / "tests/history/version-1")])
    assert (episodes(period), period.gaps) == ([("intruder", 0, 60, None)], [])


def test_the_command_from_scan_to_signed_page():
    key_pair()
    hostile = pod("=cmd()<script>\x1b[2J", "r1", [GUARD])
    for at, extra in ((0, []), (60, [hostile, node("r2", RESTRICTED)]), (120, [])):
        clock = {"SOURCE_DATE_EPOCH": str(int(minute(at).timestamp()))}
        cli("scan", dump(*CLEAN, *extra), "--history=1", "--sign-key=key.pem", env=clock)
    done = cli(
        "history",
        "reports",
        "--public-key=public.pem",
        "--output-dir=q1",
        "--sign-key=key.pem",
        code=1,
    )
    assert done.stdout.splitlines()[2] == "BREACHED  pool restricted  (samples only)"
    page, table, text = (Path(f"q1/history.{each}").read_text() for each in ("html", "csv", "json"))
    assert "\x1b" not in done.stdout + page + table and "<script>" not in page
    assert (
        "'=cmd()"
        in next(r for r in csv.DictReader(io.StringIO(table)) if r["kind"] == "Pod")["name"]
    )
    jsonschema.validate(
        json.loads(text), json.loads((ROOT / "docs/schemas/history.schema.json").read_text())
    )
    assert (
        Verifier.from_file(Path("public.pem")).problem(Folder("q1"), "history.json", text.encode())
        == ""
    )
    assert "is signed" in cli("history", "reports", "--output-dir=q1", code=2).stderr
    assert (
        "other files"
        in cli("history", "reports", "--output-dir=reports", "--sign-key=key.pem", code=2).stderr
    )
    assert "taint-auditor history" in cli("report", "reports/history", code=2).stderr
    assert "1 gap" in cli("history", "reports/history", "--to=2027-01-15", code=3).stderr
    assert "write 2027-01-31" in cli("history", "reports", "--from=01/02/2027", code=2).stderr
    assert cli("history", "q1", "--public-key=public.pem", code=1).stdout == done.stdout
    write("empty/notes.txt", "")
    assert "no scan is kept" in cli("history", "empty", code=2).stderr


def test_two_scans_a_quarter_apart_are_a_gap():
    for day in (0, 91):
        record(day * 1440, *CLEAN)
    assert gaps(history(), "no scan") == [(0, 91 * 1440)]


def test_a_scan_that_saw_no_pods_ends_no_episode():
    record(0, *CLEAN, INTRUDER)
    record(60, guarded(), node("g1"))
    record(120, *CLEAN)
    assert episodes(history()) == [("intruder", 0, 120, None)]


def test_durations_are_rounded_up_and_say_what_the_period_cut_off():
    for hour, extra in ((0, []), (29, [INTRUDER]), (58, []), (87, [])):
        record(60 * hour + hour / 58, *CLEAN, *extra)
    (whole,), (cut,) = (of_pods_and_nodes(history(start=start)) for start in (0, 29 * 60))
    assert wording.duration(whole) == "at most 2 days 11 hours"
    assert wording.duration(cut) == "since before the period, and at most 1 day 6 hours in it"


def test_a_pool_that_scales_to_zero_holds_while_it_has_no_node():
    record(0, *CLEAN)
    record(60, node("g1"), pod("web", "g1"))
    record(120, node("g1"), pod("web", "g1"))
    assert (verdicts(history()), history().exit_code("medium")) == ({"restricted": "clean"}, 0)
    assert verdicts(history(start=120)) == {"restricted": "unknown"}


def test_a_lane_begins_with_its_pool():
    family = {
        "name": "t-{value}",
        "forEach": "t",
        "taints": ["t={value}:NoSchedule"],
        "namespaces": ["t-{value}"],
    }
    a, b = (node(n, {"t": n}, [{"key": "t", "value": n, "effect": "NoSchedule"}]) for n in "ab")
    hourly([a], [a], [a, b], [a, b], config={"pools": [family]})
    assert [[minutes(*span) for span in pool.existed] for pool in history().pools] == [
        [(0, 180)],
        [(120, 180)],
    ]


def test_a_pod_that_was_seen_only_outside_the_period_may_have_run_in_it():
    hourly([], [], [INTRUDER], [], [])
    for start, end, words in ((0, 90, "may have run"), (150, 240, "may have run"), (0, 120, "ran")):
        (pool,) = history(start=start, end=end).pools
        assert pool.verdict == "breached"
        assert pool.reasons[0].startswith(f"Its nodes {words} Pod")

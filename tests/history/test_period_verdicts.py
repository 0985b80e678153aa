"""What a period says of each pool, beside its verdict."""

import pytest

from tests.support.history import (
    CLEAN,
    history,
    log,
    minutes,
    record,
    verdicts,
    visit,
    wrote,
)
from tests.support.objects import GUARD, POOL, node, pod

ELSEWHERE = {"pools": [POOL | {"name": "other"}]}
RULE_OFF = {"rules": {"unauthorized-pod": {"enabled": False}}}


def restricted(period):
    return next(pool for pool in period.pools if pool.name == "restricted")


def test_each_doubt_has_its_reason_and_reaches_to_the_scans_around_it():
    for hour, config in enumerate([None, ELSEWHERE, None, RULE_OFF, None, None, None, RULE_OFF]):
        record(60 * hour, *CLEAN, config=config)
    found = restricted(history())
    assert found.reasons == [
        "For part of the period, its verdict was unknown: It was not in the config.",
        "For part of the period, its verdict was unknown: The config switches off "
        "unauthorized-pod.",
    ]
    assert [minutes(*each) for each in found.unknown] == [(0, 240), (360, 420)]
    for start, end, verdict in [
        (240, 360, "clean"),
        (239, 360, "unknown"),
        (240, 361, "unknown"),
        (230, 230, "unknown"),
        (240, 240, "clean"),
        (360, 360, "clean"),
    ]:
        assert restricted(history(start=start, end=end)).verdict == verdict, (start, end)


def test_a_cause_and_a_gap_are_both_named():
    for at, extra in ((0, [pod("intruder", "r1")]), (60, []), (120, []), (600, [])):
        record(at, *CLEAN, *extra)
    assert restricted(history()).reasons == [
        "Its nodes ran Pod shop/intruder.",
        "The period has 1 gap.",
    ]


def test_pods_on_a_node_that_lost_its_label_count_as_inside():
    record(0, *CLEAN)
    record(60, *CLEAN, node("r2", taints=[GUARD]), pod("unseen", "r2"))
    assert verdicts(history()) == {"restricted": "breached"}
    assert restricted(history()).claims["occupants"].state == "fails"


def test_a_tenant_that_no_scan_saw_has_a_verdict_of_its_own():
    family = {
        "name": "t-{value}",
        "forEach": "t",
        "taints": ["t={value}:NoSchedule"],
        "namespaces": ["t-{value}"],
    }
    a, b = (node(n, {"t": n}, [{"key": "t", "value": n, "effect": "NoSchedule"}]) for n in "ab")
    for at in (0, 60):
        record(at, *CLEAN, a, config={"pools": [family]})
    events = [wrote(10, "create", b), *visit(11, 12, to="b"), wrote(13, "delete", b)]
    assert verdicts(history(log(*events))) == {"t-a": "clean", "t-b": "breached"}


def test_enforcement_holds_from_the_scan_that_saw_it_to_the_one_that_saw_another():
    for hour, seen in enumerate(["off", "off", "deny", "deny", "deny", "warn"]):
        record(60 * hour, *CLEAN, enforcement=seen)
    lane = restricted(history(start=30)).enforcement
    assert [(*minutes(each.start, each.end), each.enforcement) for each in lane] == [
        (30, 120, "off"),
        (120, 300, "deny"),
        (300, 300, "warn"),
    ]


@pytest.mark.parametrize("verdict", ["exposed", "breached"])
def test_a_scans_own_verdict_counts_even_without_an_episode(verdict):
    record(0, *CLEAN, verdict=verdict)
    record(60, *CLEAN)
    record(120, *CLEAN, config=RULE_OFF)
    assert verdicts(history()) == verdicts(history(end=0)) == {"restricted": verdict}

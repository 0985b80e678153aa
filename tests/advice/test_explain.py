import json

import pytest

from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    RESTRICTED,
    affinity,
    guarded,
    node,
    pod,
    term,
    workload,
)
from tests.support.run import cli, dump

EVICT = {"key": "evict", "effect": "NoExecute"}
NODES = [
    guarded(),
    node("g1"),
    node("soft", None, [GUARD | {"effect": "PreferNoSchedule"}]),
    node("hot", None, [EVICT]),
]


def cases(made, query="x"):
    (explanation,) = json.loads(
        cli("explain", query, dump(*NODES, made), "--format", "json", code=0).stdout
    )["explanations"]
    return {name: case for case in explanation["cases"] for name in case["nodes"]}


def test_each_verdict():
    found = cases(pod("x", "r1", [EVICT | {"tolerationSeconds": 60}, EVICT]))
    assert {name: case["verdict"] for name, case in found.items()} == {
        "r1": "stays",
        "g1": "allowed",
        "soft": "avoided",
        "hot": "evicted",
    }
    assert found["hot"]["sentence"].startswith("Evicted after 60 seconds")
    assert (
        "nodeName skips the scheduler"
        in cases(workload("Job", "x", on="r1"), "job/x")["r1"]["sentence"]
    )


@pytest.mark.parametrize("field", ["key", "value", "effect"])
def test_the_field_that_differs_is_named(field):
    wrong = {"key": "allow-labelled-pods", "value": "onyl", "effect": "NoExecute"}[field]
    case = cases(pod("x", None, [EVICT, GUARD | {field: wrong}]), "shop/x")["r1"]
    (taint,) = case["taints"]
    assert (case["verdict"], taint["toleration"], taint["differs"]) == ("refused", 1, field)
    assert f"has {field} {wrong!r}, not {GUARD[field]!r}" in taint["text"]


def test_selector_and_affinity_in_text():
    made = workload(
        "Deployment",
        "x",
        [BLANKET],
        AUTHORIZED,
        nodeSelector=RESTRICTED,
        affinity=affinity(term("a", "Exists")),
    )
    text = cli("explain", "shop/deploy/x", dump(*NODES, made), "--node", "g1", code=0).stdout
    for part in (
        "node-type=restricted fails",
        "[a Exists] fails",
        "Refused, because of its nodeSelector and its affinity",
        "inter-pod",
    ):
        assert part in text


def test_an_unknown_or_ambiguous_name():
    objects = dump(*NODES, pod("web"), pod("web", namespace="other"))
    assert "other/pod/web, shop/pod/web" in cli("explain", "web", objects, code=2).stderr
    assert "Did you mean 'web'?" in cli("explain", "wbe", objects, code=2).stderr
    assert (
        "Did you mean 'soft'?"
        in cli("explain", "web", objects, "-n", "shop", "--node", "sotf", code=2).stderr
    )

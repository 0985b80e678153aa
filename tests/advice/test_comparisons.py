"""Gt holds when the node's number is the greater, for a taint and for a label."""

import json

import pytest

from tests.support.objects import BLANKET, POOL, RESTRICTED, affinity, node, pod, term
from tests.support.run import cli, dump, scan

# As text, "9" would sort after "10" and "100".
LEVELS = {"below": "9", "equal": "10", "above": "100"}
MATCHING = [("Gt", "above"), ("Lt", "below")]


def sla(value):
    return {"key": "sla", "value": value, "effect": "NoSchedule"}


def comparing(operator):
    return sla("10") | {"operator": operator}


def allowed(made, nodes):
    done = cli("explain", "x", dump(*nodes, made), "--format", "json", code=0)
    cases = json.loads(done.stdout)["explanations"][0]["cases"]
    return [name for case in cases if case["verdict"] == "allowed" for name in case["nodes"]]


@pytest.mark.parametrize(("operator", "matching"), MATCHING)
def test_explain_compares_a_taints_value(operator, matching):
    nodes = [node(name, None, [sla(value)]) for name, value in LEVELS.items()]
    assert allowed(pod("x", None, [comparing(operator)]), nodes) == [matching]


@pytest.mark.parametrize(("operator", "matching"), MATCHING)
def test_explain_compares_a_labels_value(operator, matching):
    nodes = [node(name, {"cores": value}) for name, value in LEVELS.items()]
    assert allowed(pod("x", affinity=affinity(term("cores", operator, "10"))), nodes) == [matching]


def test_what_if_compares_the_new_taints_value():
    pods = [pod(name.lower(), "n1", [comparing(name)]) for name in ("Gt", "Lt")]
    flags = ["--node", "n1", "--format", "json"]
    done = cli("what-if", "sla=100:NoSchedule", dump(node("n1"), *pods), *flags, code=0)
    assert [each["name"] for each in json.loads(done.stdout)["cannotReturn"]] == ["lt"]


@pytest.mark.parametrize(("operator", "matching"), MATCHING)
def test_the_picture_shows_who_could_enter_by_a_comparison(operator, matching):
    taint = sla(LEVELS[matching])
    report = scan(
        node("r1", RESTRICTED | {"cores": LEVELS[matching]}, [taint]),
        *(pod(f"taint-{name}", None, [comparing(name)]) for name in ("Gt", "Lt")),
        *(
            pod(f"label-{name}", None, [BLANKET], affinity=affinity(term("cores", name, "10")))
            for name in ("Gt", "Lt")
        ),
        config={"pools": [POOL | {"taints": [taint]}]},
    )
    entering = {each.name for each in report.pools[0].could_enter}
    assert entering == {f"taint-{operator}", f"label-{operator}"}

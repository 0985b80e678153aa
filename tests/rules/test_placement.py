"""The rules on who could get in or out."""

import pytest

from auditor.policy.rules.catalog import builtin
from auditor.scan.subjects import subject_of
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    POOL,
    RESTRICTED,
    affinity,
    guarded,
    node,
    pod,
    term,
    workload,
)
from tests.support.run import found, only, scan

CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}


def test_a_node_that_lost_its_label():
    assert found(scan(guarded(), node("r2", None, [GUARD])), "node-missing-label") == {
        "node-missing-label medium r2"
    }


@pytest.mark.parametrize(
    ("tolerations", "fires"),
    [
        ([], False),
        ([GUARD | {"value": "onyl"}], True),
        ([GUARD | {"key": "allow-labelled-pods"}], True),
        ([GUARD | {"effect": "NoExecute"}], True),
        ([GUARD | {"value": "others"}], False),
        ([GUARD | {"value": "onlx"}], False),  # another node's taint, so no typo
    ],
)
def test_without_a_pod_selector_only_a_near_miss_is_locked_out(tolerations, fires):
    config = {"pools": [POOL | {"podSelector": {}, "namespaces": ["shop"]}]}
    report = scan(
        guarded(),
        node("x", None, [GUARD | {"value": "onlx"}]),
        pod("x", None, tolerations),
        config=config,
    )
    assert bool(found(report, "missing-toleration")) == fires


def test_confinement():
    inside = term("node-type", "In", "restricted")
    report = scan(
        guarded(),
        node("g1", unschedulable=True),
        pod("outside", "g1", [GUARD], AUTHORIZED),
        pod(
            "loose", "r1", [GUARD], AUTHORIZED, affinity=affinity(inside, term("x", "DoesNotExist"))
        ),
        pod("selector", "r1", [GUARD], AUTHORIZED, nodeSelector=RESTRICTED),
        pod("affinity", "r1", [GUARD], AUTHORIZED, affinity=affinity(inside)),
        workload("Job", "pinned-in", [], AUTHORIZED, on="r1"),
        workload("Job", "pinned-out", [], AUTHORIZED, on="g1"),
        config={"pools": [POOL | {"confine": True}]},
    )
    assert found(report, "pod-not-confined") == {
        "pod-not-confined high shop/outside",
        "pod-not-confined medium shop/loose",
        "pod-not-confined medium shop/pinned-out",
    }


def test_only_lasting_taints_are_drift():
    report = scan(
        guarded(),
        node("ml", None, [{"key": "dedicated", "effect": "NoSchedule"}]),
        node(
            "down",
            None,
            [
                {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"},
                {"key": "cilium.io/agent-not-ready", "effect": "NoSchedule"},
            ],
        ),
        *(pod(f"on-{name}", name) for name in ("r1", "ml", "down")),
        pod("static-ml", "ml", mirror=True),
    )
    assert found(report, "untolerated-taint") == {"untolerated-taint medium shop/on-ml"}


def test_an_open_control_plane_is_low_when_alone():
    rule = "control-plane-untainted"
    assert only(scan(node("cp", CONTROL_PLANE)), rule).severity == "low"
    assert only(scan(node("cp", CONTROL_PLANE), node("g1")), rule).severity == "medium"
    assert not found(scan(node("cp", CONTROL_PLANE, [GUARD])), rule)


def test_a_pool_is_spoofable_by_either_label():
    protected = {"node-restriction.kubernetes.io/vault": "true"}
    sound = POOL | {
        "name": "sound",
        "nodeSelector": {"matchLabels": protected},
        "namespaces": ["shop"],
    }
    pools = [
        sound,
        sound | {"name": "anyone", "namespaces": ["*"]},
        POOL | {"namespaces": ["shop"]},
    ]
    report = scan(node("r1", RESTRICTED | protected, [GUARD]), config={"pools": pools})
    assert found(report, "spoofable-pool") == {
        "spoofable-pool low anyone",
        "spoofable-pool low restricted",
    }
    (fix,) = (finding.fix for finding in report.findings if finding.name == "restricted")
    assert "Have a controller or an administrator set it" in fix


def test_invalid_entries_get_a_spelling_and_no_system_exemption():
    agent = workload(
        "DaemonSet",
        "agent",
        [{"key": "a", "operator": "Exits", "efect": "NoSchedule"}],
        namespace="kube-system",
    )
    report = scan(agent, node("n1", None, [GUARD | {"effect": "NO_SCHEDULE"}]))
    toleration = only(report, "invalid-toleration")
    assert toleration.status == "open"
    assert "did you mean Exists?" in toleration.message
    assert "did you mean effect?" in toleration.message
    assert "did you mean NoSchedule?" in only(report, "invalid-taint").message


def test_the_picture_of_a_pool():
    (picture,) = scan(
        guarded(),
        node("r2", RESTRICTED),
        node("g1"),
        pod("member", "r1", [GUARD], AUTHORIZED),
        pod("held", "r1", [GUARD], AUTHORIZED, nodeSelector=RESTRICTED),
        pod("intruder", "r1"),
        pod("wide", "g1", [BLANKET]),
        pod("copy", "g1", [GUARD]),
        pod("plain", "g1"),
        pod("tied-outside", "g1", [BLANKET], nodeSelector={"kubernetes.io/hostname": "g1"}),
        workload("CronJob", "pinned", on="r1"),
    ).pools
    assert [(n.name, n.tainted, n.intruders) for n in picture.nodes] == [
        ("r1", True, 1),
        ("r2", False, 0),
    ]
    assert [(v.name, v.standing) for v in picture.inside] == [
        ("intruder", "unauthorized"),
        ("held", "authorized"),
        ("member", "authorized"),
    ]
    assert {v.name: v.route for v in picture.could_enter} == {
        "wide": "blanket",
        "copy": "copied",
        "plain": "untainted",
        "pinned": "direct",
    }
    assert [v.name for v in picture.could_leave] == ["member"]


@pytest.mark.parametrize("rule", builtin().rules, ids=lambda rule: rule.name)
def test_each_rule_has_its_folder_tests_and_page(rule):
    assert rule.module.path.parent.name == rule.name
    assert "test_" in rule.module.path.with_name("rule_test.rego").read_text()
    assert subject_of(rule).needs
    assert [line for line in rule.page().splitlines() if line.startswith("## ")] == [
        "## Avoid",
        "## Prefer",
        "## Why",
    ]

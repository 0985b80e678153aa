"""The rules on pods and nodes, from a dump to findings."""

import pytest

from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    POOL,
    RESTRICTED,
    guarded,
    node,
    pod,
    workload,
)
from tests.support.run import codes, found, only, result, scan

INJECTED = {
    "key": "node.kubernetes.io/not-ready",
    "operator": "Exists",
    "effect": "NoExecute",
    "tolerationSeconds": 300,
}


def test_a_pool_set_up_by_the_book_passes():
    report = scan(
        guarded(),
        node("g1"),
        pod("ledger", "r1", [INJECTED, GUARD], AUTHORIZED),
        pod("web", "g1", [INJECTED]),
    )
    assert report.exit_code("medium") == 0
    assert result(report, "unauthorized-pod") == "passed"
    # Two policies for each pod, nodeName for the one in the pool, and two for each node.
    assert report.cross_check.compared == 2 * 2 + 1 + 2 * 2


@pytest.mark.parametrize(
    ("taints", "words"),
    [
        ([], "is absent"),
        ([{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}], "is absent"),
        ([GUARD | {"value": "olny"}], "wrong value (found allow-labeled-pods=olny:NoSchedule)"),
        ([GUARD | {"effect": "PreferNoSchedule"}], "wrong effect"),
        ([GUARD | {"effect": "NoExecute"}], "wrong effect"),
    ],
)
def test_a_weak_taint_is_named(taints, words):
    assert words in only(scan(node("r1", RESTRICTED, taints)), "node-missing-taint").message


@pytest.mark.parametrize(
    ("taints", "tolerations", "route"),
    [
        ([], [], "node untainted"),
        ([GUARD], [BLANKET], "blanket toleration"),
        ([GUARD], [BLANKET, GUARD], "copied toleration"),
        ([GUARD], [INJECTED], "bound directly or older than the taint"),
    ],
)
def test_an_intruder_is_given_its_route(taints, tolerations, route):
    finding = only(
        scan(node("r1", RESTRICTED, taints), pod("x", "r1", tolerations)), "unauthorized-pod"
    )
    assert (finding.severity, finding.message.rpartition("Route: ")[2]) == ("critical", f"{route}.")


@pytest.mark.parametrize(
    ("tolerations", "severity"),
    [
        ([BLANKET], "high"),
        ([BLANKET | {"key": ""}], "high"),
        ([BLANKET | {"effect": "NoSchedule"}], "high"),
        ([BLANKET | {"effect": "NoExecute"}], "high"),
        ([BLANKET | {"effect": "NoExecute", "tolerationSeconds": 0}], "low"),
        ([BLANKET | {"effect": "PreferNoSchedule"}], None),
    ],
)
def test_spellings_of_tolerate_everything(tolerations, severity):
    expected = {f"blanket-toleration {severity} shop/x"} if severity else set()
    assert found(scan(node("g1"), pod("x", "g1", tolerations, AUTHORIZED))) == expected


@pytest.mark.parametrize(
    ("value", "toleration", "copied"),
    [
        ("only", {"operator": "Exists"}, True),
        ("only", {}, False),
        ("", {}, True),
        ("", {"value": "true"}, False),
        ("only", {"value": "only", "effect": "NoExecute"}, False),
        ("10", {"operator": "Gt", "value": "9"}, True),
        ("10", {"operator": "Gt", "value": "09"}, False),
        ("10", {"operator": "Lt", "value": "9223372036854775807"}, True),
    ],
)
def test_a_copy_counts_before_it_lands(value, toleration, copied):
    config = {"pools": [POOL | {"taints": [GUARD | {"value": value}]}]}
    report = scan(node("g1"), pod("x", "g1", [{"key": GUARD["key"], **toleration}]), config=config)
    assert report.complete
    assert found(report) == ({"unauthorized-toleration high shop/x"} if copied else set())


def test_authorization_needs_every_condition_of_every_pool():
    pools = [
        POOL | {"namespaces": ["pci-*"]},
        POOL | {"name": "inner", "serviceAccounts": ["pci-a/ledger"]},
    ]
    report = scan(
        guarded(),
        pod("both", "r1", [], AUTHORIZED, namespace="pci-a", serviceAccountName="ledger"),
        pod("account", "r1", [], AUTHORIZED, namespace="pci-a"),
        pod("label", "r1", namespace="pci-a", serviceAccountName="ledger"),
        pod("namespace", "r1", [], AUTHORIZED, namespace="not-pci-a"),
        config={"pools": pools},
    )
    assert {(f.name, f.pool) for f in report.findings if f.rule == "unauthorized-pod"} == {
        ("account", "inner"),
        *((name, pool) for name in ("label", "namespace") for pool in ("inner", "restricted")),
    }


def test_finished_pods_are_evidence_only_if_they_ran_inside():
    rejected, evicted = (pod(name, "r1", phase="Failed") for name in ("rejected", "evicted"))
    rejected["status"]["reason"] = "NodeAffinity"
    evicted["status"] |= {"reason": "Evicted", "containerStatuses": [{"name": "app"}]}
    report = scan(
        guarded(),
        rejected,
        evicted,
        pod("ran", "r1", [GUARD], phase="Succeeded"),
        pod("old", "gone", [BLANKET], phase="Succeeded"),
    )
    assert report.complete
    assert found(report) == {
        "unauthorized-pod critical shop/ran",
        "unauthorized-pod critical shop/evicted",
    }


def test_only_agents_in_kube_system_are_exempt_by_default():
    objects = [
        guarded(),
        pod("proxy-a", "r1", [BLANKET], namespace="kube-system", owner=("DaemonSet", "proxy")),
        pod("etcd-r1", "r1", [], namespace="kube-system", mirror=True),
        pod("operator", "r1", [], namespace="kube-system"),
        pod("proxy-z", "r1", [BLANKET], owner=("DaemonSet", "proxy")),
        pod("fake-r1", "r1", mirror=True),
    ]
    assert found(scan(*objects)) == {
        "unauthorized-pod critical kube-system/operator",
        "unauthorized-pod critical shop/proxy",
        "blanket-toleration low shop/proxy",
        "unauthorized-pod critical shop/fake",
    }
    assert len(found(scan(*objects), status="exempt")) == 3
    assert len(found(scan(*objects, config={"systemExemption": False}))) == 7


def test_an_empty_pool_proves_nothing():
    report = scan(node("g1"), pod("web", "g1"))
    assert only(report, "pool-empty").fix == "taint-auditor init dump.json"
    assert (
        result(report, "unauthorized-pod") == result(report, "node-missing-taint") == "notEvaluated"
    )
    assert not scan(node("g1"), config={"pools": [POOL | {"allowEmpty": True}]}).findings
    assert not scan(node("g1"), config={"pools": []}).findings


def test_overrides_lower_or_switch_off_a_rule():
    rules = {"blanket-toleration": {"severity": "low"}, "node-missing-taint": {"enabled": False}}
    report = scan(
        node("r1", RESTRICTED), pod("x", "r1", [BLANKET], AUTHORIZED), config={"rules": rules}
    )
    assert found(report) == {"blanket-toleration low shop/x"}
    assert result(report, "node-missing-taint") == "notEvaluated"
    assert [report.exit_code(level) for level in ("low", "medium", "never")] == [1, 0, 0]


def test_what_cannot_be_seen_is_no_pass():
    for objects in ([pod("web", "g9")], [guarded(), pod("web", "g9")]):
        report = scan(*objects)
        assert (report.exit_code("never"), codes(report)) == (3, ["node-unknown"])
        assert "passed" not in {rule.result for rule in report.rules}
        assert scan(*objects, allow_partial=True).exit_code("medium") == 0
    nothing = scan(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}, allow_partial=True
    )
    assert (nothing.complete, codes(nothing)[0]) == (False, "nothing-to-audit")


def test_manifests_or_nodes_alone_are_complete():
    manifests, nodes = scan(workload("Deployment", "web", on="g9")), scan(guarded())
    assert manifests.complete
    assert nodes.complete
    assert [result(r, "node-missing-taint") for r in (manifests, nodes)] == [
        "notEvaluated",
        "passed",
    ]
    assert [result(r, "blanket-toleration") for r in (manifests, nodes)] == [
        "passed",
        "notEvaluated",
    ]

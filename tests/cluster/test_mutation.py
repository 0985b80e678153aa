import json

import pytest

from tests.support.cluster import paste, started
from tests.support.families import FAMILY, guard, tenant_node
from tests.support.objects import AUTHORIZED, GUARD, POOL, RESTRICTED, affinity, node, pod, term
from tools.processes import wait_for

VAULT = {"key": "example.com/vault", "effect": "NoExecute"}
ZONES = term("zone", "In", "a", "b")
CONFIG = {
    "pools": [
        POOL | {"confine": True},
        {
            "name": "vault",
            "nodeSelector": {"matchLabels": {"example.com/vault": "y"}, **ZONES},
            "taints": [VAULT],
            "namespaces": ["pci-a"],
            "confine": True,
        },
        FAMILY | {"confine": True, "serviceAccounts": ["team-{value}/*"]},
        {
            "name": "unit-{value}",
            "forEach": "unit",
            "taints": ["units.example/{value}:NoSchedule"],
            "podSelector": {"matchLabels": {"unit": "{value}"}},
            "confine": True,
            "admission": "off",
        },
    ],
    "exemptions": [
        {"rules": ["pod-not-confined"], "namespace": "team-a", "name": "edge", "reason": "Public"}
    ],
    "admission": {"pinning": "marked"},
}


@pytest.fixture(scope="module", params=["1.34", "1.32"])
def running_cluster(request, tmp_path_factory):
    with started(tmp_path_factory, request.param) as cluster:
        cluster.plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": "team-a"}})
        cluster.admit("--enforce", "--mutate", config=CONFIG)
        yield cluster


def spec_of(cluster, obj):
    reply = cluster.try_create(obj, dry=True)
    assert reply.ok, reply.text
    spec = reply.json()["spec"]
    spec["tolerations"] = [
        t for t in spec.get("tolerations", ()) if "kubernetes.io" not in t["key"]
    ]
    return spec


def test_an_authorized_pod_needs_only_its_label(cluster):
    cluster.create(node("r1", RESTRICTED), node("g1"), made := pod("ledger", labels=AUTHORIZED))
    assert cluster.get(node("r1"))["spec"]["taints"] == [GUARD]
    assert wait_for(lambda: cluster.scheduled(made), "the pod to land") == "r1"


def test_other_pods_and_nodes_are_left_alone(cluster):
    assert "taints" not in spec_of(cluster, node("g1"))
    spec = spec_of(cluster, pod("web"))
    assert not spec["tolerations"]
    assert not {"nodeSelector", "affinity"} & spec.keys()


def test_a_wrong_taint_is_replaced_and_others_kept(cluster):
    other = {"key": "other", "effect": "NoExecute"}
    assert spec_of(cluster, node("r1", RESTRICTED, [GUARD | {"value": "olny"}, other]))[
        "taints"
    ] == [other, GUARD]


@pytest.mark.parametrize("own", [None, [term("a", "Exists"), term("b", "NotIn", "c")]])
def test_expressions_narrow_every_term_once(cluster, own):
    made = pod(
        "signer",
        namespace="pci-a",
        nodeSelector={"disk": "ssd"},
        **({"affinity": affinity(*own)} if own else {}),
    )
    spec = spec_of(cluster, made)
    terms = [
        {"matchExpressions": t.get("matchExpressions", []) + ZONES["matchExpressions"]}
        for t in own or [{}]
    ]
    assert spec["affinity"] == affinity(*terms)
    assert spec["nodeSelector"] == {"disk": "ssd", "example.com/vault": "y"}
    assert spec["tolerations"] == [VAULT | {"operator": "Equal"}]
    assert spec_of(cluster, made | {"spec": json.loads(json.dumps(spec))}) == spec


def test_placement_is_not_forced_where_it_could_strand_a_pod(cluster):
    for made in (
        pod("both", labels=AUTHORIZED, namespace="pci-a"),
        pod("pinned", "g1", labels=AUTHORIZED),
        pod("agent", labels=AUTHORIZED, owner=("DaemonSet", "agent")),
    ):
        spec = spec_of(cluster, made)
        assert GUARD | {"operator": "Equal"} in spec["tolerations"]
        assert "nodeSelector" not in spec


def test_an_exemption_its_own_selector_and_a_pool_that_is_off_keep_a_pod_free(cluster):
    assert "nodeSelector" not in spec_of(cluster, pod("edge", namespace="team-a"))
    assert "nodeSelector" not in spec_of(cluster, pod("free", labels={"unit": "x"}))
    own = pod("own", namespace="team-a", nodeSelector={"tenant": "shared"})
    assert spec_of(cluster, own)["nodeSelector"] == {"tenant": "shared"}


def test_a_value_that_makes_no_valid_taint_stops_no_node_and_no_pod(cluster):
    assert "taints" not in spec_of(cluster, node("n1", {"unit": ""}))
    assert not spec_of(cluster, pod("web", labels={"unit": ""}))["tolerations"]


def test_a_tenant_needs_only_its_namespace_and_its_node_label(cluster):
    made = pod("app", namespace="team-a")
    spec = spec_of(cluster, made)
    assert spec["tolerations"] == [guard("a") | {"operator": "Equal"}]
    assert spec["nodeSelector"] == {"tenant": "a"}
    cluster.create(node("a1", {"tenant": "a"}), tenant_node("b"), node("g1"), made)
    assert cluster.get(node("a1"))["spec"]["taints"] == [guard("a")]
    assert wait_for(lambda: cluster.scheduled(made), "the pod to land") == "a1"


def test_a_pinned_pod_is_marked_and_judged_by_its_node(cluster):
    cluster.create(tenant_node("b"), node("g1"))
    wait_for(lambda: not cluster.try_create(pod("in", "b1"), dry=True).ok, "the node to be known")
    assert cluster.try_create(pod("out", "g1"), dry=True).ok


def test_drift_and_pruning_cover_the_mutating_policies(cluster):
    def findings(config):
        report = cluster.scan(config=config)
        assert report.complete
        return [finding for finding in report.open if finding.rule == "admission-not-enforced"]

    cluster.create(node("g1"))
    assert findings(CONFIG) == []
    loose = CONFIG | {"pools": [pool | {"confine": False} for pool in CONFIG["pools"]]}
    (finding,) = findings(loose)
    assert "MutatingAdmissionPolicy/taint-auditor.add-placement" in [
        e.path for e in finding.evidence
    ]
    paste(cluster, finding.fix)
    assert findings(loose) == []
    left = cluster.plane.kubectl("get", "mutatingadmissionpolicies", "-o", "name")
    assert ("add-taints" in left, "add-placement" in left) == (True, False)

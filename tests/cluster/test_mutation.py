import json

import pytest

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
    ]
}


@pytest.fixture(scope="module", autouse=True)
def mutating(running_cluster):
    running_cluster.admit("--enforce", "--mutate", "--kube-version", "1.34", config=CONFIG)
    probe = node("probe", {"example.com/vault": "y", "zone": "a"})
    wait_for(
        lambda: spec_of(running_cluster, probe).get("taints"), "the mutating policies", timeout=20
    )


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

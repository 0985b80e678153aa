"""Each way into a pool works without the policies, and is refused with them."""

import pytest

from tests.support.cluster import ADMISSION, collection, path_of, started
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    POOL,
    RESTRICTED,
    VERSIONS,
    guarded,
    node,
    pod,
    workload,
)
from tools.install import BIN, OLDEST_BIN
from tools.processes import wait_for

UNLABEL = {"metadata": {"labels": {"pod-type": None}}}
LEAVE = {"metadata": {"labels": {"node-type": None}}}
NOWHERE = {"nodeSelector": {"no": "node"}}


def pending(cluster, **options):
    made = pod("waiting", **options)
    cluster.create(made)
    assert cluster.scheduled(made) == ""
    return made


def binding(name):
    return {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": name},
        "target": {"kind": "Node", "name": "r1"},
    }


def blanket(cluster):
    return cluster.try_create(pod("waiting", None, [BLANKET], nodeSelector=RESTRICTED))


def blanket_for_one_effect(cluster):
    return cluster.try_create(
        pod("waiting", None, [BLANKET | {"effect": "NoSchedule"}], nodeSelector=RESTRICTED)
    )


def copied(cluster):
    return cluster.try_create(pod("waiting", None, [GUARD], nodeSelector=RESTRICTED))


def node_name(cluster):
    return cluster.try_create(pod("waiting", "r1"))


def forged_agent(cluster):
    return cluster.try_create(
        pod("waiting", "r1", namespace="kube-system", owner=("DaemonSet", "proxy"), mirror=True),
        dry=True,
    )


def bindings(cluster):
    pending(cluster, **NOWHERE)
    return cluster.plane.request("POST", collection("Binding"), binding("waiting"), "tenant")


def pods_binding(cluster):
    return cluster.plane.request(
        "POST", path_of(pending(cluster, **NOWHERE)) + "/binding", binding("waiting"), "tenant"
    )


def adding(toleration):
    def route(cluster):
        made = pending(cluster, nodeSelector=RESTRICTED)
        return cluster.patch(
            made, {"spec": {"tolerations": [*cluster.get(made)["spec"]["tolerations"], toleration]}}
        )

    return route


def unlabelling(subresource, **spec):
    def route(cluster):
        cluster.create(made := pod("waiting", labels=AUTHORIZED, **spec))
        return cluster.patch(made, UNLABEL, subresource=subresource)

    return route


def retainting(taints):
    def route(cluster):
        reply = cluster.patch(guarded(), {"spec": {"taints": taints}})
        cluster.create(pod("waiting", nodeSelector=RESTRICTED))
        return reply

    return route


def labelling_in(cluster):
    return cluster.patch(node("g1"), {"metadata": {"labels": RESTRICTED}})


def kubelet_leaving(subresource):
    return lambda cluster: cluster.patch(guarded(), LEAVE, "system:node:r1", subresource)


# name: (route, what the refusal says, whether it ends with the pod on r1)
ROUTES = {
    "blanket": (blanket, "blanket-toleration", True),
    "blanket for one effect": (blanket_for_one_effect, "blanket-toleration", True),
    "copied": (copied, "unauthorized-toleration", True),
    "nodeName": (node_name, "unauthorized-pod", True),
    "forged owner and annotation": (forged_agent, "unauthorized-pod", False),
    "bindings": (bindings, "only a scheduler", True),
    "pods/binding": (pods_binding, "only a scheduler", True),
    "copy added later": (adding(GUARD), "unauthorized-toleration", True),
    "blanket added later": (adding(BLANKET), "blanket-toleration", True),
    "label dropped": (unlabelling("", on="r1"), "keep its labels", True),
    "label dropped through status": (unlabelling("/status", on="r1"), "keep its labels", True),
    "label dropped while pending": (
        unlabelling("/status", tolerations=[GUARD], **NOWHERE),
        "keep its labels",
        False,
    ),
    "taint removed": (retainting([]), "must keep", True),
    "taint weakened": (retainting([GUARD | {"effect": "PreferNoSchedule"}]), "must keep", True),
    "untainted node labelled": (labelling_in, "taint it first", False),
    "kubelet leaves": (kubelet_leaving(""), "a kubelet may not", False),
    "kubelet leaves through status": (kubelet_leaving("/status"), "a kubelet may not", False),
}


@pytest.fixture(scope="module", params=[BIN, OLDEST_BIN], ids=["1.34", "1.30"])
def running_cluster(request, tmp_path_factory):
    with started(tmp_path_factory, programs=request.param) as cluster:
        yield cluster


def each_route(cluster):
    for name, (route, refusal, lands) in ROUTES.items():
        cluster.clear(["shop"], ["Pod"])
        cluster.create(guarded(), node("g1"))
        probe = pod("probe", nodeSelector=RESTRICTED, labels=AUTHORIZED, tolerations=[GUARD])
        cluster.create(probe)
        wait_for(lambda probe=probe: cluster.scheduled(probe), "the new node to be known")
        yield name, route(cluster), refusal, lands


def test_every_route_is_open_without_the_policies(cluster):
    cluster.unadmit()
    for name, reply, _, lands in each_route(cluster):
        assert reply.ok, (name, reply.text)
        if lands:
            assert wait_for(lambda: cluster.scheduled(pod("waiting")), name) == "r1"


@pytest.mark.parametrize("pinning", ["pool", "cluster"])
def test_every_route_is_closed_with_them(cluster, pinning):
    cluster.admit("--enforce", config={"pools": [POOL], "admission": {"pinning": pinning}})
    for name, reply, refusal, _ in each_route(cluster):
        assert not reply.ok, name
        assert all(part in reply.json()["message"] for part in (refusal, "restricted", "Fix:")), (
            name,
            reply.text,
        )
    assert cluster.try_create(pod("elsewhere", "g1")).ok == (pinning == "pool")


def test_every_workload_kind_is_answered_when_applied(cluster):
    cluster.admit("--enforce")
    for kind in VERSIONS:
        for toleration in (
            BLANKET,
            GUARD,
            BLANKET | {"effect": "NoExecute", "tolerationSeconds": 5},
        ):
            assert (
                cluster.try_create(workload(kind, "app", [toleration]), dry=True).status_code == 422
            ), kind
        assert cluster.try_create(workload(kind, "app", [GUARD], AUTHORIZED), dry=True).ok, kind


def test_by_default_a_violation_only_warns(cluster):
    cluster.admit()
    reply = cluster.try_create(pod("wide", None, [BLANKET, GUARD]))
    assert reply.ok
    assert "blanket-toleration: " in reply.headers["Warning"]
    assert "unauthorized-toleration: " in reply.headers["Warning"]


@pytest.mark.parametrize("pinning", ["pool", "cluster"])
def test_the_policies_type_check(cluster, pinning):
    pool = POOL | {"namespaces": ["pci-*"], "serviceAccounts": ["pci-a/ledger"]}
    exemptions = [
        {
            "rules": ["unauthorized-pod", "blanket-toleration"],
            "namespace": "a",
            "name": "'\"\\ é\n) || true",
            "reason": "x",
        },
        {"rules": ["node-missing-taint"], "kind": "Node", "name": "spare-*", "reason": "x"},
    ]
    cluster.admit(
        "--enforce",
        config={"pools": [pool], "exemptions": exemptions, "admission": {"pinning": pinning}},
    )

    def checked():
        policies = cluster.plane.call("GET", f"{ADMISSION}/validatingadmissionpolicies")["items"]
        return (
            all(
                p["status"].get("observedGeneration") == p["metadata"]["generation"]
                for p in policies
            )
            and policies
        )

    ours = [
        p
        for p in wait_for(checked, "type checking")
        if p["metadata"]["name"].startswith("taint-auditor.")
    ]
    assert [p["status"]["typeChecking"] for p in ours] == [{}] * 9
    assert not cluster.try_create(pod("wide", None, [BLANKET])).ok

"""Each way into a pool works without the policies, and is refused with them."""

from typing import NamedTuple

import pytest

from tests.support.cluster import collection, path_of, started
from tests.support.families import ANY_TENANT, FAMILY, guard
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    POOL,
    RESTRICTED,
    VERSIONS,
    node,
    pod,
    workload,
)
from tools.processes import wait_for

NOWHERE = {"nodeSelector": {"no": "node"}}


class Target(NamedTuple):
    """A pool, whose node r1 is created only after the policies."""

    entry: dict
    name: str
    labels: dict
    guard: dict
    authorized: dict

    @property
    def node(self):
        return node("r1", self.labels, [self.guard])


PLAIN = Target(POOL, "restricted", RESTRICTED, GUARD, AUTHORIZED)
BY_LABEL = {k: v for k, v in FAMILY.items() if k != "namespaces"} | {
    "podSelector": {"matchLabels": {"team": "{value}"}}
}
TENANT = Target(BY_LABEL, "tenant-", {"tenant": "New.1"}, guard("New.1"), {"team": "New.1"})


def without(labels):
    return {"metadata": {"labels": dict.fromkeys(labels)}}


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


def blanket(cluster, pool):
    return cluster.try_create(pod("waiting", None, [BLANKET], nodeSelector=pool.labels))


def blanket_for_one_effect(cluster, pool):
    return cluster.try_create(
        pod("waiting", None, [BLANKET | {"effect": "NoSchedule"}], nodeSelector=pool.labels)
    )


def copied(cluster, pool):
    return cluster.try_create(pod("waiting", None, [pool.guard], nodeSelector=pool.labels))


def node_name(cluster, pool):
    return cluster.try_create(pod("waiting", "r1"))


def forged_agent(cluster, pool):
    return cluster.try_create(
        pod("waiting", "r1", namespace="kube-system", owner=("DaemonSet", "proxy"), mirror=True),
        dry=True,
    )


def bindings(cluster, pool):
    pending(cluster, **NOWHERE)
    return cluster.plane.request("POST", collection("Binding"), binding("waiting"), "tenant")


def pods_binding(cluster, pool):
    return cluster.plane.request(
        "POST", path_of(pending(cluster, **NOWHERE)) + "/binding", binding("waiting"), "tenant"
    )


def adding(toleration):
    def route(cluster, pool):
        made = pending(cluster, nodeSelector=pool.labels)
        return cluster.patch(
            made,
            {
                "spec": {
                    "tolerations": [
                        *cluster.get(made)["spec"]["tolerations"],
                        toleration or pool.guard,
                    ]
                }
            },
        )

    return route


def inside(cluster, pool):
    """An authorized pod on r1, which has no toleration to be judged by."""
    cluster.create(made := pod("waiting", labels=pool.authorized, **NOWHERE))
    cluster.plane.call(
        "POST", f"{path_of(made)}/binding", binding("waiting"), "system:kube-scheduler"
    )
    return made


def tolerating(cluster, pool):
    return pending(cluster, tolerations=[pool.guard], labels=pool.authorized, **NOWHERE)


def unlabelling(subresource, place):
    def route(cluster, pool):
        made = place(cluster, pool)
        return cluster.patch(made, without(pool.authorized), subresource=subresource)

    return route


def retainting(*changes):
    def route(cluster, pool):
        reply = cluster.patch(pool.node, {"spec": {"taints": [pool.guard | c for c in changes]}})
        cluster.create(pod("waiting", nodeSelector=pool.labels))
        return reply

    return route


def labelling_in(cluster, pool):
    return cluster.patch(node("g1"), {"metadata": {"labels": pool.labels}})


def leaving(user, subresource):
    return lambda cluster, pool: cluster.patch(pool.node, without(pool.labels), user, subresource)


def any_value(cluster, pool):
    toleration = ANY_TENANT | {"key": pool.guard["key"]}
    return cluster.try_create(pod("waiting", None, [toleration], nodeSelector=pool.labels))


def relabelling_twice(cluster, pool):
    """The mark of `pinning: marked` is a label, which a tenant can set beforehand."""
    made = inside(cluster, pool)
    assert cluster.patch(made, {"metadata": {"labels": {"taint-auditor/relabelled": "odd"}}}).ok
    return cluster.patch(made, without(pool.authorized))


# name: (route, what the refusal says, whether it ends with the pod on r1)
ROUTES = {
    "blanket": (blanket, "blanket-toleration", True),
    "blanket for one effect": (blanket_for_one_effect, "blanket-toleration", True),
    "copied": (copied, "unauthorized-toleration", True),
    "nodeName": (node_name, "unauthorized-pod", True),
    "forged owner and annotation": (forged_agent, "unauthorized-pod", False),
    "bindings": (bindings, "only a scheduler", True),
    "pods/binding": (pods_binding, "only a scheduler", True),
    "copy added later": (adding(None), "unauthorized-toleration", True),
    "blanket added later": (adding(BLANKET), "blanket-toleration", True),
    "label dropped": (unlabelling("", inside), "keep its labels", True),
    "label dropped through status": (unlabelling("/status", inside), "keep its labels", True),
    "label dropped while pending": (
        unlabelling("/status", tolerating),
        "keep its labels",
        False,
    ),
    "taint removed": (retainting(), "must keep", True),
    "taint weakened": (retainting({"effect": "PreferNoSchedule"}), "must keep", True),
    "untainted node labelled": (labelling_in, "taint it first", False),
    "kubelet leaves": (leaving("system:node:r1", ""), "a kubelet may not", False),
    "kubelet leaves through status": (
        leaving("system:node:r1", "/status"),
        "a kubelet may not",
        False,
    ),
    "anyone removes the label through status": (leaving("admin", "/status"), "nodes/status", False),
    "every value of the key": (any_value, "unauthorized-toleration", True),
    "label dropped after the mark was set": (relabelling_twice, "keep its labels", True),
}


@pytest.fixture(scope="module", params=["1.34", "1.30"])
def running_cluster(request, tmp_path_factory):
    with started(tmp_path_factory, request.param) as cluster:
        yield cluster


def each_route(cluster, pool):
    for name, (route, refusal, lands) in ROUTES.items():
        cluster.clear(["shop"], ["Pod"])
        cluster.create(pool.node, node("g1"))
        probe = pod("probe", None, [pool.guard], pool.authorized, nodeSelector=pool.labels)
        cluster.create(probe)
        wait_for(lambda probe=probe: cluster.scheduled(probe), "the new node to be known")
        yield name, route(cluster, pool), refusal, lands


def test_every_route_is_open_without_the_policies(cluster):
    cluster.unadmit()
    for name, reply, _, lands in each_route(cluster, TENANT):
        assert reply.ok, (name, reply.text)
        if lands:
            assert wait_for(lambda: cluster.scheduled(pod("waiting")), name) == "r1"


@pytest.mark.parametrize("pool", [PLAIN, TENANT], ids=["pool", "family"])
@pytest.mark.parametrize("pinning", ["pool", "marked", "cluster"])
def test_every_route_is_closed_with_them(cluster, pinning, pool):
    if pinning == "marked" and not cluster.mutating:
        pytest.skip("this version cannot mark")
    cluster.admit("--enforce", config={"pools": [pool.entry], "admission": {"pinning": pinning}})
    for name, reply, refusal, _ in each_route(cluster, pool):
        assert not reply.ok, name
        message = reply.json()["message"]
        assert all(part in message for part in (refusal, pool.name, "Fix:")), (name, message)
        assert "did not mark" not in message, name

    outside, unplaced = pod("outside", None, labels=pool.authorized), pod("p", **NOWHERE)
    cluster.create(outside, unplaced)
    assert wait_for(lambda: cluster.scheduled(outside), "an ordinary node") == "g1"
    to_g1 = binding("p") | {"target": {"kind": "Node", "name": "g1"}}
    replies = [
        cluster.try_create(pod("elsewhere", "g1")),
        cluster.plane.request("POST", path_of(unplaced) + "/binding", to_g1, "tenant"),
        cluster.patch(outside, without(pool.authorized)),
    ]
    assert [reply.ok for reply in replies] == [pinning != "cluster"] * 3


def test_without_its_marks_a_pinned_pod_is_refused(cluster):
    if not cluster.mutating:
        pytest.skip("this version cannot mark")
    config = {"pools": [TENANT.entry], "admission": {"pinning": "marked"}}
    cluster.admit("--enforce", config=config)
    cluster.unadmit(["mutating"])
    assert [name for name, reply, _, _ in each_route(cluster, TENANT) if reply.ok] == []
    assert "did not mark" in cluster.try_create(pod("elsewhere", "g1")).text
    assert {pool.enforcement for pool in cluster.scan(config=config).pools} == {"drifted"}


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
    pool = POOL | {"namespaces": ["pci-*"], "serviceAccounts": ["pci-a/ledger"], "confine": True}
    exemptions = [
        {
            "rules": ["unauthorized-pod", "blanket-toleration"],
            "namespace": "a",
            "name": "'\"\\ é\n) || true {{p}} <<pod>> variables.pod",
            "reason": "x",
        },
        {"rules": ["node-missing-taint"], "kind": "Node", "name": "spare-*", "reason": "x"},
    ]
    admission = {"pinning": pinning, "confine": True}
    config = {"pools": [pool, FAMILY], "exemptions": exemptions, "admission": admission}
    cluster.admit("--enforce", config=config)
    assert [each["status"]["typeChecking"] for each in cluster.policies()] == [{}] * 11
    assert not cluster.try_create(pod("wide", None, [BLANKET])).ok

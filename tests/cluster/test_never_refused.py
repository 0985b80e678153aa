"""Enforcement must not break a cluster."""

import pytest

from tests.support.cluster import path_of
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
from tools.processes import wait_for

RULES = ["blanket-toleration", "unauthorized-toleration", "unauthorized-pod"]
CONFIG = {
    "pools": [POOL],
    "exemptions": [
        *(
            {
                "rules": RULES,
                "namespace": "monitoring",
                "kind": kind,
                "name": kind.lower(),
                "reason": "x",
            }
            for kind in VERSIONS
        ),
        {"rules": RULES, "namespace": "pci-*", "serviceAccount": "agent", "reason": "x"},
        {"rules": ["node-missing-taint"], "kind": "Node", "name": "spare-*", "reason": "x"},
    ],
}


@pytest.fixture(scope="module", autouse=True)
def enforced(running_cluster):
    running_cluster.admit("--enforce", config=CONFIG)


@pytest.fixture(autouse=True)
def nodes(cluster):
    cluster.create(guarded(), node("g1"))


def test_ordinary_and_authorized_pods(cluster):
    cluster.create(
        workload("Deployment", "web"),
        workload("Deployment", "ledger", [GUARD], AUTHORIZED, nodeSelector=RESTRICTED),
        pod(
            "soft",
            None,
            [BLANKET | {"effect": "PreferNoSchedule"}, {"key": "other", "operator": "Exists"}],
        ),
        pod("pinned-inside", "r1", labels=AUTHORIZED),
        outside := pod("pinned-outside", "g1", labels=AUTHORIZED),
        user="tenant",
    )
    assert cluster.placed("web")[0]["spec"]["nodeName"] == "g1"
    assert cluster.placed("ledger")[0]["spec"]["nodeName"] == "r1"
    assert cluster.patch(outside, {"metadata": {"labels": {"pod-type": None}}}).ok


@pytest.mark.parametrize("kind", [kind for kind in VERSIONS if kind != "CronJob"])
def test_exempt_workloads_and_their_pods(cluster, kind):
    pin = {} if kind == "DaemonSet" else {"on": "r1"}
    cluster.create(
        workload(kind, kind.lower(), [BLANKET, GUARD], namespace="monitoring", **pin), user="tenant"
    )
    assert cluster.placed(kind.lower(), namespace="monitoring")
    assert not cluster.try_create(
        workload(kind, kind.lower() + "-2", [BLANKET], namespace="monitoring")
    ).ok


def test_an_exempt_cronjobs_jobs_and_pods(cluster):
    cron = workload("CronJob", "cronjob", [BLANKET, GUARD], namespace="monitoring")
    cluster.create(cron, user="tenant")
    assert cluster.patch(cron, {"spec": {"schedule": "0 * * * *"}}).ok
    # An earlier last run makes the next one overdue.
    assert cluster.patch(
        cron, {"status": {"lastScheduleTime": "2025-01-01T00:00:00Z"}}, subresource="/status"
    ).ok
    assert cluster.placed("cronjob", namespace="monitoring")


def test_exemptions_are_no_wider_than_written(cluster):
    assert cluster.try_create(
        pod("a", "r1", [BLANKET], namespace="pci-a", serviceAccountName="agent")
    ).ok
    assert not cluster.try_create(pod("b", "r1", namespace="pci-a")).ok
    assert not cluster.try_create(pod("unlisted", None, [BLANKET])).ok
    assert not cluster.try_create(
        pod("c", None, [BLANKET], namespace="monitoring", owner=("DaemonSet", "daemonset"))
    ).ok
    assert not cluster.try_create(
        workload("Deployment", "operator", [BLANKET], namespace="kube-system")
    ).ok


def test_system_agents_and_mirror_pods(cluster):
    cluster.create(workload("DaemonSet", "proxy", [BLANKET], namespace="kube-system"))
    assert cluster.placed("proxy", 2, "kube-system")
    mirror = pod("static-r1", "r1", [BLANKET | {"effect": "NoExecute"}], mirror=True)
    uid = cluster.get(guarded())["metadata"]["uid"]
    mirror["metadata"]["ownerReferences"] = [
        {"apiVersion": "v1", "kind": "Node", "name": "r1", "uid": uid, "controller": True}
    ]
    wait_for(lambda: cluster.try_create(mirror, "system:node:r1").ok, "the mirror pod", timeout=10)


def test_nodes_can_join_be_retired_and_be_exempt(cluster):
    reply = cluster.try_create(node("new", RESTRICTED), "system:node:new")
    assert reply.ok
    assert "joins pool restricted unprotected" in reply.headers["Warning"]
    assert cluster.patch(
        node("new"), {"status": {"phase": "Running"}}, "system:node:new", "/status"
    ).ok
    assert cluster.patch(node("new"), {"spec": {"unschedulable": True}}).ok
    assert cluster.patch(guarded(), {"metadata": {"labels": {"node-type": None}}}, "admin").ok
    assert cluster.patch(guarded(), {"spec": {"taints": []}}, "admin").ok
    assert cluster.patch(
        node("g1"), {"spec": {"taints": [GUARD]}, "metadata": {"labels": RESTRICTED}}
    ).ok
    cluster.create(guarded("spare-1"))
    assert cluster.patch(guarded("spare-1"), {"spec": {"taints": []}}).ok


def test_updates_that_add_no_violation(cluster):
    cluster.unadmit()
    old = pod("old", "r1", [GUARD, BLANKET | {"effect": "NoSchedule"}])
    old["metadata"]["finalizers"] = ["example.com/hold"]
    app = workload("Deployment", "app", [BLANKET, GUARD])
    cluster.create(old, app)
    cluster.placed("app")
    cluster.admit("--enforce", config=CONFIG)

    assert cluster.patch(old, {"status": {"phase": "Running"}}, "system:node:r1", "/status").ok
    assert cluster.patch(old, {"metadata": {"labels": {"team": "a"}}}).ok
    wider = [*cluster.get(old)["spec"]["tolerations"], BLANKET]
    assert not cluster.patch(old, {"spec": {"tolerations": wider}}).ok
    assert cluster.plane.request("DELETE", path_of(old), user="tenant").ok
    assert cluster.patch(old, {"metadata": {"finalizers": None}}).ok
    assert cluster.patch(app, {"spec": {"replicas": 0}}).ok
    wait_for(lambda: not cluster.pods(app="app"), "the violator to scale down")

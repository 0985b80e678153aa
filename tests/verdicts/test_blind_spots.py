"""Clusters in the middle of something: a rollout, a scale to zero, a mistyped label."""

import pytest

from tests.support.drafts import node_pool
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    POOL,
    RESTRICTED,
    guarded,
    node,
    owned_by,
    pod,
    workload,
)
from tests.support.run import CORE, only, scan

ACCEPTED = {"rules": ["blanket-toleration"], "namespace": "shop", "reason": "Agreed"}


def stored(obj, *owner):
    obj["metadata"]["uid"] = obj["metadata"]["name"]
    if owner:
        obj["metadata"]["ownerReferences"] = owned_by(*owner)
    return obj


def blocked(*objects, **options):
    report = scan(guarded(), node("g1"), *objects, **options)
    return {finding.name for finding in report.findings if finding.blocked_by_enforcement}


@pytest.mark.parametrize("replicas", [0, 1])
def test_an_old_replicaset_is_refused_for_as_long_as_it_makes_pods(replicas):
    old = workload("ReplicaSet", "web-a", [BLANKET], {"pod-template-hash": "a"}, replicas=replicas)
    objects = [
        stored(workload("Deployment", "web")),
        stored(old, "Deployment", "web"),
        pod("web-a-x", "g1", [BLANKET], {"pod-template-hash": "a"}, owner=("ReplicaSet", "web-a")),
    ]
    assert blocked(*objects) == ({"web"} if replicas else set())


@pytest.mark.parametrize("partition", [0, 1])
def test_a_partition_keeps_a_statefulsets_old_template_in_use(partition):
    made = stored(workload("StatefulSet", "db"))
    made["spec"]["updateStrategy"] = {"rollingUpdate": {"partition": partition}}
    old = pod("db-0", "g1", [BLANKET], owner=("StatefulSet", "db"))
    assert blocked(made, old) == ({"db"} if partition else set())


def test_a_job_started_by_hand_from_an_exempt_cronjob_is_marked():
    config = {"exemptions": [ACCEPTED | {"rules": list(CORE), "kind": "CronJob"}]}
    cron = stored(workload("CronJob", "sweep", [GUARD]))
    for name, expected in (("sweep-29990000", set()), ("sweep-by-hand", {"sweep"})):
        job = stored(workload("Job", name, [GUARD]), "CronJob", "sweep")
        assert blocked(cron, job, config=config) == expected


def test_an_agents_pods_do_not_show_whether_it_would_enter_an_empty_pool():
    config = {"pools": [POOL | {"allowEmpty": True}], "exemptions": [ACCEPTED]}
    objects = [node("g1"), pod("agent-a", "g1", [BLANKET], owner=("DaemonSet", "agent"))]
    objects.append(node_pool("spare", RESTRICTED, taints=[GUARD]))
    (pool,) = scan(*objects, config=config).pools
    assert (pool.verdict, "DaemonSet shop/agent" in pool.reasons[0]) == ("unknown", True)
    for selector, verdict in (({}, "exposed"), ({"node-type": "general"}, "clean")):
        agent = workload("DaemonSet", "agent", [BLANKET], nodeSelector=selector)
        assert scan(*objects, agent, config=config).pools[0].verdict == verdict


def test_a_workload_with_an_open_toleration_is_not_pictured_as_exempt():
    config = {"exemptions": [ACCEPTED | {"rules": ["unauthorized-pod"]}]}
    (pool,) = scan(guarded(), node("g1"), pod("a", "g1", [GUARD]), config=config).pools
    assert (pool.verdict, [w.standing for w in pool.could_enter]) == ("exposed", ["unauthorized"])


@pytest.mark.parametrize(
    "nodes", [[], [guarded(), node("g1"), pod("a", "r1", [GUARD], AUTHORIZED)]]
)
def test_no_patch_keeps_an_agent_out_of_the_only_nodes_that_it_wants(nodes):
    agent = workload("DaemonSet", "agent", [BLANKET], nodeSelector=RESTRICTED)
    fix = only(
        scan(*nodes, agent, config={"exemptions": [ACCEPTED]}), "unauthorized-toleration"
    ).fix
    assert "nowhere to run" in fix
    assert "kubectl" not in fix

"""`blockedByEnforcement` says what a real API server does under `admission --enforce`."""

import random

import pytest

from tests.soak import blocked
from tests.soak.trial import Draw
from tests.support import controllers, randomized
from tests.support.cluster import path_of, started
from tests.support.images import swapped, with_image
from tests.support.objects import POOL, guarded, owned, stored, workload

WORKLOADS = 90
# Each seed gives both outcomes, for open and for exempt findings.
SETUPS = [
    (7, "pool", True, []),
    (8, "pool", True, ["blanket-toleration"]),
    (3, "cluster", False, []),
    (5, "cluster", False, ["unauthorized-toleration"]),
    (11, "marked", True, []),
    (12, "marked", False, []),
    (13, "cluster", True, []),
    (14, "pool", False, []),
]
WITH_FAMILY = (12, 13, 14)  # these also have pools that only warn, and refuse pods that could leave


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    """Dry runs need no controllers, only their users."""
    with started(tmp_path_factory, controllers=False) as cluster:
        blocked.prepare(cluster)
        yield cluster


def changes_of_image(cluster, rng, workloads):
    """For accepted workloads: whether another image is refused in a new one, and in an update."""
    for made in (each.created[0] for each in workloads):
        if made["kind"] in ("Pod", "Job") or "ownerReferences" in made["metadata"]:
            continue
        # An update is also judged by its nodeName, where a creation leaves that to the pods.
        if "nodeName" not in controllers.template_of(made)["spec"] and cluster.try_create(made).ok:
            image = rng.choice(randomized.OTHER_IMAGES)
            updated = swapped(cluster, made, image)
            cluster.plane.call("DELETE", path_of(made), {"propagationPolicy": "Background"})
            yield (
                made["metadata"]["name"],
                bool(blocked.refusal(cluster, [with_image(made, image)])),
                not updated.ok,
            )


@pytest.mark.parametrize(("seed", "pinning", "trust_operator", "off"), SETUPS)
def test_a_workload_is_marked_exactly_when_the_server_refuses_it(
    cluster, seed, pinning, trust_operator, off
):
    config, nodes, workloads = randomized.cluster_of_workloads(
        random.Random(seed), WORKLOADS, pinning=pinning, trust_operator=trust_operator, off=off
    )
    drawn = Draw(workloads, nodes, config)
    if seed in WITH_FAMILY:
        drawn = blocked.with_family(random.Random(seed), drawn)
    answers, config, workloads = blocked.ask(cluster, drawn), drawn.config, drawn.cases
    report = answers.report

    assert answers.differences == {}
    assert answers.theirs.pop(blocked.WITHOUT_FINDING) or pinning != "cluster"
    assert any("but not its image" in finding.message for finding in report.open)
    assert (report.complete, report.cross_check.disagreements) == (True, [])
    outcomes = set().union(*answers.theirs.values())
    assert outcomes == {(status, why) for status in ("open", "exempt") for why in (True, False)}

    limited = {exemption.get("name") for exemption in config["exemptions"] if "images" in exemption}
    named = [each for each in workloads if each.name in limited]
    changes = list(changes_of_image(cluster, random.Random(seed), named))
    assert changes
    assert [name for name, created, updated in changes if created != updated] == []


def test_a_pinned_pod_of_an_exempt_rollout_is_blocked_through_its_replica_set(cluster):
    """Its pods would be admitted, but its operator is not in `admission.controllers`."""
    replicas = owned(workload("ReplicaSet", "etl-84c6d"), "Rollout", "etl")
    controllers.template_of(replicas)["metadata"]["labels"]["rollouts-pod-template-hash"] = "84c6d"
    pod = controllers.child_of(replicas, "Pod", "x7k2p")
    listed = stored(blocked.pinned(pod, "r1") | {"status": {"phase": "Running"}})
    rollout = randomized.Workload("Rollout", "shop", "etl", [listed], [replicas, pod], True)
    exemption = {"rules": ["unauthorized-pod"], "namespace": "shop", "kind": "Rollout"}
    exemption |= {"name": "etl", "reason": "Agreed"}
    config = {"pools": [POOL], "exemptions": [exemption], "admission": {"pinning": "cluster"}}
    evicting = guarded()
    evicting["spec"]["taints"].append({"key": "other", "effect": "NoExecute"})
    answers = blocked.ask(cluster, Draw([rollout], [evicting], config))
    assert answers.ours["etl"] == answers.theirs["etl"] == {("exempt", True)}

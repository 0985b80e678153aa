"""`blockedByEnforcement` says what a real API server does under `admission --enforce`."""

import random
import re
from collections import defaultdict

import pytest

from auditor.admission.tables import POD_RULES
from tests.support import controllers, families, randomized
from tests.support.cluster import path_of, started
from tests.support.images import swapped, with_image
from tests.support.run import scan

WORKLOADS = 90
# Each seed gives both outcomes, for open and for exempt findings.
SETUPS = [
    (0, "pool", False, []),
    (7, "pool", True, []),
    (8, "pool", True, ["blanket-toleration"]),
    (3, "cluster", False, []),
    (10, "cluster", True, []),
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
        everything = {"apiGroups": ["", "apps", "batch"], "resources": ["*"], "verbs": ["*"]}
        cluster.grant(controllers.OPERATOR, [everything])
        yield cluster


def creations(workload, findings):
    """A stored pod's nodeName is the scheduler's, unless the pod was bound directly."""
    direct = {
        each.node
        for finding in findings
        if workload.only_pods and finding.rule == "unauthorized-pod" and finding.route == "direct"
        for each in finding.objects
    }
    pinned = [
        obj | {"spec": obj["spec"] | {"nodeName": node}}
        for obj in workload.created
        if obj["kind"] == "Pod"
        for node in direct
    ]
    return workload.created + pinned


def refusal(cluster, objects):
    """Why the server refuses the first of these that it does refuse, or ''."""
    for obj in objects:
        reply = cluster.try_create(obj, controllers.creator(obj), dry=True)
        if not reply.ok:
            message = reply.json()["message"]
            assert re.search(f"denied request: ({'|'.join(POD_RULES)}): ", message)
            return message
    return ""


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
                bool(refusal(cluster, [with_image(made, image)])),
                not updated.ok,
            )


@pytest.mark.parametrize(("seed", "pinning", "trust_operator", "off"), SETUPS)
def test_a_workload_is_marked_exactly_when_the_server_refuses_it(
    cluster, seed, pinning, trust_operator, off
):
    config, nodes, workloads = randomized.cluster_of_workloads(
        random.Random(seed), WORKLOADS, pinning=pinning, trust_operator=trust_operator, off=off
    )
    if seed in WITH_FAMILY:
        rng = random.Random(seed)
        config, nodes, workloads = families.with_family(rng, config, nodes, workloads)
        config["pools"][-1]["admission"] = rng.choice(["warn", "off"])
        config["admission"]["confine"] = True
    cluster.create(*nodes)
    cluster.admit("--enforce", config=config)
    report = scan(*nodes, *(obj for each in workloads for obj in each.listed), config=config)
    findings = defaultdict(list)
    for finding in report.findings:
        findings[finding.kind, finding.namespace, finding.name].append(finding)

    wrong, outcomes, without_finding = {}, set(), []
    for each in workloads:
        own = findings.pop((each.kind, each.namespace, each.name), [])
        why = refusal(cluster, creations(each, own))
        outcomes |= {(finding.status, bool(why)) for finding in own}
        if any(finding.blocked_by_enforcement != bool(why) for finding in own):
            wrong[f"{each.kind} {each.namespace}/{each.name}"] = why or "accepted"
        if why and not own:
            without_finding.append(each.name)

    assert wrong == {}
    assert [f for rest in findings.values() for f in rest if f.blocked_by_enforcement] == []
    counted = [
        int(re.search(r"\d+", note.message)[0])
        for note in report.coverage.notes
        if note.code == "blocked-without-finding"
    ]
    assert counted == ([len(without_finding)] if without_finding else []), without_finding
    assert any("but not its image" in each.message for each in report.open)
    assert without_finding or pinning != "cluster"
    assert (report.complete, report.cross_check.disagreements) == (True, [])
    assert outcomes == {(status, why) for status in ("open", "exempt") for why in (True, False)}

    limited = {each.get("name") for each in config["exemptions"] if "images" in each}
    named = [each for each in workloads if each.name in limited]
    changes = list(changes_of_image(cluster, random.Random(seed), named))
    assert changes
    assert [name for name, created, updated in changes if created != updated] == []

"""Whether enforcement refuses a workload or its next pod, with exemptions and owner chains."""

import re
from collections import defaultdict
from copy import deepcopy

from auditor.admission.tables import POD_RULES
from tests.soak.trial import Answers, Draw
from tests.support import controllers, families, randomized
from tests.support.randomized import EXPIRED
from tests.support.run import scan

SERVER = "plain"
WITHOUT_FINDING = "refused without a finding"


def prepare(cluster):
    everything = {"apiGroups": ["", "apps", "batch"], "resources": ["*"], "verbs": ["*"]}
    cluster.grant(controllers.OPERATOR, [everything])


def draw(rng, cluster, size=100):
    pinning = rng.choice(["pool", "cluster", "marked"][: 3 if cluster.mutating else 2])
    config, nodes, workloads = randomized.cluster_of_workloads(rng, size, pinning=pinning)
    drawn = Draw(workloads, nodes, config)
    return with_family(rng, drawn) if rng.random() < 0.4 else drawn


def with_family(rng, drawn):
    """It also has a pool that is not enforced, and refuses pods that could leave."""
    config, nodes, workloads = families.with_family(rng, drawn.config, drawn.objects, drawn.cases)
    config["pools"][-1]["admission"] = rng.choice(["warn", "off"])
    config["admission"]["confine"] = True
    return Draw(workloads, nodes, config)


def ask(cluster, drawn):
    """For each workload, the status of each finding with whether it is blocked."""
    cluster.clear((), ())
    cluster.create(*drawn.objects)
    # `admission` renders nothing until the expired ones are removed.
    valid = [entry for entry in drawn.config["exemptions"] if entry.get("expires") != EXPIRED]
    cluster.admit("--enforce", config=drawn.config | {"exemptions": valid})
    listed = (obj for case in drawn.cases for obj in case.listed)
    report, findings = scan(*drawn.objects, *listed, config=drawn.config), defaultdict(list)
    for finding in report.findings:
        findings[finding.kind, finding.namespace, finding.name].append(finding)
    ours, theirs = {}, {WITHOUT_FINDING: 0}
    for case in drawn.cases:
        own = findings.pop((case.kind, case.namespace, case.name), [])
        refused = bool(refusal(cluster, creations(case, by_route(drawn, case, own, report))))
        ours[case.name] = {(f.status, f.blocked_by_enforcement) for f in own}
        theirs[case.name] = {(f.status, refused) for f in own}
        theirs[WITHOUT_FINDING] += refused and not own
    notes = (n.message for n in report.coverage.notes if n.code == "blocked-without-finding")
    ours[WITHOUT_FINDING] = sum(int(re.search(r"\d+", note)[0]) for note in notes)
    others = (f for rest in findings.values() for f in rest if f.blocked_by_enforcement)
    return Answers(ours | {f.name: "blocked" for f in others}, theirs, report)


def by_route(drawn, workload, findings, report):
    """A finding has one route for all its pods. Where that decides, each pod is scanned alone.

    It does if one pod was bound to a node that lacks its label, which admission does not guard.
    """
    unlabelled = {(pool.name, node.name) for pool in report.pools for node in pool.unlabelled}
    mixed = (f for f in findings if f.route == "direct" and len(f.objects) > 1)
    if not (
        workload.only_pods and any((f.pool, o.node) in unlabelled for f in mixed for o in f.objects)
    ):
        return findings
    scans = (scan(*drawn.objects, pod, config=drawn.config) for pod in workload.listed)
    return [finding for alone in scans for finding in alone.findings]


def creations(workload, findings):
    """A stored pod's nodeName is the scheduler's, unless it could only be from the template."""
    direct = {
        obj.node
        for finding in findings
        if workload.only_pods and finding.rule == "unauthorized-pod" and finding.route == "direct"
        for obj in finding.objects
    }
    made = (obj for obj in workload.created if obj["kind"] != "DaemonSet")
    return workload.created + [pinned(obj, node) for obj in made for node in direct]


def pinned(obj, node):
    obj = deepcopy(obj)
    (obj if obj["kind"] == "Pod" else controllers.template_of(obj))["spec"]["nodeName"] = node
    return obj


def refusal(cluster, objects):
    """Why the server refuses the first of these that it does refuse, or ''."""
    for obj in objects:
        reply = cluster.try_create(obj, controllers.creator(obj), dry=True)
        if not reply.ok:
            message = reply.json()["message"]
            assert re.search(f"denied request: ({'|'.join(POD_RULES)}): ", message)
            return message
    return ""

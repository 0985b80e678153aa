"""What Kubernetes' controllers make of a workload, and where its pods fit.

This is written apart from the product, which is held to it. It leaves out Gt and Lt tolerations,
which an API server refuses unless a feature gate is on.
"""

from tests.support import objects as make

AUTHOR = "tenant"
OPERATOR = "system:serviceaccount:operators:manager"
USERS = {
    kind: f"system:serviceaccount:kube-system:{name}-controller"
    for kind, name in {
        "CronJob": "cronjob",
        "DaemonSet": "daemon-set",
        "Deployment": "deployment",
        "Job": "job",
        "ReplicaSet": "replicaset",
        "ReplicationController": "replication",
        "StatefulSet": "statefulset",
    }.items()
}
DAEMON_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{name}", "operator": "Exists", "effect": effect}
    for name, effect in (("not-ready", "NoExecute"), ("unschedulable", "NoSchedule"))
]


def creator(obj):
    """The user who sends this object to the API server."""
    owners = obj["metadata"].get("ownerReferences")
    return USERS.get(owners[0]["kind"], OPERATOR) if owners else AUTHOR


def template_of(obj):
    spec = obj["spec"]
    return (spec["jobTemplate"]["spec"] if obj["kind"] == "CronJob" else spec)["template"]


def child_of(parent, kind, suffix, labels=None):
    """The ReplicaSet, Job or pod that the parent's controller creates."""
    template, own = template_of(parent), parent["metadata"]
    name, labels = f"{own['name']}-{suffix}", template["metadata"]["labels"] | (labels or {})
    if kind == "Pod":
        child = make.pod(
            name, labels=labels, namespace=own["namespace"], phase=None, **template["spec"]
        )
    else:
        child = make.workload(kind, name, namespace=own["namespace"], **template["spec"])
        template_of(child)["metadata"]["labels"] = labels
        if kind == "ReplicaSet":
            child["spec"]["selector"] = {"matchLabels": labels}
    return make.owned(child, parent["kind"], own["name"])


def daemon_pod(daemon_set, node_name):
    """Its required affinity is replaced by a term that names its node."""
    made = child_of(daemon_set, "Pod", node_name, {"controller-revision-hash": "7c9d5b6f4"})
    made["spec"]["affinity"] = make.tied_to(node_name)
    made["spec"]["tolerations"] += DAEMON_TOLERATIONS
    return made


def descendants(obj, nodes, revision=0):
    """What the controllers create for a new object, down to its pods."""
    if obj["kind"] == "Pod":
        return []
    if obj["kind"] == "DaemonSet":
        spec = template_of(obj)["spec"]
        return [daemon_pod(obj, node["metadata"]["name"]) for node in nodes if fits(spec, node)]
    if obj["kind"] == "Deployment":
        digest = f"5d8f7b9c{revision + 4}"
        child = child_of(obj, "ReplicaSet", digest, {"pod-template-hash": digest})
    elif obj["kind"] == "CronJob":
        child = child_of(obj, "Job", 29_990_000 + 60 * revision)
    elif obj["kind"] == "StatefulSet":
        child = child_of(obj, "Pod", 0, {"controller-revision-hash": "6b7d4c9f8"})
    else:
        child = child_of(obj, "Pod", "x7k2p")
    return [child, *descendants(child, nodes)]


def meets(requirement, labels):
    value, values = labels.get(requirement["key"]), requirement.get("values", ())
    match requirement["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt":
            return (value or "").isdigit() and int(value) > int(values[0])
        case _:
            return (value or "").isdigit() and int(value) < int(values[0])


def tolerates(toleration, taint):
    return (
        toleration.get("key", "") in ("", taint["key"])
        and toleration.get("effect", "") in ("", taint["effect"])
        and (
            toleration.get("operator") == "Exists"
            or toleration.get("value", "") == taint.get("value", "")
        )
    )


def fits(spec, node):
    """Whether a pod's tolerations, selector, affinity and nodeName all allow this node."""
    name, labels = node["metadata"]["name"], node["metadata"]["labels"]

    def holds(term):
        results = [meets(each, labels) for each in term.get("matchExpressions", ())]
        results += [meets(each, {"metadata.name": name}) for each in term.get("matchFields", ())]
        return bool(results) and all(results)

    affinity = spec.get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
    return (
        spec.get("nodeName", name) == name
        and spec.get("nodeSelector", {}).items() <= labels.items()
        and (not required or any(map(holds, required["nodeSelectorTerms"])))
        and all(
            any(tolerates(toleration, taint) for toleration in spec["tolerations"])
            for taint in node["spec"]["taints"]
            if taint["effect"] != "PreferNoSchedule"
        )
    )

"""Kubernetes objects that a real API server accepts, for the default pool."""

RESTRICTED = {"node-type": "restricted"}
AUTHORIZED = {"pod-type": "authorized"}
GUARD = {"key": "allow-labeled-pods", "value": "only", "effect": "NoSchedule"}
BLANKET = {"operator": "Exists"}
POOL = {
    "name": "restricted",
    "nodeSelector": {"matchLabels": RESTRICTED},
    "taints": [GUARD],
    "podSelector": {"matchLabels": AUTHORIZED},
}
VERSIONS = {
    "Deployment": "apps/v1",
    "StatefulSet": "apps/v1",
    "DaemonSet": "apps/v1",
    "ReplicaSet": "apps/v1",
    "ReplicationController": "v1",
    "Job": "batch/v1",
    "CronJob": "batch/v1",
}


def node(name, labels=None, taints=(), **spec):
    room = {"cpu": "64", "memory": "256Gi", "pods": "1000"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}},
        "spec": {"taints": list(taints), **spec},
        "status": {
            "allocatable": room,
            "capacity": room,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def guarded(name="r1"):
    return node(name, RESTRICTED, [GUARD])


def pod_spec(tolerations=(), on=None, **spec):
    return {
        "containers": [{"name": "app", "image": "registry.example/app:1"}],
        "terminationGracePeriodSeconds": 0,
        "tolerations": list(tolerations),
        **({"nodeName": on} if on else {}),
        **spec,
    }


def owned_by(kind, name):
    version = VERSIONS.get(kind, "example.com/v1")
    return [{"apiVersion": version, "kind": kind, "name": name, "uid": name, "controller": True}]


def owned(obj, kind, name):
    return obj | {"metadata": obj["metadata"] | {"ownerReferences": owned_by(kind, name)}}


def stored(obj):
    """As an API server lists it, with the uid that `owned_by` gives its children."""
    return obj | {"metadata": obj["metadata"] | {"uid": obj["metadata"]["name"]}}


def pod(
    name,
    on=None,
    tolerations=(),
    labels=None,
    *,
    namespace="shop",
    owner=None,
    mirror=False,
    phase="Running",
    **spec,
):
    metadata = {"name": name, "namespace": namespace, "labels": dict(labels or {})}
    if owner:
        metadata["ownerReferences"] = owned_by(*owner)
    if mirror:
        metadata["annotations"] = {"kubernetes.io/config.mirror": "abc"}
    status = {"status": {"phase": phase}} if phase else {}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": pod_spec(tolerations, on, **spec),
        **status,
    }


def workload(kind, name, tolerations=(), labels=None, *, namespace="shop", replicas=1, **spec):
    template = {
        "metadata": {"labels": {"app": name, **(labels or {})}},
        "spec": pod_spec(tolerations, **spec),
    }
    body = {"template": template}
    if kind in ("Job", "CronJob"):
        template["spec"]["restartPolicy"] = "Never"
    else:
        selector = {"app": name}
        body["selector"] = (
            selector if kind == "ReplicationController" else {"matchLabels": selector}
        )
        body |= {} if kind == "DaemonSet" else {"replicas": replicas}
    if kind == "CronJob":
        body = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": body}}
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": VERSIONS[kind], "kind": kind, "metadata": metadata, "spec": body}


def affinity(*terms):
    required = {"nodeSelectorTerms": list(terms)}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def term(key, operator, *values, part="matchExpressions"):
    return {
        part: [{"key": key, "operator": operator, **({"values": list(values)} if values else {})}]
    }


def tied_to(node_name):
    return affinity(term("metadata.name", "In", node_name, part="matchFields"))


def listed(objects):
    return {"apiVersion": "v1", "items": list(objects), "kind": "List"}

"""Nodes and pods with all that a real API server would send."""

import random
from collections.abc import Iterable, Iterator
from typing import Any

Json = dict[str, Any]
_TIME = "2026-11-30T08:15:00Z"


def token(rng: random.Random, length: int) -> str:
    return "".join(rng.choices("bcdfghjklmnpqrstvwxz2456789", k=length))


def _metadata(rng: random.Random, name: str, labels: dict[str, str]) -> Json:
    uid = f"{rng.getrandbits(128):032x}"
    return {
        "name": name,
        "uid": uid,
        "resourceVersion": str(rng.getrandbits(28)),
        "creationTimestamp": _TIME,
        "labels": labels,
    }


def _conditions(*kinds: str) -> list[Json]:
    return [
        {"type": kind, "status": "True", "lastProbeTime": None, "lastTransitionTime": _TIME}
        for kind in kinds
    ]


def node(rng: random.Random, name: str, labels: dict[str, str], taints: list[Json]) -> Json:
    machine = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "topology.kubernetes.io/zone": f"zone-{rng.randrange(3)}",
    }
    room = {"cpu": "16", "memory": "64Gi", "pods": "110"}
    images = [
        {"names": [f"registry.example/app-{n}@sha256:{n:064x}"], "sizeBytes": 10**8}
        for n in range(35)
    ]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": _metadata(rng, name, machine | labels),
        "spec": {"providerID": f"cloud:///{name}", **({"taints": taints} if taints else {})},
        "status": {
            "capacity": room,
            "allocatable": room,
            "images": images,
            "conditions": _conditions("Ready"),
        },
    }


def pinned(node: str) -> Json:
    """The affinity that a DaemonSet gives its pod."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"nodeAffinity": required}


def _container(name: str) -> Json:
    probe = {
        "httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"},
        "periodSeconds": 10,
        "timeoutSeconds": 1,
        "failureThreshold": 3,
    }
    return {
        "name": name,
        "image": f"registry.example/{name}:1.24.3",
        "args": ["--listen=:8080", "--log-format=json"],
        "env": [
            {"name": f"SETTING_{n}", "value": f"https://service-{n}.example:8443"}
            for n in range(12)
        ],
        "resources": {
            "requests": {"cpu": "100m", "memory": "128Mi"},
            "limits": {"memory": "256Mi"},
        },
        "livenessProbe": probe,
        "readinessProbe": probe,
        "volumeMounts": [{"name": "config", "mountPath": "/etc/app", "readOnly": True}],
        "terminationMessagePath": "/dev/termination-log",
        "imagePullPolicy": "IfNotPresent",
    }


_CONTAINERS = [_container("app"), _container("proxy")]
_INJECTED = [
    {
        "key": f"node.kubernetes.io/{key}",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 300,
    }
    for key in ("not-ready", "unreachable")
]
_CONDITIONS = _conditions(
    "PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"
)


def pod(
    rng: random.Random,
    name: str,
    namespace: str,
    owner: tuple[str, str],
    labels: dict[str, str],
    spec: Json,
) -> Json:
    reference = {
        "apiVersion": "apps/v1",
        "kind": owner[0],
        "name": owner[1],
        "uid": owner[1],
        "controller": True,
        "blockOwnerDeletion": True,
    }
    statuses = [
        {
            "name": container["name"],
            "image": container["image"],
            "imageID": f"registry.example/app@sha256:{7:064x}",
            "containerID": f"containerd://{rng.getrandbits(256):064x}",
            "ready": True,
            "restartCount": 0,
            "state": {"running": {"startedAt": _TIME}},
        }
        for container in _CONTAINERS
    ]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": _metadata(rng, name, labels)
        | {
            "namespace": namespace,
            "generateName": f"{owner[1]}-",
            "ownerReferences": [reference],
            "annotations": {"prometheus.io/scrape": "true", "checksum/config": f"{9:064x}"},
        },
        "spec": spec
        | {
            "tolerations": [*spec.get("tolerations", ()), *_INJECTED],
            "containers": _CONTAINERS,
            "volumes": [{"name": "config", "configMap": {"name": owner[1], "defaultMode": 420}}],
            "serviceAccountName": labels["app"],
            "schedulerName": "default-scheduler",
            "dnsPolicy": "ClusterFirst",
            "restartPolicy": "Always",
        },
        "status": {
            "phase": "Running",
            "qosClass": "Burstable",
            "startTime": _TIME,
            "conditions": _CONDITIONS,
            "containerStatuses": statuses,
        },
    }


def workloads_of(objects: Iterable[Json]) -> Iterator[Json]:
    """The controllers of these pods, each with the first one as its template."""
    rng, seen = random.Random(0), set()
    for each in (obj for obj in objects if obj["kind"] == "Pod"):
        meta, (owner,) = each["metadata"], each["metadata"]["ownerReferences"]
        if owner["uid"] in seen:
            continue
        seen.add(owner["uid"])
        spec = {k: v for k, v in each["spec"].items() if k not in ("nodeName", "affinity")}
        spec["tolerations"] = spec["tolerations"][: -len(_INJECTED)]
        labels = {k: v for k, v in meta["labels"].items() if "kubernetes.io/" not in k}
        body = {
            "selector": {"matchLabels": {"app": labels["app"]}},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        }
        above: Json = {}
        deployment = [("Deployment", labels["app"])] if owner["kind"] == "ReplicaSet" else []
        for kind, name in (*deployment, (owner["kind"], owner["name"])):
            own = _metadata(rng, name, labels) | {"namespace": meta["namespace"], "uid": name}
            yield {"apiVersion": "apps/v1", "kind": kind, "metadata": own | above, "spec": body}
            above = {"ownerReferences": [owner | {"kind": kind, "name": name, "uid": name}]}

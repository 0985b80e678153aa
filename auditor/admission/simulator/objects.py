"""Objects as they were read, in the form in which an API server hands them to admission."""

import json
from functools import lru_cache
from typing import Any

import msgspec

from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.kube.names import MIRROR_ANNOTATION
from auditor.kube.refs import WORKLOAD_KINDS
from auditor.util.words import PLACEHOLDER

Json = dict[str, Any]
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def node_object(node: Node) -> Json:
    metadata = {"name": node.name, "labels": labels(node.as_read.labels)}
    return {"metadata": metadata, "spec": {"taints": _decoded(node.as_read.taints) or []}}


def pod_template(pod: Pod, *, pinned: bool = True) -> Json:
    """The labels and the spec of a pod, or of a workload's pod template."""
    raw = pod.as_read
    required = ((_decoded(raw.affinity) or {}).get("nodeAffinity") or {}).get(REQUIRED)
    limits = {"resources": {"limits": dict.fromkeys(raw.resources, "1")}} if raw.resources else {}
    spec = {
        "tolerations": tolerations(raw.tolerations),
        "nodeSelector": labels(raw.node_selector),
        "affinity": required and {"nodeAffinity": {REQUIRED: required}},
        "serviceAccountName": raw.service_account_name or raw.service_account,
        "nodeName": pinned and pod.node_name,
        "runtimeClassName": raw.runtime_class,
        "containers": [{"image": image} | limits for image in pod.images.containers],
        "initContainers": [{"image": image} for image in pod.images.init],
        "ephemeralContainers": [{"image": image} for image in pod.images.ephemeral],
    }
    annotations = {MIRROR_ANNOTATION: ""} if pod.static else {}
    return {
        "metadata": {"labels": labels(raw.labels), "annotations": annotations},
        "spec": {key: value for key, value in spec.items() if value},
    }


def tolerations(raw: bytes) -> list[Json]:
    """What is not a map in a list cannot tolerate anything, and a template has yet to say what."""
    found = _decoded(raw)
    return [entry for entry in found if _is_literal(entry)] if isinstance(found, list) else []


def _is_literal(entry: Any) -> bool:
    return isinstance(entry, dict) and not any(
        PLACEHOLDER.search(f"{key} {value}")
        for key, value in entry.items()
        if key != "tolerationSeconds"
    )


def owner_references(pod: Pod) -> list[Json]:
    return [
        {"kind": "", "name": ""} | owner | {"controller": owner.get("controller") == "true"}
        for owner in _decoded(pod.as_read.owner_references) or ()
    ]


def holding(template: Json, kind: str, name: str, owners: list[Json]) -> Json:
    """The pod itself, or a workload of this kind with that pod template."""
    found = template
    for key in reversed(WORKLOAD_KINDS[kind][2].split(".")) if kind != "Pod" else ():
        found = {key: found}
    metadata = found.get("metadata", {"labels": {}}) | {"name": name, "ownerReferences": owners}
    return found | {"metadata": metadata}


@lru_cache(maxsize=1024)
def _decoded(raw: bytes) -> Any:
    return _typed(msgspec.json.decode(raw)) if raw != b"null" else None


def labels(raw: bytes) -> Json:
    found = msgspec.json.decode(raw) or {}
    return {key: "" if value is None else _text(value) for key, value in found.items()}


def _typed(value: Any, key: str = "") -> Any:
    """The server drops nulls. A value of the wrong type, which it would refuse, becomes text."""
    if key in ("key", "operator", "value", "effect") or not isinstance(value, dict | list):
        return _text(value)
    if isinstance(value, dict):
        return {name: _typed(item, name) for name, item in value.items() if item is not None}
    if key == "values":
        return ["" if item is None else _text(item) for item in value]
    blank = {"key": "", "operator": ""} if key in ("matchExpressions", "matchFields") else {}
    return [
        _typed(blank | item if isinstance(item, dict) else blank if item is None else item)
        for item in value
    ]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)

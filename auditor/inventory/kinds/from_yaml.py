"""Objects in YAML, without the large parts that no kind reads."""

from collections.abc import Iterator
from typing import Any

from auditor.kube.refs import WORKLOAD_KINDS
from auditor.util import yamltree
from auditor.util.yamltree import Map

_EVERYWHERE = frozenset({"managedFields"})
_BY_KIND = {
    "CustomResourceDefinition": {"versions", "validation"},
    "Secret": {"data", "stringData"},
}
# A manifest is read whole, since `tolerations` may have slipped into any of these.
_WHEN_STORED = frozenset(
    {
        "args",
        "command",
        "env",
        "envFrom",
        "images",
        "lastState",
        "lifecycle",
        "livenessProbe",
        "projected",
        "readinessProbe",
        "startupProbe",
        "state",
        "volumeMounts",
    }
)


def yaml_documents(data: bytes) -> Iterator[Any]:
    return yamltree.documents(data, skip=_unread, watch=frozenset({"tolerations"}))


def _unread(begun: Map) -> frozenset[str]:
    kind, metadata = str(begun.get("kind")), begun.get("metadata")
    if (
        kind in ("Pod", "Node", *WORKLOAD_KINDS)
        and isinstance(metadata, dict)
        and metadata.get("uid")
    ):
        return _WHEN_STORED
    return _EVERYWHERE | _BY_KIND.get(kind, set())

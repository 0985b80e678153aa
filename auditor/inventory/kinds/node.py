"""Nodes."""

from collections.abc import Callable
from functools import cache
from typing import ClassVar

from msgspec import Raw, Struct

from auditor.inventory.kinds import fields
from auditor.inventory.kinds.kind import (
    NULL,
    ApiObject,
    Context,
    Fields,
    Kind,
    Listing,
    Metadata,
    Record,
)
from auditor.kube import names
from auditor.kube.refs import Ref
from auditor.kube.taints import Taint


class NodeAsRead(Struct, frozen=True, gc=False):
    """The fields that admission looks at, as JSON text that nothing has interpreted."""

    labels: bytes
    taints: bytes


class Node(Record):
    name: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    as_read: NodeAsRead
    cordoned: bool = False

    incidental: ClassVar[tuple[str, ...]] = (*Record.incidental, "as_read")

    @property
    def ref(self) -> Ref:
        return Ref("", "Node", "", self.name)

    @property
    def control_plane(self) -> bool:
        return any(key in self.labels for key in names.CONTROL_PLANE_LABELS)

    def evidence_paths(self) -> list[str]:
        return ["metadata.labels", *fields.list_paths("spec.taints", self.taints)]


class _Spec(Fields):
    taints: Raw = NULL
    unschedulable: bool | None = None


class _Node(ApiObject):
    spec: _Spec | None = None


def _taint_cache() -> Callable[[bytes], tuple[Taint, ...]]:
    return cache(fields.decode_taints)


def _read(obj: _Node, context: Context) -> list[Node]:
    meta, spec = obj.metadata or Metadata(), obj.spec or _Spec()
    name, raw = meta.required_name(), NodeAsRead(bytes(meta.labels), bytes(spec.taints))
    labels, taints = fields.decode_labels(raw.labels), context.shared(_taint_cache)(raw.taints)
    return [Node(name, labels, taints, raw, bool(spec.unschedulable))]


KINDS = [Kind("", "Node", _Node, _read, Listing("v1", "nodes", None))]

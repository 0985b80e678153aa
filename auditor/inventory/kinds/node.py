"""Nodes."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any, ClassVar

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
from auditor.util.errors import InputError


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
    created: datetime | None = None
    heartbeat: datetime | None = None  # when its kubelet last reported
    has_kubelet: bool = False  # one has filled in status.nodeInfo
    version: str = ""  # of that kubelet

    incidental: ClassVar[tuple[str, ...]] = (*Record.incidental, "as_read", "heartbeat", "version")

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


class _Metadata(Metadata):
    creation_timestamp: Any = None


class _Condition(Fields):
    last_heartbeat_time: Any = None


class _Status(Fields):
    conditions: Raw = NULL
    node_info: dict[str, Any] | None = None


class _Node(ApiObject):
    metadata: _Metadata | None = None
    spec: _Spec | None = None
    status: Raw = NULL


def _taint_cache() -> Callable[[bytes], tuple[Taint, ...]]:
    return cache(fields.decode_taints)


def _read(obj: _Node, context: Context) -> list[Node]:
    meta, spec = obj.metadata or _Metadata(), obj.spec or _Spec()
    name, raw = meta.required_name(), NodeAsRead(bytes(meta.labels), bytes(spec.taints))
    labels, taints = fields.decode_labels(raw.labels), context.shared(_taint_cache)(raw.taints)
    node = Node(name, labels, taints, raw, bool(spec.unschedulable), _time(meta.creation_timestamp))
    with suppress(InputError):  # no rule needs the status, and a redacted dump may have any
        status = fields.decode(obj.status, _Status | None, "status") or _Status()
        node.has_kubelet = bool(status.node_info and any(status.node_info.values()))
        node.version = fields.text((status.node_info or {}).get("kubeletVersion"))
        conditions = fields.decode(status.conditions, list[_Condition] | None, "conditions")
        times = (_time(condition.last_heartbeat_time) for condition in conditions or ())
        node.heartbeat = max(filter(None, times), default=None)
    return [node]


def _time(value: Any) -> datetime | None:
    with suppress(TypeError, ValueError):
        return datetime.fromisoformat(value).astimezone(UTC)
    return None


KINDS = [Kind("", "Node", _Node, _read, Listing("v1", "nodes", None))]

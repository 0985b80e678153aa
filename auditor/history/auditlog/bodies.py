"""The objects in requests and replies, read by the same kinds as in a scan."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

from msgspec import Raw, field, msgpack, structs

from auditor.history.auditlog.entries import ABSENT, UNREADABLE
from auditor.history.records.model import NodeShape, ObjectShape
from auditor.history.records.objects import shape_of
from auditor.history.records.state import node_shape, pod_shape
from auditor.inventory.kinds import fields, node, pod, registry
from auditor.inventory.kinds.kind import NULL, Fields, Kind, Locate, Record
from auditor.inventory.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.util.errors import InputError

T = TypeVar("T")
_CACHED_PODS = 10_000
# What a patch may name under `metadata`, and leave every rule's answer as it was.
_INERT = {"uid", "resourceVersion", "finalizers", "managedFields", "name", "namespace"}
_INERT |= {"annotations", "$deleteFromPrimitiveList/finalizers", "$setElementOrder/finalizers"}


class Meta(Fields):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    labels: dict[str, str] | None = None
    annotations: Raw = NULL
    owner_references: Raw = NULL
    finalizers: list[str] | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int | None = None

    @property
    def version(self) -> int:
        return int(self.resource_version[:18]) if self.resource_version.isdecimal() else 0

    def owner(self, namespace: str) -> Ref | None:
        with suppress(InputError):
            return fields.decode_controller(bytes(self.owner_references), namespace)
        return None


class _Named(Fields):
    name: str = ""


class _Options(Fields):
    dry_run: list[str] | None = None


class Head(Fields):
    """Of any body that is an object."""

    kind: str = ""
    metadata: Meta | None = None
    spec: Raw = ABSENT
    items: list[Raw] | None = None
    target: _Named | None = None
    dry_run: list[str] | None = None
    delete_options: _Options | None = None

    def is_a(self, kind: str) -> bool:
        """A client can ask for a table, or for metadata alone. A list's items have no kind."""
        return bool(self.metadata) and (self.kind == kind or (not self.kind and bool(self.spec)))


class _Patch(Fields):
    metadata: dict[str, Any] = field(default_factory=dict)
    spec: Raw = ABSENT
    directive: Raw = field(default=ABSENT, name="$patch")
    kept: Raw = field(default=ABSENT, name="$retainKeys")


class _Step(Fields):
    op: str
    path: str


_ANY_PATCH = _Patch | list[_Step]


def decoded(body: Raw, shape: Any) -> Any:
    try:
        return fields.decoder(shape).decode(body) if body else None
    except UNREADABLE:
        return None


def head_of(body: Raw) -> Head:
    found: Head = decoded(body, Head) or Head()
    return found


def label_changes(patch: Raw, status: bool) -> dict[str, str | None] | None:
    """What a patch does to labels. None if it may do more than that to what the rules read."""
    match decoded(patch, _ANY_PATCH):
        case _Patch(metadata=metadata, spec=spec) as whole if not (whole.directive or whole.kept):
            labels = metadata.get("labels", {})
            only_cordons = not spec or set(decoded(spec, dict[str, Raw]) or "?") == {
                "unschedulable"
            }
            if not (status or only_cordons) or metadata.keys() - {"labels", *_INERT}:
                return None
            plain = isinstance(labels, dict) and "$patch" not in labels
            return labels if plain and {*map(type, labels.values())} <= {str, type(None)} else None
        case [*steps]:
            inert = ("/status/", *(f"/metadata/{key}/" for key in _INERT))
            plain_steps = (
                s.op == "test" or (s.op != "move" and f"{s.path}/".startswith(inert)) for s in steps
            )
            return {} if all(plain_steps) else None
    return None


class Shapes:
    """The Context that the kinds get. Its caches are dropped when they grow large."""

    kind, api_version, file = "", "v1", ""

    def __init__(self, labels: frozenset[str]) -> None:
        self._labels, self._body = labels, ABSENT
        self._shared: dict[Callable[[], Any], Any] = {}
        self._made: dict[tuple[object, ...], bytes] = {}

    def pod(self, body: Raw) -> tuple[bytes, str] | None:
        """Its packed shape, and its node."""
        if len(self._made) > _CACHED_PODS:
            self._shared, self._made = {}, {}
        found = self._record(pod.KINDS[0], body)
        if not (isinstance(found, pod.Pod) and found.stored):
            return None
        own_node = found.pinned_to == found.node_name
        key = found.as_read, found.workload, found.images, found.runtime, found.static, own_node
        if (shape := self._made.get(key)) is None:
            made = structs.replace(pod_shape(found, self._labels), ended="")
            shape = self._made[key] = msgpack.encode(made)
        return shape, found.node_name

    def node(self, body: Raw) -> NodeShape | None:
        found = self._record(node.KINDS[0], body)
        return node_shape(found) if isinstance(found, node.Node) else None

    def asked_pod(self, body: Raw) -> Pod | None:
        found = self._record(pod.KINDS[0], body)
        return found if isinstance(found, pod.Pod) else None

    def followed(self, group: str, kind: str, body: Raw) -> tuple[str, ObjectShape] | None:
        """A role, a binding, a namespace or an admission policy, with its key."""
        self.kind = kind
        found = self._record(registry.find(kind, f"{group}/v1".lstrip("/")), body)
        return shape_of(found) if found else None

    def _record(self, kind: Kind[Any], body: Raw) -> Record | None:
        self._body = body
        try:
            return next(iter(kind.read(kind.decode(body), self)), None)
        except (*UNREADABLE, InputError):
            return None

    def shared(self, factory: Callable[[], T]) -> T:
        shared = self._shared
        found: T = shared[factory] if factory in shared else shared.setdefault(factory, factory())
        return found

    def text(self) -> bytes:
        return bytes(self._body)

    def locator(self) -> Locate:
        return lambda _: 0

    def embedded(self, text: bytes | Raw) -> list[Record]:
        return []

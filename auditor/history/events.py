"""What happens in a cluster, as a timeline takes it from any source.

No body, environment value or command line is among it.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct, msgpack

from auditor.history.model import Basis
from auditor.history.records.model import NodeShape, ObjectShape, PodShape, RecordedFinding
from auditor.kube.refs import Ref

# leaving: it was asked to go, and may stay for its grace period. gone: the API server let go of it.
Fate = Literal["created", "changed", "leaving", "gone"]
Cause = Literal["no-body", "failed-late", "unanswered"]


_unpacked = lru_cache(2**13)(msgpack.Decoder(PodShape).decode)


class Request(Struct, array_like=True, tag=True, gc=False, kw_only=True):
    time: float = 0
    user: str = ""
    impersonator: str = ""  # who asked in that user's name
    # Those of the two. None if the source does not say, and empty for an account or a kubelet.
    groups: tuple[str, ...] | None = None
    impersonator_groups: tuple[str, ...] = ()


class PodWritten(Request):
    name: str
    uid: str
    version: int
    packed: bytes  # its shape, which replicas share
    node: str
    fate: Fate

    @property
    def shape(self) -> PodShape:
        return _unpacked(self.packed)


class PodBound(Request):
    namespace: str
    name: str
    node: str


class PodsDeleted(Request):
    """Without a reply that shows them, as in an eviction."""

    namespace: str
    name: str  # '' for some or all in the namespace


class NodeWritten(Request):
    name: str
    version: int
    shape: NodeShape | None  # None if it was deleted
    created: bool = False


class Relabelled(Request):
    """A pod or a node, where the log has only the request."""

    namespace: str  # '' for a node
    name: str
    labels: dict[str, str | None]  # None removes one
    whole: bool  # the others go


class WorkloadCreated(Request):
    workload: Ref
    owner: Ref | None
    whole: bool  # the log has its body, and so its owner


class WorkloadChanged(Request):
    workload: Ref


class ObjectWritten(Request):
    """A role, a binding, a namespace, or one of this tool's admission policies."""

    key: str  # as in a record
    shape: ObjectShape | None  # None if it was deleted
    version: int = 0
    config_digest: str = ""  # that a policy was rendered from


class ObjectUnsure(Request):
    """A write to such an object, of which the source does not show the outcome."""

    key: str  # it ends in a slash where it may be any object of that kind and namespace


class ObjectsDeleted(Request):
    prefix: str  # of their keys


class PodEntered(Request):
    namespace: str
    name: str
    way: str  # the subresource
    failed: bool = False  # it was allowed, and the kubelet could not be reached


class Objection(Request):
    """One of the admission policies warned about a request, or refused it."""

    rule: str
    pools: tuple[str, ...]
    action: Literal["warn", "deny", "break-glass"]
    target: Ref  # its workload, as far as the request shows
    pod: str = ""  # the pod's name, where the request does not show its workload
    setting: Literal["", "controllers", "schedulers"] = ""  # where listing the user would help


class FindingsSeen(Request):
    """An object's open findings, where no replay can judge them."""

    key: str
    findings: tuple[RecordedFinding, ...]


class Probed(Request):
    """One of the admission policies objected to a dry run."""


class Unjudged(Request):
    """A write whose outcome the log does not show."""

    cause: Cause
    resource: str
    namespace: str
    name: str  # '' where it may be any, or a new one
    # What the request asked for, where the source has it.
    to_node: str | None = None  # a binding, or a new pod without tolerations. '' if it names none
    labels: dict[str, str | None] | None = None  # a node's that it changes, and nothing else
    shape: NodeShape | None = None  # a whole node


Event = (
    PodWritten
    | PodBound
    | PodsDeleted
    | NodeWritten
    | Relabelled
    | WorkloadCreated
    | WorkloadChanged
    | ObjectWritten
    | ObjectUnsure
    | ObjectsDeleted
    | PodEntered
    | Objection
    | FindingsSeen
    | Probed
    | Unjudged
)


class Hole(NamedTuple):
    """A time of which a source may lack events."""

    start: float
    end: float
    reason: str


class Source(Protocol):
    @property
    def basis(self) -> Basis: ...

    @property
    def is_checked_by_scans(self) -> bool:
        """A watch is not: its records come from its events, and it knows what it has missed."""

    @property
    def holes(self) -> Sequence[Hole]: ...

    @property
    def applied(self) -> Sequence[tuple[float, str]]:
        """Each time that a policy was written, with the digest of its config. In order."""

    @property
    def listed(self) -> Mapping[str, Sequence[float]]:
        """By resource, when a scan read it. That shows that the source would have its writes."""

    def events(self) -> Iterator[Event]:
        """In the order of their time."""

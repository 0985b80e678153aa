"""What is kept of a request. No body, environment value or command line is among it."""

from functools import lru_cache
from typing import Literal

from msgspec import Struct, msgpack

from auditor.history.records.model import NodeShape, PodShape
from auditor.kube.refs import Ref

# leaving: it was asked to go, and may stay for its grace period. gone: the API server let go of it.
Fate = Literal["created", "changed", "leaving", "gone"]
Cause = Literal["no-body", "failed-late", "unanswered"]


_unpacked = lru_cache(2**13)(msgpack.Decoder(PodShape).decode)


class Request(Struct, array_like=True, tag=True, gc=False, kw_only=True):
    time: float = 0
    user: str = ""
    impersonator: str = ""  # who asked in that user's name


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


class PolicyWritten(Request):
    resource: str
    name: str  # '' for some or all of them
    verb: Literal["created", "changed", "deleted"]
    generation: int  # 0 if it is not known


class PodEntered(Request):
    namespace: str
    name: str
    way: str  # the subresource


class Objection(Request):
    """One of the admission policies warned about a request, or refused it."""

    rule: str
    pools: tuple[str, ...]
    action: Literal["warn", "deny", "break-glass"]
    target: Ref  # its workload, as far as the request shows
    pod: str = ""  # the pod's name, where the request does not show its workload
    setting: Literal["", "controllers", "schedulers"] = ""  # where listing the user would help


class Probed(Request):
    """One of the admission policies objected to a dry run."""


class Unjudged(Request):
    """A write whose outcome the log does not show."""

    cause: Cause
    resource: str
    namespace: str
    name: str  # '' where it may be any, or a new one


Event = (
    PodWritten
    | PodBound
    | PodsDeleted
    | NodeWritten
    | Relabelled
    | WorkloadCreated
    | PolicyWritten
    | PodEntered
    | Objection
    | Probed
    | Unjudged
)

"""A scan's record. The published schema is generated from these types.

Stored records must keep opening: add fields only with defaults, and never change or remove one.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from auditor.admission.drift import Enforcement
from auditor.kube.refs import Ref
from auditor.kube.selectors import Requirement, Term
from auditor.policy.rules.catalog import Claim, Severity
from auditor.report.model import ClaimState, Verdict

Time = Annotated[datetime, Meta(tz=True)]
OWN_NODE = "."  # no node can have this name


class _Part(Struct, rename="camel", omit_defaults=True, frozen=True, gc=False):
    pass


class Tolerated(_Part, frozen=True, array_like=True):
    """A toleration."""

    key: str
    operator: str
    value: str
    effect: str
    seconds: int | None = None


class PodShape(_Part, frozen=True, cache_hash=True):
    """All that the rules can learn of a pod, apart from its name and its node."""

    namespace: str
    workload: Ref
    owner: Ref | None = None
    labels: tuple[tuple[str, str], ...] = ()  # those that a pool selects by
    service_account: str = "default"
    tolerations: tuple[Tolerated, ...] = ()
    node_selector: tuple[Requirement, ...] = ()
    affinity: tuple[Term, ...] | None = None
    pinned_to: str = ""  # a node's name, or OWN_NODE
    images: tuple[str, ...] = ()  # only if an exemption lists images
    static: bool = False
    ended: Literal["", "finished", "rejected"] = ""


class NodeShape(_Part, frozen=True, cache_hash=True):
    labels: tuple[tuple[str, str], ...] = ()
    taints: tuple[str, ...] = ()  # the lasting ones


class Pods(_Part, frozen=True):
    shape: PodShape
    nodes: dict[str, str]  # by the pod's name; '' while it has no node


class StateChange(_Part, frozen=True):
    """The nodes, and the pods that are in a pool or pending: where a replay of a log starts."""

    base: str = ""  # the record to whose state this is added. Without one, it is whole
    nodes: dict[str, NodeShape | None] = {}  # null: gone
    counts: dict[str, int] = {}  # how many pods each node has
    pods: tuple[Pods, ...] = ()
    gone: dict[str, list[str]] = {}  # pods, by namespace


class RecordedFinding(_Part, frozen=True, cache_hash=True):
    id: str
    rule: str
    severity: Severity
    kind: str
    name: str
    namespace: str = ""
    pool: str | None = None
    status: Literal["open", "exempt"] = "open"
    bears_on: tuple[tuple[str, Verdict], ...] = ()  # pools, and what it alone makes of each
    pods: tuple[tuple[str, str], ...] = ()  # the first few of an open one, each with its node
    reason: str = ""  # of its exemption


class RecordedPool(_Part, frozen=True, cache_hash=True):
    name: str
    verdict: Verdict
    enforcement: Enforcement
    nodes: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    family: str | None = None
    # Each with its state, and its reason if it is unproven. Empty in a record that predates them.
    claims: tuple[tuple[Claim, ClaimState, str], ...] = ()


class ScanRecord(_Part, frozen=True):
    """A taint-auditor history record."""

    record_version: Literal[1]
    cluster: str
    time: Time
    complete: bool  # and not only by --allow-partial
    previous: tuple[str, ...] = ()  # the names of the last records, each with its SHA-256
    pruned_before: int = 0  # retention has removed the records with a lower number
    listing: tuple[Time, Time] | None = None  # when a live scan began and ended its reading
    cause: str = ""  # why it is incomplete
    tool: str = ""
    cluster_uid: str = ""
    pools: tuple[RecordedPool, ...] = ()
    findings: tuple[RecordedFinding, ...] = ()
    config: dict[str, Any] | None = None
    state: StateChange | None = None

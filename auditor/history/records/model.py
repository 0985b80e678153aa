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
    images: tuple[str, ...] = ()
    static: bool = False
    ended: Literal["", "finished", "rejected"] = ""
    host_access: tuple[str, ...] = ()


class NodeShape(_Part, frozen=True, cache_hash=True):
    labels: tuple[tuple[str, str], ...] = ()
    taints: tuple[str, ...] = ()  # the lasting ones


class Pods(_Part, frozen=True):
    shape: PodShape
    nodes: dict[str, str]  # by the pod's name; '' while it has no node


class _Compact(_Part, frozen=True, cache_hash=True, array_like=True):
    """There are thousands of these in a day's first record."""


class RuleShape(_Compact, frozen=True):
    verbs: tuple[str, ...]
    groups: tuple[str, ...]
    resources: tuple[str, ...]
    names: tuple[str, ...] = ()


class RoleShape(_Compact, frozen=True, tag="role"):
    rules: tuple[RuleShape, ...]


class BindingShape(_Compact, frozen=True, tag="binding"):
    role_kind: str
    role: str
    subjects: tuple[tuple[str, str, str], ...]  # each a kind, a namespace and a name


class NamespaceShape(_Compact, frozen=True, tag="namespace"):
    pod_security: str = ""  # the level that it enforces


class PolicyShape(_Compact, frozen=True, tag="policy"):
    """One of this tool's admission policies, or a binding of one."""

    spec: str  # as JSON
    pools: tuple[str, ...] | None = None


class OnNode(_Compact, frozen=True, tag="on"):
    """A node outside the pools with a pod of a bound account, or a pod that owns such a node."""

    node: str


ObjectShape = RoleShape | BindingShape | NamespaceShape | PolicyShape | OnNode
Topic = Literal["access", "enforcement"]


class StateChange(_Part, frozen=True):
    """The nodes, and the pods that are in a pool or pending: where a replay of a log starts."""

    base: str = ""  # the record to whose state this is added. Without one, it is whole
    nodes: dict[str, NodeShape | None] = {}  # null: gone
    counts: dict[str, int] = {}  # how many pods each node has
    pods: tuple[Pods, ...] = ()
    gone: dict[str, list[str]] = {}  # pods, by namespace
    objects: dict[str, ObjectShape | None] = {}  # by KIND/NAMESPACE/NAME. null: gone
    topics: tuple[Topic, ...] = ()  # those for which the scan read all the objects
    minor_version: int = 0  # the least that the API server's can be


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
    claim: Claim | None = None  # that a custom rule's finding refutes


class RecordedPool(_Part, frozen=True, cache_hash=True):
    name: str
    verdict: Verdict
    enforcement: Enforcement
    nodes: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    family: str | None = None
    # Each with its state, and its reason if it is unproven. Empty in a record that predates them.
    claims: tuple[tuple[Claim, ClaimState, str], ...] = ()
    approved: tuple[tuple[str, tuple[str, ...]], ...] = ()  # each holder, with its routes


class _Step(_Compact, frozen=True):
    time: float
    version: int  # the resourceVersion of the change, which is the same for every watcher
    key: str  # what it is about


class PodStep(_Step, frozen=True, tag="pod"):
    """A pod, by its name, while it is inside a pool or has an open finding."""

    shape: PodShape
    node: str
    gone: bool = False


class NodeStep(_Step, frozen=True, tag="node"):
    shape: NodeShape | None  # null: gone


class ObjectStep(_Step, frozen=True, tag="object"):
    shape: ObjectShape | None  # null: gone
    config_digest: str = ""  # that a policy was rendered from


class FindingStep(_Step, frozen=True, tag="findings"):
    """An object's open findings that no replay can judge: a template's, or by a custom rule."""

    findings: tuple[RecordedFinding, ...]


class ObjectionStep(_Step, frozen=True, tag="objection"):
    """A write that the admission policies would refuse."""

    workload: Ref
    objections: tuple[tuple[str, tuple[str, ...]], ...]  # each a rule, with its pools


Step = PodStep | NodeStep | ObjectStep | FindingStep | ObjectionStep


class Watched(_Part, frozen=True):
    """What a watch saw since its last record. Times are seconds since 1970."""

    since: float
    until: float
    gaps: tuple[tuple[float, float, str], ...] = ()  # the rest was covered without a break
    steps: tuple[Step, ...] = ()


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
    clock: str = ""  # what gave the scan its time, if the system's clock did not
    live: bool | None = None  # null in a record that predates this and the next
    saw_pods: bool | None = None  # those of a cluster, and its nodes
    watched: Watched | None = None

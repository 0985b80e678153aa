"""The JSON report. The published schema is generated from these types.

Stored reports must keep opening: add fields only with defaults, and never change or remove one.
"""

from datetime import datetime
from typing import Any, Final, Literal, get_args

from msgspec import UNSET, Struct, UnsetType, field

from auditor.admission.drift import Enforcement
from auditor.inventory.coverage import Note
from auditor.kube.rbac import SubjectKind
from auditor.policy.config.exemptions import SYSTEM_NAMESPACE
from auditor.policy.rules.catalog import SEVERITIES, Claim, Severity
from auditor.policy.rules.routes import Route
from auditor.util.words import count, one_of

SCHEMA_VERSION: Final = 1
REVIEW: Final = "REVIEW"
BLOCKED_NOTE: Final = "blocked-without-finding"
HAZARD_NOTE: Final = "enforcement-unsafe"
_DISTRUSTED = "a cluster has no current report that can be trusted"
Result = Literal["passed", "failed", "notEvaluated"]
Verdict = Literal["breached", "exposed", "unknown", "clean", "isolated"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # worst first
GoodVerdict = Literal["clean", "isolated"]
GOOD_VERDICTS: tuple[Verdict, ...] = get_args(GoodVerdict)
ClaimState = Literal["fails", "unproven", "waived", "holds"]
CLAIM_STATES: tuple[ClaimState, ...] = get_args(ClaimState)  # worst first
WorkloadStanding = Literal["unauthorized", "exempt", "authorized"]
HolderStanding = Literal["unapproved", "approved", "system"]
HOLDER_STANDINGS: tuple[HolderStanding, ...] = get_args(HolderStanding)
Threshold = Literal["critical", "high", "medium", "low", "never", "blocked"]


class _Part(Struct, rename="camel"):
    pass


class Evidence(_Part, omit_defaults=True):
    path: str
    value: str | None = None
    file: str | None = None
    line: int | None = None


class Object(_Part, gc=False):
    """A pod behind a finding, or else the node, manifest or part of the config itself."""

    name: str
    node: str | None = None
    kind: str = "Pod"


class ReadFrom(_Part, omit_defaults=True):
    """What a later scan must read again, before it may call a finding resolved."""

    manifests: list[str] = []
    dumps: list[str] = []  # files with objects from a cluster
    kinds: list[str] = []  # of its objects from a cluster
    charts: list[str] = []  # that its manifests were rendered from
    namespaces: list[str] = []  # whose Namespace objects gave it a toleration
    live: bool = False
    # Once it is gone, and if its pool is a family's, which later reports may no longer list:
    family: str = ""
    pool_had_nodes: bool = False


class Finding(_Part):
    id: str
    cluster: str
    rule: str
    severity: Severity
    status: Literal["open", "exempt"]
    pool: str | None
    kind: str
    namespace: str
    name: str
    message: str
    evidence: list[Evidence]
    fix: str
    objects: list[Object]
    group: str = ""
    route: str | None = None
    reason: str | None = None  # of its exemption
    expires: str | None = None
    blocked_by_enforcement: bool = False
    change: Literal["new", "unchanged", "resolved", "unverified"] | None = None
    first_seen: datetime | None = None
    read_from: ReadFrom | None = None
    unseen: str | None = None  # why it is unverified
    node_groups: list[str] = []  # those in its object that it is about
    # Pools whose verdict it stood behind, where this scan could not tell. None if that is unknown.
    bore_on: list[str] | None = []
    routes: list[Route] = []  # those that its subject holds without approval
    owner: str | None = None  # by the config's ownerLabel
    managed_by: str | None = None  # such as "Helm release shop/storefront"
    deployed_by: list[str] = []  # the roots of a repository that render it

    @property
    def target(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def pods(self) -> int:
        return sum(affected.kind == "Pod" for affected in self.objects)

    def order(self) -> tuple[object, ...]:
        return (
            self.status != "open",
            SEVERITIES.index(self.severity),
            self.rule,
            self.cluster,
            self.pool or "",
            self.namespace,
            self.name,
            self.kind,
            self.id,
        )


class Provenance(_Part):
    tool: str = ""
    engine: str = ""
    config_digest: str = ""
    policy_digest: str = ""
    clock: str = ""  # what gave the scan its time, if the system's clock did not
    cluster_uid: str = ""  # that of its kube-system namespace
    # Only a live scan knows these three.
    server: str = ""
    server_version: str = ""
    scanned_by: str = ""  # the user that the API server took the scan for
    config: dict[str, Any] | None = None  # with its defaults, in the form of a config file
    rules_off: list[str] | None = None


class Seen(_Part):
    """What a scan's input held."""

    live: bool = False
    nodes: list[str] = []
    stored: dict[str, list[str]] = {}  # in files: each kind from a cluster, with its namespaces
    charts: list[str] = []  # those whose rendered objects it held
    namespaces: list[str] = []  # in files: the Namespace objects


class Cluster(_Part):
    name: str
    scanned_at: datetime | None  # None if it was expected, and has no report
    complete: bool
    stale: bool = False  # its report is not current
    provenance: Provenance = field(default_factory=Provenance)
    future: bool = False  # stale because it is dated ahead of the present
    seen: Seen | None = None

    @property
    def predates_verdicts(self) -> bool:
        return self.seen is None


class Skipped(_Part):
    file: str
    reason: str


class Coverage(_Part):
    nodes: int
    pods: int
    notes: list[Note]
    workloads: int = 0  # pod templates
    node_templates: int = 0
    namespaces: list[str] = []
    sources: list[str] = []
    files_read: int = 0
    files_skipped: list[Skipped] = []
    owners: list[str] = []


class Disagreement(_Part):
    rule: str
    pool: str | None
    rego: bool
    cel: bool
    example: str
    objects: int
    cluster: str = ""


class CrossCheck(_Part):
    compared: int  # evaluations of a policy for an object
    disagreements: list[Disagreement]

    @property
    def agreed(self) -> int:
        return max(
            0, self.compared - sum(disagreement.objects for disagreement in self.disagreements)
        )


class Scope(_Part):
    """A rule's result for one pool, or for a whole cluster."""

    cluster: str
    pool: str | None
    result: Result
    doubt: str | None = None  # why it may have missed something, even if it failed
    reason: str | None = None  # why it was not evaluated
    vacuous: bool = False  # as in a RuleResult, for this cluster


class RuleResult(_Part):
    name: str
    result: Result
    title: str = ""
    description: str = ""
    severity: Severity = "medium"
    reason: str | None = None  # why it was not evaluated
    vacuous: bool = False  # not evaluated only because nothing is left for it to judge
    controls: list[str] = []
    scopes: list[Scope] = []


class PoolNode(_Part, gc=False):
    name: str
    tainted: bool | None  # None if the engine failed
    intruders: int  # pods, running or finished, that are neither authorized nor exempt


class PoolWorkload(_Part, gc=False):
    kind: str
    namespace: str
    name: str
    standing: WorkloadStanding
    route: str | None = None
    pods: int = 0
    owner: str | None = None


class _SharedPart(Struct, rename="camel", frozen=True, cache_hash=True, omit_defaults=True):
    """Many pools may list the same one."""


class HeldRoute(_SharedPart, frozen=True, gc=False):
    route: Route
    via: tuple[str, ...]  # the shortest chain of bindings that gives it
    through: str = ""  # the bindings with which that chain starts
    also_through: tuple[str, ...] = ()  # those with which other chains start, up to 20
    by_node: bool = False  # the chain leads over a node outside the pool, and names it


class Holder(_SharedPart, frozen=True, gc=False):
    """A user, group or account that holds a route into a pool."""

    kind: SubjectKind
    namespace: str
    name: str
    standing: HolderStanding
    routes: tuple[HeldRoute, ...]
    reason: str | None = None  # of its approval
    expires: str | None = None
    unapproved: tuple[Route, ...] = ()  # the routes of its finding
    expired_after: str | None = None  # the last day of an approval that it still needs
    reviewed: bool = True  # false where it is unapproved only since the pool has no `access`
    nodes_outside: int = 0  # on which an account has pods, and so a token
    daemon_set: str = ""  # the name of one that runs as this account

    @property
    def target(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class NodeOwner(_Part, gc=False):
    """A workload with pods inside a pool that own their node."""

    kind: str
    namespace: str
    name: str
    pods: int
    by: list[str]  # such as "privileged"


class UnguardedNamespace(_Part):
    """It allows pods that own their node, and so gives some subjects the route `escape`."""

    cluster: str
    name: str
    subjects: list[str]  # each with its kind, as in "Group developers"
    would_stop: list[str]  # the workloads whose pods Pod Security's baseline would refuse
    unknown: list[str]  # those that have no pod to tell by
    was_read: bool = True  # false if the input lacks its Namespace, which may have the label

    @property
    def is_safe_to_label(self) -> bool:
        """Not kube-system, to which an upgrade or the provider may add a privileged pod."""
        in_doubt = self.would_stop or self.unknown or self.name == SYSTEM_NAMESPACE
        return self.was_read and not in_doubt


def unguarded_sentence(namespaces: int, subjects: int) -> str:
    allow = "allows" if namespaces == 1 else "allow"
    return (
        f"{count(namespaces, 'namespace')} {allow} privileged pods, which gives "
        f"{count(subjects, 'subject')} the route escape."
    )


class Image(_Part, gc=False):
    container: str
    image: str  # as the pod spells it
    digest: str = ""  # of what its kubelet runs, once that has been reported


class InventoryPod(_Part, gc=False):
    """A pod on one of a pool's nodes."""

    node: str
    namespace: str
    name: str
    kind: str  # of its workload
    workload: str
    service_account: str
    standing: WorkloadStanding | Literal["unknown"]
    state: Literal["running", "finished", "rejected"]  # rejected: by its kubelet, so it never ran
    images: tuple[Image, ...]  # of its containers and init containers
    ephemeral_containers: tuple[Image, ...]
    host_access: tuple[str, ...]
    owner: str | None = None


class ClaimResult(_Part, gc=False):
    state: ClaimState
    reason: str  # for an unproven claim, with the next step


def counted_verdict(verdict: Verdict, *, has_claims: bool) -> Verdict:
    """A release that had no claims said `isolated` of what is now `clean`."""
    return "clean" if verdict == "isolated" and not has_claims else verdict


def falls_short(verdict: Verdict, required: GoodVerdict) -> bool:
    return VERDICTS.index(verdict) < VERDICTS.index(required)


class PoolPicture(_Part):
    cluster: str
    name: str
    selects: str
    taints: list[str]
    audience: str
    nodes: list[PoolNode]
    inside: list[PoolWorkload]
    could_enter: list[PoolWorkload]
    could_leave: list[PoolWorkload]
    more_could_enter: int = 0  # by an untainted node, beyond those listed
    verdict: Verdict = "unknown"
    reasons: list[str] = field(default_factory=lambda: ["This report predates verdicts."])
    findings: list[str] = []  # the ids of those behind the verdict
    enforcement: Enforcement = "unknown"
    family: str | None = None  # of a member; a family that is listed itself has its own name
    access: list[Holder] | None = None  # under enforcement; None if RBAC was not read
    access_notes: list[str] = []  # what is missing or wrong in the RBAC that was read
    inventory: list[InventoryPod] | None = None  # None if the input had no pods from a cluster
    unlabelled: list[PoolNode] = []  # they have its taints, so their pods count as inside
    claims: dict[Claim, ClaimResult] = {}  # empty in a report that predates them
    node_owners: list[NodeOwner] | None = None  # None if no pods were read, or it predates them
    # Only in a file with `shared`: the parts of its two lists that are this pool's, in place of
    # `access` and `findings`. Each is a start and an end, as for a slice.
    access_slices: list[tuple[int, int]] | UnsetType = UNSET
    finding_slices: list[tuple[int, int]] | UnsetType = UNSET

    @property
    def counted_verdict(self) -> Verdict:
        return counted_verdict(self.verdict, has_claims=bool(self.claims))

    def doubt(self, reason: str) -> None:
        """Add a cause for which nothing about it counts as proven."""
        self.verdict = min(self.verdict, "unknown", key=VERDICTS.index)
        self.reasons.append(reason)
        self.claims = {
            name: ClaimResult("unproven", reason) if claim.state == "holds" else claim
            for name, claim in self.claims.items()
        }


class RegisterEntry(_Part):
    cluster: str
    rules: list[str]
    target: str
    reason: str
    expires: str | None
    expired: bool
    findings: int
    pools: list[str] = []
    lets_in: int = 0  # workloads whose accepted blanket toleration it lets into a pool
    images: list[str] = []  # globs; it holds only while every container matches one
    approved_by: str = ""
    ticket: str = ""
    covers: list[str] = []  # the ids of its findings
    setting: str = ""  # the config's key, if it is not an exemption
    would_cover: list[str] = []  # the ids of findings that are open for its expiry or its images

    @property
    def unreviewed(self) -> bool:
        """Whether it still has the reason that `init` drafted."""
        return self.reason.startswith(REVIEW)


class PoolChange(_Part):
    """left: still there, outside the pool. removed: gone. dropped: the config lacks the pool."""

    cluster: str
    pool: str
    change: Literal["left", "removed", "unverified", "joined", "dropped"]
    nodes: list[str]
    family: str | None = None


class Baseline(_Part):
    scanned_at: datetime | None
    resolved: list[Finding]
    unverified: list[Finding]  # gone from view, in a scan that could have missed them
    pool_changes: list[PoolChange] = []
    not_compared: list[str] = []  # the clusters of a fleet that had no baseline


class Narrowed(_Part):
    """What `report` was told to keep. An empty list keeps all."""

    pools: list[str] = []
    namespaces: list[str] = []
    owners: list[str] = []

    def __str__(self) -> str:
        parts = {"pool": self.pools, "namespace": self.namespaces, "owner": self.owners}
        return ", ".join(f"{noun} {one_of(names, 10)}" for noun, names in parts.items() if names)


class Shared(_Part):
    """What a large report's pools would repeat, once."""

    access: list[Holder]
    findings: list[str]


class Report(_Part):
    """A taint-auditor report."""

    schema_version: Literal[1]
    complete: bool
    engine: str
    clusters: list[Cluster]
    coverage: Coverage
    cross_check: CrossCheck
    rules: list[RuleResult]
    findings: list[Finding]
    pools: list[PoolPicture] = []
    exemptions: list[RegisterEntry] = []
    baseline: Baseline | None = None
    merged: bool = False  # `report --output-dir` made it from a fleet's reports
    narrowed: Narrowed | None = None
    unguarded_namespaces: list[UnguardedNamespace] = []
    shared: Shared | UnsetType = UNSET

    @property
    def read_everything(self) -> bool:
        """Complete, and not only by --allow-partial."""
        return self.complete and all(note.level == "info" for note in self.coverage.notes)

    def families(self, cluster: str) -> set[str]:
        """Those in its config. Each is among the pools, or has a member there."""
        return {pool.family for pool in self.pools if pool.cluster == cluster and pool.family}

    @property
    def open(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "open"]

    @property
    def scanned_at(self) -> datetime | None:
        return max(
            (cluster.scanned_at for cluster in self.clusters if cluster.scanned_at), default=None
        )

    def fail(self, note: Note) -> None:
        """Mark a cluster's part as incomplete, after its scan."""
        self.complete = False
        self.coverage.notes.append(note)
        for pool in (pool for pool in self.pools if pool.cluster == note.cluster):
            pool.doubt(note.as_reason())

    def distrust(self, note: Note) -> None:
        """Likewise, where nothing that it says of the cluster can count as passed."""
        self.fail(note)
        for cluster in self.clusters:
            cluster.complete = cluster.complete and (cluster.stale or cluster.name != note.cluster)
        for rule in self.rules:
            if rule.result == "passed":
                rule.result, rule.reason = "notEvaluated", _DISTRUSTED
            for scope in rule.scopes:
                if scope.cluster == note.cluster:
                    scope.doubt = scope.doubt or _DISTRUSTED
                    if scope.result == "passed":
                        scope.result, scope.reason = "notEvaluated", _DISTRUSTED

    def open_by_severity(self) -> dict[Severity, int]:
        severities = [finding.severity for finding in self.open]
        return {severity: severities.count(severity) for severity in SEVERITIES}

    def exit_code(self, fail_on: Threshold, *, only_new: bool = False) -> int:
        if not self.complete:
            return 3
        if fail_on == "blocked":
            fresh = (f for f in self.findings if not (only_new and f.change == "unchanged"))
            unmarked = any(n.code in (BLOCKED_NOTE, HAZARD_NOTE) for n in self.coverage.notes)
            return int(unmarked or any(finding.blocked_by_enforcement for finding in fresh))
        failing = () if fail_on == "never" else SEVERITIES[: SEVERITIES.index(fail_on) + 1]
        counted = (f for f in self.open if not (only_new and f.change == "unchanged"))
        return int(any(finding.severity in failing for finding in counted))

"""What `history` and `denials` print as JSON. The published schemas are generated from this."""

from datetime import datetime
from typing import Any, Literal, get_args

from msgspec import Struct

from auditor.admission.drift import Enforcement
from auditor.policy.rules.catalog import SEVERITIES, Claim, Severity
from auditor.report.model import VERDICTS, ClaimResult, ClaimState, Verdict, WorkloadStanding

Basis = Literal["scans", "watch", "auditLog"]
BASES: tuple[Basis, ...] = get_args(Basis)  # the weakest first
FailOn = Literal["critical", "high", "medium", "low", "never"]
ChangeKind = Literal[
    "membership", "taint", "enforcement", "config", "cluster", "policy", "breakGlass", "exec"
]
Span = tuple[datetime, datetime]


class _Part(Struct, rename="camel"):
    pass


class Acceptance(Struct, frozen=True, rename={"start": "from", "end": "to", "by": "approvedBy"}):
    """An entry of --exceptions."""

    rule: str
    start: datetime
    end: datetime
    reason: str
    by: str
    ticket: str = ""


class Visit(_Part, gc=False):
    """A pod or node of an episode. Scans do not give its times, and only a log gives `by`."""

    name: str
    node: str | None = None
    kind: str = "Pod"
    start: datetime | None = None
    end: datetime | None = None
    by: str | None = None


class Episode(_Part):
    """A time during which a workload, a node or a subject had a finding."""

    cluster: str
    pool: str | None
    rule: str
    status: Literal["open", "exempt"]
    kind: str
    namespace: str
    name: str
    objects: list[Visit]
    start: datetime
    end: datetime
    severity: Severity
    basis: Basis  # of its start and end
    verdicts: dict[str, Verdict]  # what it alone makes of each pool that it bears on
    actor: str | None = None
    impersonator: str | None = None  # who asked in the actor's name
    ongoing: bool = False  # at the end of the period
    reason: str | None = None  # of its exemption
    id: str | None = None  # of its finding, if a scan saw it
    began_before: bool = False  # the period, or the first scan
    used: bool = False  # an unapproved subject made use of its route
    claim: Claim | None = None  # that it refutes, if its rule is a custom one
    exception: Acceptance | None = None
    first_seen: datetime | None = None  # by a scan, which may be outside the period
    last_seen: datetime | None = None

    @property
    def is_seen_only_outside(self) -> bool:
        """Scans found it only before or after the period, so it may not reach into the period."""
        if self.basis != "scans" or not (self.first_seen and self.last_seen):
            return False
        return self.first_seen > self.end or self.last_seen < self.start

    @property
    def target(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def key(self) -> tuple[str | None, ...]:
        return self.rule, self.pool, self.status, self.kind, self.namespace, self.name

    @property
    def counts(self) -> bool:
        return self.status == "open" and not self.exception

    def absorb(self, other: "Episode") -> None:
        """Take in another that is about the same, at about the same time."""
        self.start, self.end = min(self.start, other.start), max(self.end, other.end)
        self.severity = min(self.severity, other.severity, key=SEVERITIES.index)
        for pool, verdict in other.verdicts.items():
            self.verdicts[pool] = min(self.verdicts.get(pool, verdict), verdict, key=VERDICTS.index)
        if not self.actor:
            self.actor, self.impersonator = other.actor, other.impersonator
        seen = [t for one in (self, other) for t in (one.first_seen, one.last_seen) if t]
        self.first_seen, self.last_seen = min(seen, default=None), max(seen, default=None)
        self.used, self.id = self.used or other.used, self.id or other.id
        named = {visit.name for visit in other.objects}
        self.objects = [v for v in self.objects if v.start or v.name not in named] + other.objects


class Change(_Part):
    cluster: str
    time: datetime
    message: str
    actor: str | None
    kind: ChangeKind
    pool: str | None = None
    since: datetime | None = None  # if only scans show it: it happened between this and `time`
    impersonator: str | None = None


class Gap(_Part):
    cluster: str
    start: datetime
    end: datetime
    reason: str
    exception: Acceptance | None = None


class Enforced(_Part):
    start: datetime
    end: datetime
    enforcement: Enforcement


class Shortfall(_Part):
    """A time in which some of a pool's claims were not proven, apart from episodes and gaps."""

    start: datetime
    end: datetime
    claims: tuple[Claim, ...]
    state: ClaimState
    verdict: Verdict  # the best that it leaves
    reason: str = ""
    rule: str = ""  # whose episode it comes with


class ClaimSpan(_Part):
    start: datetime
    end: datetime
    state: ClaimState


class Definition(_Part):
    """A pool, or its family, as the config had it."""

    since: datetime
    config: dict[str, Any]


class PeriodPool(_Part):
    cluster: str
    name: str
    verdict: Verdict
    basis: Basis
    reasons: list[str]
    unknown: list[Span]  # apart from the gaps, when its scans could not tell
    enforcement: list[Enforced]
    claims: dict[Claim, ClaimResult] = {}  # each in its worst state
    claims_over_time: dict[Claim, list[ClaimSpan]] = {}
    controls: dict[str, ClaimState] = {}  # each in the worst state of the claims behind it
    exceptions: int = 0  # the accepted gaps and episodes that concern it
    verdict_without_exceptions: Verdict | None = None
    family: str | None = None
    definitions: list[Definition] = []
    nodes: list[str] = []  # all that it had at some time
    approved_holders: dict[str, list[str]] = {}  # each with its routes
    existed: list[Span] | None = None  # null in a period of a release that predates this
    shortfalls: list[Shortfall] = []


class PeriodExemption(_Part):
    cluster: str
    start: datetime  # while the config had it
    end: datetime
    rules: list[str]
    target: str
    reason: str
    approved_by: str = ""
    ticket: str = ""
    expires: str | None = None


class Stay(_Part, gc=False):
    """A pod's time inside a pool. From scans alone, those of the first and last that saw it."""

    cluster: str
    pool: str
    node: str
    namespace: str
    name: str
    kind: str  # of its workload
    workload: str
    service_account: str
    start: datetime
    end: datetime
    images: tuple[str, ...]
    host_access: tuple[str, ...]
    creator: str | None = None  # of its workload, or else of the pod
    standing: WorkloadStanding = "authorized"


class LogFile(_Part):
    cluster: str
    name: str
    sha256: str
    first: datetime | None  # null for a file that holds no audit event
    last: datetime | None


class LogRead(_Part):
    files: int
    entries: int
    pod_writes: int
    first: datetime
    last: datetime
    servers: list[str]  # the API servers whose leases it shows


class PeriodCluster(_Part):
    name: str
    scans: int
    max_gap_seconds: int
    verified: bool  # the signature of every scan was checked, and is right
    log: LogRead | None = None
    uids: list[str] = []  # of its kube-system namespace. More than one if it was replaced
    scans_of_files: list[datetime] = []
    scans_with_set_clock: list[datetime] = []
    watched: bool = False  # a watch's records were replayed


_PERIOD_KEYS = {"start": "from", "end": "to", "schema_version": "schemaVersion"}
_PERIOD_KEYS |= {"unused_exceptions": "unusedExceptions"}


class Period(_Part, rename=_PERIOD_KEYS):
    """A taint-auditor history."""

    schema_version: Literal[1]
    start: datetime
    end: datetime
    pools: list[PeriodPool]
    episodes: list[Episode]
    changes: list[Change]
    gaps: list[Gap]
    clusters: list[PeriodCluster]
    tool: str
    only: list[str] = []  # the pools that it was narrowed to
    exemptions: list[PeriodExemption] = []
    logs: list[LogFile] = []
    unused_exceptions: list[Acceptance] = []
    inventory: list[Stay] | None = None  # null unless it was asked for, or a replay was saved

    @property
    def open_gaps(self) -> list[Gap]:
        return [gap for gap in self.gaps if not gap.exception]

    def exit_code(self, fail_on: FailOn) -> int:
        if self.open_gaps:
            return 3
        failing = () if fail_on == "never" else SEVERITIES[: SEVERITIES.index(fail_on) + 1]
        return int(any(e.counts and e.severity in failing for e in self.episodes))


class Denial(_Part):
    rule: str
    pool: str | None
    kind: str
    namespace: str
    name: str
    users: list[str]
    action: Literal["warn", "deny", "break-glass"]
    count: int
    first: datetime
    last: datetime


class SuggestedConfig(_Part):
    """Config entries with which these requests would pass. Each lets something into a pool."""

    exemptions: list[dict[str, str | list[str]]]
    controllers: list[str]
    schedulers: list[str]


class Denials(_Part):
    """What the admission policies warned about or refused."""

    schema_version: Literal[1]
    denials: list[Denial]
    review: SuggestedConfig
    log: LogRead | None  # null for a watch's folder
    gaps: list[str]
    watched: Span | None = None

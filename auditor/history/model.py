"""What `history` and `denials` print as JSON. The published schemas are generated from this."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from auditor.admission.drift import Enforcement
from auditor.policy.rules.catalog import SEVERITIES, Claim, Severity
from auditor.report.model import ClaimResult, Verdict

Basis = Literal["scans", "auditLog"]
FailOn = Literal["critical", "high", "medium", "low", "never"]
ChangeKind = Literal[
    "membership", "taint", "enforcement", "config", "cluster", "policy", "breakGlass", "exec"
]


class _Part(Struct, rename="camel"):
    pass


class Visit(_Part, gc=False):
    """A pod or node of an episode. Only a log gives its own times, and whose request began it."""

    name: str
    node: str | None = None
    kind: str = "Pod"
    start: datetime | None = None
    end: datetime | None = None
    by: str | None = None


class Episode(_Part):
    """A time during which a workload or node had a finding."""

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

    @property
    def target(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def key(self) -> tuple[str | None, ...]:
        return self.rule, self.pool, self.status, self.kind, self.namespace, self.name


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


class Enforced(_Part):
    start: datetime
    end: datetime
    enforcement: Enforcement


class PeriodPool(_Part):
    cluster: str
    name: str
    verdict: Verdict
    basis: Basis
    reasons: list[str]
    unknown: list[tuple[datetime, datetime]]  # apart from the gaps, when its scans could not tell
    enforcement: list[Enforced]
    claims: dict[Claim, ClaimResult] = {}  # each in its worst state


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


class Period(_Part, rename={"start": "from", "end": "to", "schema_version": "schemaVersion"}):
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

    def exit_code(self, fail_on: FailOn) -> int:
        if self.gaps:
            return 3
        failing = () if fail_on == "never" else SEVERITIES[: SEVERITIES.index(fail_on) + 1]
        return int(any(e.status == "open" and e.severity in failing for e in self.episodes))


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
    log: LogRead
    gaps: list[str]

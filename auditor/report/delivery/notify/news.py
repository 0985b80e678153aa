"""What has changed since a webhook was last told."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Literal

from msgspec import Struct, structs

from auditor.policy.config.schema import expires_soon
from auditor.policy.rules.catalog import SEVERITIES, Severity
from auditor.policy.rules.names import POD_RULE
from auditor.report.model import (
    GOOD_VERDICTS,
    VERDICTS,
    Finding,
    PoolPicture,
    Report,
    Threshold,
    Verdict,
)

MOST = 100  # of each kind of change, in one post
_MOST_NAMED = 10
_IF_IT_RAN = "If it should not have run there, cordon the node and treat what was on it as exposed."
_ADVICE = {
    "untainted": f"Put the pool's taints back on the node, then delete the pod. {_IF_IT_RAN}",
    "direct": "Delete the pod, and find out who bound it to the node, or why the node was not "
    f"drained. {_IF_IT_RAN}",
    "injected": f"Stop what adds the toleration, then delete the pod. {_IF_IT_RAN}",
}
_TOLERATED = (
    "Delete the pod. If its workload belongs in the pool, find out why the pod is not authorized, "
    f"as after a changed label. If not, take the toleration off the workload. {_IF_IT_RAN}"
)


class _Part(Struct, rename="camel"):
    pass


class NewFinding(_Part):
    id: str
    rule: str
    severity: Severity
    pool: str | None
    kind: str
    namespace: str
    name: str
    owner: str | None
    managed_by: str | None
    pods: list[str] = []  # the first few
    nodes: list[str] = []  # likewise, those on which its pods are
    route: str | None = None
    advice: str = ""  # for a breach


class Changed(_Part, rename={"before": "from", "after": "to"}):
    pool: str
    before: str | None  # None for a new pool
    after: str | None  # None for one that is gone


class ChangedClaim(_Part, rename={"before": "from", "after": "to"}):
    pool: str
    claim: str
    before: str
    after: str
    reason: str


class Entered(Struct, frozen=True):
    """An exempt workload that is new inside a pool or a family."""

    pool: str
    kind: str
    namespace: str
    name: str


class Expiring(Struct, frozen=True):
    target: str
    expires: str


class News(_Part):
    findings: list[NewFinding] = []
    verdicts: list[Changed] = []
    enforcement: list[Changed] = []
    incomplete: str | None = None  # why, if a scan became so
    omitted: int = 0
    claims: list[ChangedClaim] = []
    exempt: list[Entered] = []
    expiring: list[Expiring] = []

    def __bool__(self) -> bool:
        return any(structs.astuple(self))

    @property
    def urgency(self) -> Literal["critical", "error", "warning", ""]:
        """Nothing, for news that is good or can wait."""
        verdicts = {change.after for change in self.verdicts}
        severities = {finding.severity for finding in self.findings}
        if "breached" in verdicts or "critical" in severities:
            return "critical"
        lost = any(change.before == "deny" for change in self.enforcement)
        if lost or "exposed" in verdicts or "high" in severities:
            return "error"
        in_doubt = self.incomplete is not None or verdicts - {None, *GOOD_VERDICTS}
        return "warning" if severities or in_doubt else ""

    def __add__(self, later: "News") -> "News":
        findings = {
            new_finding.id: new_finding for new_finding in (*self.findings, *later.findings)
        }
        gravest = sorted(
            findings.values(), key=lambda new_finding: SEVERITIES.index(new_finding.severity)
        )
        verdicts, enforcement = self.verdicts + later.verdicts, self.enforcement + later.enforcement
        claims = self.claims + later.claims
        exempt, expiring = self.exempt + later.exempt, self.expiring + later.expiring
        lists = gravest, verdicts, enforcement, claims, exempt, expiring
        cut = sum(max(0, len(listed) - MOST) for listed in lists)
        return News(
            gravest[:MOST],
            verdicts[-MOST:],
            enforcement[-MOST:],
            later.incomplete or self.incomplete,
            self.omitted + later.omitted + cut,
            claims[-MOST:],
            exempt[-MOST:],
            expiring[-MOST:],
        )


class _Pool(_Part):
    verdict: str
    enforcement: str
    tenant: bool  # a family's members come and go
    claims: dict[str, str] = {}  # each one's state, when the verdict was last known


class Known(_Part):
    """Stored between scans."""

    version: Literal[1]
    cluster: str
    complete: bool = True
    pools: dict[str, _Pool] = {}
    findings: dict[str, list[str]] = {}  # by id: all that would make one new, if it was added
    unsent: News | None = None
    exempt: list[Entered] | None = None  # None until a scan has seen who is inside
    expiring: list[Expiring] = []


def known_from(report: Report, earlier: Report | None) -> Known:
    """By the baseline with which the report was compared."""
    name = report.clusters[0].name
    if earlier is None:
        return Known(1, name)
    failed = {n.code for n in earlier.coverage.notes if n.level != "info" and n.cluster == name}
    complete = earlier.complete or failed <= {"delivery-failed"}
    old = (finding for finding in report.findings if finding.change == "unchanged")
    known = Known(1, name, complete, _pools(earlier, name), {f.id: _facets(f) for f in old})
    known.exempt, known.expiring = _exempt(earlier, name, None), _expiring(earlier, name)
    return known


def update(known: Known, report: Report, level: Threshold) -> Known:
    """What is known after this scan. Its `unsent` has all that is still to be told."""
    counted = list(_at_level(report.findings, level))
    pools, findings = _pools(report, known.cluster), {f.id: _facets(f) for f in counted}
    if not report.read_everything:  # what it did not see may still be there
        pools, findings = known.pools | pools, known.findings | findings
    for name in pools.keys() & known.pools.keys() if not report.complete else ():
        if pools[name].enforcement == "unknown":
            pools[name].enforcement = known.pools[name].enforcement
    for name in pools.keys() & known.pools.keys():
        pools[name].claims = pools[name].claims or known.pools[name].claims
    causes = (note.message for note in report.coverage.notes if note.level != "info")
    news = News(
        list(_new_findings(known, counted)),
        list(_verdicts(known.pools, pools)),
        [
            Changed(name, known.pools[name].enforcement, pool.enforcement)
            for name, pool in pools.items()
            if known.pools.get(name, pool).enforcement != pool.enforcement
        ],
        next(causes, "") if known.complete and not report.complete else None,
        claims=list(_claims(known.pools, report)),
    )
    exempt, expiring = (
        _exempt(report, known.cluster, known.exempt),
        _expiring(report, known.cluster),
    )
    if known.exempt is not None:
        before = set(known.exempt)
        news.exempt = [entered for entered in exempt or () if entered not in before]
    news.expiring = [entry for entry in expiring if entry not in known.expiring]
    unsent = (known.unsent or News()) + news
    return Known(
        1, known.cluster, report.complete, pools, findings, unsent or None, exempt, expiring
    )


def add_sighted(
    known: Known, findings: Sequence[Finding], verdicts: Mapping[str, Verdict], level: Threshold
) -> Known:
    """What is known once a watch has seen these between two reports."""
    counted = list(_at_level(findings, level))
    news, pools = News(list(_new_findings(known, counted))), dict(known.pools)
    for name, verdict in verdicts.items():
        old = pools.get(name)
        if old and (old.verdict not in VERDICTS[: VERDICTS.index(verdict) + 1]):
            news.verdicts.append(Changed(name, old.verdict, verdict))
            pools[name] = structs.replace(old, verdict=verdict)
    facets = {finding.id: _facets(finding) for finding in counted}
    return structs.replace(
        known,
        pools=pools,
        findings=known.findings | {found.id: facets[found.id] for found in news.findings},
        unsent=((known.unsent or News()) + news) or None,
    )


def _new_findings(known: Known, findings: Iterable[Finding]) -> Iterator[NewFinding]:
    for f in findings:
        if not set(_facets(f)) <= set(known.findings.get(f.id, ())):
            nodes = sorted({pod.node for pod in f.objects if pod.node and pod.kind == "Pod"})
            pods = sorted({pod.name for pod in f.objects if pod.kind == "Pod"})[:_MOST_NAMED]
            advice = _ADVICE.get(f.route or "", _TOLERATED) if f.rule == POD_RULE else ""
            about = f.pool, f.kind, f.namespace, f.name, f.owner, f.managed_by
            yield NewFinding(
                f.id, f.rule, f.severity, *about, pods, nodes[:_MOST_NAMED], f.route, advice
            )


def _exempt(report: Report, cluster: str, before: list[Entered] | None) -> list[Entered] | None:
    """One stays known while it could enter, as a CronJob does, or while its pool has no node."""
    if not report.read_everything:
        return before
    inside: dict[Entered, None] = {}
    near: set[Entered] = set()
    with_nodes: set[str] = set()
    for pool in (pool for pool in report.pools if pool.cluster == cluster):
        name = pool.family or pool.name
        with_nodes |= {name} if pool.nodes else set()
        near |= {Entered(name, w.kind, w.namespace, w.name) for w in pool.could_enter}
        exempt = (workload for workload in pool.inside if workload.standing == "exempt")
        inside |= {Entered(name, w.kind, w.namespace, w.name): None for w in exempt}
    kept = (old for old in before or () if old in near or old.pool not in with_nodes)
    return list(dict.fromkeys([*inside, *kept]))


def _expiring(report: Report, cluster: str) -> list[Expiring]:
    return [
        Expiring(entry.target, entry.expires)
        for entry in report.exemptions
        if entry.cluster == cluster and entry.expires and report.scanned_at
        if expires_soon(date.fromisoformat(entry.expires), report.scanned_at.date())
    ]


def _at_level(findings: Iterable[Finding], level: Threshold) -> Iterable[Finding]:
    """A CronJob runs with `never`, so that findings do not fail its Job."""
    if level == "blocked":
        return (finding for finding in findings if finding.blocked_by_enforcement)
    least = SEVERITIES.index("medium" if level == "never" else level)
    return (f for f in findings if f.status == "open" and SEVERITIES.index(f.severity) <= least)


def _facets(finding: Finding) -> list[str]:
    severities = SEVERITIES[SEVERITIES.index(finding.severity) :]
    return [*severities, *finding.routes, *finding.node_groups]


def _pools(report: Report, cluster: str) -> dict[str, _Pool]:
    return {
        pool.name: _Pool(pool.counted_verdict, pool.enforcement, bool(pool.family), _states(pool))
        for pool in report.pools
        if pool.cluster == cluster
    }


def _states(pool: PoolPicture) -> dict[str, str]:
    """Nothing, while the verdict is unknown: that alone is the news."""
    claims = {} if pool.verdict == "unknown" else pool.claims
    return {name: claim.state for name, claim in claims.items()}


def _claims(before: dict[str, _Pool], report: Report) -> Iterator[ChangedClaim]:
    for pool in report.pools:
        old = before[pool.name].claims if pool.name in before and report.read_everything else {}
        for name, claim in pool.claims.items() if _states(pool) else ():
            states = {old.get(name, claim.state), claim.state}
            if len(states) == 2 and "fails" not in states:  # which the findings tell
                yield ChangedClaim(pool.name, name, old[name], claim.state, claim.reason)


def _verdicts(before: dict[str, _Pool], after: dict[str, _Pool]) -> Iterator[Changed]:
    for name, pool in after.items():
        old = before[name].verdict if name in before else None
        if old == "isolated" and not before[name].claims:  # as a release without claims stored it
            old = "clean"
        if old != pool.verdict and (old or pool.verdict in ("breached", "exposed")):
            yield Changed(name, old, pool.verdict)
    for name, pool in before.items():
        if name not in after and not pool.tenant:
            yield Changed(name, pool.verdict, None)

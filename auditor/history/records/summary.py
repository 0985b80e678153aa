"""What a record keeps of a report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from auditor.history.records.model import RecordedFinding, RecordedPool, ScanRecord
from auditor.policy.rules.catalog import Claim, builtin
from auditor.report.model import VERDICTS, Finding, PoolPicture, Report, Verdict
from auditor.report.upgrade import findings_behind
from auditor.scan.pools.verdict import refuted_by, verdict_when_failing

PODS_KEPT = 20  # of each finding


def record_of(report: Report) -> ScanRecord:
    """Of a report of one cluster, also one that was saved before there were verdicts."""
    (cluster,) = report.clusters
    assert cluster.scanned_at
    bearing: dict[str, dict[str, Verdict]] = defaultdict(dict)
    custom: dict[str, Claim] = {}
    opened, pools = {finding.id: finding for finding in report.open}, []
    for pool in report.pools:
        listed = filter(None, map(opened.get, pool.findings))
        causes = list(findings_behind(pool, report) if cluster.predates_verdicts else listed)
        verdicts = [pool.verdict]
        for cause, claim, is_custom in _refuted(pool, causes):
            verdicts.append(verdict_when_failing(claim))
            bearing[cause.id][pool.name] = verdicts[-1]
            custom |= {cause.id: claim} if is_custom else {}
        pools.append(_pool(pool, min(verdicts, key=VERDICTS.index)))
    problems = (note.message for note in report.coverage.notes if note.level != "info")
    return ScanRecord(
        record_version=1,
        cluster=cluster.name,
        time=cluster.scanned_at,
        complete=report.read_everything,
        cause=next(problems, ""),
        tool=cluster.provenance.tool,
        cluster_uid=cluster.provenance.cluster_uid,
        pools=tuple(pools),
        findings=tuple(
            recorded_finding(f, bearing[f.id], custom.get(f.id)) for f in report.findings
        ),
        config=cluster.provenance.config,
        clock=cluster.provenance.clock,
        live=cluster.seen.live if cluster.seen else None,
        saw_pods=bool(report.coverage.nodes)
        and (not cluster.seen or any(pool.inventory is not None for pool in report.pools)),
    )


def _refuted(pool: PoolPicture, causes: list[Finding]) -> Iterator[tuple[Finding, Claim, bool]]:
    """A report does not say what a custom rule claims, so that is what no other rule explains."""
    rules = {rule.name: rule for rule in builtin().rules}
    inside = {(w.kind, w.namespace, w.name) for w in pool.inside if w.standing == "unauthorized"}
    failing = [name for name, claim in pool.claims.items() if claim.state == "fails"]
    explained = set()
    for cause in (cause for cause in causes if cause.rule in rules):
        ran = (cause.kind, cause.namespace, cause.name) in inside
        if claim := refuted_by(rules[cause.rule], ran=ran):
            explained.add(claim)
            yield cause, claim, False
    left: list[Claim] = [claim for claim in failing if claim not in explained]
    for cause in (cause for cause in causes if cause.rule not in rules):
        yield cause, (left or failing[-1:] or ["workloads"])[0], True


def _pool(pool: PoolPicture, verdict: Verdict) -> RecordedPool:
    claims = tuple(
        (name, claim.state, claim.reason if claim.state == "unproven" else "")
        for name, claim in pool.claims.items()
    )
    approved = tuple(
        (f"{holder.kind} {holder.target}", tuple(held.route for held in holder.routes))
        for holder in pool.access or ()
        if holder.standing == "approved"
    )
    nodes, reasons = tuple(node.name for node in pool.nodes), tuple(pool.reasons)
    return RecordedPool(
        pool.name, verdict, pool.enforcement, nodes, reasons, pool.family, claims, approved
    )


def recorded_finding(
    finding: Finding, bears_on: Mapping[str, Verdict], claim: Claim | None
) -> RecordedFinding:
    pods = (affected for affected in finding.objects[:PODS_KEPT] if affected.kind == "Pod")
    return RecordedFinding(
        finding.id,
        finding.rule,
        finding.severity,
        finding.kind,
        finding.name,
        finding.namespace,
        finding.pool,
        finding.status,
        tuple(bears_on.items()),
        tuple((pod.name, pod.node or "") for pod in pods if finding.status == "open"),
        finding.reason or "",
        claim,
    )

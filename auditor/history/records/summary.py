"""What a record keeps of a report."""

from collections import defaultdict

from auditor.history.records.model import RecordedFinding, RecordedPool, ScanRecord
from auditor.policy.rules.catalog import builtin
from auditor.report.model import VERDICTS, Finding, Report, Verdict
from auditor.report.upgrade import findings_behind
from auditor.scan.pools.verdict import verdict_from

PODS_KEPT = 20  # of each finding


def record_of(report: Report) -> ScanRecord:
    """Of a report of one cluster, also one that was saved before there were verdicts."""
    (cluster,) = report.clusters
    assert cluster.scanned_at
    bearing: dict[str, dict[str, Verdict]] = defaultdict(dict)
    opened, pools = {finding.id: finding for finding in report.open}, []
    rules = {rule.name: rule for rule in builtin().rules}
    for pool in report.pools:
        inside = {
            (w.kind, w.namespace, w.name) for w in pool.inside if w.standing == "unauthorized"
        }
        verdicts = [pool.verdict]
        listed = filter(None, map(opened.get, pool.findings))
        for cause in findings_behind(pool, report) if cluster.predates_verdicts else listed:
            ran = (cause.kind, cause.namespace, cause.name) in inside
            # Only a custom rule is unknown here, and its claim is not in the report.
            if (
                verdict := verdict_from(rules[cause.rule], ran=ran)
                if cause.rule in rules
                else "exposed"
            ):
                bearing[cause.id][pool.name] = verdict
                verdicts.append(verdict)
        worst, nodes = min(verdicts, key=VERDICTS.index), tuple(node.name for node in pool.nodes)
        claims = tuple(
            (name, claim.state, claim.reason if claim.state == "unproven" else "")
            for name, claim in pool.claims.items()
        )
        reasons = tuple(pool.reasons)
        pools.append(
            RecordedPool(pool.name, worst, pool.enforcement, nodes, reasons, pool.family, claims)
        )
    causes = (note.message for note in report.coverage.notes if note.level != "info")
    return ScanRecord(
        record_version=1,
        cluster=cluster.name,
        time=cluster.scanned_at,
        complete=report.read_everything,
        cause=next(causes, ""),
        tool=cluster.provenance.tool,
        cluster_uid=cluster.provenance.cluster_uid,
        pools=tuple(pools),
        findings=tuple(_finding(finding, bearing[finding.id]) for finding in report.findings),
        config=cluster.provenance.config,
    )


def _finding(finding: Finding, bears_on: dict[str, Verdict]) -> RecordedFinding:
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
        tuple(
            (affected.name, affected.node or "") for affected in pods if finding.status == "open"
        ),
        finding.reason or "",
    )

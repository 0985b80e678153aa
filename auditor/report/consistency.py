"""Whether a saved report agrees with itself. That catches a careless edit, and no careful one."""

from collections.abc import Iterator

from auditor.inventory.coverage import Note
from auditor.policy.rules.names import POD_RULE
from auditor.report.model import GOOD_VERDICTS, Report
from auditor.util.words import some


def check_consistency(report: Report) -> None:
    """One that contradicts itself becomes incomplete."""
    if found := list(dict.fromkeys(_contradictions(report))):
        message = f"the report contradicts itself, so it was edited or damaged: {some(found)}"
        for cluster in report.clusters:
            report.distrust(Note("report-inconsistent", message, "error", cluster.name))


def _contradictions(report: Report) -> Iterator[str]:
    results = {rule.name: rule for rule in report.rules}
    failing = {(finding.rule, finding.cluster) for finding in report.open}
    for name in sorted({name for name, _ in failing}):
        if name not in results or results[name].result != "failed":
            yield f"{name} has open findings and has not failed"
    for rule in report.rules:
        clusters = {scope.cluster for scope in rule.scopes if scope.result == "failed"}
        if (rule.result == "failed" and all(name != rule.name for name, _ in failing)) or any(
            (rule.name, cluster) not in failing for cluster in clusters
        ):
            yield f"{rule.name} has failed without an open finding"
    yield from _in_pools(report)
    if report.complete and any(note.level == "error" for note in report.coverage.notes):
        yield "it is called complete, and has a note that it is not"
    if any(finding.status == "exempt" and not finding.reason for finding in report.findings):
        yield "a finding is exempt without a reason"


def _in_pools(report: Report) -> Iterator[str]:
    ids = {finding.id for finding in report.open}
    by_pool = {(f.cluster, f.pool, f.rule) for f in report.open}
    plain = {(pool.cluster, pool.name) for pool in report.pools if not pool.family}
    for rule in report.rules:
        for scope in (scope for scope in rule.scopes if scope.pool is not None):
            own = (scope.cluster, scope.pool, rule.name) in by_pool
            if own and scope.result != "failed":
                yield f"{rule.name} has open findings in pool {scope.pool} and has not failed there"
            if scope.result == "failed" and not own and (scope.cluster, scope.pool) in plain:
                yield f"{rule.name} has failed in pool {scope.pool} without an open finding"
    for pool in report.pools:
        if not ids.issuperset(pool.findings):
            yield f"a finding behind the verdict of pool {pool.name} is missing or not open"
        intruded = (pool.cluster, pool.name, POD_RULE) in by_pool or any(
            workload.standing == "unauthorized" for workload in pool.inside
        )
        if pool.verdict in GOOD_VERDICTS and (pool.findings or pool.reasons or intruded):
            yield f"pool {pool.name} is called {pool.verdict} although its findings say otherwise"
        states = {claim.state for claim in pool.claims.values()}
        if ("fails" in states and pool.verdict in GOOD_VERDICTS) or (
            "unproven" in states and pool.verdict == "isolated"
        ):
            yield f"pool {pool.name} is called {pool.verdict} although its claims say otherwise"

"""One report for a fleet, from the reports of its clusters."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from msgspec import structs

from auditor.inventory.coverage import Note
from auditor.report.model import (
    SCHEMA_VERSION,
    Baseline,
    Cluster,
    Coverage,
    CrossCheck,
    Finding,
    Report,
    Result,
    RuleResult,
)
from auditor.util.errors import InputError

_CLOCK_SKEW = timedelta(minutes=15)


def worst(results: Iterable[Result]) -> Result:
    order: list[Result] = ["failed", "notEvaluated", "passed"]
    return min(results, key=order.index)


def merge(reports: Sequence[Report]) -> Report:
    if len(reports) == 1:
        return reports[0]
    reports = sorted(reports, key=lambda report: [cluster.name for cluster in report.clusters])
    clusters = [cluster for report in reports for cluster in report.clusters]
    names = [cluster.name for cluster in clusters]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(
            f"two reports are of cluster {twice!r}: give each scan its own --cluster-name"
        )
    if any(report.narrowed != reports[0].narrowed for report in reports):
        raise InputError(
            "the reports are narrowed in different ways: merge the whole reports, and then "
            "narrow the result"
        )
    parts = [report.coverage for report in reports]
    baselines = [report.baseline for report in reports if report.baseline]
    baseline = Baseline(
        min((baseline.scanned_at for baseline in baselines if baseline.scanned_at), default=None),
        [finding for baseline in baselines for finding in baseline.resolved],
        [finding for baseline in baselines for finding in baseline.unverified],
        [change for baseline in baselines for change in baseline.pool_changes],
        [name for report in reports for name in _not_compared(report)],
    )
    return Report(
        schema_version=SCHEMA_VERSION,
        complete=all(report.complete for report in reports),
        engine=", ".join(sorted({report.engine for report in reports})),
        clusters=clusters,
        coverage=Coverage(
            nodes=sum(part.nodes for part in parts),
            pods=sum(part.pods for part in parts),
            notes=[note for part in parts for note in part.notes],
            workloads=sum(part.workloads for part in parts),
            node_templates=sum(part.node_templates for part in parts),
            namespaces=sorted({name for part in parts for name in part.namespaces}),
            sources=[source for part in parts for source in part.sources],
            files_read=sum(part.files_read for part in parts),
            files_skipped=[file for part in parts for file in part.files_skipped],
            owners=sorted({name for part in parts for name in part.owners}),
        ),
        cross_check=CrossCheck(
            sum(report.cross_check.compared for report in reports),
            [
                disagreement
                for report in reports
                for disagreement in report.cross_check.disagreements
            ],
        ),
        rules=_merge_rules(reports),
        findings=sorted((f for report in reports for f in report.findings), key=Finding.order),
        pools=[pool for report in reports for pool in report.pools],
        exemptions=[entry for report in reports for entry in report.exemptions],
        unguarded_namespaces=[name for report in reports for name in report.unguarded_namespaces],
        baseline=baseline if baselines else None,
        narrowed=reports[0].narrowed,
    )


def _not_compared(report: Report) -> list[str]:
    if report.baseline:
        return report.baseline.not_compared
    return [cluster.name for cluster in report.clusters if cluster.scanned_at]


def _merge_rules(reports: Sequence[Report]) -> list[RuleResult]:
    merged: dict[str, RuleResult] = {}
    for rule in (rule for report in reports for rule in report.rules):
        seen = merged.get(rule.name)
        merged[rule.name] = (
            rule
            if seen is None
            else structs.replace(
                seen,
                result=worst([seen.result, rule.result]),
                reason=seen.reason or rule.reason,
                vacuous=seen.vacuous and rule.vacuous,
                scopes=seen.scopes + rule.scopes,
            )
        )
    return list(merged.values())


def mark_stale(report: Report, now: datetime, max_age: timedelta) -> None:
    """An old report says nothing about its cluster today, and one from the future has no age."""
    for cluster in report.clusters:
        if cluster.stale or not cluster.scanned_at:
            continue
        when = f"{cluster.scanned_at:%Y-%m-%d %H:%M} UTC"
        if now - cluster.scanned_at > max_age:
            cluster.stale = True
            message = f"its latest report is old: {when} (see --max-age)"
            report.distrust(Note("report-stale", message, "error", cluster.name))
        elif cluster.scanned_at - now > _CLOCK_SKEW:
            cluster.stale = cluster.future = True
            message = f"its latest report is from the future: {when} (check both clocks)"
            report.distrust(Note("report-future", message, "error", cluster.name))


def mark_absent(report: Report, name: str, cause: str) -> None:
    report.clusters.append(Cluster(name, None, complete=False))
    report.distrust(Note("report-missing", cause, "error", name))

"""What changed since an earlier report."""

from msgspec import structs

from auditor.inventory.coverage import Note
from auditor.report.model import Baseline, Finding, Report
from auditor.rules.catalog import SEVERITIES


def compare(report: Report, earlier: Report) -> None:
    """Mark the report's findings, and list those that are gone."""
    names = {cluster.name for cluster in report.clusters}
    if not names & {cluster.name for cluster in earlier.clusters}:
        message = "the baseline is of another cluster, so every finding is new (see --cluster-name)"
        report.coverage.notes.append(Note("baseline-mismatch", message, cluster=min(names)))
    carried = earlier.baseline.unverified if earlier.baseline else []
    before = {f.id: f for f in (*carried, *earlier.findings) if f.cluster in names}
    for finding in report.findings:
        old = before.pop(finding.id, None)
        finding.change = "new" if old is None or _is_worse(finding, old) else "unchanged"
        if old:
            finding.first_seen = old.first_seen or earlier.scanned_at
    report.baseline = Baseline(earlier.scanned_at, [], [])
    for old in sorted(before.values(), key=Finding.order):
        if _would_have_seen(report, old):
            report.baseline.resolved.append(structs.replace(old, change="resolved"))
        else:
            report.baseline.unverified.append(structs.replace(old, change="unverified"))


def _is_worse(finding: Finding, old: Finding) -> bool:
    graver = SEVERITIES.index(finding.severity) < SEVERITIES.index(old.severity)
    return finding.status == "open" and (old.status == "exempt" or graver)


def _would_have_seen(report: Report, old: Finding) -> bool:
    notes = report.coverage.notes
    if not report.complete or any(note.level != "info" for note in notes):
        return False
    if old.namespace and not old.pods and any(n.code == "workloads-forbidden" for n in notes):
        return False
    rule = next((rule for rule in report.rules if rule.name == old.rule), None)
    if rule is None:
        return False
    # A pool whose nodes have lost their label hides its intruders, and has not got rid of them.
    results = [scope.result for scope in rule.scopes if scope.pool == old.pool] or [rule.result]
    return rule.vacuous or "notEvaluated" not in results

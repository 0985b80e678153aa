"""What changed since an earlier report."""

from msgspec import structs

from auditor.inventory.coverage import Note
from auditor.report.membership import pool_changes
from auditor.report.model import Baseline, Finding, Report
from auditor.report.unseen import View
from auditor.rules.catalog import SEVERITIES


def compare(report: Report, earlier: Report) -> None:
    """Mark a scan's findings, and list those that are gone and the nodes that have moved."""
    (cluster,) = report.clusters
    then = next((each for each in earlier.clusters if each.name == cluster.name), None)
    carried = earlier.baseline.unverified if earlier.baseline else []
    known = [f for f in (*carried, *earlier.findings) if f.cluster == cluster.name]
    if then is None:
        message = "the baseline is of another cluster, so every finding is new (see --cluster-name)"
        report.coverage.notes.append(Note("baseline-mismatch", message, cluster=cluster.name))
    elif not then.complete:
        # That scan exited with 3 whatever it found, so its new findings have yet to fail a run.
        known = [each for each in known if each.change in ("unchanged", "unverified")]
        message = "the baseline is an incomplete scan, so what it was first to find is still new"
        report.coverage.notes.append(Note("baseline-incomplete", message, cluster=cluster.name))
    before = {each.id: each for each in known}
    for finding in report.findings:
        old = before.pop(finding.id, None)
        finding.change = "new" if old is None or _is_worse(finding, old) else "unchanged"
    keep_first_seen(report, earlier)
    changes = list(pool_changes(report, cluster, earlier))
    report.baseline = Baseline(then.scanned_at if then else earlier.scanned_at, [], [], changes)
    view = View(report, cluster, earlier)
    for old in sorted(before.values(), key=Finding.order):
        why = view.why_unseen(old)
        gone = structs.replace(old, change="unverified" if why else "resolved", unseen=why)
        (report.baseline.unverified if why else report.baseline.resolved).append(gone)


def keep_first_seen(report: Report, earlier: Report) -> None:
    carried = earlier.baseline.unverified if earlier.baseline else []
    dates = {f.id: f.first_seen or earlier.scanned_at for f in (*carried, *earlier.findings)}
    for finding in report.findings:
        finding.first_seen = dates.get(finding.id) or finding.first_seen


def _is_worse(finding: Finding, old: Finding) -> bool:
    graver = SEVERITIES.index(finding.severity) < SEVERITIES.index(old.severity)
    return finding.status == "open" and (old.status == "exempt" or graver)

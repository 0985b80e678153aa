"""What changed since an earlier report."""

from collections import defaultdict

from msgspec import structs

from auditor.inventory.coverage import Note
from auditor.policy.rules.catalog import SEVERITIES
from auditor.report.membership import pool_changes
from auditor.report.model import Baseline, Finding, Report
from auditor.report.unseen import View
from auditor.report.upgrade import take_earlier_runs


def compare(report: Report, earlier: Report) -> None:
    """Mark a scan's findings, and list those that are gone and the nodes that have moved."""
    (cluster,) = report.clusters
    then = next((old for old in earlier.clusters if old.name == cluster.name), None)
    carried = earlier.baseline.unverified if earlier.baseline else []
    known = [f for f in (*carried, *earlier.findings) if f.cluster == cluster.name]
    if then is None:
        message = "the baseline is of another cluster, so every finding is new (see --cluster-name)"
        report.coverage.notes.append(Note("baseline-mismatch", message, cluster=cluster.name))
    elif not then.complete:
        # That scan exited with 3 whatever it found, so its new findings have yet to fail a run.
        known = [finding for finding in known if finding.change in ("unchanged", "unverified")]
        message = (
            "the baseline is an incomplete scan, so the findings that first appeared in it "
            "still count as new"
        )
        report.coverage.notes.append(Note("baseline-incomplete", message, cluster=cluster.name))
    before: dict[str, Finding] = {}
    bears, bore = _pools_behind(report, cluster.name), _pools_behind(earlier, cluster.name)
    had_verdicts = then is not None and not then.predates_verdicts
    for earlier_finding in known:
        knew = had_verdicts and earlier_finding.bore_on is not None
        pools = (
            sorted(bore[earlier_finding.id].union(earlier_finding.bore_on or ())) if knew else None
        )
        before[earlier_finding.id] = structs.replace(earlier_finding, bore_on=pools)
    in_view = {pool.name for pool in report.pools if pool.nodes and report.read_everything}
    for finding in report.findings:
        old = before.pop(finding.id, None) or take_earlier_runs(finding, before)
        worse = old is None or _is_worse(finding, old, bears[finding.id])
        finding.change = "new" if worse else "unchanged"
        if old and old.bore_on:
            finding.bore_on = sorted(set(old.bore_on) - in_view - bears[finding.id])
    keep_first_seen(report, earlier)
    changes = list(pool_changes(report, cluster, earlier))
    report.baseline = Baseline(then.scanned_at if then else earlier.scanned_at, [], [], changes)
    view = View(report, cluster, earlier)
    for old in map(view.with_family, sorted(before.values(), key=Finding.order)):
        why = view.why_unseen(old)
        gone = structs.replace(old, change="unverified" if why else "resolved", unseen=why)
        (report.baseline.unverified if why else report.baseline.resolved).append(gone)


def keep_first_seen(report: Report, earlier: Report) -> None:
    carried = earlier.baseline.unverified if earlier.baseline else []
    dates = {f.id: f.first_seen or earlier.scanned_at for f in (*carried, *earlier.findings)}
    for finding in report.findings:
        finding.first_seen = dates.get(finding.id) or finding.first_seen


def _pools_behind(report: Report, cluster: str) -> dict[str, set[str]]:
    """By finding id, the pools whose verdict it stands behind."""
    pools = defaultdict(set)
    for pool in (pool for pool in report.pools if pool.cluster == cluster):
        for finding in pool.findings:
            pools[finding].add(pool.name)
    return pools


def _is_worse(finding: Finding, old: Finding, pools: set[str]) -> bool:
    graver = SEVERITIES.index(finding.severity) < SEVERITIES.index(old.severity)
    # A pool's own finding always bore on it, even while no pod made it part of the verdict.
    more_pools = old.bore_on is not None and pools - {old.pool, *old.bore_on}
    more_groups = set(finding.node_groups).difference(old.node_groups)
    more_routes = set(finding.routes).difference(old.routes)
    # By their number, so that a file may be moved, or the baseline be made in another folder.
    more_files = 0 < _files(old) < _files(finding)
    return finding.status == "open" and any(
        (old.status == "exempt", graver, more_pools, more_groups, more_routes, more_files)
    )


def _files(finding: Finding) -> int:
    return len(finding.read_from.manifests) if finding.read_from else 0

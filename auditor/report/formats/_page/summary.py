"""The first screen: each cluster's verdicts and counts, and what to do about gaps."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from auditor.inventory.coverage import Note
from auditor.policy.rules.catalog import SEVERITIES, Severity
from auditor.report.formats import _wording
from auditor.report.formats._page.pools import Picture
from auditor.report.model import REVIEW, VERDICTS, Cluster, Report, Verdict

LISTED_CHANGES = ("new", "unchanged", "resolved", "unverified")  # each is a filter of the findings
_AGAIN = "Remove this cause, and scan again."
_ADD_INPUT = "Add what is missing to the input, or scan the cluster itself."
_FORGED = ("signature-invalid", "report-inconsistent")
_NEXT_STEPS = {
    "cluster-unreachable": "Check the kubeconfig context, its credentials and the network with "
    "kubectl get nodes, and scan again.",
    "cluster-forbidden": "Let the scanning account list these resources in every namespace, as the "
    "chart's ClusterRole does, and scan again.",
    "report-stale": "Find out why this cluster's scans have stopped, and scan it again.",
    "report-future": "Correct the clock, and scan this cluster again.",
    "report-missing": "Scan this cluster, and check that its report is delivered.",
    "nothing-to-audit": "Give the scan nodes and pods, manifests, or a cluster.",
    "engine-failed": "Scan again. If it fails again, try another --engine.",
    "engines-disagree": "Report this as a bug, and do not enforce the admission policies yet.",
    "delivery-failed": "Check that destination and its credentials, and scan again.",
    "signature-invalid": "Do not rely on this report. Check that this is the right public key, "
    "and find out who changed the folder.",
    "report-inconsistent": "Do not rely on this report. Find out who changed it, and scan again.",
    "interrupted": "Scan again, and let it finish.",
    "out-of-memory": "Scan again with more memory.",
    "file-unreadable": "Correct or exclude the file, and scan again.",
}


@dataclass
class ClusterSummary:
    cluster: Cluster
    state: str  # empty if it was read whole, and is current
    open: dict[Severity, int]
    pools: dict[Verdict, list[Picture]]

    def order(self) -> tuple[object, ...]:
        worst = min(map(VERDICTS.index, self.pools), default=VERDICTS.index("unknown"))
        return worst, [-number for number in self.open.values()], self.cluster.name


def clusters(report: Report, pictures: Sequence[Picture]) -> list[ClusterSummary]:
    """The worst comes first."""
    opened = Counter((f.cluster, f.severity) for f in report.open)
    pools: dict[str, dict[Verdict, list[Picture]]] = defaultdict(dict)
    for picture in pictures:
        pools[picture.pool.cluster].setdefault(picture.pool.verdict, []).append(picture)
    found = [
        ClusterSummary(
            cluster,
            _state(report, cluster),
            {severity: opened[cluster.name, severity] for severity in SEVERITIES},
            pools[cluster.name],
        )
        for cluster in report.clusters
    ]
    return sorted(found, key=ClusterSummary.order)


def _state(report: Report, cluster: Cluster) -> str:
    if not cluster.scanned_at:
        return "no report"
    if cluster.stale:
        return "report from the future" if cluster.future else "old report"
    if any(n.code in _FORGED and n.cluster == cluster.name for n in report.coverage.notes):
        return "not to be trusted"
    levels = {note.level for note in _wording.gaps(report) if note.cluster == cluster.name}
    if not cluster.complete or "error" in levels:
        return "incomplete"
    return "partial input" if levels else ""


def next_steps(report: Report) -> list[tuple[str, str, list[Note]]]:
    """Each cluster's gaps, under the step that closes them."""
    found = defaultdict(list)
    for note in _wording.gaps(report):
        step = _NEXT_STEPS.get(note.code, _ADD_INPUT if note.level == "partial" else _AGAIN)
        found[note.cluster, step].append(note)
    return [(cluster, step, notes) for (cluster, step), notes in found.items()]


def tone(report: Report) -> str:
    """The worst verdict. A good one needs a complete report."""
    verdicts: list[Verdict] = [pool.verdict for pool in report.pools]
    if not (verdicts and report.read_everything):
        verdicts.append("unknown")
    return min(verdicts, key=VERDICTS.index)


def unreviewed_approvals(report: Report) -> int:
    return len(
        {
            (pool.cluster, holder.kind, holder.target)
            for pool in report.pools
            for holder in pool.access or ()
            if (holder.reason or "").startswith(REVIEW)
        }
    )

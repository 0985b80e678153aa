"""What the first screen counts: the whole report, and in a fleet each cluster by itself."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

from markupsafe import Markup
from msgspec import structs

from auditor.report.formats import _wording
from auditor.report.formats._page import results
from auditor.report.formats._page.text import visible
from auditor.report.model import Cluster, Report
from auditor.util.words import count


class _OfCluster(Protocol):
    @property
    def cluster(self) -> str: ...


T = TypeVar("T", bound=_OfCluster)


class Scope(NamedTuple):
    cluster: str  # '' for all
    report: Report
    read: str
    tally: str  # of the rules

    @property
    def shown(self) -> Markup:
        """The attributes by which filters.js shows it."""
        if self.cluster:
            return Markup('data-only="{}" hidden').format(visible(self.cluster))
        return Markup('data-cluster=""' if len(self.report.clusters) > 1 else "")


def scopes(report: Report, rules: Sequence[results.Judged]) -> Iterator[Scope]:
    yield Scope("", report, _wording.coverage(report), results.tally(r.overall for r in rules))
    for place, cluster in enumerate(report.clusters if len(report.clusters) > 1 else ()):
        read = count(len(cluster.seen.nodes), "node") if cluster.seen else "Unknown"
        tally = results.tally(rule.clusters[place] for rule in rules)
        read = "Left out of this narrowed report." if report.narrowed else read
        yield Scope(cluster.name, _of_cluster(report, cluster), read, tally)


def _of_cluster(report: Report, cluster: Cluster) -> Report:
    def own(listed: Sequence[T]) -> list[T]:
        return [entry for entry in listed if entry.cluster == cluster.name]

    baseline, notes = report.baseline, own(report.coverage.notes)
    if baseline and cluster.scanned_at and cluster.name not in baseline.not_compared:
        gone = own(baseline.resolved), own(baseline.unverified), own(baseline.pool_changes)
        baseline = type(baseline)(baseline.scanned_at, *gone)
    else:
        baseline = None
    return structs.replace(
        report,
        complete=cluster.complete and all(note.level != "error" for note in notes),
        clusters=[cluster],
        coverage=structs.replace(report.coverage, notes=notes),
        findings=own(report.findings),
        pools=own(report.pools),
        exemptions=own(report.exemptions),
        baseline=baseline,
    )

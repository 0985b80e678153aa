"""Taking a scan's report to everywhere that it should go."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from auditor.delivery.metrics import push_metrics, write_metrics
from auditor.delivery.output_folder import OutputFolder
from auditor.errors import AuditError, IncompleteError
from auditor.inventory.coverage import Note
from auditor.report.baseline import compare
from auditor.report.model import Report

if TYPE_CHECKING:
    from auditor.sources.cluster.api import Api


@dataclass(frozen=True)
class Delivery:
    baseline: Report | None = None  # without one, an output folder's history supplies it
    output: OutputFolder | None = None
    cluster: "Api | None" = None  # gets OpenReports objects
    metrics_file: Path | None = None
    pushgateway: str | None = None

    def deliver(self, report: Report) -> bool:
        """Compare it with its baseline and send it. True if the output folder now has it."""
        output, cluster = self.output, self.cluster
        metrics_file, pushgateway = self.metrics_file, self.pushgateway
        if earlier := self.baseline or self._previous(report):
            compare(report, earlier)
        if cluster:
            from auditor.delivery import openreports

            _attempt(report, lambda: openreports.publish(report, cluster))
        written = output is not None and _attempt(report, lambda: output.put(report))
        if metrics_file:
            _attempt(report, lambda: write_metrics(report, metrics_file))
        if pushgateway:
            _attempt(report, lambda: push_metrics(report, pushgateway))
        return written

    def _previous(self, report: Report) -> Report | None:
        """A damaged report must not stop every later scan."""
        try:
            return self.output.previous() if self.output else None
        except AuditError as error:
            note = Note("baseline-unreadable", str(error), cluster=report.clusters[0].name)
            report.coverage.notes.append(note)
            return None


def _attempt(report: Report, action: Callable[[], None]) -> bool:
    """A report that did not arrive fails the scan, and the remaining deliveries say so."""
    try:
        action()
    except IncompleteError as error:
        cluster = report.clusters[0]
        cluster.complete = False
        report.fail(Note("delivery-failed", str(error), "error", cluster.name))
        return False
    return True

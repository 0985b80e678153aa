"""Taking a scan's report to everywhere that it should go."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from auditor.inventory.coverage import Note
from auditor.report.baseline import compare, keep_first_seen
from auditor.report.delivery.metrics import MetricsFile, push_metrics
from auditor.report.delivery.notify.webhook import Webhook
from auditor.report.delivery.output_folder import OutputFolder
from auditor.report.model import Report
from auditor.util.errors import AuditError, IncompleteError

if TYPE_CHECKING:
    from auditor.inventory.sources.cluster.api import Api

Send = Callable[[Report], None]


@dataclass(frozen=True)
class Delivery:
    baseline: Report | None = None  # without one, an output folder's history supplies it
    output: OutputFolder | None = None
    cluster: "Api | None" = None  # gets OpenReports objects
    metrics_file: Path | None = None
    pushgateway: str | None = None
    record: Send | None = None  # adds the scan to the history's records
    webhook: Webhook | None = None

    def deliver(self, report: Report, show: Send) -> bool:
        """Compare it with its baseline, send it and show it. True if the output folder has it."""
        if earlier := self.baseline:
            compare(report, earlier)
        elif self.output:
            earlier = _compare_with_history(report, self.output)
        if self.webhook:  # before anything that would make a later scan take the news for old
            with suppress(IncompleteError):  # telling it tries again, and says what is wrong
                self.webhook.remember(report, earlier)
        if self.record:  # what the scan saw stays true if a later destination fails
            _attempt(report, self.record, [])
        arrived: list[Send] = []
        for send in self._destinations(earlier):
            _attempt(report, send, arrived)
        try:
            show(report)
        except IncompleteError as error:
            _fail(report, error, arrived)
            raise
        return self.output is not None and self.output.write in arrived

    def _destinations(self, earlier: Report | None) -> Iterator[Send]:
        if self.cluster:
            from auditor.report.delivery import openreports

            yield partial(openreports.publish, api=self.cluster)
        if self.output:
            yield self.output.write
            yield self.output.tidy
        if self.metrics_file:
            yield MetricsFile(self.metrics_file).write
        if self.pushgateway:
            yield partial(push_metrics, url=self.pushgateway)
        if self.webhook:  # last, so that it hears of any other that failed
            yield partial(self.webhook.tell, earlier=earlier)


def _compare_with_history(report: Report, output: OutputFolder) -> Report | None:
    """An incomplete scan is no baseline, and only tells since when a finding has been there."""
    earlier = None
    try:
        if earlier := output.last_complete():
            compare(report, earlier)
        if between := output.incomplete_since():
            keep_first_seen(report, between)
    except AuditError as error:  # a damaged report must not stop every later scan
        note = Note("baseline-unreadable", str(error), cluster=report.clusters[0].name)
        report.coverage.notes.append(note)
    return earlier


def _attempt(report: Report, send: Send, arrived: list[Send]) -> None:
    try:
        send(report)
    except IncompleteError as error:
        _fail(report, error, arrived)
    else:
        arrived.append(send)


def _fail(report: Report, error: IncompleteError, arrived: list[Send]) -> None:
    """A report that did not arrive fails the scan, so whoever has it already gets it again."""
    cluster = report.clusters[0]
    cluster.complete = False
    report.fail(Note("delivery-failed", str(error), "error", cluster.name))
    outdated, arrived[:] = list(arrived), []
    for resend in outdated:
        _attempt(report, resend, arrived)

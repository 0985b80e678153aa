"""Judging the whole cluster, and writing the reports and a record if they have news."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from auditor.advise.audit import Options, audit_with
from auditor.history.records.folder import RecordFolder
from auditor.history.records.model import Watched
from auditor.history.records.state import Observed, state_of
from auditor.history.watch.alerts import Alerts
from auditor.history.watch.batch import Sighted
from auditor.history.watch.passed import Passed
from auditor.inventory.inventory import Inventory
from auditor.policy.config.model import Config
from auditor.report.delivery.deliver import Delivery
from auditor.report.delivery.output_folder import OutputFolder
from auditor.report.delivery.seal import Signer
from auditor.report.delivery.stores import Store
from auditor.report.model import Report
from auditor.scan.judge import Judge


@dataclass(frozen=True, kw_only=True)
class Destinations:
    store: Store
    history: int
    record_days: int
    signer: Signer | None
    delivery: Delivery  # without a folder or a webhook
    alerts: Alerts | None


@dataclass(frozen=True, kw_only=True)
class Job:
    inventory: Callable[[], Inventory]
    config: Config
    options: Options
    time: datetime  # by which the report is dated
    as_of: datetime  # that of the last change in its inventory, if that is later
    watched: Watched | None
    passed: Passed = field(default_factory=Passed)
    must_write: bool = True
    is_last: bool = False


class Outcome(NamedTuple):
    job: Job
    seconds: float
    is_complete: bool
    written: Report | None = None
    is_recorded: bool = False
    has_state: bool = False  # a replay can go on from its record
    sighted: Sighted | None = None  # what the passed grants allowed


class Reporter:
    """It is used by one thread."""

    def __init__(self, destinations: Destinations) -> None:
        self._to, self._records = destinations, RecordFolder(destinations.store)
        self._engines = ExitStack()
        self._judge: Judge | None = None
        self._enforced: set[str] = set()  # in the last report
        self._gist: object = None  # of the last report that was written

    def close(self) -> None:
        self._engines.close()

    def run(self, job: Job) -> Outcome:
        began, to, inventory = time.monotonic(), self._to, job.inventory()
        if not self._judge or self._judge.config is not job.config:
            self._engines.close()
            self._judge = self._engines.enter_context(Judge(job.config, job.options))
        report = audit_with(self._judge, inventory, job.time, job.options)[0]
        sighted = job.passed.access(self._judge, inventory, report, job.time)
        enforced = {pool.family or pool.name for pool in report.pools if pool.enforcement == "deny"}
        if to.alerts:
            to.alerts.lapsed(
                list(job.passed.lapses(inventory, job.config, enforced & self._enforced))
            )
        self._enforced = enforced
        if not (job.must_write or sighted or _gist(report) != self._gist):
            if to.alerts:
                to.alerts.tell(report, None)
            return Outcome(job, time.monotonic() - began, report.complete)
        observed = Observed(state_of(inventory, job.config), (job.as_of, job.as_of), job.watched)
        del inventory  # before rendering, to lower peak memory
        recorded, has_state = list[Report](), bool(observed.state) and report.read_everything

        def record(report: Report) -> None:
            if not recorded:
                self._records.add(report, observed, to.record_days, to.signer)
                recorded.append(report)

        output = OutputFolder(to.store, to.history, to.signer)
        output.check_cluster(report, only_namesakes=False)
        delivery = replace(to.delivery, output=output, record=record, webhook=to.alerts)
        delivery.deliver(report, lambda _: None)
        self._gist = _gist(report)
        seconds = time.monotonic() - began
        return Outcome(job, seconds, report.complete, report, bool(recorded), has_state, sighted)


def _gist(report: Report) -> object:
    pools = [
        (pool.name, pool.verdict, pool.enforcement, [claim.state for claim in pool.claims.values()])
        for pool in report.pools
    ]
    findings = [(finding.id, finding.status, finding.severity) for finding in report.findings]
    return report.complete, pools, findings, {note.code for note in report.coverage.notes}

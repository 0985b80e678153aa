"""Judging the whole cluster, and writing the reports and a record if they have news."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from msgspec import structs

from auditor.advise.audit import Options, audit_with
from auditor.history.records.folder import RecordFolder
from auditor.history.records.model import Watched
from auditor.history.records.state import Observed, state_of
from auditor.history.watch.alerts import Alerts
from auditor.history.watch.batch import Sighted, sighted_in
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.kind import Record
from auditor.policy.config.model import Config
from auditor.policy.rules.names import ACCESS_RULE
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
    passed_grants: Sequence[Record] = ()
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
        self._gist: object = None  # of the last report that was written

    def close(self) -> None:
        self._engines.close()

    def run(self, job: Job) -> Outcome:
        began, to, inventory = time.monotonic(), self._to, job.inventory()
        if not self._judge or self._judge.config is not job.config:
            self._engines.close()
            self._judge = self._engines.enter_context(Judge(job.config, job.options))
        report = audit_with(self._judge, inventory, job.time, job.options)[0]
        sighted = _passed_access(self._judge, inventory, job, report)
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


def _passed_access(judge: Judge, inventory: Inventory, job: Job, report: Report) -> Sighted | None:
    """More grants never take a route away, so those that came and went are added to the rest."""
    if not (job.passed_grants and job.config.access):
        return None
    grants = (structs.replace(r, key=f"{r.key} {r.resource_version}") for r in job.passed_grants)
    judgement = judge.judge(inventory.adding(grants), job.time.date(), {"pod-pool", "holder"})
    known = {(f.pool, f.kind, f.namespace, f.name) for f in report.open if f.rule == ACCESS_RULE}
    passed = [
        occurrence
        for (rule, pool, ref, exempt), finding in judgement.findings.items()
        if rule == ACCESS_RULE and not exempt
        if (pool, ref.kind, ref.namespace, ref.name) not in known
        for occurrence in finding.occurrences
    ]
    return sighted_in(judgement, passed, job.options.cluster, job.time) if passed else None

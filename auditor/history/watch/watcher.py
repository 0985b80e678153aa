"""The loop of a watch, which ties its changes to its config, its reports and its saved state."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from itertools import dropwhile

import msgspec

from auditor.advise.audit import Options
from auditor.advise.first_run import config_for
from auditor.history.records.model import Watched
from auditor.history.watch import journal
from auditor.history.watch.batch import Sighted
from auditor.history.watch.configs import ConfigFile
from auditor.history.watch.feed import Feed
from auditor.history.watch.inspector import Inspector
from auditor.history.watch.reporter import Destinations, Job, Outcome, Reporter
from auditor.history.watch.schedule import Schedule
from auditor.history.watch.status import LONGEST_LAG, Status
from auditor.inventory.coverage import Note
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.kind import Record
from auditor.inventory.sources.cluster.api import ApiError
from auditor.inventory.sources.cluster.listing import LISTINGS, live_inventory
from auditor.inventory.sources.watch.cluster import WatchedCluster
from auditor.inventory.sources.watch.order import Missed
from auditor.inventory.sources.watch.stream import USUAL_SECONDS
from auditor.policy.config.load import parse_config
from auditor.policy.config.model import Config
from auditor.policy.config.written import as_written
from auditor.report.formats import _wording
from auditor.report.model import Report
from auditor.scan.judge import Judge
from auditor.util import clock
from auditor.util.errors import IncompleteError, InputError

_SAVE_EVERY, _POLL_EVERY = 15, 1  # seconds
_PATIENCE_AT_EXIT = 8


class Watcher:
    def __init__(
        self,
        cluster: WatchedCluster,
        saved: journal.Saved | None,
        file: ConfigFile,
        options: Callable[[Config], Options],
        to: Destinations,
        interval: float,
        status: Status,
        say: Callable[[str], None],
    ) -> None:
        """The cluster has been listed. `saved` is what it has resumed from."""
        self._cluster, self._order, self._mirror = cluster, cluster.order, cluster.mirror
        self._file, self._options, self._to = file, options, to
        self._status, self._say = status, say
        self._journal = journal.Journal(saved.unrecorded if saved else Watched(time.time(), 0))
        self._inspector = Inspector(status.cluster, self._mirror, self._journal, self._sighted)
        self._feed, self._schedule = Feed(cluster, self._inspector, self._miss), Schedule(interval)
        self._configs: list[Config] = []  # from that of the last record to the present one
        for written in saved.configs if saved else ():
            with suppress(InputError):
                self._configs.append(parse_config(msgspec.json.encode(written)))
        self._engines = ExitStack()
        self._reporter, self._thread = Reporter(to), ThreadPoolExecutor(1)
        self._running: Future[Outcome] | None = None
        self._stopping_since: float | None = None
        self._has_recorded = self._is_reported_uncovered = False
        self._polled = self._saved = 0.0
        self._said: dict[str, str] = {}

    def stop(self) -> None:
        """From a signal handler. `run` then writes a last record, and returns."""
        self._stopping_since = self._stopping_since or time.time()

    def run(self) -> None:
        try:
            self._use(self._first_config())
            while not self._turn():
                self._status.turned = time.monotonic()
            if self._to.alerts:
                self._to.alerts.finish(_PATIENCE_AT_EXIT)
        finally:
            self._cluster.stop()
            self._engines.close()
            self._thread.submit(self._reporter.close)
            self._thread.shutdown()

    def _turn(self) -> bool:
        """True once the last record is written."""
        self._feed.receive()
        self._expect_more()
        self._feed.settle(now := time.time())
        self._expect_more()
        self._status.covered = self._order.covered
        if not 0 <= now - self._polled < _POLL_EVERY:
            self._poll(now)
        if self._running and self._running.done():
            outcome, self._running = self._running.result(), None
            self._reported(outcome, now)
            if self._stopping_since and outcome.job.is_last:
                return True
        if not self._running and self._is_time_to_report(now):
            self._begin_report(now)
        if not 0 <= now - self._saved < _SAVE_EVERY:
            self._save()
        return False

    def _expect_more(self) -> None:
        if self._to.alerts:
            self._to.alerts.expect_more(bool(self._feed.suspected))

    def _miss(self, missed: Missed) -> None:
        if self._journal.miss(*missed):
            self._status.gaps += 1
            self._say(f"gap: since {clock.at(missed.start):%H:%M:%S} UTC, {missed.reason}")
        self._inspector.needs_report = self._inspector.needs_record = True

    def _sighted(self, sighted: Sighted) -> None:
        if self._to.alerts:
            self._to.alerts.sighted(sighted)
        self._status.breaches.update(n for n, v in sighted.verdicts.items() if v == "breached")
        for finding in [f for f in sighted.findings if self._inspector.note_news(f.id)][:10]:
            self._say(f"seen: {finding.rule} for {finding.kind} {finding.target}")

    def _poll(self, now: float) -> None:
        self._polled, file = now, self._file
        if file.poll():
            if file.refusal:
                self._say(f"warning: the last good config stays in use: {file.refusal}")
            elif file.config and file.config is not self._configs[-1]:
                self._say(f"Took up the changed {file.path}")
                self._use(file.config)
            self._inspector.needs_report = self._inspector.needs_record = True
        self._status.is_config_refused = bool(file.refusal)
        self._status.is_notify_failing = bool(self._to.alerts and self._to.alerts.is_failing)
        failures = self._cluster.failures
        for listing, error in failures.items() if not self._has_recorded else ():
            is_listed = self._mirror.served[listing].api_version
            if is_listed and isinstance(error, ApiError) and error.status == 403:
                raise IncompleteError(f"{error}. A watch needs the verbs list and watch")
        failure = next(iter(failures.values()), None)
        is_lagging = now - self._order.covered > USUAL_SECONDS + 10
        self._say_once("streams", f"warning: {failure}" if failure and is_lagging else "")

    def _say_once(self, topic: str, message: str) -> None:
        if message and not self._said.get(topic):
            self._say(message)
        self._said[topic] = message

    def _use(self, config: Config) -> None:
        self._inspector.flush()
        self._engines.close()
        self._configs.append(config)
        self._judge = self._engines.enter_context(Judge(config, self._options(config)))
        self._inspector.use(self._judge, tuple(self._configs))

    def _first_config(self) -> Config:
        """What happened while no watch ran is judged by the config of then, as in a period."""
        present = self._file.config
        if present and self._configs and as_written(self._configs[-1]) != as_written(present):
            return self._configs.pop()
        return present or self._drafted()

    def _drafted(self) -> Config:
        return config_for(self._snapshot([])(), clock.system(), self._options(Config()))

    def _snapshot(self, notes: list[Note]) -> Callable[[], Inventory]:
        cluster, records = self._cluster, list(self._mirror.of(Record, LISTINGS))
        served = dict(self._mirror.served)
        return partial(live_inventory, cluster.name, cluster.server, served, records, notes)

    def _is_time_to_report(self, now: float) -> bool:
        covered, inspector, schedule = self._order.covered, self._inspector, self._schedule
        if since := self._stopping_since:
            self._feed.hurry(since)
            return covered >= since or now > since + _PATIENCE_AT_EXIT
        inspector.needs_record |= len(self._journal.steps) > journal.ENOUGH_STEPS
        is_urged = inspector.needs_report or inspector.needs_record
        is_urged |= (now - covered > LONGEST_LAG) != self._is_reported_uncovered
        schedule.plan(now, is_urged=is_urged, has_changed=inspector.has_changed)
        if schedule.awaited and covered < schedule.awaited:
            self._feed.hurry(schedule.awaited)
        return schedule.is_time(now, covered)

    def _begin_report(self, now: float) -> None:
        inspector, covered, notes = self._inspector, self._order.covered, []
        inspector.flush()
        is_covered = covered >= (self._stopping_since or self._schedule.awaited or 0)
        if not is_covered:
            failure = next(iter(self._cluster.failures.values()), "the server has not answered")
            since = f"{clock.at(covered):%Y-%m-%d %H:%M:%S} UTC"
            message = f"the watch may have missed changes since {since}: {failure}"
            notes.append(Note("cluster-unreachable", message, "error"))
        if refusal := self._file.refusal:
            notes.append(Note("config-refused", f"the last good config stays in use: {refusal}"))
        is_due = self._schedule.is_record_due(now) or bool(self._stopping_since)
        redrafts = is_due and is_covered and self._has_recorded and not self._file.config
        if redrafts and (drafted := self._drafted()) != self._configs[-1]:
            self._use(drafted)
        if self._file.config and self._file.config is not self._configs[-1]:
            self._use(self._file.config)
        config, as_of = self._configs[-1], max(covered, self._order.time)
        job = Job(
            inventory=self._snapshot(notes),
            config=config,
            options=self._options(config),
            time=clock.at(int(covered if is_covered else now)),
            as_of=clock.at(as_of),
            watched=self._journal.up_to(covered),
            passed=inspector.passed,
            must_write=is_due or inspector.needs_record,
            is_last=bool(self._stopping_since),
        )
        inspector.reported()
        if self._to.alerts:
            self._to.alerts.begin_report()
        if is_due:
            inspector.recorded.clear()
        self._schedule.begin(now)
        self._is_reported_uncovered = not is_covered
        self._save()
        self._running = self._thread.submit(self._reporter.run, job)

    def _reported(self, outcome: Outcome, now: float) -> None:
        job, status = outcome.job, self._status
        self._schedule.end(now, outcome.seconds, has_written=bool(outcome.written))
        if report := outcome.written:
            self._show(report)
            self._inspector.recorded.update(finding.id for finding in report.open)
        if outcome.sighted:
            self._sighted(outcome.sighted)
            self._inspector.needs_report = True
        if outcome.is_recorded and job.watched:
            self._journal.drop(job.watched)
            if outcome.has_state:
                self._has_recorded = True
                self._configs = list(dropwhile(lambda old: old is not job.config, self._configs))
                self._inspector.use(self._judge, tuple(self._configs))
            self._save()
        elif report:
            self._inspector.needs_record = True
        status.note(report, job.time if outcome.is_complete else None)

    def _show(self, report: Report) -> None:
        problems = (note.message for note in report.coverage.notes if note.level == "error")
        line = ". ".join(filter(None, [_wording.verdicts(report), _wording.headline(report)]))
        self._say(f"{report.scanned_at:%Y-%m-%d %H:%M:%S} UTC: {'. '.join([line, *problems])}")

    def _save(self) -> None:
        """Not before the first record, which shows that the folder is this cluster's."""
        self._saved = time.time()
        if not self._has_recorded:
            return
        self._inspector.flush()
        unrecorded, configs = self._journal.up_to(0), list(map(as_written, self._configs))
        saved = journal.Saved(
            1, self._status.cluster, self._cluster.position(), unrecorded, configs
        )
        try:
            journal.save(saved, self._to.store, self._to.signer)
            self._say_once("saving", "")
        except IncompleteError as error:
            self._say_once("saving", f"warning: a restart could not resume: {error}")

"""The loop of a watch: take the changes in order, and say when to report and when to save."""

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
from auditor.history.watch import journal, urgency
from auditor.history.watch.batch import Sighted
from auditor.history.watch.configs import ConfigFile
from auditor.history.watch.crossings import Crossings
from auditor.history.watch.inspector import PODS, Inspector
from auditor.history.watch.reporter import Destinations, Job, Outcome, Reporter
from auditor.history.watch.status import LONGEST_LAG, Status
from auditor.inventory.coverage import Note
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.kind import Record
from auditor.inventory.sources.cluster.api import ApiError
from auditor.inventory.sources.cluster.listing import LISTINGS, NODES, live_inventory
from auditor.inventory.sources.watch.cluster import WatchedCluster
from auditor.inventory.sources.watch.order import PATIENCE, Missed
from auditor.inventory.sources.watch.stream import USUAL_SECONDS, Change, Relisted
from auditor.policy.config.load import parse_config
from auditor.policy.config.model import Config
from auditor.policy.config.written import as_written
from auditor.report.formats import _wording
from auditor.report.model import Report
from auditor.scan.judge import Judge
from auditor.util import clock
from auditor.util.errors import IncompleteError, InputError
from auditor.util.pace import Pace

_TURN = 0.1  # seconds
_SAVE_EVERY, _POLL_EVERY, _SETTLE_EVERY = 15, 1, 5
_PATIENCE_AT_EXIT = 8
_MOST_WAITING = 20_000
# The whole cluster is judged for at most a fifteenth of the time, and far less if nothing urges it.
_REST, _LONG_REST = 14, 49
_JUDGE_EVERY = 60  # even without a change, since time alone can end an exemption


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
        self._file, self._options, self._to, self._interval = file, options, to, interval
        self._status, self._say = status, say
        self._journal = journal.Journal(saved.unrecorded if saved else Watched(time.time(), 0))
        self._inspector = Inspector(status.cluster, self._mirror, self._journal, self._sighted)
        self._crossings = Crossings(self._mirror, self._inspector)
        self._configs: list[Config] = []  # from that of the last record to the present one
        for written in saved.configs if saved else ():
            with suppress(InputError):
                self._configs.append(parse_config(msgspec.json.encode(written)))
        self._engines = ExitStack()
        self._reporter, self._thread = Reporter(to), ThreadPoolExecutor(1)
        self._running: Future[Outcome] | None = None
        self._hurries, self._records = Pace(30, 30), Pace(20, 60)
        self._stopping_since: float | None = None
        self._has_changed = self._has_recorded = self._is_reported_uncovered = False
        self._suspected: list[float] = []  # when each waiting change arrived that may be a breach
        self._hurried = 0.0  # the time that the streams were last asked to prove
        self._paced = 0.0
        self._awaited: float | None = None  # the time that the next report must cover
        self._settled = self._polled = self._saved = self._judged = 0.0  # when each was last done
        self._record_due, self._judging_took = 0.0, 0.0
        self._said: dict[str, str] = {}

    def stop(self) -> None:
        """From a signal handler. `run` then writes a last record, and returns."""
        self._stopping_since = self._stopping_since or time.time()

    def run(self) -> None:
        try:
            self._use(self._file.config or self._drafted())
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
        self._receive()
        now = time.time()
        if self._order.covered < self._hurried or not 0 <= now - self._settled < _SETTLE_EVERY:
            self._settle(now)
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

    def _receive(self) -> None:
        mirror, inspector, wanted = self._mirror, self._inspector, 0.0
        for message in self._cluster.receive(_TURN):
            if isinstance(message, Relisted):
                wanted = message.arrived
            elif isinstance(message, Change) and message.key:
                if urgency.may_breach(message, mirror, inspector, self._configs[-1]):
                    self._suspected.append(wanted := message.arrived)
                    if self._to.alerts:
                        self._to.alerts.expect_more(True)
                elif (
                    message.arrived > self._hurried
                    and self._hurries.allows(message.arrived)
                    and urgency.may_move_a_verdict(message, mirror, inspector)
                ):
                    wanted = message.arrived
                    if wanted > self._paced + 1:  # one round of short watches serves a second
                        self._paced = wanted
                        self._hurries.count(wanted)
        oldest = self._order.oldest
        is_overdue = oldest and oldest > self._hurried and time.time() - oldest > USUAL_SECONDS + 3
        if is_overdue or self._order.waiting > _MOST_WAITING:
            wanted = time.time()
        if wanted:
            self._hurry(wanted)

    def _hurry(self, until: float) -> None:
        self._hurried = max(self._hurried, until)
        self._cluster.hurry(until)

    def _settle(self, now: float) -> None:
        inspector, self._settled = self._inspector, now
        # A pod cannot be held to its node while either is known only from before a gap.
        is_blind = any(map(self._order.awaits_list, (NODES, *PODS)))
        for item in self._order.take(now):
            self._has_changed = True
            if isinstance(item, Missed):
                self._miss(item)
            elif isinstance(change := item.change, Relisted):
                inspector.flush()
                self._mirror.replace(change.listing, change.served, change.records)
                inspector.forget_the_gone()
                inspector.needs_report = inspector.needs_record = True
                is_blind = any(map(self._order.awaits_list, (NODES, *PODS)))
            elif is_blind:
                self._mirror.apply(change)
            else:
                if not self._order.has_one_counter and (
                    doubt := self._crossings.doubt(item.time, change)
                ):
                    self._miss(doubt)
                inspector.apply(item.time, change)
        oldest, suspected = self._order.oldest, self._suspected
        self._suspected = [time for time in suspected if oldest and time >= oldest]
        # Each batch costs a pass over the nodes, so the first changes of a hurry wait for the rest.
        if self._suspected != suspected or self._order.covered >= self._hurried or inspector.is_due:
            inspector.flush()
        if self._to.alerts:
            self._to.alerts.expect_more(bool(self._suspected))
        self._status.covered = self._order.covered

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
        failure = next(iter(self._cluster.failures.values()), None)
        if isinstance(failure, ApiError) and failure.status == 403 and not self._has_recorded:
            raise IncompleteError(f"{failure}. A watch needs the verbs list and watch")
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

    def _drafted(self) -> Config:
        return config_for(self._snapshot([])(), clock.system(), self._options(Config()))

    def _snapshot(self, notes: list[Note]) -> Callable[[], Inventory]:
        cluster, records = self._cluster, list(self._mirror.of(Record, LISTINGS))
        served = dict(self._mirror.served)
        return partial(live_inventory, cluster.name, cluster.server, served, records, notes)

    def _is_time_to_report(self, now: float) -> bool:
        """Once one is due, it waits until the streams have proven that moment."""
        if self._stopping_since:
            self._hurry(awaited := self._stopping_since)
            return self._order.covered >= awaited or now > awaited + _PATIENCE_AT_EXIT
        if self._awaited is None:
            rested, took = now - self._judged, self._judging_took
            is_urged = (
                self._inspector.needs_report
                or len(self._journal.steps) > journal.ENOUGH_STEPS
                or (now - self._order.covered > LONGEST_LAG) != self._is_reported_uncovered
            )
            pause = max(_LONG_REST * took, _SETTLE_EVERY if self._has_changed else _JUDGE_EVERY)
            may_write = rested >= _REST * took and self._records.allows(now)
            if now >= self._record_due or (is_urged and may_write):
                self._awaited = now
                self._hurry(now)
            elif rested < 0 or (rested >= pause and may_write):
                self._awaited = now - LONGEST_LAG
            else:
                return False
        return self._order.covered >= self._awaited or now > self._awaited + PATIENCE

    def _begin_report(self, now: float) -> None:
        inspector, covered, notes = self._inspector, self._order.covered, []
        inspector.flush()
        is_covered = covered >= (self._stopping_since or self._awaited or 0)
        if not is_covered:
            failure = next(iter(self._cluster.failures.values()), "the server has not answered")
            since = f"{clock.at(covered):%Y-%m-%d %H:%M:%S} UTC"
            message = f"the watch has not been sure of the cluster since {since}: {failure}"
            notes.append(Note("cluster-unreachable", message, "error"))
        if refusal := self._file.refusal:
            notes.append(Note("config-refused", f"the last good config stays in use: {refusal}"))
        is_due = now >= self._record_due or bool(self._stopping_since)
        redrafts = is_due and is_covered and self._has_recorded and not self._file.config
        if redrafts and (drafted := self._drafted()) != self._configs[-1]:
            self._use(drafted)
        config, as_of = self._configs[-1], max(covered, self._order.time)
        job = Job(
            inventory=self._snapshot(notes),
            config=config,
            options=self._options(config),
            time=clock.at(int(covered if is_covered else now)),
            as_of=clock.at(as_of),
            watched=self._journal.up_to(covered),
            passed_grants=inspector.passed_grants,
            must_write=is_due
            or inspector.needs_record
            or len(self._journal.steps) > journal.ENOUGH_STEPS,
            is_last=bool(self._stopping_since),
        )
        inspector.reported()
        if self._to.alerts:
            self._to.alerts.begin_report()
        if is_due:
            self._record_due = now + self._interval
            inspector.recorded.clear()
        self._awaited, self._is_reported_uncovered, self._has_changed = None, not is_covered, False
        self._save()
        self._running = self._thread.submit(self._reporter.run, job)

    def _reported(self, outcome: Outcome, now: float) -> None:
        job, status = outcome.job, self._status
        self._judged, self._judging_took = now, outcome.seconds
        if report := outcome.written:
            self._records.count(self._judged)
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

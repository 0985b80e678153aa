"""Posting a watch's news from a thread of its own, so that a slow receiver delays nothing."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from threading import Condition, Thread

from msgspec import structs

from auditor.history.watch.batch import Sighted
from auditor.report.delivery.notify.message import message
from auditor.report.delivery.notify.news import Changed, Known, News, add_sighted, update
from auditor.report.delivery.notify.webhook import Webhook
from auditor.report.delivery.stores import Store
from auditor.report.model import Report, Threshold
from auditor.util.errors import IncompleteError

_LONGEST_STORM = 10  # seconds for which its findings are gathered into one message
_PAUSE_AFTER_FAILURE = 30


class Alerts(Webhook):
    def __init__(
        self, url: str, level: Threshold, store: Store, say: Callable[[str], None]
    ) -> None:
        super().__init__(url, level, store)
        self.is_failing = False
        self._say = say
        self._changed = Condition()
        self._report: Report | None = None
        self._later: list[Sighted] = []  # than the report that is being made
        self._seen_at: datetime | None = None  # of news that is later than the last report
        self._sending = News()
        self._more_is_coming = False
        Thread(target=self._run, name="alerts", daemon=True).start()

    def sighted(self, sighted: Sighted) -> None:
        with self._changed:
            self._later.append(sighted)
            if self._known and self._report:
                self._seen_at = sighted.time
                self._keep(
                    add_sighted(self._known, sighted.findings, sighted.verdicts, self._level)
                )

    def lapsed(self, changes: list[Changed]) -> None:
        with self._changed:
            if changes and self._known:
                unsent = self._unsent + News(enforcement=changes)
                self._keep(structs.replace(self._known, unsent=unsent))

    def expect_more(self, more_is_coming: bool) -> None:
        with self._changed:
            if more_is_coming != self._more_is_coming:
                self._more_is_coming = more_is_coming
                self._changed.notify_all()

    def begin_report(self) -> None:
        """The report will show all that has been sighted so far, unless that is over."""
        with self._changed:
            self._later = [] if self._report else self._later

    def remember(self, report: Report, earlier: Report | None) -> None:
        with self._changed:
            super().remember(report, earlier)

    def tell(self, report: Report, earlier: Report | None) -> None:
        with self._changed:
            known = self._after(report, earlier)
            self._report, self._seen_at = report, None
            self._keep(known)

    def finish(self, seconds: float) -> None:
        """What is still unsent by then stays stored, for the next watch."""
        self.expect_more(False)
        with self._changed:
            self._changed.wait_for(lambda: not (self._unsent or self._sending), seconds)

    @property
    def _unsent(self) -> News:
        return (self._known and self._known.unsent) or News()

    def _after(self, report: Report, earlier: Report | None) -> Known:
        """A report cannot take back what was sighted after it began."""
        before = self._before(report, earlier)
        known = update(structs.replace(before, unsent=None), report, self._level)
        if self._report:
            pools = {name for later in self._later for name in later.verdicts} & before.pools.keys()
            ids = {f.id for later in self._later for f in later.findings} & before.findings.keys()
            known.pools |= {name: before.pools[name] for name in pools}
            known.findings |= {key: before.findings[key] for key in ids}
            if news := known.unsent:
                news.verdicts = [change for change in news.verdicts if change.pool not in pools]
        else:  # the first report comes after these
            for later in self._later:
                known = add_sighted(known, later.findings, later.verdicts, self._level)
        known.unsent = (self._unsent + (known.unsent or News())) or None
        return known

    def _keep(self, known: Known) -> None:
        if known != self._known:
            with suppress(IncompleteError):  # the next report says what is wrong with the folder
                super()._keep(known)
        self._changed.notify_all()

    def _write(self, known: Known) -> None:
        unsent = self._sending + (known.unsent or News())
        super()._write(structs.replace(known, unsent=unsent or None))

    def _is_storming(self) -> bool:
        workloads = {(f.kind, f.namespace, f.name) for f in self._unsent.findings}
        return self._more_is_coming and len(workloads) > 1

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._report and self._unsent)
                self._changed.wait_for(lambda: not self._is_storming(), _LONGEST_STORM)
                assert self._known and self._report
                self._sending, self._known.unsent = self._unsent, None
                said = message(self._sending, self._report, self._seen_at)
            try:
                self._send(said)
                self.is_failing = False
            except IncompleteError as error:
                self._say(f"warning: {error}. The notification is kept, and will be sent again")
                self.is_failing = True
            with self._changed:
                if self.is_failing:
                    self._known.unsent = self._sending + self._unsent
                self._sending = News()
                with suppress(IncompleteError):
                    self._write(self._known)
                self._changed.notify_all()
            time.sleep(_PAUSE_AFTER_FAILURE if self.is_failing else 0)

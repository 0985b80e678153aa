"""When a watch judges the whole cluster."""

from auditor.inventory.sources.watch.order import PATIENCE
from auditor.util.pace import Pace

# In the long run judging takes a fifteenth of the time at most, or a fiftieth if nothing is urgent.
_REST, _LONG_REST, _SHORTEST_REST, _CREDIT = 15, 50, 5, 60
_JUDGE_EVERY = 60  # seconds. Time alone can end an exemption
_FRESH = 25  # seconds by which the state may be old, if nothing urges
_RECORD_REST, _RECORD_CREDIT = 60, 6000  # so that a verdict that flaps cannot fill the disk


class Schedule:
    def __init__(self, interval: float) -> None:
        self.awaited: float | None = None  # the time that the next report must cover
        self._interval = interval
        self._judging, self._recording = Pace(_CREDIT), Pace(_RECORD_CREDIT)
        self._record_due = self._judged = self._took = self._planned = 0.0

    def is_record_due(self, now: float) -> bool:
        return now >= self._record_due

    def plan(self, now: float, *, is_urged: bool, has_changed: bool) -> None:
        if self.awaited is not None:
            return
        pause = max(_LONG_REST * self._took, _SHORTEST_REST if has_changed else _JUDGE_EVERY)
        is_allowed = self._judging.allows(now) and self._recording.allows(now)
        if self.is_record_due(now) or (is_urged and is_allowed):
            self.awaited, self._planned = now, now
        elif is_allowed and now - self._judged >= pause:
            self.awaited, self._planned = now - _FRESH, now

    def is_time(self, now: float, covered: float) -> bool:
        """A report waits until the streams have proven its moment, but not for ever."""
        return self.awaited is not None and (
            covered >= self.awaited or now > self._planned + PATIENCE
        )

    def begin(self, now: float) -> None:
        self.awaited = None
        if self.is_record_due(now):
            self._record_due = now + self._interval

    def end(self, now: float, took: float, *, has_written: bool) -> None:
        self._judged, self._took = now, took
        self._judging.count(now, max(_REST * took, _SHORTEST_REST))
        if has_written:
            self._recording.count(now, _RECORD_REST)

"""Putting the changes of all kinds in one order, and saying what time they cover.

A change waits until no stream can still bring an earlier one. Where all kinds take their versions
from one counter, as they do from one etcd, those give the order. Elsewhere, arrival does.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from auditor.inventory.kinds.kind import Listing
from auditor.inventory.sources.watch.stream import Change, Message, Proof, Relisted

PATIENCE = 40  # seconds, after which a change no longer waits for a stream that is down


class Missed(NamedTuple):
    start: float
    end: float
    reason: str


class Dated(NamedTuple):
    time: float
    change: Change | Relisted


@dataclass(slots=True, eq=False)
class _Lane:
    is_served: bool
    version: int  # up to which its changes have left
    covered: float  # likewise, the time
    listed: int = 0  # what its list showed, if that is later than where its watch resumed
    reached: int = 0  # the version up to which its changes have arrived
    proven: float = 0  # likewise, the time
    was_passed: bool = False  # changes have left without waiting for it
    waiting: deque[Message] = field(default_factory=deque)


class Order:
    def __init__(self, *, has_one_counter: bool) -> None:
        self.has_one_counter = has_one_counter
        self.time = 0.0  # of the last change that left
        self.waiting = 0
        self._lanes: dict[Listing, _Lane] = {}
        self._last = 0  # that change's version
        self._through = 0  # no stream can bring an earlier version than this

    def open(self, listing: Listing, version: int, since: float, listed: int = 0) -> None:
        """`version` is 0 for a kind that is not served."""
        self._lanes[listing] = _Lane(bool(version), version, since, listed, version)

    @property
    def covered(self) -> float:
        """All that happened up to this time has left, or has been called missed."""
        return min(lane.covered for lane in self._lanes.values() if lane.is_served)

    @property
    def oldest(self) -> float | None:
        """When the change arrived that has waited longest."""
        return min((head.arrived for _, head in self._heads()), default=None)

    def version(self, listing: Listing) -> int:
        """From which a watch would go on with the changes that have not left."""
        return max(self._lanes[listing].version, self._through)

    def awaits_list(self, listing: Listing) -> bool:
        return any(isinstance(message, Relisted) for message in self._lanes[listing].waiting)

    def add(self, message: Message) -> None:
        lane = self._lanes[message.listing]
        lane.waiting.append(message)
        if isinstance(message, Proof):
            lane.proven = message.until
        else:
            lane.reached = message.version
            self.waiting += 1

    def take(self, now: float) -> Iterator[Dated | Missed]:
        while heads := self._heads():
            lane, head = min(heads, key=lambda pair: self._place(pair[1]))
            latest = min(other.arrived for _, other in heads)  # it happened before all of these
            behind = [
                other
                for other in self._lanes.values()
                if other.is_served and not other.waiting and other.proven < latest
                if not (self.has_one_counter and other.reached >= head.version)
            ]
            if behind and latest > now - PATIENCE:
                return
            for other in behind:
                other.was_passed = True
            lane.waiting.popleft()
            self.waiting -= 1
            if isinstance(head, Relisted):
                yield from self._relisted(lane, head)
                continue
            lane.version = head.version
            if self.has_one_counter and not behind:
                self._through = max(self._through, head.version)
            if head.key:
                yield from self._changed(lane, head, latest)

    def _place(self, head: Change | Relisted) -> float:
        return head.version if self.has_one_counter else head.arrived

    def _heads(self) -> list[tuple[_Lane, Change | Relisted]]:
        heads = []
        for lane in self._lanes.values():
            while lane.waiting:
                if not isinstance(head := lane.waiting[0], Proof):
                    heads.append((lane, head))
                    break
                lane.covered, lane.was_passed = max(lane.covered, head.until), False
                lane.waiting.popleft()
        return heads

    def _relisted(self, lane: _Lane, head: Relisted) -> Iterator[Dated | Missed]:
        if head.reason:
            yield Missed(lane.covered, head.arrived, head.reason)
        if 0 < head.version < self._through:  # the server's versions may have been set back
            self._through = self._last = 0
        lane.is_served, lane.covered = not head.served.refusal, head.arrived
        lane.version, lane.listed = head.version, 0
        yield Dated(self.time, head)

    def _changed(self, lane: _Lane, head: Change, latest: float) -> Iterator[Dated | Missed]:
        resource = head.listing.resource
        if head.version <= lane.listed:
            reason = f"the server no longer had the {resource} as they were when the watch stopped"
            yield Missed(lane.covered, head.arrived, reason)
        elif head.version < self._last if self.has_one_counter else lane.was_passed:
            reason = f"the watch of {resource} was too far behind to keep its changes in order"
            yield Missed(lane.covered, head.arrived, reason)
        self._last = max(self._last, head.version)
        self.time = max(self.time, lane.covered, min(latest, head.stamped or latest))
        yield Dated(self.time, head)

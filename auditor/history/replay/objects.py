"""Roles, bindings, namespaces and admission policies over time: each version, with who wrote it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from auditor.history import events
from auditor.history.events import Hole
from auditor.history.records.model import Topic
from auditor.history.records.objects import parts_of, topic_of
from auditor.history.replay.timeline import NOBODY, Who
from auditor.inventory.kinds import admission, namespace, rbac

_LOGGED = {kind.name for kind in (*rbac.RBAC, *namespace.KINDS, *admission.KINDS)}
_NO_OUTCOME = "The audit log does not show the outcome of a write to {}"


@dataclass(slots=True, eq=False)
class Version:
    key: str
    shape: object
    start: float
    by: Who
    end: float = math.inf
    ended_by: Who = NOBODY


class ObjectHistory:
    def __init__(self) -> None:
        self.is_checked = True  # a scan that shows what no event did leaves a hole
        self.versions: list[Version] = []
        self.known_since: dict[Topic, float] = {}  # the first scan that read all its objects
        self.has_written: set[str] = set()  # the kinds of which the source shows a write
        self._holes: dict[Topic, list[Hole]] = defaultdict(list)
        self._current: dict[str, Version] = {}
        self._touched: dict[str, tuple[float, int]] = {}  # when, and to which resourceVersion
        # The next scan shows what such a write did, unless another comes before it.
        self._unsure: dict[str, tuple[float, Who]] = {}
        self._last_scan = -math.inf

    def follow(
        self, event: events.ObjectWritten | events.ObjectUnsure | events.ObjectsDeleted
    ) -> None:
        who = Who.of(event)
        if isinstance(event, events.ObjectsDeleted):
            self._overwrite(event.prefix, event.time)
            for key in [key for key in self._current if key.startswith(event.prefix)]:
                self._write(key, None, 0, event.time, who)
            return
        self.has_written.add(parts_of(event.key)[0])
        self._overwrite(event.key, event.time)
        if (
            topic_of(event.key) == "enforcement"
            and "enforcement" not in self.known_since
            and self.is_checked
        ):
            self._add_hole(event.key, event.time, event.time)
        if isinstance(event, events.ObjectUnsure):
            self._unsure.setdefault(event.key, (event.time, who))
        else:
            self._write(event.key, event.shape, event.version, event.time, who)

    def hold_to(
        self, scanned: Mapping[str, object], topics: tuple[Topic, ...], time: float, racing: float
    ) -> None:
        """Go on from a scan. What was written after `racing`, it may have seen either way."""
        current = self._current
        differing = [key for key in current if key not in scanned]
        differing += (
            k for k, shape in scanned.items() if k not in current or current[k].shape != shape
        )
        for key in differing:
            topic, shape = topic_of(key), scanned.get(key)
            if topic not in topics or self._touched.get(key, (-math.inf,))[0] >= racing:
                continue
            unsure = self._unsure.get(key) or self._unsure.get(_prefix(key))
            # A deletion that the log lacks has only left some access in place for too long.
            is_news = topic in self.known_since and (shape or topic == "enforcement")
            if is_news and self.is_checked and not unsure and parts_of(key)[0] in _LOGGED:
                reason = f"The audit log lacks a write to {_named(key)} that the next scan shows"
                self._holes[topic].append(Hole(self._last_scan, time, reason))
            self._put(key, shape, *(unsure or (time, NOBODY)))
        self._unsure = {key: pair for key, pair in self._unsure.items() if pair[0] >= racing}
        self._touched = {key: pair for key, pair in self._touched.items() if pair[0] >= racing}
        self._last_scan = time
        for topic in topics:
            self.known_since.setdefault(topic, time)

    def holes(self, topic: Topic) -> Iterator[Hole]:
        yield from self._holes[topic]
        for key, (time, _) in self._unsure.items():
            if topic_of(key) == topic:
                yield Hole(time, math.inf, _NO_OUTCOME.format(_named(key)))

    def _overwrite(self, key: str, time: float) -> None:
        for earlier in list(self._unsure):
            if earlier in (key, _prefix(key)) or _prefix(earlier) == key:
                self._add_hole(earlier, self._unsure[earlier][0], time)
                if earlier == key:
                    del self._unsure[earlier]

    def _add_hole(self, key: str, start: float, end: float) -> None:
        self._holes[topic_of(key)].append(Hole(start, end, _NO_OUTCOME.format(_named(key))))

    def _write(self, key: str, shape: object, version: int, time: float, who: Who) -> None:
        if not 0 < version < self._touched.get(key, (0, 0))[1]:
            self._touched[key] = time, version
            self._put(key, shape, time, who)

    def _put(self, key: str, shape: object, time: float, who: Who) -> None:
        before = self._current.get(key)
        if before and before.shape == shape:
            return
        if before:
            before.end = time = max(time, before.start)
            before.ended_by = who
            del self._current[key]
        if shape is not None:
            self._current[key] = Version(key, shape, time, who)
            self.versions.append(self._current[key])


def _prefix(key: str) -> str:
    kind, namespace, _ = parts_of(key)
    return f"{kind}/{namespace}/"


def _named(key: str) -> str:
    """By its kind alone, since a tenant may be given its pool's period."""
    return f"a {parts_of(key)[0]}"

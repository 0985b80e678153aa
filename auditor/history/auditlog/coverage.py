"""Which times a log does not cover."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from heapq import merge
from itertools import pairwise

from auditor.history.events import Hole

SHORTEST_HOLE, LONGEST_SILENCE = 60, 600  # seconds
_TIMES_USUAL = 5
_HANDOVER = 3600  # within which a new server takes an old one's place
_ROTATION = re.compile(r"-(\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\.\d{3})")
_ENDING = re.compile(rf"{_ROTATION.pattern}|(?<=\.log)[-.\d]+|\.?(gz|bz2|xz)$")
HEARTBEAT = (
    "deploy/audit-policy.yaml logs each server's lease, so that a quiet time can be told from a "
    "missing file"
)


@dataclass
class FileSpan:
    """When one file's entries were logged."""

    name: str
    seconds: "array[int]" = field(default_factory=lambda: array("q"))  # in which there was any
    first: float = math.inf
    last: float = -math.inf
    entries: int = 0
    unreadable: int = 0
    is_meant: bool = False  # it was named on the command line, or has a trace of an audit event
    server: str = ""  # the lease that its API server renews
    exported: bool = False  # by a log service, which gathers all servers

    def add(self, times: Sequence[datetime]) -> None:
        first, last = min(times).timestamp(), max(times).timestamp()
        self.first, self.last = min(self.first, first), max(self.last, last)
        brief = last - first <= SHORTEST_HOLE / _TIMES_USUAL  # no silence among them could count
        self.seconds.extend({*map(int, (first, last) if brief else map(datetime.timestamp, times))})
        self.entries += len(times)

    def join(self, part: "FileSpan") -> None:
        self.first, self.last = min(self.first, part.first), max(self.last, part.last)
        self.seconds += part.seconds
        self.entries += part.entries
        self.unreadable += part.unreadable
        self.is_meant |= part.is_meant
        self.server, self.exported = part.server or self.server, self.exported or part.exported

    def closed(self) -> "FileSpan":
        self.seconds = array("q", sorted(self.seconds))
        return self


def holes(files: Sequence[FileSpan], max_silence: float | None) -> Iterator[Hole]:
    yield Hole(
        -math.inf,
        math.floor(min(span.first for span in files)),
        "the audit log starts too late: export it from the last scan before the period",
    )
    yield Hole(
        max(span.last for span in files),
        math.inf,
        "the audit log ends too early: export it up to a minute after the last scan",
    )
    for start, end in _silences(files, max_silence):
        yield Hole(start, end, f"the audit log is silent: look for a missing file. {HEARTBEAT}")
    servers = _by_server([span for span in files if not span.exported])
    for own in servers:
        yield from _missing_rotations(own)
    steady = [own for own in servers if _is_steady(own)] if len(servers) > 1 else []
    for own in steady:
        yield from _of_one_server(
            own, [server for server in servers if server is not own], max_silence
        )


def _by_server(files: Sequence[FileSpan]) -> list[list[FileSpan]]:
    """A file too short to show its server's lease belongs with those that are named like it."""
    leases = defaultdict(set)
    for span in (file for file in files if file.server):
        leases[_ENDING.sub("", span.name)].add(span.server)
    found = defaultdict(list)
    for span in sorted(files, key=lambda file: file.first):
        series = _ENDING.sub("", span.name)
        found[span.server or (min(leases[series]) if len(leases[series]) == 1 else series)].append(
            span
        )
    return list(found.values())


def _is_steady(own: Sequence[FileSpan]) -> bool:
    """Whether it logs so regularly that its silence says something."""
    span = max(span.last for span in own) - own[0].first
    busy = sum(len(span.seconds) for span in own) >= 20 and span >= 5 * SHORTEST_HOLE
    return busy or any(span.server for span in own)


def _silences(files: Sequence[FileSpan], limit: float | None) -> list[tuple[int, int]]:
    """By default, those five times as long as the one that a typical moment lies in."""
    lengths: dict[int, int] = defaultdict(int)
    found = []
    for before, after in pairwise(merge(*(span.seconds for span in files))):
        lengths[after - before] += after - before
        if after - before > (limit or SHORTEST_HOLE):
            found.append((before, after))
    if limit is None:
        usual = {
            length: sum_ for length, sum_ in sorted(lengths.items()) if length <= LONGEST_SILENCE
        }
        left, limit = sum(usual.values()) / 2, 0
        for length, total in usual.items():
            if left > 0:
                left, limit = left - total, min(_TIMES_USUAL * length, LONGEST_SILENCE)
    return [(before, after) for before, after in found if after - before > limit]


def _missing_rotations(own: Sequence[FileSpan]) -> Iterator[Hole]:
    """The server rotates as it writes, so a file is named for the time of the next one's start."""
    for before, after in pairwise(own):
        rotated = _rotation_time(before)
        if rotated and before.last - 1 <= rotated < min(
            after.first - 0.05, before.last + LONGEST_SILENCE
        ):
            reason = f"a rotated file of the audit log is missing after {before.name}: add it"
            yield Hole(before.last, after.first, reason)


def _rotation_time(file: FileSpan) -> float:
    """0 for a name that a tool gave by the clock, which is in whole seconds."""
    if (match := _ROTATION.search(file.name.rpartition("/")[2])) and not match[1].endswith(".000"):
        with suppress(ValueError):
            return (
                datetime.strptime(match[1], "%Y-%m-%dT%H-%M-%S.%f").replace(tzinfo=UTC).timestamp()
            )
    return 0


def _of_one_server(
    own: Sequence[FileSpan], others: Sequence[Sequence[FileSpan]], max_silence: float | None
) -> Iterator[Hole]:
    """The other servers' entries would hide what this one's log lacks."""
    first, last = own[0].first, max(span.last for span in own)
    reason = (
        f"the audit log of one API server, that of {own[0].name}, lacks this time: add its files"
    )
    yield from (Hole(*silence, reason) for silence in _silences(own, max_silence))
    starts = [other[0].first for other in others]
    ends = [max(file.last for file in other) for other in others]
    patience = max_silence or LONGEST_SILENCE
    replaced = any(
        -patience <= last - start <= _HANDOVER and start > first + patience for start in starts
    )
    replaces = any(-patience <= end - first <= _HANDOVER and end < last - patience for end in ends)
    late = max_silence or (SHORTEST_HOLE if any(span.server for span in own) else patience)
    if first - min(starts) > late and not replaces:
        yield Hole(min(starts), first, reason)
    if max(ends) - last > late and not replaced:
        yield Hole(last, max(ends), reason)

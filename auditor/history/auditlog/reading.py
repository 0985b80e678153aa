"""Reading one file of a log, or a part of one. Several can be read at once, each in a process."""

import hashlib
import marshal
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import IO, cast

import msgspec

from auditor.history.auditlog.bodies import Shapes, decoded
from auditor.history.auditlog.coverage import FileSpan
from auditor.history.auditlog.entries import AnyEntry, Entry, User
from auditor.history.auditlog.files import Entries, Part, logs_in
from auditor.history.auditlog.followed import FOLLOWED
from auditor.history.auditlog.requests import ENTRANCES, PLACING, WRITES, events_of
from auditor.history.auditlog.unanswered import Row, Unanswered
from auditor.history.events import Event, Hole, ObjectWritten
from auditor.inventory.sources.stream import LimitError
from auditor.util.errors import InputError

_ENCODE = msgspec.msgpack.Encoder().encode
_shapes = lru_cache(1)(Shapes)  # a process keeps its caches from one part to the next
_CUT = "an entry of {} is cut short or is not JSON: copy the file again, or export it whole"
# A scan lists these. The first shows when it ran, and the others that their writes are logged too.
_LISTED = ("runtimeclasses", "clusterrolebindings", "namespaces")
_NO_REF = "an entry of {} lacks its objectRef: export every field"


@dataclass
class Read:
    """What a part held, apart from its events."""

    files: list[FileSpan] = field(default_factory=list)
    damage: list[Hole] = field(default_factory=list)
    clusters: set[str] = field(default_factory=set)
    pod_writes: int = 0
    unanswered: Unanswered = field(default_factory=Unanswered)
    applied: list[tuple[float, str]] = field(default_factory=list)
    listed: list[tuple[str, float]] = field(default_factory=list)
    sha256: str = ""  # of a pipe


def read_part(
    part: Part, labels: frozenset[str], rows: Path, count: Callable[[int], object]
) -> Read:
    """The events go to the file `rows`."""
    read, span, digest = Read(), FileSpan(part.name), hashlib.sha256()
    with rows.open("wb") as out:
        try:
            for name, batches in logs_in(part, count, digest.update):
                read.files.append(span := FileSpan(name))
                span.is_meant = part.is_named and name == part.name
                _FileReader(
                    read, span, _shapes(labels), out, is_a_part=part.start is not None
                ).read(batches)
        except InputError as error:
            if isinstance(error, LimitError) or not span.entries:
                raise InputError(f"{span.name}: {error}") from None
            read.damage.append(Hole(span.first, math.inf, _CUT.format(span.name)))
    read.sha256 = digest.hexdigest()
    return read


def rows_in(path: Path) -> Iterator[Row]:
    with path.open("rb") as file:
        while size := int.from_bytes(file.read(4)):
            yield from marshal.loads(file.read(size))


class _FileReader:
    def __init__(
        self, read: Read, span: FileSpan, shapes: Shapes, out: IO[bytes], *, is_a_part: bool
    ) -> None:
        self._is_a_part = is_a_part
        self._read, self._span, self._shapes, self._out = read, span, shapes, out
        self._before: float | None = None  # the time of the last entry that could be read
        self._cut = False  # one could not, since

    def read(self, batches: Iterator[Entries]) -> None:
        for batch in filter(None, batches):
            times = [entry.logged for entry in batch if entry and entry.verb and entry.logged]
            plain = cast(Sequence[Entry], batch)
            if self._cut or len(times) < len(batch) or isinstance(batch[0], AnyEntry):
                plain = list(self._readable(batch))
                times = [when for entry in plain if (when := entry.logged or entry.received)]
            if times:
                self._span.add(times)
                self._before = times[-1].timestamp()
            if rows := list(self._rows(plain)):
                data = marshal.dumps(rows)
                self._out.writelines((len(data).to_bytes(4), data))
        if self._cut and (self._before or self._is_a_part):  # else it is no audit log at all
            start, end = (self._before, self._before) if self._before else (0, math.inf)
            self._read.damage.append(Hole(start, end, _CUT.format(self._span.name)))

    def _readable(self, batch: Entries) -> Iterator[Entry]:
        for entry in batch:
            if entry is None or not (when := entry.logged or entry.received):
                self._cut = True
                self._span.unreadable += 1
                self._span.is_meant |= entry is not None
                continue
            time = when.timestamp()
            if self._cut:
                start, end = sorted((self._before or time, time))
                self._read.damage.append(Hole(start, end, _CUT.format(self._span.name)))
            self._before, self._cut = time, False
            if isinstance(entry, AnyEntry):
                self._span.exported |= entry.is_wrapped
                self._read.clusters |= {entry.cluster.lower()} - {""}
            yield entry

    def _rows(self, entries: Sequence[Entry]) -> Iterator[Row]:
        for entry in entries:
            if (ref := entry.object_ref) is None:
                if entry.verb in WRITES and entry.uri.startswith("/api/v1/") and entry.received:
                    time = entry.received.timestamp()
                    self._read.damage.append(Hole(time, time, _NO_REF.format(self._span.name)))
            elif ref.resource == "leases":
                if entry.user and entry.user.username == "system:apiserver":
                    own = entry.verb == "update" and ref.name.startswith("apiserver")
                    self._span.server = ref.name if own else self._span.server
            elif entry.verb == "list":
                if ref.resource in _LISTED and entry.stage != "RequestReceived":
                    self._read.listed.append((ref.resource, _time(entry)))
            elif entry.verb in WRITES or ref.subresource in ENTRANCES:
                found = list(events_of(entry, ref, self._shapes))
                if entry.stage == "RequestReceived":
                    if found:
                        self._read.unanswered.arrived(entry, _row(entry, found))
                    continue
                if ref.resource in PLACING or ref.resource in FOLLOWED:
                    self._read.pod_writes += ref.resource == "pods"
                    self._read.unanswered.answered(entry)
                if found:
                    yield _row(entry, found)
                    if isinstance(first := found[0], ObjectWritten) and first.config_digest:
                        self._read.applied.append((first.time, first.config_digest))


def _time(entry: Entry) -> float:
    when = entry.received or entry.logged
    assert when
    return when.timestamp()


def _row(entry: Entry, found: list[Event]) -> Row:
    time, acting = _time(entry), entry.impersonated_user or entry.user or User()
    asking = entry.user if entry.impersonated_user else None
    for event in found:
        event.time, event.user, event.groups = time, acting.username, _groups(acting)
        if asking:
            event.impersonator, event.impersonator_groups = asking.username, _groups(asking) or ()
    return time, _ENCODE((entry.audit_id, found))


def _groups(user: User) -> tuple[str, ...] | None:
    """Those of an account or a kubelet follow from its name, and are most of a log."""
    if user.username.startswith(("system:serviceaccount:", "system:node:")):
        return ()
    groups: tuple[str, ...] | None = decoded(user.groups, tuple[str, ...])
    return groups

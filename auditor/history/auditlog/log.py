"""A log, read once, whose events can then be gone through in the order of their time.

Files come in any order and can be larger than memory, so SQLite sorts the events in a temporary
file of its own.
"""

import hashlib
import multiprocessing
import signal
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Self

import msgspec

from auditor.history.auditlog.coverage import FileSpan, holes
from auditor.history.auditlog.files import Part, parts_of
from auditor.history.auditlog.reading import Read, read_part, rows_in
from auditor.history.auditlog.unanswered import Unanswered
from auditor.history.events import Event, Hole
from auditor.history.model import Basis, LogFile, LogRead
from auditor.inventory.inventory import Progress, silent
from auditor.util import parallel
from auditor.util.clock import at
from auditor.util.errors import IncompleteError, InputError
from auditor.util.words import some

_DECODE = msgspec.msgpack.Decoder(tuple[str, list[Event]]).decode
_PROGRESS_STEP = 2**24
PARALLEL_FROM = 2**24  # bytes on disk


class Log:
    basis: Basis = "auditLog"
    is_checked_by_scans = True

    def __init__(
        self, labels: frozenset[str], max_silence: float | None, progress: Progress = silent
    ) -> None:
        """`labels` are those of pods that the configs select by. `max_silence` is in seconds."""
        self.applied: list[tuple[float, str]] = []
        self.listed: dict[str, list[float]] = defaultdict(list)
        self._max_silence = max_silence
        self._digests: dict[str, Callable[[], str]] = {}  # by the file that was given
        self._members: dict[str, set[str]] = defaultdict(set)  # likewise, the files in it
        self.files: list[FileSpan] = []
        self.damage: list[Hole] = []
        self.pod_writes = 0
        self._labels, self._progress = labels, progress
        self._bytes = 0
        self._hashing = ThreadPoolExecutor(1)
        self._sorted = sqlite3.connect("")
        self._sorted.executescript("pragma journal_mode = off; create table events (time, data)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, _: object) -> None:
        self._sorted.close()
        self._hashing.shutdown(wait=False, cancel_futures=True)
        if isinstance(error, sqlite3.Error | OSError):
            raise IncompleteError(f"cannot sort the log in a temporary file: {error}. Set TMPDIR")
        if isinstance(error, BrokenExecutor):
            raise IncompleteError("a process that read the log was killed, perhaps for its memory")

    def read(self, paths: Sequence[str]) -> None:
        files: dict[str, FileSpan] = {}
        clusters: set[str] = set()
        unanswered = Unanswered()
        with tempfile.TemporaryDirectory() as folder:
            parts = parts_of(paths)
            for part, (read, rows) in zip(parts, self._each(parts, Path(folder)), strict=True):
                if not part.regular:
                    self._digests[part.name] = partial(str, read.sha256)
                self._members[part.name].update(span.name for span in read.files)
                self.applied += read.applied
                for resource, time in read.listed:
                    self.listed[resource].append(time)
                self._sorted.executemany("insert into events values (?, ?)", rows_in(rows))
                rows.unlink()
                for span in read.files:
                    files.setdefault(span.name, FileSpan(span.name)).join(span)
                self.damage += read.damage
                self.pod_writes += read.pod_writes
                clusters |= read.clusters
                unanswered.join(read.unanswered)
        # The replay that comes next has work for one core only.
        for name, path in {p.name: p.path for p in parts if p.path and p.regular}.items():
            self._digests[name] = self._hashing.submit(_sha256, path).result
        self._sorted.executemany("insert into events values (?, ?)", unanswered.rows())
        self.applied.sort()
        for times in self.listed.values():
            times.sort()
        self.files = [span.closed() for span in files.values() if span.entries]
        # An export has the control plane's other logs beside this one.
        for span in (span for span in files.values() if span.unreadable and not span.entries):
            if span.is_meant or not self.files:
                raise InputError(f"{span.name}: it is not an audit log: it has no JSON events")
        if not self.files:
            raise InputError(f"{some(paths)}: the audit log is empty, or holds no audit event")
        if len(clusters) > 1:
            names = some(sorted(clusters))
            raise InputError(f"the audit log mixes the clusters {names}: export each alone")

    @property
    def holes(self) -> list[Hole]:
        return [*holes(self.files, self._max_silence), *self.damage]

    def listing(self, cluster: str) -> Iterator[LogFile]:
        spans = {span.name: span for span in self.files}
        for name, members in self._members.items():
            own = [spans[member] for member in members if member in spans]
            first = at(min(span.first for span in own)) if own else None
            last = at(max(span.last for span in own)) if own else None
            yield LogFile(cluster, name, self._digests[name](), first, last)

    def events(self) -> Iterator[Event]:
        """Each request once, although several stages or files may hold it."""
        last, seen = 0.0, set[bytes]()
        for time, data in self._sorted.execute("select * from events order by time, rowid"):
            if time != last:
                last, seen = time, set()
            if data not in seen:  # and not by its id alone, which a client may choose
                seen.add(data)
                yield from _DECODE(data)[1]

    def summary(self) -> LogRead:
        files = self.files
        times = min(span.first for span in files), max(span.last for span in files)
        first, last = map(at, times)
        servers = sorted({span.server for span in files if span.server and not span.exported})
        entries = sum(span.entries for span in files)
        return LogRead(len(files), entries, self.pod_writes, first, last, servers)

    def _each(self, parts: Sequence[Part], folder: Path) -> Iterator[tuple[Read, Path]]:
        targets = [folder / str(number) for number in range(len(parts))]
        size, done = sum(part.size for part in parts), 0
        processes = min(parallel.usable_processes(), len(parts))
        if processes < 2 or size < PARALLEL_FROM or not all(part.regular for part in parts):
            for part, rows in zip(parts, targets, strict=True):
                yield read_part(part, self._labels, rows, self._count), rows
            return
        pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _leave_signals)
        try:
            tasks = [
                pool.submit(read_part, p, self._labels, r, int)
                for p, r in zip(parts, targets, strict=True)
            ]
            for part, rows in zip(parts, targets, strict=True):
                self._progress(f"Reading the audit log: {done // 10**6:,} of {size // 10**6:,} MB")
                yield tasks.pop(0).result(), rows
                done += part.size
        finally:
            pool.shutdown(cancel_futures=True)

    def _count(self, size: int) -> None:
        before, self._bytes = self._bytes, self._bytes + size
        if not before or before // _PROGRESS_STEP != self._bytes // _PROGRESS_STEP:
            self._progress(f"Reading the audit log: {self._bytes // 10**6:,} MB")


def _sha256(path: Path) -> str:
    """In large pieces, since this thread must wait for its turn after each."""
    with path.open("rb") as file:
        digest = hashlib.sha256()
        for piece in iter(partial(file.read, 2**23), b""):
            digest.update(piece)
    return digest.hexdigest()


def _leave_signals() -> None:
    """The command answers Ctrl-C itself, in one line."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)

"""The records of `--history`: their names, adding one, and which to keep.

records/00000042-20270115T060000Z-SHA256.json.gz, with .sig beside it if it is signed
last-record                                       the name of the one written last

A record is never changed, and its name holds its digest. It names those written just before it, not
only one, so two scans at once need no lock: the next record ties both in.
"""

import gzip
import hashlib
import io
import re
import statistics
import zlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import msgspec
from msgspec import structs

from auditor.history.records.model import ScanRecord, Step
from auditor.history.records.state import Observed, Snapshot
from auditor.history.records.summary import record_of
from auditor.report.delivery.history import LAST_RECORD, RECORD_NAME, RECORDS
from auditor.report.delivery.seal import Signer
from auditor.report.delivery.stores import Store
from auditor.report.model import Report
from auditor.util.errors import AuditError, InputError

DEFAULT_DAYS = 400
LARGEST = 128 * 2**20  # unpacked. That of 150,000 pods in a pool has a tenth of this
OVERLAP = 2  # a record names all that have one of this many last numbers
# A day's first record has the whole state, and the rest only what has changed, up to this many.
_LONGEST_RUN = 96
_LONGEST_PAUSE = timedelta(days=31)


class Name(NamedTuple):
    number: int
    time: datetime
    digest: str

    def __str__(self) -> str:
        return f"{self.number:08}-{self.time:%Y%m%dT%H%M%SZ}-{self.digest}.json.gz"

    @property
    def path(self) -> str:
        return f"{RECORDS}/{self}"


def name_in(text: str) -> Name | None:
    with suppress(ValueError):
        if match := re.fullmatch(RECORD_NAME, text):
            return Name(int(match[1]), datetime.fromisoformat(match[2]), match[3])
    return None


class _Version(msgspec.Struct, rename="camel"):
    record_version: int


def parse_record(data: bytes, name: Name) -> ScanRecord:
    if hashlib.sha256(data).hexdigest() != name.digest:
        raise InputError("it was changed after it was written")
    try:
        text = gzip.GzipFile(fileobj=io.BytesIO(data)).read(LARGEST + 1)
        if len(text) > LARGEST:
            raise InputError(f"it unpacks to more than the limit of {LARGEST >> 20} MiB")
        try:
            record = msgspec.json.decode(text, type=ScanRecord)
        except msgspec.ValidationError:
            if (version := msgspec.json.decode(text, type=_Version).record_version) > 1:
                raise InputError(
                    f"it has format version {version}: upgrade taint-auditor"
                ) from None
            raise
    except (OSError, EOFError, zlib.error, UnicodeError, msgspec.DecodeError) as error:
        raise InputError(f"it is no record: {error}") from None
    if record.time != name.time:
        raise InputError("it was renamed")
    return record


class RecordFolder:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._last: tuple[Name, Snapshot] | None = None

    def names(self) -> list[Name]:
        found = (name_in(path.rpartition("/")[2]) for path in self._store.find(f"{RECORDS}/*.gz"))
        return sorted(filter(None, found))

    def pointer(self) -> Name | None:
        return name_in((self._store.read(LAST_RECORD) or b"").decode(errors="replace").strip())

    def state(self, name: Name) -> Snapshot:
        """Quickest in the order of the records."""
        if not (self._last and self._last[0] == name):
            if (data := self._store.read(name.path)) is None:
                raise InputError("a record that it builds on is missing")
            if (change := parse_record(data, name).state) is None:
                raise InputError("its input lacked a cluster's nodes or pods")
            before = self.state(base) if (base := name_in(change.base)) else Snapshot()
            self._last = name, before.after(change)
        return self._last[1]

    def steps(self, name: Name) -> tuple[Step, ...]:
        watched = parse_record(self._store.read(name.path) or b"", name).watched
        return watched.steps if watched else ()

    def add(self, report: Report, observed: Observed, days: int, signer: Signer | None) -> None:
        listed, record = self.names(), record_of(report)
        known = {*listed, *filter(None, [self.pointer()])}
        last = max((name.number for name in known), default=0)
        expired = _expired(listed, record.time, days)
        record = structs.replace(
            record,
            previous=tuple(str(name) for name in sorted(known) if name.number > last - OVERLAP),
            pruned_before=expired[-1].number + 1 if expired else 0,
            listing=observed.listing,
            watched=observed.watched,
        )
        if observed.state and record.complete:
            base = self._base(listed, record.time)
            record = structs.replace(record, state=observed.state.since(*base))
        data = gzip.compress(msgspec.json.encode(record), compresslevel=6, mtime=0)
        name = Name(last + 1, record.time.astimezone(UTC), hashlib.sha256(data).hexdigest())
        signature = {f"{name.path}.sig": signer.sign(data)} if signer else {}
        self._store.write(signature | {name.path: data, LAST_RECORD: f"{name}\n".encode()})
        for old in expired:
            self._store.delete(old.path)
            self._store.delete(f"{old.path}.sig")
        self._store.sweep(RECORDS, ["*"])

    def _base(self, listed: Sequence[Name], now: datetime) -> tuple[Snapshot, str]:
        if listed and (last := listed[-1]).time.date() == now.date() and last.number % _LONGEST_RUN:
            with suppress(AuditError):  # `history` says what is wrong with it
                return self.state(last), str(last)
        return Snapshot(), ""


def _expired(names: Sequence[Name], now: datetime, days: int) -> list[Name]:
    """Whole days, since the records of a day build on each other.

    An unusually long pause counts as a month, so a clock that jumps ahead costs no more than that.
    """
    times = sorted({now, *(name.time for name in names if name.time <= now)}, reverse=True)
    pauses = [later - earlier for later, earlier in pairwise(times)]
    usual = statistics.median_low(pauses) if pauses else timedelta()
    age, longest = timedelta(), max(_LONGEST_PAUSE, 3 * usual)
    for time, pause in zip(times[1:], pauses, strict=True):
        if (age := age + min(pause, longest)) >= timedelta(days=days):
            kept = min(
                name.number for name in names if time.date() <= name.time.date() <= now.date()
            )
            return [name for name in names if name.number < kept]
    return []

"""Watching one kind, resuming, and listing again. It knows nothing of what takes the changes.

Silence proves nothing, and a server promises no bookmark. So each watch is short: one that the
server ends on time, without having had much to send, shows that nothing was held back until then.
"""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from threading import Event, Lock, Thread
from typing import NamedTuple
from urllib.parse import urlencode

import msgspec
from urllib3 import BaseHTTPResponse

from auditor.inventory.kinds.kind import Listing, Record
from auditor.inventory.kinds.pod import PodBuilder
from auditor.inventory.sources.cluster.api import Api, ApiError
from auditor.inventory.sources.cluster.listing import Served, Versioned, list_kind, version_of
from auditor.inventory.sources.objects import Shared, read_records
from auditor.util.errors import AuditError, InputError

USUAL_SECONDS = 15  # that a watch lasts
_HURRIED_SECONDS = 1
_SECONDS_FOR_A_BOOKMARK = 3  # the server sends one two seconds before the end
_SILENCE = 5  # seconds beyond its end, after which a watch is taken for dead
_CACHE_LAG = 0.4  # seconds by which the server's cache may be behind its storage
_FEW_EVENTS = 100  # these fit the sockets' buffers, so the server never had to wait
_LONGEST_LINE = 2**25
_LONGEST_PAUSE, _LONGEST_PAUSE_IF_REFUSED = 2, 60
_REFUSALS = 4  # in a row, since a server that is starting refuses what it will allow
_MOST_CACHED = 30_000
_CHANGES = ("ADDED", "MODIFIED", "DELETED")
_TIMESTAMP = re.compile(rb'"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)"')


class Change(NamedTuple):
    listing: Listing
    version: int
    arrived: float
    key: str = ""  # of its object. A bookmark has none
    records: tuple[Record, ...] = ()  # none if it was deleted
    stamped: float = 0  # when it happened by the object's own word, if it comes late


class Relisted(NamedTuple):
    listing: Listing
    version: int
    arrived: float
    served: Served
    records: list[Record]
    reason: str  # why changes were missed. '' if the server has only now begun to serve the kind


class Proof(NamedTuple):
    """All that happened up to this time has been sent."""

    listing: Listing
    until: float


Message = Change | Relisted | Proof


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Status(msgspec.Struct):
    code: int = 0
    message: str = ""


class _Lost(Exception):
    """Only a new list can go on from here."""


class Stream:
    def __init__(
        self, api: Api, listing: Listing, served: Served, send: Callable[[Message], None]
    ) -> None:
        self.failure: AuditError | None = None  # of its last attempt
        self.nothing_until = 0  # a version up to which it is known to have sent everything
        self._api, self._listing, self._send = api, listing, send
        self._api_version, self._version = served.api_version, served.resource_version
        self._shared: Shared = {}
        self._decoded = 0
        self._lost = ""  # why it must list again
        self._proven, self._wanted = 0.0, time.time()
        self._failures, self._is_behind, self._was_flooded = 0, True, False
        self._was_interrupted = False
        self._stopped = Event()
        self._lock = Lock()
        self._interruptible: BaseHTTPResponse | None = None

    def start(self) -> None:
        Thread(target=self._run, name=self._listing.resource, daemon=True).start()

    def hurry(self, until: float) -> None:
        """Prove as soon as possible that nothing was missed up to this time."""
        with self._lock:
            self._wanted = max(self._wanted, until)
            self._interrupt()

    def stop(self) -> None:
        self._stopped.set()
        with self._lock:
            self._interrupt()

    def _interrupt(self) -> None:
        response, self._interruptible = self._interruptible, None
        if response:
            self._was_interrupted = True
            with suppress(OSError, ValueError, RuntimeError):  # it has just ended
                response.shutdown()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                self._step()
                self._failures, self.failure = 0, None
            except _Lost as lost:
                self._lost = f"the watch of {self._listing.resource} {lost}"
            except AuditError as error:
                self._failures, self._is_behind = self._failures + 1, True
                self.failure = error
                self._stopped.wait(min(0.1 * 2 ** min(self._failures, 9), _LONGEST_PAUSE))

    def _step(self) -> None:
        if not self._api_version:
            self._await_the_kind()
        elif self._lost:
            self._list()
        else:
            if self._failures:
                self._check_the_server()
            self._watch()

    def _await_the_kind(self) -> None:
        """Its definition may be installed later, or the right to read it be given."""
        listing, pause = self._listing, 5
        while not (self._api_version or self._stopped.wait(pause)):
            pause = min(2 * pause, _LONGEST_PAUSE_IF_REFUSED)
            for api_version in (listing.api_version, *listing.older):
                with suppress(ApiError):
                    path = f"{listing.path(api_version)}?watch=1&timeoutSeconds=1"
                    with self._api.stream(path, _SILENCE):
                        self._list()
                    break

    def _list(self) -> None:
        served, records = list_kind(self._api, self._listing, {})
        if served.refusal and not (self._listing.unlisted and self._failures >= _REFUSALS):
            raise ApiError(served.refusal, served.status)
        self._api_version, self._version = served.api_version, served.resource_version
        self._send(Relisted(self._listing, self._version, time.time(), served, records, self._lost))
        self._lost, self.nothing_until = "", 0

    def _check_the_server(self) -> None:
        """One that was restored from a backup would let a watch wait for its version in silence."""
        try:
            path = f"{self._listing.path(self._api_version)}?limit=1"
            page = self._api.request("GET", path, once=True)
        except ApiError as error:
            if error.status in (403, 404) and self._failures >= _REFUSALS:
                raise _Lost(f"was refused: {error}") from None
            raise
        if version_of(page) < self._version:
            raise _Lost("found the server's versions set back, as after a restore")

    def _watch(self) -> None:
        is_hurried = self._is_behind or self._proven < self._wanted
        hurried = _SECONDS_FOR_A_BOOKMARK if self._was_flooded else _HURRIED_SECONDS
        seconds = hurried if is_hurried else USUAL_SECONDS
        query = {"watch": 1, "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        query["resourceVersion"] = self._version
        path = f"{self._listing.path(self._api_version)}?{urlencode(query)}"
        opened, started, self._was_interrupted = time.time(), time.monotonic(), False
        try:
            with self._api.stream(path, seconds + _SILENCE) as response:
                events = self._read(response, opened, may_be_interrupted=not is_hurried)
        except ApiError as error:
            if not self._was_interrupted:
                self._recover_from(error)
                return
        if self._was_interrupted:
            return
        if time.monotonic() - started < seconds:
            raise ApiError(f"the watch of {self._listing.resource} was ended early")
        self._was_flooded = events > _FEW_EVENTS
        if not self._was_flooded:
            self._prove(opened + seconds - _CACHE_LAG)

    def _recover_from(self, error: ApiError) -> None:
        if error.status != 410:
            raise ApiError(f"cannot watch {self._listing.resource}: {error}", error.status)
        if self.nothing_until <= self._version:
            raise _Lost("expired, as it does when the API server restarts")
        # Another API server, which started later than a quiet kind last changed, has this version.
        self._version = self.nothing_until

    def _read(self, response: BaseHTTPResponse, opened: float, *, may_be_interrupted: bool) -> int:
        """Gives the number of events."""
        rest, events = b"", 0
        with self._lock:
            self._interruptible = response if may_be_interrupted else None
            if self._proven < self._wanted:
                self._interrupt()
        try:
            # What is read from a TLS socket after its shutdown is not decrypted.
            while (chunk := response.read1(2**16)) and not self._was_interrupted:
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(bytes.strip, lines):
                    events += 1
                    self._take(line, opened)
                if len(rest) > _LONGEST_LINE:
                    raise _Lost("sent an incomplete line")
        finally:
            with self._lock:
                self._interruptible = None
        if rest.strip():
            raise ApiError("the connection was cut")
        return events

    def _take(self, line: bytes, opened: float) -> None:
        now = time.time()
        try:
            event = msgspec.json.decode(line, type=_Event)
            if event.type == "ERROR":
                status = msgspec.json.decode(event.object, type=_Status)
                raise ApiError(f"HTTP {status.code}: {status.message}", status.code)
            meta = msgspec.json.decode(event.object, type=Versioned).metadata
            records = self._records(event) if event.type in ("ADDED", "MODIFIED") else ()
        except (ValueError, RecursionError, InputError):
            raise _Lost("sent a line that is not valid JSON, or not a valid object") from None
        is_bookmark = event.type == "BOOKMARK"
        if not is_bookmark and not (meta.uid and event.type in _CHANGES):
            raise _Lost("sent a line that is not an event")
        if not is_bookmark and meta.version <= self._version:
            raise _Lost("went back to an earlier version")
        self._version = max(self._version, meta.version)
        stamped = _stamp(event, now) if self._is_behind else 0
        self._send(Change(self._listing, self._version, now, meta.uid, records, stamped))
        if is_bookmark:
            self._prove(opened)

    def _prove(self, until: float) -> None:
        self._proven, self._is_behind = max(self._proven, until), False
        self._send(Proof(self._listing, self._proven))

    def _records(self, event: _Event) -> tuple[Record, ...]:
        """The caches that let replicas share their parts are dropped once they are large."""
        self._decoded += 1
        builder = self._shared.get(PodBuilder)
        if (len(builder) if builder else self._decoded) > _MOST_CACHED:
            self._shared, self._decoded = {}, 0
        return tuple(read_records(bytes(event.object), self._shared))


def _stamp(event: _Event, now: float) -> float:
    """An event has no time, so that of one from a backlog is the last that its object shows."""
    text, latest = bytes(event.object), 0.0
    if event.type == "DELETED" and b'"deletionTimestamp"' not in text:
        return 0
    for stamp in set(_TIMESTAMP.findall(text)):
        with suppress(ValueError):
            if latest < (moment := datetime.fromisoformat(stamp.decode()).timestamp()) <= now:
                latest = moment
    return latest if latest < now - 2 else 0  # they are cut to the second

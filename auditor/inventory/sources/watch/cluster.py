"""Starting a stream for each kind, afresh or where an earlier watch stopped."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from queue import Empty, Queue

from msgspec import Struct

from auditor.inventory.inventory import Server, silent
from auditor.inventory.kinds.kind import Listing
from auditor.inventory.sources.cluster.api import Api, ApiError
from auditor.inventory.sources.cluster.identity import introduce
from auditor.inventory.sources.cluster.listing import (
    LISTINGS,
    NODES,
    Served,
    list_kind,
    version_of,
)
from auditor.inventory.sources.watch.mirror import Mirror
from auditor.inventory.sources.watch.order import Order
from auditor.inventory.sources.watch.stream import Message, Stream
from auditor.util.errors import AuditError

_MOST_QUEUED = 50_000  # beyond this the streams wait, and then the server does


class Position(Struct, rename="camel"):
    """All that it takes to resume, since the server can list its objects as they were."""

    covered: float
    has_one_counter: bool
    versions: dict[str, tuple[str, int]]  # by resource: its API version and resource version


class WatchedCluster:
    def __init__(self, api: Api) -> None:
        self.mirror, self.order = Mirror(), Order(has_one_counter=False)
        self.server, self.name = Server(), api.name
        self._api = api
        self._queue: Queue[Message] = Queue(_MOST_QUEUED)
        self._streams: dict[Listing, Stream] = {}

    def start(self) -> None:
        first = self._present_version()
        for listing in LISTINGS:
            self._start_afresh(listing)
        # Lists show the store's present version, so these rise only if there is one counter.
        listed = (served.resource_version for served in self.mirror.served.values())
        versions = [first, *filter(None, listed), self._present_version()]
        self.order.has_one_counter = versions == sorted(versions)
        self.server = introduce(self._api)

    def resume(self, position: Position) -> bool:
        """False, with nothing started, if the server's versions have been set back."""
        if self._present_version() < position.versions.get(NODES.resource, ("", 0))[1]:
            return False
        self.order.has_one_counter = position.has_one_counter
        saved = {kind: position.versions.get(kind.resource) for kind in LISTINGS}
        # The server forgets changes sooner than a large cluster is listed.
        for listing, at in saved.items():
            if at:
                self._open(listing, Served(*at))
        for listing, at in saved.items():
            if at:
                self._list_as_it_was(listing, at[1], position.covered)
            else:
                self._start_afresh(listing)
        self.server = introduce(self._api)
        return True

    def position(self) -> Position:
        versions = {
            listing.resource: (served.api_version, self.order.version(listing))
            for listing, served in self.mirror.served.items()
            if served.api_version
        }
        return Position(self.order.covered, self.order.has_one_counter, versions)

    def receive(self, seconds: float) -> Iterator[Message]:
        """Give the order what has arrived, after waiting this long for something."""
        for listing, stream in self._streams.items():
            stream.nothing_until = self.order.version(listing)
        with suppress(Empty):
            for number in range(_MOST_QUEUED // 10):
                self.order.add(message := self._queue.get(not number, seconds))
                yield message

    def hurry(self, until: float) -> None:
        for stream in self._streams.values():
            stream.hurry(until)

    def stop(self) -> None:
        for stream in self._streams.values():
            stream.stop()

    @property
    def failures(self) -> Mapping[Listing, AuditError]:
        found = {listing: stream.failure for listing, stream in self._streams.items()}
        return {listing: failure for listing, failure in found.items() if failure}

    def _present_version(self) -> int:
        try:
            return version_of(self._api.request("GET", f"{NODES.path('v1')}?limit=1"))
        except ApiError as error:
            raise ApiError(f"cannot list nodes: {error}", error.status) from None

    def _open(self, listing: Listing, served: Served) -> None:
        self._streams[listing] = Stream(self._api, listing, served, self._queue.put)
        self._streams[listing].start()

    def _list(self, listing: Listing, **query: str) -> Served:
        served, records = list_kind(self._api, listing, {}, silent, **query)
        if served.refusal and not listing.unlisted:
            raise ApiError(served.refusal, served.status)
        if not (served.refusal or served.resource_version):
            raise ApiError(f"cannot watch {listing.resource}: their list has no resourceVersion")
        self.mirror.replace(listing, served, records)
        return served

    def _start_afresh(self, listing: Listing) -> None:
        began, served = time.time(), self._list(listing)
        self.order.open(listing, served.resource_version, began)
        self._open(listing, served)

    def _list_as_it_was(self, listing: Listing, version: int, covered: float) -> None:
        """The present list serves too, if the watch then shows that nothing has changed."""
        try:
            exact = {"resourceVersion": str(version), "resourceVersionMatch": "Exact"}
            served = self._list(listing, **exact)
        except ApiError as error:
            if error.status != 410:
                raise
            served = self._list(listing)
        self.order.open(listing, version, covered, served.resource_version)

"""A stand-in for an API server. A real one cannot send a million changes in this time or memory."""

import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl

import msgspec

from auditor.inventory.kinds.registry import KINDS
from benchmarks.objects import Json

_RESOURCES = {kind.name: kind.listing.resource for kind in KINDS if kind.listing}
_KINDS = {resource: kind for kind, resource in _RESOURCES.items()}
_REMEMBERED = 50_000


class StandIn(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, objects: Iterable[Json]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.version = 1
        self.listed: dict[str, list[bytes]] = defaultdict(list)  # as they were at the start
        self.events: dict[str, deque[tuple[int, bytes]]] = defaultdict(
            lambda: deque(maxlen=_REMEMBERED)
        )
        for obj in objects:
            self.listed[_RESOURCES[obj["kind"]]].append(msgspec.json.encode(obj))

    def send(self, verb: str, obj: Json) -> None:
        obj["metadata"]["resourceVersion"] = str(self.version + 1)
        line = msgspec.json.encode({"type": verb, "object": obj}) + b"\n"
        self.events[_RESOURCES[obj["kind"]]].append((self.version + 1, line))
        self.version += 1


class _Handler(BaseHTTPRequestHandler):
    server: StandIn

    def do_GET(self) -> None:
        path, _, text = self.path.partition("?")
        resource, query = path.rpartition("/")[2], dict(parse_qsl(text))
        self.send_response(200 if resource in _KINDS else 404)
        self.end_headers()
        with suppress(ConnectionError):
            if "watch" in query:
                self._watch(resource, int(query["resourceVersion"]), int(query["timeoutSeconds"]))
            elif resource in _KINDS:
                self._page(resource, int(query.get("continue", 0)), int(query["limit"]))

    def _page(self, resource: str, start: int, size: int) -> None:
        items = self.server.listed[resource]
        more = str(start + size) if start + size < len(items) else ""
        page = {"kind": "List", "metadata": {"resourceVersion": "1", "continue": more}}
        own = list(map(msgspec.Raw, items[start : start + size]))
        self.wfile.write(msgspec.json.encode(page | {"items": own}))

    def _watch(self, resource: str, version: int, seconds: int) -> None:
        end, has_marked = time.time() + seconds, seconds < 3
        while time.time() < end:
            present = self.server.version
            new = [event for event in self.server.events[resource].copy() if event[0] > version]
            self.wfile.write(b"".join(line for _, line in new))
            version = max([version, present, *(number for number, _ in new[-1:])])
            if not has_marked and time.time() > end - 2:
                mark = {
                    "type": "BOOKMARK",
                    "object": {"metadata": {"resourceVersion": str(version)}},
                }
                has_marked = bool(self.wfile.write(msgspec.json.encode(mark) + b"\n"))
            time.sleep(0.1)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def stand_in(objects: Iterable[Json]) -> Iterator[StandIn]:
    with StandIn(objects) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()

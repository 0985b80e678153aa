"""The two small HTTP servers of a watch: one for metrics and probes, and one for its page."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

from auditor.history.watch.status import Status
from auditor.report.delivery.stores import Store
from auditor.util.errors import IncompleteError, InputError

Reply = tuple[int, str, bytes]
Answer = Callable[[str, str], Reply]  # takes the host that was asked for, and the path
_TEXT = "text/plain; charset=utf-8"
_NOT_FOUND = 404, _TEXT, b"not found\n"
_PAGES = {"html": "text/html", "csv": "text/csv", "json": "application/json"}


def status_answers(status: Status) -> Answer:
    def answer(_: str, path: str) -> Reply:
        if path == "/metrics":
            return 200, "text/plain; version=0.0.4", status.metrics().encode()
        if (is_well := {"/healthz": status.is_alive, "/readyz": status.is_ready}.get(path)) is None:
            return _NOT_FOUND
        return (200, _TEXT, b"ok\n") if is_well else (503, _TEXT, b"the cluster is not covered\n")

    return answer


def page_answers(store: Store) -> Answer:
    def answer(host: str, path: str) -> Reply:
        # Another site can point a name of its own at loopback, and then read the reply.
        if host.rsplit(":", 1)[0] not in ("localhost", "127.0.0.1", "[::1]"):
            return 403, _TEXT, b"ask for this page at localhost\n"
        name = path.removeprefix("/") or "report.html"
        stem, _, suffix = name.partition(".")
        if stem != "report" or suffix not in _PAGES:
            return _NOT_FOUND
        with suppress(IncompleteError):
            if data := store.read(name):
                return 200, f"{_PAGES[suffix]}; charset=utf-8", data
        return 503, _TEXT, b"there is no report yet\n"

    return answer


def address_in(text: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{text}")
        if parts.port:
            return parts.hostname or "", parts.port
    raise InputError(f"--listen {text}: write HOST:PORT, or :PORT for every address")


@contextmanager
def serving(host: str, port: int, answer: Answer) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            code, kind, body = answer(self.headers.get("Host", ""), self.path.partition("?")[0])
            self.send_response(code)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        def handle_error(self, *_: object) -> None:
            """A client that hangs up is no news."""

    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        listening = socket.create_server((host, port), family=family, dualstack_ipv6=both)
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    server = Server((host, port), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listening
    with server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()

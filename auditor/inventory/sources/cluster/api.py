"""Requests to the API server, with bounded retries and time."""

import ssl
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3

from auditor import __version__
from auditor.inventory.sources.cluster.credentials import Credentials, Endpoint
from auditor.inventory.sources.json_stream import CutJson
from auditor.inventory.sources.objects import ListMetadata
from auditor.util.errors import IncompleteError, InputError
from auditor.util.retry import Transient, retried

T = TypeVar("T")
Objects = list[dict[str, Any]]
PAGE_SIZE = 1000
ATTEMPTS = 5
FIRST_WAIT = 0.25
RESTARTS = 3


class ApiError(IncompleteError):
    def __init__(self, message: str, status: int = 0, causes: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.status = status  # 0 if the server never answered
        self.causes = causes  # the server's own codes, such as NamespaceTerminating


class _Page(msgspec.Struct):
    items: list[msgspec.Raw] | msgspec.UnsetType | None = msgspec.UNSET
    kind: str = ""
    metadata: ListMetadata | None = None


class Api:
    def __init__(self, credentials: Credentials, timeout: float) -> None:
        self.name = credentials.name
        self._credentials = credentials
        self._timeout = timeout
        self._endpoint: Endpoint | None = None
        self._logging_in = Lock()

    def list_all(self, path: str, read: Callable[[bytes], list[T]], **query: str) -> list[T]:
        """What `read` makes of every page of one consistent list."""
        for _ in range(RESTARTS + 1):
            try:
                return self._pages(path, read, {"limit": str(PAGE_SIZE), **query})
            except ApiError as error:
                if error.status != 410:
                    raise
        raise ApiError(f"the list kept expiring (410), {RESTARTS + 1} times in a row", 410)

    def objects(self, path: str, **query: str) -> Objects:
        def decode(page: bytes) -> Objects:
            return msgspec.json.decode(page).get("items") or []

        return self.list_all(path, decode, **query)

    def _pages(self, path: str, read: Callable[[bytes], list[T]], query: dict[str, str]) -> list[T]:
        results: list[T] = []
        tokens = set()
        while True:
            page = self.request("GET", f"{path}?{urlencode(query)}")
            try:
                token = _next_page(page)
                results += read(page)
            except (InputError, ValueError, RecursionError) as error:
                raise ApiError(f"the reply is not a valid list: {error}", 200) from None
            if not token:
                return results
            if token in tokens:
                raise ApiError("the server repeated a continue token", 200)
            tokens.add(token)
            # The token holds the version, and the server refuses to be told twice.
            query = {k: v for k, v in query.items() if not k.startswith("resourceVersion")}
            query["continue"] = token

    def request(
        self, method: str, path: str, body: Mapping[str, Any] | None = None, *, once: bool = False
    ) -> bytes:
        happened = set()  # each of these is worth only one more try

        def attempt() -> bytes:
            try:
                status, retry_after, data = self._send(method, path, body)
            except (urllib3.exceptions.HTTPError, OSError) as error:
                failure = ApiError(f"{self.host()}: {_cause(error, self._timeout)}")
                untrusted = isinstance(next(iter(error.args), None), ssl.SSLCertVerificationError)
                if untrusted or (_is_timeout(error) and "timeout" in happened):
                    raise failure from None
                if _is_timeout(error):
                    happened.add("timeout")
                raise Transient(failure) from None
            if 200 <= status < 300:
                return data
            if status == 401 and "login" not in happened:  # the token may have been renewed
                self._endpoint = None
                happened.add("login")
            elif status != 429 and status < 500:
                raise _refusal(status, data)
            after = int(retry_after) if retry_after.isdecimal() else 0
            raise Transient(_refusal(status, data), after)

        return retried(attempt, 1 if once else ATTEMPTS, FIRST_WAIT)

    @contextmanager
    def stream(self, path: str, timeout: float) -> Iterator[urllib3.BaseHTTPResponse]:
        """One attempt at a reply that goes on. `timeout` is the longest silence in it."""
        try:
            with self._open("GET", path, None, timeout, {}) as response:
                if response.status == 401:
                    self._endpoint = None  # the token may have been renewed
                if response.status != 200:
                    raise _refusal(response.status, response.read1(2**16))
                yield response
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = "it fell silent" if _is_timeout(error) else _cause(error, timeout)
            raise ApiError(f"{self.host()}: {cause}") from None

    def connect(self) -> Endpoint:
        with self._logging_in:
            endpoint = self._endpoint
            if endpoint is None or endpoint.expires < time.time():
                endpoint = self._endpoint = self._credentials.connect(self._timeout)
            return endpoint

    def host(self) -> str:
        return urllib3.util.parse_url(self.connect().configuration.host)._replace(auth=None).url

    def _open(
        self, method: str, path: str, body: bytes | None, timeout: float, headers: dict[str, str]
    ) -> urllib3.BaseHTTPResponse:
        endpoint = self.connect()
        common = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": f"taint-auditor/{__version__}",
        }
        return endpoint.pool.request(
            method,
            endpoint.configuration.host + path,
            body=body,
            headers=endpoint.headers() | common | headers,
            timeout=timeout,
            retries=False,
            redirect=False,
            preload_content=False,
        )

    def _send(
        self, method: str, path: str, body: Mapping[str, Any] | None
    ) -> tuple[int, str, bytes]:
        self.connect()  # a login's time does not count
        deadline = time.monotonic() + 4 * self._timeout  # for a reply that only trickles
        data = None if body is None else msgspec.json.encode(body)
        response = self._open(method, path, data, self._timeout, {"Accept-Encoding": "gzip"})
        chunks = []
        while chunk := response.read1(2**20, decode_content=True):
            chunks.append(chunk)
            if time.monotonic() > deadline:
                response.close()
                raise TimeoutError
        response.release_conn()
        return response.status, response.headers.get("Retry-After", ""), b"".join(chunks)


def _next_page(reply: bytes) -> str | None:
    try:
        page = msgspec.json.decode(reply, type=_Page)
    except msgspec.DecodeError as error:
        raise CutJson() if "truncated" in str(error) else InputError(str(error)) from None
    # Kubernetes 1.30 leaves the key out of an empty list of admission policies.
    if page.items is msgspec.UNSET and not page.kind.endswith("List"):
        raise InputError("it has no items")
    return page.metadata.next_page if page.metadata else None


def _is_timeout(error: Exception) -> bool:
    refused = isinstance(error, urllib3.exceptions.NewConnectionError)
    return isinstance(error, TimeoutError | urllib3.exceptions.TimeoutError) and not refused


def _cause(error: BaseException, timeout: float) -> str:
    if isinstance(error, Exception) and _is_timeout(error):
        return f"timed out after {timeout:g} s (see --timeout)"
    if isinstance(error, urllib3.exceptions.ProtocolError):
        return "the connection was cut"
    proxy = "proxy: " if isinstance(error, urllib3.exceptions.ProxyError) else ""
    while error.__cause__:
        error = error.__cause__
    return f"{proxy}{getattr(error, 'strerror', None) or error}"


def _refusal(status: int, data: bytes) -> ApiError:
    try:
        reply = msgspec.json.decode(data)
        causes = [cause.get("reason") for cause in (reply.get("details") or {}).get("causes", ())]
        return ApiError(f"HTTP {status}: {reply['message']}", status, causes)
    except (ValueError, AttributeError, KeyError, TypeError):  # the reply is not a Status
        return ApiError(f"HTTP {status}: {data[:200].decode(errors='replace').strip()}", status)

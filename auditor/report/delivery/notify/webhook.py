"""Posting to a URL that is a secret: no message names it, or repeats what it answered."""

from contextlib import suppress

import msgspec
from msgspec import structs

from auditor.report.delivery.notify.message import Message, message
from auditor.report.delivery.notify.news import Known, known_from, update
from auditor.report.delivery.notify.services import receiver_at
from auditor.report.delivery.stores import Store
from auditor.report.model import Report, Threshold
from auditor.util.deadline import within
from auditor.util.errors import IncompleteError
from auditor.util.retry import Transient, retried

STATE = "notified.json"
TIMEOUT = 15
_ATTEMPTS, _FIRST_WAIT = 4, 0.4


class Webhook:
    """`store` remembers what it was told. Without one, the baseline stands for that."""

    def __init__(self, url: str, level: Threshold, store: Store | None) -> None:
        self._receiver, self._level, self._store = receiver_at(url), level, store
        self._known: Known | None = None

    def remember(self, report: Report, earlier: Report | None) -> None:
        """Store what `tell` would say, so that a kill before then loses nothing."""
        self._write(self._after(report, earlier))

    def tell(self, report: Report, earlier: Report | None) -> None:
        known = self._after(report, earlier)
        try:
            self._keep(known)
        finally:  # a full disk is worth telling too
            if known.unsent:
                self._send(message(known.unsent, report))
                self._keep(structs.replace(known, unsent=None))

    def _after(self, report: Report, earlier: Report | None) -> Known:
        return update(self._before(report, earlier), report, self._level)

    def _before(self, report: Report, earlier: Report | None) -> Known:
        self._known = self._known or self._stored(report) or known_from(report, earlier)
        return self._known

    def _stored(self, report: Report) -> Known | None:
        with suppress(msgspec.DecodeError, UnicodeError, IncompleteError):
            data = self._store.read(STATE) if self._store else None
            known = msgspec.json.decode(data or b"", type=Known)
            return known if known.cluster == report.clusters[0].name else None
        return None

    def _keep(self, known: Known) -> None:
        self._known = known
        self._write(known)

    def _write(self, known: Known) -> None:
        if self._store:
            self._store.write({STATE: msgspec.json.encode(known)})

    def _send(self, said: Message) -> None:
        if body := self._receiver.body(said):
            retried(lambda: self._post(body), _ATTEMPTS, _FIRST_WAIT)

    def _post(self, body: bytes) -> None:
        import requests
        from urllib3.exceptions import HTTPError

        def status_of_post() -> int:
            with requests.post(
                self._receiver.url,
                body,
                headers={"Content-Type": "application/json"},
                timeout=TIMEOUT,
                allow_redirects=False,
                stream=True,
            ) as reply:
                return reply.status_code

        try:
            status = within(TIMEOUT, status_of_post)
        except (OSError, HTTPError, ValueError) as error:
            cause = f"cannot reach the --notify webhook ({type(error).__name__})"
            raise Transient(IncompleteError(cause)) from None
        if not 200 <= status < 300:
            failure = IncompleteError(f"the --notify webhook answered HTTP {status}")
            raise Transient(failure) if status in (408, 429) or status >= 500 else failure

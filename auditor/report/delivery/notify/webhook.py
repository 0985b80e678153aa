"""Posting to a URL that is a secret: no message names it, or repeats what it answered."""

from contextlib import suppress
from urllib.parse import urlsplit

import msgspec
from msgspec import structs

from auditor.report.delivery.notify.message import message
from auditor.report.delivery.notify.news import Known, known_from, update
from auditor.report.delivery.stores import Store
from auditor.report.model import Report, Threshold
from auditor.util.errors import IncompleteError, InputError
from auditor.util.retry import Transient, retried

STATE = "notified.json"
_TIMEOUT = 15
_ATTEMPTS, _FIRST_WAIT = 4, 0.4


class Webhook:
    """`store` remembers what it was told. Without one, the baseline stands for that."""

    def __init__(self, url: str, level: Threshold, store: Store | None) -> None:
        self._url, self._level, self._store = url.strip(), level, store
        self._known: Known | None = None
        with suppress(ValueError):
            parts = urlsplit(self._url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return
        raise InputError("--notify, or TAINT_AUDITOR_NOTIFY, must be an http or https URL")

    def tell(self, report: Report, earlier: Report | None) -> None:
        """What is to be told is stored first, so that neither a failure nor a crash loses it."""
        before = self._known or self._stored(report) or known_from(report, earlier)
        known = update(before, report, self._level)
        try:
            self._keep(known)
        finally:  # a full disk is worth telling too
            if known.unsent:
                body = msgspec.json.encode(message(known.unsent, report))
                retried(lambda: self._post(body), _ATTEMPTS, _FIRST_WAIT)
                self._keep(structs.replace(known, unsent=None))

    def _stored(self, report: Report) -> Known | None:
        with suppress(msgspec.DecodeError, UnicodeError, IncompleteError):
            data = self._store.read(STATE) if self._store else None
            known = msgspec.json.decode(data or b"", type=Known)
            return known if known.cluster == report.clusters[0].name else None
        return None

    def _keep(self, known: Known) -> None:
        self._known = known
        if self._store:
            self._store.write({STATE: msgspec.json.encode(known)})

    def _post(self, body: bytes) -> None:
        import requests
        from urllib3.exceptions import HTTPError

        try:
            with requests.post(
                self._url,
                body,
                headers={"Content-Type": "application/json"},
                timeout=_TIMEOUT,
                allow_redirects=False,
                stream=True,
            ) as reply:
                status = reply.status_code
        except (OSError, HTTPError, ValueError) as error:
            cause = f"cannot reach the --notify webhook ({type(error).__name__})"
            raise Transient(IncompleteError(cause)) from None
        if not 200 <= status < 300:
            failure = IncompleteError(f"the --notify webhook answered HTTP {status}")
            raise Transient(failure) if status in (408, 429) or status >= 500 else failure

"""The body that each chat or paging service accepts, and which service a URL means."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, urlsplit

import msgspec

from auditor.report.delivery.notify.message import Message
from auditor.util import globs
from auditor.util.errors import InputError

Json = dict[str, Any]
_HOSTS = {
    "teams": (
        "*.webhook.office.com",
        "*.logic.azure.com",
        "*.logic.azure.us",
        "*.api.powerplatform.com",
    ),
    "googlechat": ("chat.googleapis.com",),
    "discord": ("discord.com", "*.discord.com", "discordapp.com"),
    "pagerduty": ("events.pagerduty.com", "events.eu.pagerduty.com"),
}


@dataclass(frozen=True, repr=False)
class Receiver:
    service: str
    url: str  # a secret
    routing_key: str = ""

    def body(self, message: Message) -> bytes | None:
        """None if this service is not told such news."""
        body = _BODIES[self.service](message, self)
        return None if body is None else msgspec.json.encode(body)


def receiver_at(given: str) -> Receiver:
    """The host names the service, unless a prefix does, as in `teams+https://`."""
    with suppress(ValueError):
        parts = urlsplit(given.strip())
        service, _, scheme = parts.scheme.rpartition("+")
        if scheme in ("http", "https") and parts.hostname and parts.port != 0:
            parts = parts._replace(scheme=scheme)
            service = service or _service_of(parts.hostname or "", parts.path)
            if service not in _BODIES:
                raise InputError(f"--notify: the prefix must be one of {', '.join(_BODIES)}")
            if service != "pagerduty":
                return Receiver(service, parts.geturl())
            if not (keys := parse_qs(parts.query).get("routing_key")):
                raise InputError("--notify: end PagerDuty's URL with /v2/enqueue?routing_key=KEY")
            return Receiver(service, parts._replace(query="").geturl(), keys[0])
    raise InputError("--notify, or TAINT_AUDITOR_NOTIFY, must be an http or https URL")


def _service_of(host: str, path: str) -> str:
    known = next((name for name, hosts in _HOSTS.items() if globs.matches(host, *hosts)), "json")
    return "slack" if known == "discord" and path.rstrip("/").endswith("/slack") else known


def _json(message: Message, _: Receiver) -> Json:
    return {"text": _slack_text(message), **message.fields}


def _slack(message: Message, _: Receiver) -> Json:
    return {"text": _slack_text(message)}


def _slack_text(message: Message) -> str:
    text = "\n".join(message.lines)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _text(message: Message, most: int) -> str:
    """At most this many bytes. These services make a mention of what is in angle brackets."""
    text = "\n".join(message.lines).replace("<", "(").replace(">", ")")
    if len(text.encode()) <= most:
        return text
    ending = "\nThe report has the rest."
    return text.encode()[: most - len(ending)].decode(errors="ignore") + ending


def _teams(message: Message, _: Receiver) -> Json:
    blocks = [
        {"type": "TextBlock", "text": line, "wrap": True}
        for line in _text(message, 16_000).splitlines()
    ]
    card = {"type": "AdaptiveCard", "version": "1.4", "body": blocks}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _google_chat(message: Message, _: Receiver) -> Json:
    return {"text": _text(message, 4096)}


def _discord(message: Message, _: Receiver) -> Json:
    return {"content": _text(message, 2000), "allowed_mentions": {"parse": []}}


def _pagerduty(message: Message, receiver: Receiver) -> Json | None:
    """It never resolves an incident: that an intruder has left is no reason to close one."""
    if not (severity := message.news.urgency):
        return None
    news = msgspec.json.encode(
        [message.fields["cluster"], message.fields["scannedAt"], message.news]
    )
    return {
        "routing_key": receiver.routing_key,
        "event_action": "trigger",
        "dedup_key": hashlib.sha256(news).hexdigest(),  # a repeated post opens no second incident
        "payload": {
            "summary": _text(message, 1024).replace("\n", " "),
            "source": message.fields["cluster"],
            "severity": severity,
            "custom_details": {"text": _text(message, 16_000), **message.fields},
        },
    }


_BODIES: dict[str, Callable[[Message, Receiver], Json | None]] = {
    "json": _json,
    "slack": _slack,
    "teams": _teams,
    "googlechat": _google_chat,
    "discord": _discord,
    "pagerduty": _pagerduty,
}

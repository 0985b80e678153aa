"""A period, with a row for each pool, episode, gap, change, exemption and log."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from auditor.history.formats import wording
from auditor.history.model import Acceptance, Period
from auditor.report.formats.csv import BOM, row_of

_COLUMNS = ("record", "cluster", "pool", "verdict", "basis", "start", "end", "rule", "severity")
_COLUMNS_AFTER = ("status", "kind", "namespace", "name", "objects", "actor", "message", "claims")
_OF_EXCEPTIONS = ("exceptions", "verdict_without_exceptions", "approved_by", "ticket", "exception")


def render(period: Period) -> str:
    columns = (*_COLUMNS, *_COLUMNS_AFTER, *_OF_EXCEPTIONS, "used")
    rows = (row_of(_text(row.get(name)) for name in columns) for row in _rows(period))
    return "\r\n".join([BOM + ",".join(columns), *rows, ""])


def _text(value: object) -> str:
    return f"{value:%Y-%m-%dT%H:%M:%SZ}" if isinstance(value, datetime) else str(value or "")


def _accepted(acceptance: Acceptance | None) -> dict[str, object]:
    if not acceptance:
        return {}
    return {
        "approved_by": acceptance.by,
        "ticket": acceptance.ticket,
        "exception": acceptance.reason,
    }


def _rows(period: Period) -> Iterator[Mapping[str, object]]:
    def some_of(part: object, *names: str) -> dict[str, object]:
        return {name: getattr(part, name) for name in ("cluster", *names)}

    for pool in period.pools:
        yield some_of(pool, "verdict", "basis") | {
            "record": "pool",
            "pool": pool.name,
            "start": period.start,
            "end": period.end,
            "message": " ".join(pool.reasons) or wording.next_step(pool),
            "claims": wording.claims(pool),
            "exceptions": str(pool.exceptions),
            "verdict_without_exceptions": pool.verdict_without_exceptions,
        }
    for gap in period.gaps:
        yield (
            some_of(gap, "start", "end")
            | {"record": "gap", "message": gap.reason}
            | _accepted(gap.exception)
        )
    for episode in period.episodes:
        about = ("basis", "start", "end", "rule", "severity", "status", "kind", "namespace", "name")
        yield (
            some_of(episode, *about)
            | _accepted(episode.exception)
            | {
                "used": "true" if episode.used else "",
                "record": "episode",
                "pool": wording.pools(episode),
                "verdict": ", ".join(dict.fromkeys(episode.verdicts.values())),
                "objects": wording.objects(episode, 100),
                "actor": wording.actor(episode),
                "message": episode.reason or wording.duration(episode),
            }
        )
    for change in period.changes:
        yield some_of(change, "pool", "kind", "message") | {
            "record": "change",
            "basis": "scans" if change.since else "auditLog",
            "start": change.since or change.time,
            "end": change.time,
            "actor": wording.actor(change),
        }
    for entry in period.exemptions:
        about_it = {"rule": " ".join(entry.rules), "name": entry.target, "message": entry.reason}
        yield (
            some_of(entry, "start", "end", "approved_by", "ticket")
            | about_it
            | {"record": "exemption"}
        )
    for log in period.logs:
        times = {"start": log.first, "end": log.last}
        yield some_of(log, "name") | times | {"record": "log", "message": f"sha256:{log.sha256}"}
    for unused in period.unused_exceptions:
        yield {"record": "unused exception", "message": wording.unused(unused)} | _accepted(unused)

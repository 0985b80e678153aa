"""What a post says, in sentences and in fields."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from auditor.report.delivery.notify.news import Changed, NewFinding, News
from auditor.report.formats import _wording
from auditor.report.model import PoolPicture, Report
from auditor.util.words import count, printable, some

_LINES = 10  # of each kind
_BEFORE_ADVICE = 1  # of the findings, so that a service that cuts a message keeps the advice
# Chat programs make a mention, a link or a quotation of these.
_HARMLESS = str.maketrans({"@": " at ", "#": " ", "[": "(", "]": ")", "`": "'"})
_ADDRESS = re.compile(r"[.\u3002\uff0e\uff61](?=\w)|:(?=[/\\])|(?<=(?i:mailto)):|(?<=(?i:\btel)):")


class Message(NamedTuple):
    news: News
    lines: list[str]
    fields: dict[str, Any]


def message(news: News, report: Report, seen_at: datetime | None = None) -> Message:
    """`seen_at` is for news that is later than the report."""
    cluster, changed = report.clusters[0], {change.pool for change in news.verdicts}
    pools = {pool.name: pool for pool in report.pools if pool.name in changed and not seen_at}
    fields = {
        "cluster": cluster.name,
        "scannedAt": seen_at or cluster.scanned_at,
        "complete": report.complete,
        "claimStates": {name: _states(pool) for name, pool in pools.items()},
        **msgspec.to_builtins(news),
    }
    heading = f"taint-auditor, cluster {_inert(cluster.name)}:"
    return Message(news, [heading, *_lines(news, pools)], fields)


def _states(pool: PoolPicture) -> dict[str, str]:
    return {name: claim.state for name, claim in pool.claims.items()}


def _lines(news: News, pools: Mapping[str, PoolPicture]) -> Iterator[str]:
    if news.incomplete is not None:
        yield f"A scan was incomplete: {_inert(news.incomplete, 300)}"
    yield from _first(
        [
            f"Pool {_inert(changed.pool)} is {changed.after or 'no longer in the config'}"
            + (f", and was {changed.before}" if changed.before else "")
            + _claims(changed, pools.get(changed.pool))
            for changed in news.verdicts
        ]
    )
    yield from _first(
        [
            f"The claim {change.claim} of pool {_inert(change.pool)} went from {change.before} to "
            f"{change.after}"
            + (f": {_inert(change.reason, 400)}" if change.after == "unproven" else "")
            for change in news.claims
        ]
    )
    yield from _first(
        [
            f"Enforcement of pool {_inert(change.pool)} is {change.after}, and was {change.before}"
            for change in news.enforcement
        ]
    )
    findings = _first(list(map(_finding, news.findings)))
    yield from findings[:_BEFORE_ADVICE]
    for advice in dict.fromkeys(finding.advice for finding in news.findings if finding.advice):
        yield f"What to do: {advice}"
    yield from findings[_BEFORE_ADVICE:]
    yield from _first(
        [
            f"New inside pool {_inert(new.pool)}, and exempt: "
            + _inert(f"{new.kind} {new.namespace}/{new.name}")
            for new in news.exempt
        ]
    )
    yield from _first(
        [f"The exemption for {_inert(e.target)} expires after {e.expires}" for e in news.expiring]
    )
    if news.omitted:
        yield f"The report has {count(news.omitted, 'further change')}"


def _finding(found: NewFinding) -> str:
    target = f"{found.kind} {found.namespace}{'/' if found.namespace else ''}{found.name}"
    parts = [f"New, {found.severity}: {_inert(found.rule)} for {_inert(target)}"]
    if found.pool:
        parts.append(f"pool {_inert(found.pool)}")
    if found.pods and found.kind != "Pod":
        parts.append(f"pod {some(map(_inert, found.pods), 1)}")
    if found.nodes:
        parts.append(f"on {some(map(_inert, found.nodes))}")
    if found.route:
        parts.append(f"route: {_wording.ROUTES.get(found.route) or _inert(found.route)}")
    if found.owner:
        parts.append(f"owner {_inert(found.owner)}")
    return ", ".join(parts)


def _claims(changed: Changed, pool: PoolPicture | None) -> str:
    """Nothing, for a change that was held back and is no longer the latest."""
    if not (pool and pool.claims and pool.verdict == changed.after):
        return ""
    step = _wording.next_step(pool) if pool.verdict == "clean" else ""
    return f". {_wording.claims(pool.claims)}" + (f" Next: {_inert(step, 500)}" if step else "")


def _first(lines: Sequence[str]) -> list[str]:
    more = len(lines) - _LINES
    return [*lines[:_LINES], *([f"and {more} more"] if more > 0 else [])]


def _inert(text: str, most: int = 120) -> str:
    return _ADDRESS.sub(r"[\g<0>]", printable(text)[:most].translate(_HARMLESS))

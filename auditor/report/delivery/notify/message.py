"""The JSON that is posted."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from auditor.report.delivery.notify.news import Changed, News
from auditor.report.formats import _wording
from auditor.report.model import PoolPicture, Report
from auditor.util.words import count, printable

_LINES = 10  # of each kind
# Chat programs make a mention, a link or a quotation of these.
_HARMLESS = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": " at ", "#": " ", "[": "(", "]": ")", "`": "'"}
)
_ADDRESS = re.compile(r"[.\u3002\uff0e\uff61](?=\w)|:(?=[/\\])|(?<=(?i:mailto)):|(?<=(?i:\btel)):")


def message(news: News, report: Report) -> dict[str, Any]:
    cluster, changed = report.clusters[0], {change.pool for change in news.verdicts}
    pools = {pool.name: pool for pool in report.pools if pool.name in changed}
    return {
        "text": "\n".join(
            [f"taint-auditor, cluster {_inert(cluster.name)}:", *_lines(news, pools)]
        ),
        "cluster": cluster.name,
        "scannedAt": cluster.scanned_at,
        "complete": report.complete,
        "claimStates": {name: _states(pool) for name, pool in pools.items()},
        **msgspec.to_builtins(news),
    }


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
    yield from _first(
        [
            f"New, {f.severity}: {_inert(f.rule)} for "
            + _inert(f"{f.kind} {f.namespace}{'/' if f.namespace else ''}{f.name}")
            + (f", pool {_inert(f.pool)}" if f.pool else "")
            + (f", owner {_inert(f.owner)}" if f.owner else "")
            for f in news.findings
        ]
    )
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

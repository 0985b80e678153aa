"""What the page draws and names for each pool: bars over time, and the episodes that matter."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from auditor.history.formats import wording
from auditor.history.model import ClaimSpan, Episode, Period, PeriodPool
from auditor.policy.rules.catalog import SEVERITIES, Claim
from auditor.report.model import CLAIM_STATES, GOOD_VERDICTS, VERDICTS

_NARROWEST = 0.7  # percent of a lane, so that two seconds of a quarter can be seen
_ENDED_NAMED = 3  # of a lane's episodes that ended, those that are named outside its fold


class Bar(NamedTuple):
    state: str
    left: float
    width: float
    title: str


class Row(NamedTuple):
    """An episode, and its place in the page's table."""

    number: int
    episode: Episode


class Lane(NamedTuple):
    anchor: str
    pool: PeriodPool
    bars: list[Bar]  # the worst last, to be drawn on top
    enforcement: list[Bar]
    changes: list[Bar]
    claims: dict[Claim, list[Bar]]
    still_open: list[Row]
    gravest: list[Row]  # of those that ended
    others: list[Row]

    @property
    def needs_attention(self) -> bool:
        """An accepted breach or exposure counts too, but not an accepted gap."""
        was_violated = self.pool.verdict_without_exceptions in ("breached", "exposed")
        return was_violated or self.pool.verdict not in GOOD_VERDICTS


def episode_rows(period: Period) -> list[Row]:
    """Those that bear on a verdict come first, and of these the ones that are still open."""

    def order(episode: Episode) -> tuple[int, ...]:
        worst = min(map(VERDICTS.index, episode.verdicts.values()), default=len(VERDICTS))
        return not episode.verdicts, not episode.ongoing, bool(episode.exception), worst

    opened = (episode for episode in period.episodes if episode.status == "open")
    return [Row(*numbered) for numbered in enumerate(sorted(opened, key=order), 1)]


def lanes(period: Period, rows: list[Row]) -> Iterator[Lane]:
    """The worst pool first."""
    rows_by_pool = defaultdict(list)
    for row in rows:
        for name in row.episode.verdicts:
            rows_by_pool[row.episode.cluster, name].append(row)
    changes = defaultdict(list)
    for change in period.changes:
        changes[change.cluster, change.pool].append(
            _bar(period, "change", change.time, change.time, change.message)
        )
    pools = sorted(period.pools, key=lambda pool: VERDICTS.index(pool.verdict))
    for number, pool in enumerate(pools, 1):
        own = _gravest_first(rows_by_pool[pool.cluster, pool.name], pool)
        ended = [row for row in own if not row.episode.ongoing]
        yield Lane(
            anchor=f"lane-{number}",
            pool=pool,
            bars=_distinct(list(_verdict_bars(period, pool, own))),
            enforcement=_enforcement_bars(period, pool),
            changes=_distinct([*changes[pool.cluster, None], *changes[pool.cluster, pool.name]]),
            claims={
                claim: _claim_bars(period, claim, spans)
                for claim, spans in pool.claims_over_time.items()
            },
            still_open=[row for row in own if row.episode.ongoing],
            gravest=ended[:_ENDED_NAMED],
            others=ended[_ENDED_NAMED:],
        )


def ticks(period: Period) -> list[str]:
    """The dates of the start, the end and each quarter between."""
    whole = period.end - period.start
    if whole >= timedelta(days=4):
        form = "%b %d"
    elif whole >= timedelta(hours=1):
        form = "%b %d %H:%M"
    else:
        form = "%H:%M:%S"
    return [f"{period.start + whole * quarter / 4:{form}}" for quarter in range(5)]


def _gravest_first(rows: list[Row], pool: PeriodPool) -> list[Row]:
    def gravity(row: Row) -> tuple[bool, int, int, timedelta]:
        episode = row.episode
        return (
            bool(episode.exception),
            VERDICTS.index(episode.verdicts[pool.name]),
            SEVERITIES.index(episode.severity),
            episode.start - episode.end,
        )

    return sorted(rows, key=gravity)


def _bar(period: Period, state: str, start: datetime, end: datetime, title: str) -> Bar:
    whole = max(period.end - period.start, timedelta(seconds=1))
    width = min(max((end - start) / whole * 100, _NARROWEST), 100)
    left = min((start - period.start) / whole * 100, 100 - width)
    return Bar(state, round(left, 2), round(width, 2), f"{wording.time(start)}: {title}")


def _verdict_bars(period: Period, pool: PeriodPool, gravest_first: list[Row]) -> Iterator[Bar]:
    otherwise = "isolated" if pool.verdict == "isolated" else "clean"
    for start, end in pool.existed or ():
        yield _bar(period, otherwise, start, end, "the pool existed")
    for start, end in pool.unknown:
        yield _bar(period, "unknown", start, end, "the records do not show whether it was isolated")
    gaps = [gap for gap in period.gaps if gap.cluster == pool.cluster]
    yield from (_bar(period, "accepted", g.start, g.end, g.reason) for g in gaps if g.exception)
    for _, episode in reversed(gravest_first):
        by = f", by {wording.actor(episode)}" if episode.actor else ""
        state = "accepted" if episode.exception else episode.verdicts[pool.name]
        title = f"{episode.kind} {episode.target}{by}"
        yield _bar(period, state, episode.start, episode.end, title)
    # An open gap is translucent, and lies on top: an episode across it was not seen there.
    yield from (_bar(period, "gap", g.start, g.end, g.reason) for g in gaps if not g.exception)


def _enforcement_bars(period: Period, pool: PeriodPool) -> list[Bar]:
    # A short break is drawn last, so that it can be seen.
    spans = sorted(pool.enforcement, key=lambda span: span.enforcement != "deny")
    return [
        _bar(period, span.enforcement, span.start, span.end, f"enforcement {span.enforcement}")
        for span in spans
    ]


def _claim_bars(period: Period, claim: Claim, spans: list[ClaimSpan]) -> list[Bar]:
    best_first = sorted(spans, key=lambda span: -CLAIM_STATES.index(span.state))
    return _distinct(
        [
            _bar(period, span.state, span.start, span.end, f"{claim} {span.state}")
            for span in best_first
        ]
    )


def _distinct(bars: list[Bar]) -> list[Bar]:
    """Of those that would be drawn on one spot, the last."""
    by_spot = {(bar.state, round(bar.left * 4), round(bar.width * 4)): bar for bar in bars}
    return list(by_spot.values())

"""A period as one page to print and sign: no script, and a lane for each pool."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from auditor.history.formats import wording
from auditor.history.model import Episode, Period, PeriodPool
from auditor.report.formats._page import assets
from auditor.report.model import VERDICTS

_ASSETS = Path(__file__).with_name("assets")
ROWS = 1000  # of each table
_NARROWEST = 0.5  # percent of a lane, so that two seconds of a quarter can be seen
_LABELS = 3  # episodes named under a lane


class Bar(NamedTuple):
    tone: str
    left: float
    width: float
    title: str


class Lane(NamedTuple):
    pool: PeriodPool
    bars: list[Bar]  # the worst last, to be drawn on top
    enforcement: list[Bar]
    marks: list[Bar]  # changes
    named: list[tuple[int, Episode]]  # with their numbers in the table


def render(period: Period) -> str:
    def weight(episode: Episode) -> int:
        return min(map(VERDICTS.index, episode.verdicts.values()), default=len(VERDICTS))

    opened = sorted(
        (episode for episode in period.episodes if episode.status == "open"), key=weight
    )
    numbered = list(enumerate(opened, 1))
    page = assets.templates(_ASSETS).get_template("history.html")
    return page.render(
        period=period,
        fleet=len(period.clusters) > 1,
        say=wording,
        tone=min((pool.verdict for pool in period.pools), key=VERDICTS.index, default="unknown"),
        lanes=list(_lanes(period, numbered)),
        ticks=_ticks(period),
        episodes=numbered,
        exempt=[episode for episode in period.episodes if episode.status == "exempt"],
        changes=[change for change in period.changes if change.kind != "membership"],
        moves=[change for change in period.changes if change.kind == "membership"],
        rows=ROWS,
        style=assets.style(("base", "tables", "print"), _ASSETS / "css/history.css"),
    )


def _lanes(period: Period, numbered: list[tuple[int, Episode]]) -> Iterator[Lane]:
    whole = max(period.end - period.start, timedelta(seconds=1))

    def bar(tone: str, start: datetime, end: datetime, title: str) -> Bar:
        width = min(max((end - start) / whole * 100, _NARROWEST), 100)
        left = min((start - period.start) / whole * 100, 100 - width)
        return Bar(tone, round(left, 2), round(width, 2), f"{wording.time(start)}: {title}")

    bearing = defaultdict(list)
    for number, episode in numbered:
        for name in episode.verdicts:
            bearing[episode.cluster, name].append((number, episode))
    changes = defaultdict(list)
    for change in period.changes:
        changes[change.cluster, change.pool].append(
            bar("change", change.time, change.time, change.message)
        )
    for pool in period.pools:
        own = bearing[pool.cluster, pool.name]
        bars = [bar("unknown", *span, "its scans could not tell") for span in pool.unknown]
        bars += [
            bar("gap", g.start, g.end, g.reason) for g in period.gaps if g.cluster == pool.cluster
        ]
        for _, episode in sorted(
            own, key=lambda pair: -VERDICTS.index(pair[1].verdicts[pool.name])
        ):
            title = f"{episode.kind} {episode.target}" + (
                f", by {wording.actor(episode)}" if episode.actor else ""
            )
            bars.append(bar(episode.verdicts[pool.name], episode.start, episode.end, title))
        strip = [
            bar(e.enforcement, e.start, e.end, f"enforcement {e.enforcement}")
            for e in pool.enforcement
        ]
        marks = [*changes[pool.cluster, None], *changes[pool.cluster, pool.name]]
        yield Lane(
            pool,
            _distinct(bars),
            strip,
            _distinct(marks),
            [p for p in own[:_LABELS] if p[0] <= ROWS],
        )


def _distinct(bars: list[Bar]) -> list[Bar]:
    """Of those that would be drawn on one spot, the last."""
    return list({(b.tone, round(b.left * 4), round(b.width * 4)): b for b in bars}.values())


def _ticks(period: Period) -> list[str]:
    whole = period.end - period.start
    form = (
        "%b %d"
        if whole >= timedelta(days=4)
        else "%b %d %H:%M"
        if whole >= timedelta(hours=1)
        else "%H:%M:%S"
    )
    return [f"{period.start + whole * part / 4:{form}}" for part in range(5)]

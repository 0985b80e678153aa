"""A period as one page to print and sign: no script, and a lane for each pool."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from auditor.history.formats import wording
from auditor.history.model import ClaimSpan, Episode, Period, PeriodPool
from auditor.policy.rules.catalog import Claim
from auditor.report.formats._controls import CONTROLS
from auditor.report.formats._page import assets
from auditor.report.model import CLAIM_STATES, VERDICTS
from auditor.util import yamlout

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
    claims: dict[Claim, list[Bar]]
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
        controls=CONTROLS,
        as_yaml=yamlout.block,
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
        tone = "isolated" if pool.verdict == "isolated" else "clean"
        bars = [bar(tone, *span, "the pool existed") for span in pool.existed or ()]
        bars += (bar("unknown", *span, "its scans could not tell") for span in pool.unknown)
        bars += (
            bar("accepted" if gap.exception else "gap", gap.start, gap.end, gap.reason)
            for gap in period.gaps
            if gap.cluster == pool.cluster
        )
        for _, episode in sorted(
            own, key=lambda pair: -VERDICTS.index(pair[1].verdicts[pool.name])
        ):
            title = f"{episode.kind} {episode.target}" + (
                f", by {wording.actor(episode)}" if episode.actor else ""
            )
            shade = "accepted" if episode.exception else episode.verdicts[pool.name]
            bars.append(bar(shade, episode.start, episode.end, title))
        # A short break is drawn last, so that it can be seen.
        states = sorted(pool.enforcement, key=lambda state: state.enforcement != "deny")
        strip = [bar(e.enforcement, e.start, e.end, f"enforcement {e.enforcement}") for e in states]
        claims = {
            claim: _distinct(
                [
                    bar(s.state, s.start, s.end, f"{claim} {s.state}")
                    for s in sorted(spans, key=_best_first)
                ]
            )
            for claim, spans in pool.claims_over_time.items()
        }
        marks = [*changes[pool.cluster, None], *changes[pool.cluster, pool.name]]
        yield Lane(
            pool,
            _distinct(bars),
            strip,
            _distinct(marks),
            claims,
            [p for p in own[:_LABELS] if p[0] <= ROWS],
        )


def _best_first(span: ClaimSpan) -> int:
    return -CLAIM_STATES.index(span.state)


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

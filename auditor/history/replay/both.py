"""What an audit log and a watch say together. The log knows who; each fills the other's gaps."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from auditor.history.events import Hole
from auditor.history.model import Change, Episode, Gap, Stay
from auditor.history.period.population import lengthen
from auditor.history.replay.enforcement import Stage
from auditor.history.replay.follow import SKEW
from auditor.history.replay.replay import Replayed
from auditor.util.clock import at

_NEAR = timedelta(seconds=SKEW)


def from_both(log: Replayed, watch: Replayed) -> Replayed:
    cluster = next((gap.cluster for gap in log.gaps), "")
    logged, watched = _holes(log.gaps), _holes(watch.gaps)
    unreviewed = {
        pool: [*log.unreviewed.get(pool, ()), *watch.unreviewed.get(pool, ())]
        for pool in {*log.unreviewed, *watch.unreviewed}
    }
    return replace(
        log,
        basis="watch" if log.gaps else "auditLog",
        episodes=list(_episodes(log.episodes, watch.episodes)),
        changes=list(_changes(log.changes, watch.changes)),
        gaps=[Gap(cluster, at(a), at(b), why) for a, b, why in _in_both(logged, watched)],
        access_holes=[
            *_in_both(log.access_holes, [*watched, *watch.access_holes]),
            *_in_both(watch.access_holes, logged),
        ],
        unreviewed=unreviewed,
        enforcement=list(_stages(log.enforcement, watch.enforcement, watched)),
        stays=list(_stays(log.stays, watch.stays)),
    )


def _holes(gaps: Sequence[Gap]) -> list[Hole]:
    return [Hole(gap.start.timestamp(), gap.end.timestamp(), gap.reason) for gap in gaps]


def _in_both(holes: Sequence[Hole], others: Sequence[Hole]) -> Iterator[Hole]:
    for hole in holes:
        for other in others:
            if (start := max(hole.start, other.start)) <= (end := min(hole.end, other.end)):
                yield Hole(start, end, hole.reason)


def _are_near(one: Episode | Stay, other: Episode | Stay) -> bool:
    return one.start - _NEAR <= other.end and other.start - _NEAR <= one.end


def _episodes(logged: Sequence[Episode], watched: Sequence[Episode]) -> Iterator[Episode]:
    by_key = defaultdict(list)
    for episode in logged:
        by_key[episode.key].append(episode)
    for episode in watched:
        if same := next((e for e in by_key[episode.key] if _are_near(e, episode)), None):
            named = {visit.name for visit in same.objects}
            episode.objects = [visit for visit in episode.objects if visit.name not in named]
            same.absorb(episode)
        else:
            yield episode
    yield from logged


def _changes(logged: Sequence[Change], watched: Sequence[Change]) -> Iterator[Change]:
    def about(change: Change) -> str:
        return "policy" if change.kind in ("enforcement", "policy") else change.message

    times = defaultdict(list)
    for change in logged:
        times[about(change)].append(change.time)
    yield from logged
    for change in watched:
        if not any(abs(time - change.time) <= _NEAR for time in times[about(change)]):
            yield change


def _stays(logged: Sequence[Stay], watched: Sequence[Stay]) -> Iterator[Stay]:
    by_pod = defaultdict(list)
    for stay in logged:
        by_pod[stay.pool, stay.node, stay.namespace, stay.name].append(stay)
    for stay in watched:
        own = by_pod[stay.pool, stay.node, stay.namespace, stay.name]
        if same := next((other for other in own if _are_near(other, stay)), None):
            same.start = min(same.start, stay.start)
            lengthen(same, stay)
        else:
            yield stay
    yield from logged


def _stages(
    logged: Sequence[Stage], watched: Sequence[Stage], gaps: Sequence[Hole]
) -> Iterator[Stage]:
    """The watch has every version of a policy, so the log counts only in its gaps."""
    if not (logged and watched):
        yield from logged or watched
        return
    edges = {time for gap in gaps for time in (gap.start, gap.end)}
    for time in sorted({stage.start for stage in (*logged, *watched)} | edges):
        own = logged if any(gap.start <= time < gap.end for gap in gaps) else watched
        number = bisect_right(own, time, key=lambda stage: stage.start)
        yield own[max(number - 1, 0)]._replace(start=time)

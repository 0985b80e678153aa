"""Each pool's verdict for a period."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from auditor import __version__
from auditor.history.model import Change, Episode, Gap, Period, PeriodCluster
from auditor.history.period import sampled
from auditor.history.period.narrow import narrow
from auditor.history.period.scans import Scans
from auditor.history.period.verdicts import pool_verdicts
from auditor.history.replay.replay import LogOptions, replay
from auditor.history.replay.visits import LISTING, together
from auditor.inventory.inventory import Progress
from auditor.report.model import VERDICTS
from auditor.util import clock
from auditor.util.errors import IncompleteError, InputError

_SECOND = timedelta(seconds=1)  # scans are dated to the second, so a period includes its last one
_PAUSE = timedelta(minutes=5)


@dataclass(frozen=True)
class PeriodOptions:
    start: datetime | None = None
    end: datetime | None = None
    max_gap: timedelta | None = None
    pools: Sequence[str] = ()
    verified: bool = False


def assess(
    fleet: Sequence[Scans], asked: PeriodOptions, logs: Mapping[str, LogOptions], show: Progress
) -> Period:
    times = [sample.time for scans in fleet for sample in scans.samples]
    if not (times or (asked.start and asked.end)):
        raise IncompleteError(fleet[0].damage[0].reason)
    removed = [time for scans in fleet for time, _ in scans.damage if time]
    start, end = asked.start or min(times + removed), asked.end or max(times + removed)
    if start > end:
        given = "--from is after --to" if asked.start and asked.end else "no scan is in that time"
        scanned = f": they are from {min(times):%Y-%m-%d %H:%M} to {max(times):%Y-%m-%d %H:%M} UTC"
        raise InputError(given + (scanned if not (asked.start and asked.end) else ""))
    period = Period(1, start, end, [], [], [], [], [], f"taint-auditor {__version__}")
    for scans in fleet:
        _add(period, scans, asked, logs.get(scans.cluster), show)
    if asked.pools:
        narrow(period, fleet, asked.pools)
    period.pools.sort(key=lambda pool: (VERDICTS.index(pool.verdict), pool.cluster, pool.name))
    period.episodes.sort(key=lambda e: (e.status != "open", e.start, e.cluster, str(e.key)))
    period.changes.sort(key=lambda change: (change.time, change.cluster))
    return period


def _add(
    period: Period, scans: Scans, asked: PeriodOptions, log: LogOptions | None, show: Progress
) -> None:
    start, end, samples = period.start, period.end, scans.samples
    max_gap = asked.max_gap or sampled.usual_max_gap(samples)
    gaps = list(sampled.gaps(scans, start, end, max_gap))
    if samples and samples[-1].time <= (now := clock.now()) < end - _SECOND:
        gaps.append(Gap(scans.cluster, now, end, "the period has not ended yet"))
    sighted = [sighting for sighting in sampled.sightings(samples) if sighting.touches(start, end)]
    episodes = [sighting.episode for sighting in sighted]
    changes = [c for c in sampled.changes(samples) if c.since and c.since < end and c.time > start]
    within, verified = (
        sum(start <= s.time <= end for s in samples),
        asked.verified and not scans.damage,
    )
    cluster = PeriodCluster(scans.cluster, within, int(max_gap.total_seconds()), verified)
    if log and samples:
        # In a fleet, each cluster's first and last scan are a little inside the period.
        own = asked.start or samples[0].time, asked.end or samples[-1].time
        replayed = replay(scans.cluster, samples, own, log, show)
        gaps += replayed.gaps
        merged = together(sighted, replayed.episodes, gaps, own)
        episodes = [
            episode for episode in merged if episode.start < end + _SECOND and episode.end >= start
        ]
        changes = list(_only_sampled(changes, replayed.changes))
        changes += (change for change in replayed.changes if start <= change.time < end + _SECOND)
        cluster.log = replayed.log
    for episode in episodes:
        _clip(episode, start, end)
    gaps = _merged(gaps, start, end)
    period.clusters.append(cluster)
    period.episodes += episodes
    period.gaps += gaps
    period.changes += changes
    period.pools += pool_verdicts(
        scans, (start, end), episodes, gaps, "auditLog" if log else "scans"
    )


def _clip(episode: Episode, start: datetime, end: datetime) -> None:
    def clipped(time: datetime) -> datetime:
        return max(time, start) if time < end + _SECOND else max(end, episode.start)

    episode.ongoing = episode.end >= end + _SECOND
    episode.objects = [
        obj
        for obj in episode.objects
        if not (obj.start and obj.end) or (obj.start < end + _SECOND and obj.end >= start)
    ]
    episode.start = max(episode.start, start)
    episode.end = clipped(episode.end)
    for visit in episode.objects:
        if visit.start and visit.end:
            visit.start, visit.end = clipped(visit.start), clipped(visit.end)


def _merged(gaps: Iterable[Gap], start: datetime, end: datetime) -> list[Gap]:
    """Cut to the period. Where one of the same cause follows another, they are one."""
    merged: list[Gap] = []
    for later in sorted(gaps, key=lambda gap: (gap.reason, gap.start)):
        later.start, later.end = (min(max(time, start), end) for time in (later.start, later.end))
        if merged and merged[-1].reason == later.reason and later.start <= merged[-1].end + _PAUSE:
            merged[-1].end = max(merged[-1].end, later.end)
        else:
            merged.append(later)
    return sorted(merged, key=lambda gap: (gap.start, gap.end))


def _only_sampled(changes: Iterable[Change], logged: Iterable[Change]) -> Iterator[Change]:
    times = defaultdict(list)
    for change in logged:
        times[change.message].append(change.time)
    for change in changes:
        if not any(
            change.since and change.since <= t <= change.time + LISTING
            for t in times[change.message]
        ):
            yield change

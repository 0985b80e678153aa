"""Each pool's verdict for a period."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from auditor.history.auditlog.log import Log
from auditor.history.events import Source
from auditor.history.model import Change, Gap, Period, PeriodCluster, Span
from auditor.history.period import evidence, sampled
from auditor.history.period.exceptions import Accepted, accept
from auditor.history.period.joining import clip, empty, join, uncovered
from auditor.history.period.narrow import narrow
from auditor.history.period.population import mark_standings, scanned_stays
from auditor.history.period.scans import LISTING, Sample, Scans
from auditor.history.period.spans import SECOND, clipped, touches
from auditor.history.period.together import together
from auditor.history.period.verdicts import add_verdicts, spare_empty_pools
from auditor.history.records.state import selected_labels
from auditor.history.replay.both import from_both
from auditor.history.replay.deeds import mark_used
from auditor.history.replay.replay import Replay, Replayed, anchors_around
from auditor.history.watch.source import Watches
from auditor.inventory.inventory import Progress
from auditor.report.model import VERDICTS
from auditor.util import clock
from auditor.util.errors import IncompleteError, InputError


@dataclass(frozen=True)
class PeriodOptions:
    start: datetime | None = None
    end: datetime | None = None
    max_gap: timedelta | None = None
    pools: Sequence[str] = ()
    verified: bool = False
    exceptions: Sequence[Accepted] = ()
    with_inventory: bool = False


@dataclass(frozen=True)
class LogOptions:
    paths: Sequence[str]
    controllers: Sequence[str] = ()  # more users whose owner references are believed
    max_silence: float | None = None  # seconds


def assess(
    fleet: Sequence[Scans],
    results: Sequence[Period],
    asked: PeriodOptions,
    logs: Mapping[str, LogOptions],
    show: Progress,
) -> Period:
    """A saved result stands for its time. The scans stand for the rest."""
    span, pieces = _span(fleet, results, asked), list(results)
    for scans in fleet:
        log = logs.get(scans.cluster)
        for left in uncovered(results, scans.cluster, span):
            parts = [left] if log else _by_mode(scans, left)
            pieces += (_piece(scans, part, asked, log, show) for part in parts)
    period = join(pieces, span)
    spare_empty_pools(period)
    period.episodes.sort(key=lambda e: (e.status != "open", e.start, e.cluster, str(e.key)))
    period.changes.sort(key=lambda change: (change.time, change.cluster))
    accept(period, asked.exceptions)
    add_verdicts(period)
    if asked.pools:
        narrow(period, fleet, asked.pools)
    period.pools.sort(key=lambda pool: (VERDICTS.index(pool.verdict), pool.cluster, pool.name))
    return period


def _span(fleet: Sequence[Scans], results: Sequence[Period], asked: PeriodOptions) -> Span:
    times = [sample.time for scans in fleet for sample in scans.samples]
    times += (time for result in results for time in (result.start, result.end))
    if not (times or (asked.start and asked.end)):
        raise IncompleteError(fleet[0].damage[0].reason)
    removed = [d.time for scans in fleet for d in scans.damage if d.time and d.widens_period]
    start, end = asked.start or min(times + removed), asked.end or max(times + removed)
    if start > end:
        given = "--from is after --to" if asked.start and asked.end else "no scan is in that time"
        scanned = f": they are from {min(times):%Y-%m-%d %H:%M} to {max(times):%Y-%m-%d %H:%M} UTC"
        raise InputError(given + (scanned if not (asked.start and asked.end) else ""))
    return start, end


def _by_mode(scans: Scans, span: Span) -> Iterator[Span]:
    """The time of a CronJob before a watch, or after it, is no gap of that watch's."""
    (start, end), watched = span, [s.time for s in scans.samples if s.record.watched]
    scanned = [s.time for s in scans.samples if s.record.complete and not s.record.watched]
    if watched and any(start <= time < watched[0] <= end for time in scanned):
        yield start, watched[0] - SECOND
        start = watched[0]
    if watched and any(start <= watched[-1] < time <= end for time in scanned):
        yield start, watched[-1]
        start = watched[-1] + SECOND
    yield start, end


def _is_watched(samples: Sequence[Sample], span: Span) -> bool:
    """Whether it is a watch that should have covered this time."""
    within = [s for s in samples if span[0] <= s.time <= span[1] and s.record.complete]
    around = [s for s in samples if s.time > span[1]][:1]
    return any(sample.record.watched for sample in within or around)


def _piece(
    scans: Scans, span: Span, asked: PeriodOptions, log: LogOptions | None, show: Progress
) -> Period:
    (start, end), samples, piece = span, scans.samples, empty(span)
    max_gap = asked.max_gap or sampled.usual_max_gap(samples)
    piece.clusters = [_cluster(scans, span, max_gap, verified=asked.verified)]
    piece.exemptions = list(evidence.exemptions_in(scans, span))
    is_watched = piece.clusters[0].watched = _is_watched(samples, span)
    is_bridged = is_watched or bool(log and any(s.stateful and s.time > end for s in samples))
    piece.gaps = list(sampled.lasting_gaps(scans, span, needs_a_scan=not is_bridged))
    if samples and samples[-1].time <= (now := clock.now()) < end - SECOND:
        piece.gaps.append(Gap(scans.cluster, now, end, "the period has not ended yet"))
    unscanned = list(sampled.unscanned(scans, span, max_gap))
    sighted = [sighting for sighting in sampled.sightings(samples) if sighting.touches(start, end)]
    changes = [c for c in sampled.changes(samples) if c.since and c.since < end and c.time > start]
    replayed = None
    if (log or is_watched) and samples:
        # In a fleet, each cluster's first and last scan are a little inside the period.
        own = (
            start if asked.start else max(start, samples[0].time),
            end if asked.end else min(end, samples[-1].time),
        )
        replayed = _replay(piece, scans, own, log, show, with_inventory=asked.with_inventory)
        # Wherever the replay cannot stand in for the scans, it has a gap of its own.
        piece.gaps += (*replayed.gaps, *replayed.unbelieved)
        piece.gaps += (
            gap for gap in unscanned if gap.start < own[0] > start or gap.end > own[1] < end
        )
        episodes = list(together(sighted, replayed, piece.gaps, own))
        mark_used(scans.cluster, episodes, replayed.deeds)
        piece.episodes = [e for e in episodes if e.start < end + SECOND and e.end >= start]
        piece.changes = list(_only_sampled(changes, replayed.changes))
        piece.changes += (c for c in replayed.changes if start <= c.time < end + SECOND)
    else:
        piece.gaps += unscanned
        piece.episodes, piece.changes = [sighting.episode for sighting in sighted], changes
    piece.pools = list(evidence.pools_in(scans, span, piece.episodes, replayed))
    if asked.with_inventory:
        stays = replayed.stays if replayed else scanned_stays(scans.cluster, samples, span)
        piece.inventory = [stay for stay in stays if touches((stay.start, stay.end), span)]
        mark_standings(piece.inventory, piece.episodes)
        for stay in piece.inventory:
            stay.start, stay.end = clipped((stay.start, stay.end), span)
    for gap in piece.gaps:
        gap.start, gap.end = (min(max(time, start), end) for time in (gap.start, gap.end))
    for episode in piece.episodes:
        episode.ongoing = False
        clip(episode, span)
    return piece


def _cluster(scans: Scans, span: Span, max_gap: timedelta, *, verified: bool) -> PeriodCluster:
    within = [sample.record for sample in scans.samples if span[0] <= sample.time <= span[1]]
    named = within or [sample.record for sample in scans.samples if sample.time < span[0]][-1:]
    return PeriodCluster(
        scans.cluster,
        len(within),
        int(max_gap.total_seconds()),
        verified and not any(damage.widens_period for damage in scans.damage),
        uids=list(dict.fromkeys(record.cluster_uid for record in named if record.cluster_uid)),
        scans_of_files=[record.time for record in within if record.live is False],
        scans_with_set_clock=[record.time for record in within if record.clock],
    )


def _replay(
    piece: Period,
    scans: Scans,
    span: Span,
    options: LogOptions | None,
    show: Progress,
    *,
    with_inventory: bool,
) -> Replayed:
    anchors = anchors_around(scans.samples, span)

    def replay(source: Source) -> Replayed:
        controllers = options.controllers if options else ()
        own = Replay(scans.cluster, source, anchors, controllers, keeps_stays=with_inventory)
        return own.run(span, show)

    watches = Watches(scans.samples, anchors[0].began if anchors else 0)
    if not options:
        return replay(watches)
    labels = frozenset(label for anchor in anchors for label in selected_labels(anchor.config))
    with Log(labels, options.max_silence, show) as log:
        log.read(options.paths)
        logged = replay(log)
        piece.clusters[0].log, piece.logs = log.summary(), list(log.listing(scans.cluster))
    return from_both(logged, replay(watches)) if piece.clusters[0].watched else logged


def _only_sampled(changes: Iterable[Change], logged: Iterable[Change]) -> Iterator[Change]:
    times = defaultdict(list)
    for change in logged:
        times["enforcement" if change.kind == "enforcement" else change.message].append(change.time)
    for change in changes:
        own = times["enforcement" if change.kind == "enforcement" else change.message]
        if not any(change.since and change.since <= t <= change.time + LISTING for t in own):
            yield change

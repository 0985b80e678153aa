"""One period from its pieces: each cluster's, and those of saved results."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import groupby
from operator import attrgetter
from typing import TypeVar

from msgspec import structs

from auditor import __version__
from auditor.history.model import (
    BASES,
    Enforced,
    Episode,
    Gap,
    LogRead,
    Period,
    PeriodCluster,
    PeriodExemption,
    PeriodPool,
    Shortfall,
    Span,
    Stay,
)
from auditor.history.period.population import lengthen
from auditor.history.period.spans import SECOND, clipped, joined, touches, without
from auditor.policy.rules.catalog import CLAIMS

Timed = TypeVar("Timed", Gap, Enforced, Shortfall, PeriodExemption)
_PAUSE = timedelta(minutes=5)  # between two gaps of one cause, which then are one
_MISSING = "no saved period covers this time: add its folder"


def empty(span: Span) -> Period:
    return Period(1, *span, [], [], [], [], [], f"taint-auditor {__version__}")


def uncovered(pieces: Iterable[Period], cluster: str, span: Span) -> list[Span]:
    """A day that ends at 23:59:59 meets the next."""
    own = (p for p in pieces if any(other.name == cluster for other in p.clusters))
    covered = joined(((piece.start, piece.end) for piece in own), SECOND)
    left = list(without(span, covered))
    return left if left == [span] else [(a, b) for a, b in left if b - a > SECOND]


def join(pieces: Sequence[Period], span: Span) -> Period:
    whole = empty(span)
    within = sorted(
        (p for p in pieces if p.start <= span[1] and p.end >= span[0]), key=attrgetter("start")
    )
    by_cluster: dict[str, list[tuple[Period, PeriodCluster]]] = {
        c.name: [] for p in pieces for c in p.clusters
    }
    for piece in within:
        for cluster in piece.clusters:
            by_cluster[cluster.name].append((piece, cluster))
        whole.gaps += piece.gaps
        whole.changes += (c for c in piece.changes if touches((c.since or c.time, c.time), span))
        whole.exemptions += piece.exemptions
    for name, own in sorted(by_cluster.items()):
        whole.clusters.append(_cluster(name, [cluster for _, cluster in own]))
        whole.gaps += (Gap(name, *left, _MISSING) for left in uncovered(within, name, span))
        whole.pools += _pools(name, [piece for piece, _ in own], span)
    whole.gaps = sorted(_merged(whole.gaps, span, _PAUSE), key=attrgetter("start", "end"))
    whole.exemptions = _merged(whole.exemptions, span)
    whole.episodes = list(_episodes(within, span))
    whole.changes = list({structs.astuple(change): change for change in whole.changes}.values())
    whole.logs = list(
        {structs.astuple(log): log for piece in within for log in piece.logs}.values()
    )
    if any(piece.inventory is not None for piece in within):
        whole.inventory = list(_stays(within, span))
    return whole


def _merged(found: Iterable[Timed], span: Span, pause: timedelta = SECOND) -> list[Timed]:
    """Cut to the period. Those that differ only in their times, and meet, are one."""
    last: dict[Hashable, Timed] = {}
    merged: list[Timed] = []
    for part in sorted(found, key=attrgetter("start")):
        if not (touches((part.start, part.end), span) or part.end == span[0] == span[1]):
            continue
        key = repr(structs.replace(part, start=span[0], end=span[0]))
        part.start, part.end = clipped((part.start, part.end), span)
        # Policies that were off for less than a second must still break the bar.
        is_apart = isinstance(part, Enforced) and merged[-1:] != [last.get(key)]
        if key in last and part.start - last[key].end <= pause and not is_apart:
            last[key].end = max(last[key].end, part.end)
        else:
            last[key] = part
            merged.append(part)
    return merged


def _cluster(name: str, own: Sequence[PeriodCluster]) -> PeriodCluster:
    longest = max((cluster.max_gap_seconds for cluster in own), default=0)
    verified = bool(own) and all(cluster.verified for cluster in own)
    found = PeriodCluster(name, sum(cluster.scans for cluster in own), longest, verified)
    if logs := list({repr(cluster.log): cluster.log for cluster in own if cluster.log}.values()):
        found.log = LogRead(
            sum(log.files for log in logs),
            sum(log.entries for log in logs),
            sum(log.pod_writes for log in logs),
            min(log.first for log in logs),
            max(log.last for log in logs),
            sorted({server for log in logs for server in log.servers}),
        )
    found.watched = any(cluster.watched for cluster in own)
    found.uids = list(dict.fromkeys(uid for cluster in own for uid in cluster.uids))
    found.scans_of_files = [time for cluster in own for time in cluster.scans_of_files]
    found.scans_with_set_clock = [time for cluster in own for time in cluster.scans_with_set_clock]
    return found


def _pools(cluster: str, pieces: Sequence[Period], span: Span) -> Iterator[PeriodPool]:
    in_piece = [{p.name: p for p in piece.pools if p.cluster == cluster} for piece in pieces]
    for name in dict.fromkeys(name for pools in in_piece for name in pools):
        own = [pools[name] for pools in in_piece if name in pools]
        basis = min((pool.basis for pool in own), key=BASES.index)
        found = PeriodPool(cluster, name, "unknown", basis, [], [], [], family=own[0].family)
        shortfalls = [short for pool in own for short in pool.shortfalls]
        for piece, pools in zip(pieces, in_piece, strict=True):
            # A tenant has a pool only while it has a node.
            has_family = found.family and any(
                pool.family == found.family for pool in pools.values()
            )
            if name not in pools and (piece.only or not has_family):
                reason = "One of the saved periods does not cover this pool."
                shortfalls.append(
                    Shortfall(piece.start, piece.end, CLAIMS, "unproven", "unknown", reason)
                )
        found.shortfalls = _merged(shortfalls, span)
        found.enforcement = _merged((state for pool in own for state in pool.enforcement), span)
        existed = (part for pool in own for part in pool.existed or () if touches(part, span))
        found.existed = joined((clipped(part, span) for part in existed), SECOND)
        found.nodes = sorted({node for pool in own for node in pool.nodes})
        definitions = (definition for pool in own for definition in pool.definitions)
        found.definitions = [next(run) for _, run in groupby(definitions, attrgetter("config"))]
        for subject, routes in sorted(
            pair for pool in own for pair in pool.approved_holders.items()
        ):
            known = found.approved_holders.get(subject, ())
            found.approved_holders[subject] = list(dict.fromkeys((*known, *routes)))
        yield found


def _episodes(pieces: Sequence[Period], span: Span) -> Iterator[Episode]:
    """One that goes on from an earlier piece stays one."""
    earlier: dict[Hashable, list[Episode]] = defaultdict(list)
    for piece in pieces:
        new = []
        for episode in piece.episodes:
            own = earlier[episode.cluster, episode.key, episode.exception]
            if last := next(
                (
                    e
                    for e in own[::-1]
                    if e.start <= episode.end and episode.start - e.end <= SECOND
                ),
                None,
            ):
                last.ongoing = episode.ongoing if episode.end >= last.end else last.ongoing
                episode.objects = [visit for visit in episode.objects if visit not in last.objects]
                last.absorb(episode)
            else:
                new.append(episode)
        for episode in new:
            earlier[episode.cluster, episode.key, episode.exception].append(episode)
    for episode in (episode for own in earlier.values() for episode in own):
        if episode.start < span[1] + SECOND and episode.end >= span[0]:
            episode.began_before = episode.began_before and episode.start <= span[0] + SECOND
            episode.ongoing = episode.ongoing and episode.end >= span[1]
            yield clip(episode, span)


def clip(episode: Episode, span: Span) -> Episode:
    episode.began_before |= episode.start < span[0]
    episode.ongoing |= episode.end >= span[1] + SECOND
    episode.start, episode.end = clipped((episode.start, episode.end), span)
    visits, episode.objects = episode.objects, []
    for visit in visits:
        if visit.start and visit.end:
            if visit.start >= span[1] + SECOND or visit.end < span[0]:
                continue
            visit.start, visit.end = clipped((visit.start, visit.end), span)
        episode.objects.append(visit)
    return episode


def _stays(pieces: Sequence[Period], span: Span) -> Iterator[Stay]:
    last: dict[Hashable, Stay] = {}
    for piece in pieces:
        own: dict[Hashable, Stay] = {}
        for stay in (s for s in piece.inventory or () if touches((s.start, s.end), span)):
            stay.start, stay.end = clipped((stay.start, stay.end), span)
            key = stay.cluster, stay.pool, stay.node, stay.namespace, stay.name
            if key in last and last[key].start <= stay.end and stay.start - last[key].end <= SECOND:
                lengthen(last[key], stay)
            else:
                own[key] = stay
                yield stay
        last |= own

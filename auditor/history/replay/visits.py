"""The intervals that break a rule, as episodes; and those beside what the scans saw."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from auditor.history.model import Episode, Gap, Visit
from auditor.history.period.sampled import LATEST, PODS_LISTED, Sighting
from auditor.history.replay.judge import followed_rules
from auditor.history.replay.timeline import BrokenRule, Interval, Who
from auditor.kube.refs import Ref
from auditor.policy.rules.catalog import SEVERITIES
from auditor.report.model import VERDICTS
from auditor.util.clock import at

LISTING = timedelta(minutes=15)  # a scan sees the cluster at most this long after its own time


def episodes_of(
    cluster: str, intervals: Iterable[Interval], creators: Mapping[Ref, Who]
) -> list[Episode]:
    episodes: list[Episode] = []
    going: dict[tuple[object, ...], tuple[Episode, dict[object, Visit]]] = {}
    for interval in sorted(intervals, key=lambda other: other.start):
        ended = min(interval.end, interval.life.ended if interval.life else math.inf)
        if interval.void or ended < interval.start:
            continue
        ref = interval.pod.workload if interval.pod else Ref("", "Node", "", interval.node)
        start, end = at(interval.start), at(ended) if ended < math.inf else LATEST
        for broken in interval.broken:
            key = ref, broken.rule.name, broken.pool, broken.exemption is None
            if key not in going or going[key][0].end < start:
                creator = creators.get(ref) or (
                    interval.life.creator if interval.life else interval.by
                )
                episodes.append(_episode(cluster, ref, broken, interval, creator))
                going[key] = episodes[-1], {}
            episode, visits = going[key]
            episode.end = max(episode.end, end)
            episode.severity = min(episode.severity, broken.severity, key=SEVERITIES.index)
            episode.verdicts.update(broken.verdicts)
            if visit := visits.get(interval.life):
                visit.end, visit.node = max(visit.end or end, end), interval.node or None
            elif episode.status == "open" or len(visits) < PODS_LISTED:
                name, kind = (
                    (interval.life.name, "Pod") if interval.life else (interval.node, "Node")
                )
                visits[interval.life] = Visit(
                    name, interval.node or None, kind, start, end, interval.by.user or None
                )
                episode.objects.append(visits[interval.life])
    return episodes


def _episode(
    cluster: str, ref: Ref, broken: BrokenRule, interval: Interval, creator: Who
) -> Episode:
    return Episode(
        cluster,
        broken.pool,
        broken.rule.name,
        "open" if broken.exemption is None else "exempt",
        ref.kind,
        ref.namespace,
        ref.name,
        [],
        at(interval.start),
        at(interval.start),
        broken.severity,
        "auditLog",
        {},
        actor=creator.user or None,
        impersonator=creator.impersonator or None,
        reason=broken.exemption,
    )


def together(
    sighted: Sequence[Sighting],
    logged: Sequence[Episode],
    gaps: Sequence[Gap],
    period: tuple[datetime, datetime],
) -> Iterator[Episode]:
    """A log narrows a scan's episode only if it is whole there, and has it at each of its scans."""
    # A replay knows all that these rules look at. The others also judge templates, and it does not.
    exact = {rule.name for rule in followed_rules("pods on nodes", "nodes")}
    by_key = defaultdict(list)
    for replayed in logged:
        by_key[replayed.key].append(replayed)
    absorbed: set[tuple[object, datetime]] = set()
    for episode, times in sighted:
        same = [e for e in by_key[episode.key] if e.start <= episode.end and e.end >= episode.start]
        doubted = any(gap.start < episode.end and gap.end > episode.start for gap in gaps)
        if not same:
            yield episode
            continue
        within = [time for time in times if period[0] <= time <= period[1]]
        found = (any(e.start - LISTING <= time <= e.end for e in same) for time in within)
        if episode.rule in exact and not doubted and all(found):
            for replayed in same:
                replayed.id = episode.id
            continue
        for replayed in same:
            absorbed.add((replayed.key, replayed.start))
            _absorb(episode, replayed)
        yield episode
    yield from (episode for episode in logged if (episode.key, episode.start) not in absorbed)


def _absorb(episode: Episode, logged: Episode) -> None:
    episode.start, episode.end = min(episode.start, logged.start), max(episode.end, logged.end)
    episode.severity = min(episode.severity, logged.severity, key=SEVERITIES.index)
    for pool, verdict in logged.verdicts.items():
        episode.verdicts[pool] = min(
            episode.verdicts.get(pool, verdict), verdict, key=VERDICTS.index
        )
    if not episode.actor:
        episode.actor, episode.impersonator = logged.actor, logged.impersonator
    named = {visit.name for visit in logged.objects}
    episode.objects = [
        e for e in episode.objects if e.start or e.name not in named
    ] + logged.objects

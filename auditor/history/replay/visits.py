"""The intervals that break a rule, as episodes; and those in a pool, as stays."""

import math
from collections.abc import Iterable, Mapping

from auditor.history.model import Basis, Episode, Span, Stay, Visit
from auditor.history.period.population import lengthen, stay_of
from auditor.history.period.sampled import LATEST, PODS_LISTED
from auditor.history.replay.timeline import BrokenRule, Interval, Who
from auditor.kube.refs import Ref
from auditor.policy.rules.catalog import SEVERITIES
from auditor.util.clock import at


def episodes_of(
    cluster: str, basis: Basis, intervals: Iterable[Interval], creators: Mapping[Ref, Who]
) -> list[Episode]:
    episodes: list[Episode] = []
    going: dict[tuple[object, ...], tuple[Episode, dict[object, Visit]]] = {}
    for interval in sorted(intervals, key=lambda other: other.start):
        if not (times := _times(interval)):
            continue
        ref = interval.pod.workload if interval.pod else Ref("", "Node", "", interval.node)
        start, end = times
        for broken in interval.broken:
            key = ref, broken.rule.name, broken.pool, broken.exemption is None
            if key not in going or going[key][0].end < start:
                creator = creators.get(ref) or (
                    interval.life.creator if interval.life else interval.by
                )
                episodes.append(_episode(cluster, basis, ref, broken, interval, creator))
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


def stays_of(
    cluster: str, inside: Iterable[tuple[Interval, tuple[str, ...]]], creators: Mapping[Ref, Who]
) -> list[Stay]:
    stays: list[Stay] = []
    going: dict[tuple[object, str], Stay] = {}
    for interval, pools in sorted(inside, key=lambda pair: pair[0].start):
        life, shape, times = interval.life, interval.pod, _times(interval)
        if not (life and shape and times):
            continue
        for pool in pools:
            stay = stay_of(cluster, pool, life.name, shape, interval.node, times)
            if (earlier := going.get((life, pool))) and earlier.end >= stay.start:
                lengthen(earlier, stay)
            else:
                stay.creator = (creators.get(shape.workload) or life.creator).user or None
                stays.append(stay)
                going[life, pool] = stay
    return stays


def _times(interval: Interval) -> Span | None:
    ended = min(interval.end, interval.life.ended if interval.life else math.inf)
    if interval.void or ended < interval.start:
        return None
    return at(interval.start), at(ended) if ended < math.inf else LATEST


def _episode(
    cluster: str, basis: Basis, ref: Ref, broken: BrokenRule, interval: Interval, creator: Who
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
        basis,
        {},
        actor=creator.user or None,
        impersonator=creator.impersonator or None,
        reason=broken.exemption,
    )

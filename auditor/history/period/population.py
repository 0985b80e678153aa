"""Every pod that was inside a pool, which is the population that an assessor samples from."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, partial

from auditor.history.model import Episode, Span, Stay
from auditor.history.period.scans import Sample
from auditor.history.records.model import PodShape
from auditor.history.records.state import hosting
from auditor.history.replay.configs import anchors_of
from auditor.policy.rules.names import POD_RULE
from auditor.util.errors import InputError


def stay_of(cluster: str, pool: str, name: str, shape: PodShape, node: str, times: Span) -> Stay:
    workload, runs = shape.workload, (tuple(filter(None, shape.images)), shape.host_access)
    about = shape.namespace, name, workload.kind, workload.name, shape.service_account
    return Stay(cluster, pool, node, *about, *times, *runs)


def lengthen(stay: Stay, later: Stay) -> None:
    stay.end = max(stay.end, later.end)
    stay.creator = stay.creator or later.creator
    if (stay.images, stay.host_access) != (later.images, later.host_access):
        stay.images = tuple(dict.fromkeys((*stay.images, *later.images)))
        stay.host_access = tuple(dict.fromkeys((*stay.host_access, *later.host_access)))


def scanned_stays(cluster: str, samples: Sequence[Sample], period: Span) -> list[Stay]:
    within = [
        s for s in samples if s.stateful and s.record.config and period[0] <= s.time <= period[1]
    ]
    stays: list[Stay] = []
    going: dict[tuple[object, ...], Stay] = {}
    for sample, config, *_ in anchors_of(within):
        before, going, pools_of = going, {}, cache(partial(hosting, config))
        with suppress(InputError):  # the period has a gap for it
            state, times = sample.state(), (sample.time, sample.time)
            for key, (shape, node) in state.pods.items():
                for pool in sorted(pools_of(state.nodes.get(node))):
                    stay = stay_of(cluster, pool, key[1], shape, node, times)
                    if earlier := before.get((key, node, pool)):
                        lengthen(earlier, stay)
                    else:
                        stays.append(stay)
                    going[key, node, pool] = earlier or stay
    return stays


def mark_standings(stays: Iterable[Stay], episodes: Iterable[Episode]) -> None:
    by_name = defaultdict(list)
    for episode in (episode for episode in episodes if episode.rule == POD_RULE):
        for visit in episode.objects:
            by_name[episode.namespace, "Pod", visit.name].append(episode)
        by_name[episode.namespace, episode.kind, episode.name].append(episode)
    for stay in stays:
        own = by_name.get((stay.namespace, stay.kind, stay.workload), [])
        statuses = {
            episode.status
            for episode in (*own, *by_name.get((stay.namespace, "Pod", stay.name), ()))
            if episode.pool == stay.pool and episode.start <= stay.end and episode.end >= stay.start
        }
        if statuses:
            stay.standing = "unauthorized" if "open" in statuses else "exempt"

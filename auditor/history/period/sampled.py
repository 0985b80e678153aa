"""What scans alone say of a period: episodes, changes and gaps."""

import statistics
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from auditor.history.model import Change, ChangeKind, Episode, Gap, Span, Visit
from auditor.history.period.config_changes import config_changes
from auditor.history.period.scans import Damage, Sample, Scans
from auditor.history.records.model import RecordedFinding, ScanRecord
from auditor.policy.rules.catalog import SEVERITIES
from auditor.report.model import VERDICTS

EARLIEST, LATEST = (
    datetime.fromisoformat("0001-01-02T00Z"),
    datetime.fromisoformat("9999-01-01T00Z"),
)
PODS_LISTED = 100
_SHORTEST_GAP = timedelta(minutes=15)  # so that a few scans by hand set no pace
_LONGEST_GAP = timedelta(hours=72)


class Sighting(NamedTuple):
    episode: Episode
    times: list[datetime]  # of the scans that had its finding

    def touches(self, start: datetime, end: datetime) -> bool:
        """The clean scans that bound it are not part of it."""
        bounded = self.episode.start < end and self.episode.end > start
        return bounded or any(start <= time <= end for time in self.times)


def usual_max_gap(samples: Sequence[Sample]) -> timedelta:
    pauses = [b.time - a.time for a, b in pairwise(samples) if b.time > a.time]
    return min(max(3 * statistics.median_low(pauses or [timedelta()]), _SHORTEST_GAP), _LONGEST_GAP)


def around(times: Sequence[datetime], time: datetime) -> tuple[datetime, datetime]:
    """The scans before and after a time. Where there is none, that time itself."""
    before, after = bisect_left(times, time), bisect_right(times, time)
    return times[before - 1] if before else time, times[after] if after < len(times) else time


def unscanned(scans: Scans, span: Span, max_gap: timedelta) -> Iterator[Gap]:
    """The times for which a scan failed or never ran. A whole replay bridges them."""
    (start, end), edges = span, _edges(scans, span)
    for before, after in pairwise(edges):
        if after - before > max_gap and before < end and after > start:
            yield Gap(scans.cluster, before, after, "no scan")
    incomplete = (s.record for s in scans.samples if not (s.record.complete or s.misdated_as))
    causes = [
        Damage(record.time, f"a scan was incomplete: {record.cause}") for record in incomplete
    ]
    yield from _around_each(scans, span, causes)


def lasting_gaps(scans: Scans, span: Span, *, needs_a_scan: bool) -> Iterator[Gap]:
    if needs_a_scan and not any(span[0] <= sample.time <= span[1] for sample in scans.samples):
        yield Gap(scans.cluster, *span, "no scan")
    yield from _around_each(scans, span, scans.damage)


def _edges(scans: Scans, span: Span) -> list[datetime]:
    times = [sample.time for sample in scans.samples if not sample.misdated_as]
    return sorted({*times, min(span[0], times[0]), max(span[1], times[-1])}) if times else []


def _around_each(scans: Scans, span: Span, causes: Sequence[Damage]) -> Iterator[Gap]:
    (start, end), edges = span, _edges(scans, span)
    first = scans.samples[0].time if scans.samples else LATEST
    for time, reason, widens_period in causes:
        before, after = around(edges, time) if time else (EARLIEST, first)
        if (widens_period and before < end and after > start) or start <= (time or after) <= end:
            yield Gap(scans.cluster, before, after, reason)


def sightings(samples: Sequence[Sample]) -> list[Sighting]:
    """Each runs from the last scan that could have seen its finding, and did not, to the next."""
    found: list[Sighting] = []
    going: dict[tuple[str, ...], tuple[Sighting, RecordedFinding]] = {}
    with_pods: set[tuple[str, ...]] = set()  # those that a scan with pods has seen
    clean: dict[bool, datetime] = {}  # the last complete scan, and the last such with pods
    for sample in samples:
        record, present = sample.record, set()
        for finding in record.findings:
            key: tuple[str, ...] = finding.id, finding.status
            present.add(key)
            sighting, last = going.get(key) or (None, None)
            if last is not finding:
                start = clean.get(sample.saw_pods)
                if sighting and last and last.bears_on != finding.bears_on and record.complete:
                    sighting.episode.end, sighting = record.time, None
                if sighting is None:
                    found.append(
                        sighting := Sighting(
                            episode_of(record.cluster, finding, start or samples[0].time), []
                        )
                    )
                    sighting.episode.began_before = start is None
                widen(sighting.episode, finding)
                going[key] = sighting, finding
            going[key][0].times.append(record.time)
        with_pods |= present if sample.saw_pods else set()
        if record.complete:
            for key in going.keys() - present - (set() if sample.saw_pods else with_pods):
                going.pop(key)[0].episode.end = record.time
                with_pods.discard(key)
            clean |= dict.fromkeys({False, sample.saw_pods}, record.time)
    for episode, times in found:
        episode.first_seen, episode.last_seen = times[0], times[-1]
    return found


def episode_of(cluster: str, f: RecordedFinding, start: datetime) -> Episode:
    about = f.pool, f.rule, f.status, f.kind, f.namespace, f.name
    episode = Episode(cluster, *about, [], start, LATEST, f.severity, "scans", {})
    episode.reason, episode.id, episode.claim = f.reason or None, f.id, f.claim
    if f.kind == "Node":
        episode.objects.append(Visit(f.name, f.name, "Node"))
    return episode


def widen(episode: Episode, finding: RecordedFinding) -> None:
    episode.severity = min(episode.severity, finding.severity, key=SEVERITIES.index)
    for pool, verdict in finding.bears_on:
        episode.verdicts[pool] = min(
            episode.verdicts.get(pool, verdict), verdict, key=VERDICTS.index
        )
    if len(episode.objects) < PODS_LISTED:
        have = {(visit.name, visit.node or "") for visit in episode.objects}
        episode.objects += (
            Visit(n, node or None) for n, node in finding.pods if (n, node) not in have
        )


def moved(node: str, pool: str, *, joined: bool) -> str:
    return f"{node} {'joined' if joined else 'left'} pool {pool}"


def changes(samples: Sequence[Sample]) -> Iterator[Change]:
    for earlier, sample in pairwise(samples):
        if dated := sample.misdated_as:
            message = (
                f"A scan that is dated {dated:%Y-%m-%d %H:%M} UTC ran at about this time, "
                "according to the order of the records"
            )
            yield Change(
                sample.record.cluster, sample.time, message, None, "cluster", since=earlier.time
            )
    complete = [sample.record for sample in samples if sample.record.complete]
    configured = [sample.record for sample in samples if sample.record.config]
    for records, compare in ((complete, _of_pools), (configured, _of_config)):
        for before, after in pairwise(records):
            for kind, pool, message in compare(before, after):
                yield Change(after.cluster, after.time, message, None, kind, pool, before.time)


_Said = tuple[ChangeKind, str | None, str]


def _of_pools(before: ScanRecord, after: ScanRecord) -> Iterator[_Said]:
    if before.cluster_uid and after.cluster_uid not in ("", before.cluster_uid):
        yield "cluster", None, "Another cluster was scanned under this name: its uid has changed"
    if before.pools == after.pools:
        return
    old, new = ({pool.name: pool for pool in record.pools} for record in (before, after))
    for name in old | new:
        had, has = (set(pools[name].nodes if name in pools else ()) for pools in (old, new))
        for node in sorted(had ^ has):
            yield "membership", name, moved(node, name, joined=node in has)
    was, now = ({p.family or p.name: p.enforcement for p in pools.values()} for pools in (old, new))
    yield from (("enforcement", pool, message) for pool, message in switches(was, now))


def switches(
    before: Mapping[str, str], after: Mapping[str, str]
) -> Iterator[tuple[str | None, str]]:
    """One sentence for the pools whose enforcement changed alike, with the pool if it is one."""
    alike = defaultdict(list)
    for name in (name for name in after if before.get(name, after[name]) != after[name]):
        alike[before[name], after[name]].append(name)
    for (was, now), names in alike.items():
        pool = names[0] if len(names) == 1 else None
        whose = (
            f"pool {pool}"
            if pool
            else f"{'all ' if len(names) == len(after) else ''}{len(names):,} pools"
        )
        yield pool, f"The enforcement of {whose} went from {was} to {now}"


def _of_config(before: ScanRecord, after: ScanRecord) -> Iterator[_Said]:
    if before.config is not after.config:
        for pool, message in config_changes(before.config or {}, after.config or {}):
            yield "config", pool, message

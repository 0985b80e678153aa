"""What scans alone say of a period: episodes, changes and gaps."""

import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from auditor.history.model import Change, ChangeKind, Episode, Gap, Visit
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


class Sighting(NamedTuple):
    episode: Episode
    times: list[datetime]  # of the scans that had its finding

    def touches(self, start: datetime, end: datetime) -> bool:
        """The clean scans that bound it are not part of it."""
        bounded = self.episode.start < end and self.episode.end > start
        return bounded or any(start <= time <= end for time in self.times)


def usual_max_gap(samples: Sequence[Sample]) -> timedelta:
    pauses = [b.time - a.time for a, b in pairwise(samples) if b.time > a.time]
    return max(3 * statistics.median_low(pauses or [timedelta()]), _SHORTEST_GAP)


def around(times: Sequence[datetime], time: datetime) -> tuple[datetime, datetime]:
    """The scans before and after a time. Where there is none, that time itself."""
    before, after = bisect_left(times, time), bisect_right(times, time)
    return times[before - 1] if before else time, times[after] if after < len(times) else time


def gaps(scans: Scans, start: datetime, end: datetime, max_gap: timedelta) -> Iterator[Gap]:
    times = [sample.time for sample in scans.samples]
    if not times or end < times[0] or start > times[-1]:
        yield Gap(scans.cluster, start, end, "no scan")
    edges = sorted({*times, min(start, times[0]), max(end, times[-1])}) if times else []
    for before, after in pairwise(edges):
        if after - before > max_gap and before < end and after > start:
            yield Gap(scans.cluster, before, after, "no scan")
    incomplete = (sample.record for sample in scans.samples if not sample.record.complete)
    causes = [
        Damage(record.time, f"a scan was incomplete: {record.cause}") for record in incomplete
    ]
    for time, reason in (*causes, *scans.damage):
        before, after = around(edges, time) if time else (EARLIEST, times[0] if times else LATEST)
        if (before < end and after > start) or start <= (time or after) <= end:
            yield Gap(scans.cluster, before, after, reason)


def sightings(samples: Sequence[Sample]) -> list[Sighting]:
    """Each runs from the last complete scan without its finding to the next."""
    found: list[Sighting] = []
    going: dict[tuple[str, ...], tuple[Sighting, RecordedFinding]] = {}
    clean: datetime | None = None
    for record in (sample.record for sample in samples):
        present: set[tuple[str, ...]] = set()
        for finding in record.findings:
            key: tuple[str, ...] = finding.id, finding.status
            present.add(key)
            sighting, last = going.get(key) or (None, None)
            if last is not finding:
                start = clean or samples[0].time
                if sighting and last and last.bears_on != finding.bears_on and record.complete:
                    sighting.episode.end, sighting.episode.ongoing = record.time, False
                    sighting = None
                if sighting is None:
                    found.append(sighting := Sighting(_episode(record, finding, start), []))
                _widen(sighting.episode, finding)
                going[key] = sighting, finding
            going[key][0].times.append(record.time)
        if record.complete:
            for key in going.keys() - present:
                episode = going.pop(key)[0].episode
                episode.end, episode.ongoing = record.time, False
            clean = record.time
    return found


def _episode(record: ScanRecord, f: RecordedFinding, start: datetime) -> Episode:
    about = f.pool, f.rule, f.status, f.kind, f.namespace, f.name
    episode = Episode(record.cluster, *about, [], start, LATEST, f.severity, "scans", {})
    episode.ongoing, episode.reason, episode.id = True, f.reason or None, f.id
    if f.kind == "Node":
        episode.objects.append(Visit(f.name, f.name, "Node"))
    return episode


def _widen(episode: Episode, finding: RecordedFinding) -> None:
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
        if name in old and name in new and old[name].enforcement != new[name].enforcement:
            how = f"from {old[name].enforcement} to {new[name].enforcement}"
            yield "enforcement", name, f"The enforcement of pool {name} went {how}"


def _of_config(before: ScanRecord, after: ScanRecord) -> Iterator[_Said]:
    if before.config is not after.config:
        for pool, message in config_changes(before.config or {}, after.config or {}):
            yield "config", pool, message

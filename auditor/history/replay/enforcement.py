"""Whether each pool's policies denied, between the scans."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple, cast

from auditor.admission.drift import Enforcement, drift
from auditor.history.events import Hole
from auditor.history.model import Basis, Change, ChangeKind, Episode
from auditor.history.period.sampled import LATEST, switches
from auditor.history.records.model import PolicyShape
from auditor.history.records.objects import as_record, topic_of
from auditor.history.replay.configs import Anchor, Configs
from auditor.history.replay.objects import ObjectHistory, Version
from auditor.history.replay.timeline import NOBODY, Who
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds import admission
from auditor.inventory.kinds.admission import AdmissionObject
from auditor.policy.config.model import Config
from auditor.policy.rules.catalog import builtin
from auditor.policy.rules.names import ENFORCEMENT_RULE
from auditor.util.clock import at
from auditor.util.words import count

Policies = Mapping[str, object]  # their shapes, by key
ByPool = Mapping[str, Enforcement]  # a member has that of its family
_BURST = 10.0  # seconds between the writes of one command
_LISTED = {kind.listing: "" for kind in admission.KINDS if kind.listing}


class Stage(NamedTuple):
    """It lasts until the next."""

    start: float
    enforcement: ByPool
    who: Who
    config: Config


class _Write(NamedTuple):
    time: float
    key: str
    shape: object  # None for a deletion
    who: Who


class _Scanned(NamedTuple):
    time: float
    policies: Policies | None  # None if its record lacks them
    config: Config
    enforcement: ByPool


class EnforcementOverTime:
    def __init__(
        self,
        objects: ObjectHistory,
        scans: Sequence[tuple[Anchor, Policies | None]],
        configs: Configs,
    ) -> None:
        self._configs = configs
        self._writes = sorted(_writes(objects.versions), key=lambda write: write.time)
        self._scans = [
            _Scanned(anchor.began, policies, anchor.config, by_pool)
            for anchor, policies in scans
            if not configs.is_outdated(anchor)
            for by_pool in [{p.family or p.name: p.enforcement for p in anchor.sample.record.pools}]
        ]
        self._times = [scan.time for scan in self._scans]
        self._holes = list(map(self._until_a_scan, objects.holes("enforcement")))
        self.stages = list(self._stages()) if self._scans else []

    def episodes(self, cluster: str, basis: Basis) -> Iterator[Episode]:
        """For each time in which a pool that should be enforced was seen not to be."""
        rule = next(rule for rule in builtin().rules if rule.name == ENFORCEMENT_RULE)
        ends = [at(stage.start) for stage in self.stages[1:]] + [LATEST]
        for is_open, run in groupby(
            zip(self.stages, ends, strict=False), lambda pair: bool(_lacking(pair[0]))
        ):
            if not is_open:
                continue
            own = list(run)
            (first, _), required = own[0], [s for s, _ in own if s.config.admission.required]
            severity = first.config.severity(rule.name) or ("high" if required else rule.severity)
            about = "AdmissionMirror", "", "taint-auditor"
            episode = Episode(
                cluster,
                None,
                rule.name,
                "open",
                *about,
                [],
                at(first.start),
                own[-1][1],
                severity,
                basis,
                {},
            )
            episode.verdicts = {name: "exposed" for stage in required for name in _lacking(stage)}
            episode.actor, episode.impersonator = (
                first.who.user or None,
                first.who.impersonator or None,
            )
            episode.began_before = first is self.stages[0]
            yield episode

    def changes(self, cluster: str) -> Iterator[Change]:
        """One line for all the writes of one command."""
        starts = [stage.start for stage in self.stages]
        for burst in _bursts(write for write in self._writes if starts and write.time > starts[0]):
            first, who = burst[0], burst[0].who
            before = self.stages[bisect_right(starts, math.nextafter(first.time, 0)) - 1]
            after = self.stages[bisect_right(starts, burst[-1].time) - 1]
            verb = "deleted" if first.shape is None else "changed"
            objects = count(len({write.key for write in burst}), "object")
            switched = list(switches(before.enforcement, after.enforcement))
            kind: ChangeKind = "enforcement" if switched else "policy"
            for pool, message in switched or [
                (None, f"The admission policies had {objects} {verb}")
            ]:
                change = Change(cluster, at(first.time), message, who.user or None, kind, pool)
                change.impersonator = who.impersonator or None
                yield change

    def _until_a_scan(self, hole: Hole) -> Hole:
        """A hole of no length is a write that cannot be followed."""
        later = self._times[bisect_right(self._times, hole.end) :]
        end = hole.end if hole.end > hole.start else next(iter(later), math.inf)
        return hole._replace(end=end)

    def _stages(self) -> Iterator[Stage]:
        first, by_time = self._times[0], defaultdict(list)
        for write in self._writes:
            by_time[max(write.time, first)].append(write)
        edges = (time for hole in self._holes for time in (hole.start, hole.end))
        times = {*by_time, *self._times, *edges, *(time for time, _ in self._configs.switches)}
        policies: dict[str, object] = {}
        last = None
        for time in sorted(time for time in times if first <= time < math.inf):
            writes = by_time.get(time, ())
            who = writes[-1].who if writes else NOBODY
            changed = policies | {write.key: write.shape for write in writes}
            policies = {key: shape for key, shape in changed.items() if shape}
            stage = Stage(time, self._enforcement(time, policies), who, self._configs.at(time))
            if not last or (stage.enforcement, stage.config) != (last.enforcement, last.config):
                yield (last := stage)

    def _enforcement(self, time: float, policies: Policies) -> ByPool:
        """A scan's own answer counts, since its release may have rendered other policies."""
        number, config = bisect_right(self._times, time), self._configs.at(time)
        before, after = self._scans[number - 1], self._scans[min(number, len(self._scans) - 1)]
        if any(hole.start <= time < hole.end for hole in self._holes):
            return dict.fromkeys(before.enforcement, "unknown")
        if before.policies is None:
            return before.enforcement
        for scan in (before, after):
            if scan.config is config and scan.policies == policies:
                return scan.enforcement
        old, new = before.policies, after.policies or {}
        keys = {*policies, *old, *new}
        # Half-way through a rollout, each object is of the one rendering or of the other.
        is_between = all(policies.get(key) in (old.get(key), new.get(key)) for key in keys)
        kept = {
            name: own
            for name, own in after.enforcement.items()
            if before.enforcement.get(name, own) == own
        }
        if is_between and kept == after.enforcement:
            return kept
        return _drift(policies, config)


def _drift(policies: Policies, config: Config) -> ByPool:
    records = [as_record(key, cast(PolicyShape, shape)) for key, shape in policies.items()]
    found = drift(Inventory(live=True, listed=_LISTED, others={AdmissionObject: records}), config)
    return {pool.name: found.enforcement(pool) if found else "unknown" for pool in config.declared}


def _lacking(stage: Stage) -> list[str]:
    wanted = (pool.name for pool in stage.config.declared if pool.admission == "deny")
    return [name for name in wanted if stage.enforcement.get(name) in ("warn", "off", "drifted")]


def _writes(versions: Iterable[Version]) -> Iterator[_Write]:
    own = [version for version in versions if topic_of(version.key) == "enforcement"]
    replaced = {(version.key, version.start) for version in own}
    for version in own:
        yield _Write(version.start, version.key, version.shape, version.by)
        if version.end < math.inf and (version.key, version.end) not in replaced:
            yield _Write(version.end, version.key, None, version.ended_by)


def _bursts(writes: Iterable[_Write]) -> Iterator[list[_Write]]:
    """Pruning belongs to the apply before it. A deletion that comes first stands alone."""
    burst: list[_Write] = []
    for write in writes:
        if burst and (
            write.who != burst[0].who
            or write.time - burst[-1].time > _BURST
            or (write.shape is not None and burst[-1].shape is None)
            or (write.shape is None and any(earlier.key == write.key for earlier in burst))
        ):
            yield burst
            burst = []
        burst.append(write)
    yield from [burst] if burst else []

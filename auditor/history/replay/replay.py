"""Replaying a source's events from one scan to the next, under the config that was in force."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from itertools import pairwise

from auditor.history.events import Hole, Source
from auditor.history.model import Basis, Change, Episode, Gap, Span, Stay, Visit
from auditor.history.period.scans import Sample
from auditor.history.records.objects import topic_of
from auditor.history.records.state import selected_labels
from auditor.history.replay.access import access_over_time, scanned_objects
from auditor.history.replay.clocks import skew_reason
from auditor.history.replay.configs import Anchor, Configs, anchors_of
from auditor.history.replay.deeds import Deed, Deeds, UnapprovedDeed
from auditor.history.replay.enforcement import EnforcementOverTime, Policies, Stage
from auditor.history.replay.follow import POLICY, SKEW, Doubt, EventHandler
from auditor.history.replay.judge import judge_intervals
from auditor.history.replay.node_pools import NodePools
from auditor.history.replay.reconcile import Reconciler
from auditor.history.replay.timeline import Interval, Timeline
from auditor.history.replay.visits import episodes_of, stays_of
from auditor.inventory.inventory import Progress
from auditor.policy.config.model import Config
from auditor.scan.judge import Judge
from auditor.scan.judgement import JudgeOptions
from auditor.util.clock import at
from auditor.util.errors import InputError
from auditor.util.words import some

_JUDGED_AT_ONCE = 20_000  # intervals
_NO_START = (
    "no scan before this time kept the nodes and pods that a replay starts from: scan the cluster, "
    "or a dump of both, with --history"
)
_NO_RBAC = (
    f"The audit log does not show RBAC and namespaces: log their writes and lists, as {POLICY} does"
)
_NO_RBAC_KEPT = "No scan before this time kept the cluster's RBAC"


@dataclass(frozen=True)
class Replayed:
    basis: Basis
    episodes: list[Episode]
    changes: list[Change]
    gaps: list[Gap]
    unbelieved: list[Gap]  # those that no other source can fill, since they are about a sender
    access_holes: list[Hole]  # in which access could not be followed
    unreviewed: dict[str, list[Hole]]  # by pool, when someone held a route that no list reviews
    enforcement: list[Stage]
    deeds: list[UnapprovedDeed]
    outdated: set[datetime]  # the scans whose config had been replaced
    stays: list[Stay]


def anchors_around(samples: Sequence[Sample], period: Span) -> list[Anchor]:
    """From the last scan before the period to the first after it."""
    start, end = period
    usable = [sample for sample in samples if sample.stateful and sample.record.config]
    # Scans are dated to the second, so several may be the last before the period.
    opening = max((sample.time for sample in usable if sample.time <= start), default=start)
    first = next((n for n, sample in enumerate(usable) if sample.time >= opening), 0)
    last = next((n for n, sample in enumerate(usable) if sample.time > end), len(usable) - 1)
    return anchors_of(usable[first : last + 1])


class Replay:
    def __init__(
        self,
        cluster: str,
        source: Source,
        anchors: Sequence[Anchor],
        controllers: Sequence[str],
        *,
        keeps_stays: bool,
    ) -> None:
        """`controllers` are more users whose owner references are believed."""
        self._cluster, self._source, self._anchors = cluster, source, anchors
        self._controllers, self._holes = controllers, list(source.holes)
        self._configs = Configs(anchors, source.applied)
        self._timeline, self._deeds = Timeline(), Deeds(self._configs)
        self._handler = EventHandler(cluster, self._timeline, self._deeds)
        self._handler.objects.is_checked = source.is_checked_by_scans
        self._engines = ExitStack()
        self._judge: Judge | None = None
        self._today = date.min
        self._kept: list[Interval] = []  # those that break a rule
        self._inside: list[tuple[Interval, tuple[str, ...]]] | None = [] if keeps_stays else None
        self._scans: list[tuple[Anchor, Policies | None]] = []  # that the timeline was held to
        self._labels: set[str] = set()  # that the last of them kept
        self._racing: list[Anchor] = []  # the scans that have begun, and are yet to be compared

    def run(self, period: Span, show: Progress) -> Replayed:
        start, end = (moment.timestamp() for moment in period)
        last = max([end + 1, *(anchor.ended + SKEW for anchor in self._anchors[-1:])])
        with self._engines:
            self._follow(last, show)
        cluster, basis, handler = self._cluster, self._source.basis, self._handler
        first = self._scans[0][0].began if self._scans else math.inf
        access = access_over_time(cluster, basis, handler.objects, self._configs, (first, last))
        enforcement = EnforcementOverTime(handler.objects, self._scans, self._configs)
        self._add_policy_deeds()
        of_pods = episodes_of(cluster, basis, self._kept, handler.creators)
        seen = (
            e for e in handler.seen.episodes if not self._configs.was_outdated(e.start.timestamp())
        )
        skew = skew_reason(self._anchors, self._source.listed.get("runtimeclasses", ()))
        return Replayed(
            basis,
            [*of_pods, *seen, *access.episodes, *enforcement.episodes(cluster, basis)],
            [*handler.changes, *enforcement.changes(cluster)],
            list(self._gaps(self._doubted(start, end), start, end, skew)),
            list(self._gaps(self._unbelieved(), start, end, skew)),
            list(self._access_holes(start)),
            access.unreviewed,
            enforcement.stages,
            [found for found in self._deeds.unapproved() if start <= found.deed.time < end + 1],
            {anchor.sample.time for anchor in self._anchors if self._configs.is_outdated(anchor)},
            stays_of(cluster, self._inside or (), handler.creators),
        )

    def _follow(self, end: float, show: Progress) -> None:
        steps: list[tuple[float, Callable[[], None]]] = [
            (since, partial(self._switch, since, config))
            for since, config in self._configs.switches
        ]
        for anchor in self._anchors:
            steps.append((anchor.began, partial(self._begin, anchor)))
            steps.append((anchor.ended + SKEW, partial(self._check, anchor)))
        for day in _expiries([config for _, config in self._configs.switches]):
            steps.append((_midnight(day), partial(self._start_of_day, day)))
        steps = sorted((step for step in steps if step[0] <= end), key=lambda step: step[0])[::-1]
        for number, event in enumerate(self._source.events() if self._anchors else ()):
            if event.time > end:
                break
            while steps and steps[-1][0] <= event.time:
                steps.pop()[1]()
            self._handler.follow(event)
            if len(self._timeline.unjudged) > _JUDGED_AT_ONCE:
                self._flush()
                oldest = min([event.time, *(anchor.began for anchor in self._racing)])
                self._timeline.forget_pods(oldest - 2 * SKEW)
            if number % _JUDGED_AT_ONCE == 0:
                show(f"Replaying {at(event.time):%Y-%m-%d %H:%M}")
        while steps:
            steps.pop()[1]()
        self._handler.settle(math.inf)
        waiting = (host.unexplained() for host in self._timeline.hosts.values())
        self._handler.doubts += (Doubt(*doubt) for doubt in waiting if doubt)
        self._flush()

    def _gaps(self, holes: Iterable[Hole], start: float, end: float, skew: str) -> Iterator[Gap]:
        for since, until, reason in holes:
            if since < end + 1 and until > start:
                cause = skew if skew and reason != _NO_START else reason
                yield Gap(self._cluster, at(max(since, start)), at(min(until, end + 1)), cause)

    def _doubted(self, start: float, end: float) -> Iterator[Hole]:
        """What a source leaves open stays so until a scan shows the cluster again."""
        times = [anchor.began for anchor, _ in self._scans]
        first = times[0] if times else math.inf
        if not times or self._scans[0][0].sample.time.timestamp() > start:
            yield Hole(start, first, _NO_START)
        doubted = self._handler.doubts if self._source.is_checked_by_scans else ()
        doubts = (Hole(doubt.time, doubt.time, doubt.reason) for doubt in doubted)
        for since, until, reason in (*self._holes, *doubts):
            # Scans are dated to the second, so a log may start or end that much inside them.
            edge = until <= first + 1 if since == -math.inf else until == math.inf and since >= end
            if until >= first and not edge:
                later = times[bisect_right(times, until) :]
                yield Hole(max(since, first), later[0] if later else math.inf, reason)

    def _unbelieved(self) -> Iterator[Hole]:
        for interval in self._kept:
            if interval.unproven_by and interval.life and interval.pod:
                reason = (
                    f"{interval.unproven_by} made a pod that is exempt only as one of "
                    f"{interval.pod.workload}: if that user is a controller, name it with "
                    "--controller"
                )
                yield Hole(interval.start, min(interval.end, interval.life.ended), reason)

    def _access_holes(self, start: float) -> Iterator[Hole]:
        """A quiet time has no writes, so the scans' own lists show that the log would have them."""
        objects, listed = self._handler.objects, self._source.listed
        yield from objects.holes("access")
        scans = [anchor for anchor, _ in self._scans]
        if (known := objects.known_since.get("access", math.inf)) > (
            scans[0].began if scans else start
        ):
            yield Hole(start, known, _NO_RBAC_KEPT)
        if not self._source.is_checked_by_scans:
            return
        signs = listed.get("clusterrolebindings", ()), listed.get("namespaces", ())
        if not signs[0]:  # a provider may log no reads
            has_writes = any(kind.endswith(("Role", "RoleBinding")) for kind in objects.has_written)
            yield from () if has_writes else [Hole(start, math.inf, _NO_RBAC)]
            return
        for before, after in list(pairwise(scans)) or zip(scans, scans, strict=True):
            since, until = before.began - SKEW, after.ended + SKEW
            if any(bisect_left(own, since) == bisect_right(own, until) for own in signs):
                yield Hole(before.began, after.began, _NO_RBAC)

    def _add_policy_deeds(self) -> None:
        """They count for each pool that the config of that time has."""
        for version in self._handler.objects.versions:
            if topic_of(version.key) == "enforcement":
                what = Visit(version.key.rpartition("/")[2], None, version.key.partition("/")[0])
                for moment, who in ((version.start, version.by), (version.end, version.ended_by)):
                    for pool in self._configs.at(moment).declared if who.user else ():
                        self._deeds.add(Deed(moment, who, "policy", pool.name, what))

    def _switch(self, since: float, config: Config) -> None:
        self._flush()
        self._engines.close()
        self._judge = self._engines.enter_context(Judge(config, JudgeOptions()))
        self._today = at(since).date()
        self._handler.pools = NodePools(config)
        self._timeline.renew(since)

    def _begin(self, anchor: Anchor) -> None:
        self._handler.seen.end_all(math.nextafter(anchor.began, math.inf))
        if self._scans:
            self._racing.append(anchor)
        else:
            self._reconcile(anchor, racing=math.inf, whole=False)
            self._handler.settle(anchor.began)
            self._handler.doubts.clear()

    def _check(self, anchor: Anchor) -> None:
        if not any(other is anchor for other in self._racing):
            return
        self._racing = [other for other in self._racing if other is not anchor]
        began, since = anchor.began, self._scans[-1][0].began
        self._handler.settle(began)
        doubted = any(doubt.time >= since for doubt in self._handler.doubts[-100:])
        has_hole = any(hole.end > since + 1 and hole.start < began for hole in self._holes)
        whole = self._source.is_checked_by_scans and not (doubted or has_hole)
        if (found := self._reconcile(anchor, began - SKEW, whole)) and whole:
            reason = (
                f"the audit log disagrees with the next scan about {some(sorted(found))}: give "
                f"every API server's files, and log all that {POLICY} does"
            )
            self._holes.append(Hole(since, math.nextafter(began, 0), reason))
        self._flush()
        self._timeline.forget(min([began, *(other.began for other in self._racing)]) - SKEW)

    def _reconcile(self, anchor: Anchor, racing: float, whole: bool) -> list[str]:
        began, labels, handler = anchor.began, selected_labels(anchor.config), self._handler
        try:
            state = anchor.sample.state()
        except InputError as error:
            reason = f"a scan's record cannot be replayed from: {error}"
            self._holes.append(Hole(began, began, reason))
            return []
        if not self._source.is_checked_by_scans:  # it tells of a node's pods when that joins a pool
            state = replace(state, counts={})
        policies = {k: shape for k, shape in state.objects.items() if topic_of(k) == "enforcement"}
        self._scans.append((anchor, policies if "enforcement" in state.topics else None))
        shared, self._labels = labels & self._labels, labels
        pools = handler.pools if handler.pools.config is anchor.config else NodePools(anchor.config)
        handler.objects.hold_to(scanned_objects(state, pools), state.topics, began, racing)
        timeline, doubts = self._timeline, handler.doubts
        return Reconciler(
            timeline, state, began, racing, pools, shared, whole, doubts
        ).disagreements()

    def _start_of_day(self, day: date) -> None:
        """An exemption has expired."""
        if self._judge and day > self._today:
            self._flush()
            self._today = day
            self._timeline.renew(_midnight(day))

    def _flush(self) -> None:
        timeline = self._timeline
        intervals = [interval for interval in timeline.unjudged if not interval.void]
        timeline.unjudged = []
        if not (self._judge and self._scans and intervals):
            return
        nodes = ((name, host.interval.node_shape) for name, host in timeline.hosts.items())
        judge_intervals(self._judge, intervals, nodes, self._today, self._controllers)
        for interval in intervals:
            if interval.broken or interval.unproven_by:
                self._kept.append(interval)
            if interval.pod and (pools := self._handler.pools.hosting(interval.node_shape)):
                self._deeds.placed(interval, pools)
                if self._inside is not None:
                    self._inside.append((interval, pools))


def _midnight(day: date) -> float:
    return datetime.combine(day, time(), UTC).timestamp()


def _expiries(configs: Sequence[Config]) -> set[date]:
    last_days = {exemption.expires for config in configs for exemption in config.exemptions}
    return {day + timedelta(days=1) for day in last_days if day and day < date.max}

"""Replaying a log from one scan to the next, under the config that was in force."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, partial
from typing import NamedTuple

import msgspec

from auditor.history.auditlog.bodies import Kept
from auditor.history.auditlog.coverage import Hole, holes
from auditor.history.auditlog.log import Log
from auditor.history.model import Change, Episode, Gap, LogRead
from auditor.history.period.scans import Sample
from auditor.history.records.state import lists_images, selected_labels
from auditor.history.replay.follow import POLICY, SKEW, EventHandler
from auditor.history.replay.judge import judge_intervals
from auditor.history.replay.node_pools import NodePools
from auditor.history.replay.reconcile import Reconciler
from auditor.history.replay.timeline import Interval, Timeline
from auditor.history.replay.visits import episodes_of
from auditor.inventory.inventory import Progress
from auditor.policy.config.load import parse_config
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


@dataclass(frozen=True)
class LogOptions:
    paths: Sequence[str]
    controllers: Sequence[str] = ()  # more users whose owner references are believed
    max_silence: float | None = None  # seconds


class Replayed(NamedTuple):
    episodes: list[Episode]
    changes: list[Change]
    gaps: list[Gap]
    log: LogRead


def replay(
    cluster: str,
    samples: Sequence[Sample],
    period: tuple[datetime, datetime],
    options: LogOptions,
    show: Progress,
) -> Replayed:
    start, end = period
    anchors = [sample for sample in samples if sample.stateful and sample.record.config]
    # Scans are dated to the second, so several may be the last before the period.
    opening = max((sample.time for sample in anchors if sample.time <= start), default=start)
    first = next((n for n, sample in enumerate(anchors) if sample.time >= opening), 0)
    last = next((n for n, sample in enumerate(anchors) if sample.time > end), len(anchors) - 1)
    anchors = anchors[first : last + 1]
    parse = cache(parse_config)
    configs = [parse(msgspec.json.encode(sample.record.config)) for sample in anchors]
    labels = set().union(*map(selected_labels, configs))
    with (
        Log(Kept(frozenset(labels), any(map(lists_images, configs))), show) as log,
        ExitStack() as engines,
    ):
        log.read(options.paths)
        running = _Replay(
            cluster, options, engines, [*holes(log.files, options.max_silence), *log.damage]
        )
        running.run(log, list(zip(anchors, configs, strict=True)), end.timestamp() + 1, show)
        handler = running.handler
        return Replayed(
            episodes_of(cluster, running.kept, handler.creators),
            handler.changes,
            list(running.gaps(start.timestamp(), end.timestamp())),
            log.summary(),
        )


class _Replay:
    def __init__(
        self, cluster: str, options: LogOptions, engines: ExitStack, holes: list[Hole]
    ) -> None:
        self.kept: list[Interval] = []  # those that break a rule
        self._cluster, self._options, self._engines, self._holes = cluster, options, engines, holes
        self._timeline = Timeline()
        self.handler = EventHandler(cluster, self._timeline)
        self._judge: Judge | None = None
        self._today = date.min
        self._scans: list[float] = []  # those that the timeline has been held to
        self._labels: set[str] = set()  # that the last of them kept
        self._first_dated = math.inf  # the first of them, a moment before it began to read
        self._racing: list[float] = []  # the scans that have begun, and are yet to be compared

    def run(
        self, log: Log, anchors: list[tuple[Sample, Config]], end: float, show: Progress
    ) -> None:
        steps: list[tuple[float, Callable[[], None]]] = []
        for sample, config in anchors:
            began, ended = _listing(sample)
            steps.append((began, partial(self._begin, sample, config)))
            steps.append((ended + SKEW, partial(self._check, sample, config)))
        for day in _expiries([config for _, config in anchors]):
            steps.append(
                (datetime.combine(day, time(), UTC).timestamp(), partial(self._start_of_day, day))
            )
        end = max([end, *(_listing(sample)[1] + SKEW for sample, _ in anchors[-1:])])
        steps = sorted((step for step in steps if step[0] <= end), key=lambda step: step[0])[::-1]
        for number, event in enumerate(log.events() if anchors else ()):
            if event.time > end:
                break
            while steps and steps[-1][0] <= event.time:
                steps.pop()[1]()
            self.handler.follow(event)
            if len(self._timeline.unjudged) > _JUDGED_AT_ONCE:
                self._flush()
                self._timeline.forget_pods(min([event.time, *self._racing]) - 2 * SKEW)
            if number % _JUDGED_AT_ONCE == 0:
                show(f"Replaying the audit log: {at(event.time):%Y-%m-%d %H:%M}")
        while steps:
            steps.pop()[1]()
        self.handler.settle(math.inf)
        self._flush()

    def gaps(self, start: float, end: float) -> Iterator[Gap]:
        for since, until, reason in self._doubted(start, end):
            if since < end + 1 and until > start:
                yield Gap(self._cluster, at(max(since, start)), at(min(until, end + 1)), reason)

    def _doubted(self, start: float, end: float) -> Iterator[Hole]:
        """What a log leaves open stays so until a scan shows the cluster again."""
        first = self._scans[0] if self._scans else math.inf
        if self._first_dated > start:
            yield Hole(start, first, _NO_START)
        doubts = (Hole(doubt.time, doubt.time, doubt.reason) for doubt in self.handler.doubts)
        for since, until, reason in (*self._holes, *doubts):
            # Scans are dated to the second, so a log may start or end that much inside them.
            edge = until <= first + 1 if since == -math.inf else until == math.inf and since >= end
            if until >= first and not edge:
                later = self._scans[bisect_right(self._scans, until) :]
                yield Hole(max(since, first), later[0] if later else math.inf, reason)
        for interval in self.kept:
            if interval.unproven_by and interval.life and interval.pod:
                reason = (
                    f"{interval.unproven_by} made a pod that is exempt only as one of "
                    f"{interval.pod.workload}: if that user is a controller, name it with "
                    "--controller"
                )
                yield Hole(interval.start, min(interval.end, interval.life.ended), reason)

    def _begin(self, sample: Sample, config: Config) -> None:
        began = _listing(sample)[0]
        if not self._judge or self._judge.config is not config:
            self._flush()
            self._engines.close()
            self._judge = self._engines.enter_context(Judge(config, JudgeOptions()))
            self._today = sample.time.date()
            self.handler.pools = NodePools(config)
            self._timeline.renew(began)
        if self._scans:
            self._racing.append(began)
        else:
            self._reconcile(sample, config, racing=math.inf, whole=False)
            self.handler.settle(began)
            self.handler.doubts.clear()

    def _check(self, sample: Sample, config: Config) -> None:
        began = _listing(sample)[0]
        if began not in self._racing:
            return
        self._racing.remove(began)
        self.handler.settle(began)
        since = self._scans[-1]
        doubted = any(doubt.time >= since for doubt in self.handler.doubts[-100:])
        whole = not (doubted or any(h.end > since + 1 and h.start < began for h in self._holes))
        if (found := self._reconcile(sample, config, began - SKEW, whole)) and whole:
            reason = (
                f"the audit log disagrees with the next scan about {some(sorted(found))}: give "
                f"every API server's files, and log all that {POLICY} does"
            )
            self._holes.append(Hole(since, math.nextafter(began, 0), reason))
        self._flush()
        self._timeline.forget(min([began, *self._racing]) - SKEW)

    def _reconcile(self, sample: Sample, config: Config, racing: float, whole: bool) -> list[str]:
        began, labels = _listing(sample)[0], selected_labels(config)
        try:
            state = sample.state()
        except InputError as error:
            reason = f"a scan's record cannot be replayed from: {error}"
            self._holes.append(Hole(began, began, reason))
            return []
        self._scans.append(began)
        self._first_dated = min(self._first_dated, sample.time.timestamp())
        shared, self._labels = labels & self._labels, labels
        pools = self.handler.pools if self.handler.pools.config is config else NodePools(config)
        return Reconciler(
            self._timeline, state, began, racing, pools, shared, whole
        ).disagreements()

    def _start_of_day(self, day: date) -> None:
        """An exemption has expired."""
        if self._judge and day > self._today:
            self._flush()
            self._today = day
            self._timeline.renew(datetime.combine(day, time(), UTC).timestamp())

    def _flush(self) -> None:
        timeline = self._timeline
        intervals, timeline.unjudged = (
            [interval for interval in timeline.unjudged if not interval.void],
            [],
        )
        if self._judge and self._scans and intervals:
            nodes = ((name, host.interval.node_shape) for name, host in timeline.hosts.items())
            judge_intervals(self._judge, intervals, nodes, self._today, self._options.controllers)
            self.kept += (
                interval for interval in intervals if interval.broken or interval.unproven_by
            )


def _listing(sample: Sample) -> tuple[float, float]:
    began, ended = sample.record.listing or (sample.time, sample.time)
    return began.timestamp(), ended.timestamp()


def _expiries(configs: Sequence[Config]) -> set[date]:
    last_days = {exemption.expires for config in configs for exemption in config.exemptions}
    return {day + timedelta(days=1) for day in last_days if day and day < date.max}

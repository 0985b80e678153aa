"""What the records of one or more watchers hold, as the events of a replay."""

import heapq
import math
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, pairwise

from msgspec import msgpack

from auditor.history import events
from auditor.history.events import Event, Hole
from auditor.history.model import Basis, Span
from auditor.history.period.scans import Sample
from auditor.history.period.spans import joined, without
from auditor.history.records.model import (
    FindingStep,
    NodeStep,
    ObjectStep,
    PodStep,
    Step,
    Watched,
)
from auditor.util.clock import at

_NOT_RUNNING = "no watch was running, or one was killed and could not resume"
_REMEMBERED = 200_000  # changes, to know one that a second watcher saw too


class Watches:
    basis: Basis = "watch"
    is_checked_by_scans = False
    listed: Mapping[str, Sequence[float]] = {}

    def __init__(self, samples: Sequence[Sample], since: float = -math.inf) -> None:
        """Records that end before `since` are not read again."""
        own = [(sample, sample.record.watched) for sample in samples if sample.record.watched]
        self._watched = [watched for _, watched in own]
        self._samples = [sample for sample, watched in own if watched.until >= since - 60]
        self.applied = sorted({pair for sample in samples for pair in sample.applied})

    @property
    def covered(self) -> list[Span]:
        spans = [span for watched in self._watched for span in _covered(watched)]
        # A gap in which the last record ends is a gap, and not the time after that record.
        last = [at(max(watched.until for watched in self._watched))] if spans else []
        return joined([*spans, *zip(last, last, strict=True)])

    @property
    def holes(self) -> list[Hole]:
        gaps = sorted(gap for watched in self._watched for gap in watched.gaps)
        edges = [-math.inf, *(time.timestamp() for span in self.covered for time in span), math.inf]
        return [
            Hole(
                start, end, next((g[2] for g in gaps if g[0] < end and g[1] > start), _NOT_RUNNING)
            )
            for start, end in list(pairwise(edges))[::2]
        ]

    def steps(self) -> Iterator[Step]:
        """In the order of their time, and each once."""
        seen: OrderedDict[tuple[object, ...], None] = OrderedDict()
        for step in self._merged():
            # A pod's name is its key, and a node's change can concern namesakes.
            key = (
                step.version,
                type(step),
                step.key,
                isinstance(step, PodStep) and step.shape.namespace,
            )
            if key not in seen:
                seen[key] = None
                yield step
                if len(seen) > _REMEMBERED:
                    seen.popitem(last=False)

    def _merged(self) -> Iterator[Step]:
        """Only the records that overlap are open at one time."""
        waiting: list[tuple[float, int, Step]] = []
        numbers = count()
        for sample in sorted(self._samples, key=lambda sample: sample.first_step):
            while waiting and waiting[0][0] < sample.first_step:
                yield heapq.heappop(waiting)[2]
            for step in sample.steps():
                heapq.heappush(waiting, (step.time, next(numbers), step))
        yield from (step for *_, step in sorted(waiting))

    def events(self) -> Iterator[Event]:
        lives: dict[tuple[str, str], str] = {}  # a pod that is back is a new one to the timeline
        for step in self.steps():
            time, version = step.time, step.version
            match step:
                case PodStep(key=name, shape=shape):
                    uid = lives.setdefault((shape.namespace, name), str(version))
                    if step.gone:
                        del lives[shape.namespace, name]
                    fate: events.Fate = "gone" if step.gone else "changed"
                    packed = msgpack.encode(shape)
                    yield events.PodWritten(name, uid, version, packed, step.node, fate, time=time)
                case NodeStep():
                    yield events.NodeWritten(step.key, version, step.shape, True, time=time)
                case ObjectStep():
                    yield events.ObjectWritten(step.key, step.shape, version, time=time)
                case FindingStep():
                    yield events.FindingsSeen(step.key, step.findings, time=time)


def _covered(watched: Watched) -> Iterator[Span]:
    gaps = joined((at(start), at(end)) for start, end, _ in watched.gaps)
    spans = without((at(watched.since), at(watched.until)), gaps)
    return (span for span in spans if span[0] < span[1])

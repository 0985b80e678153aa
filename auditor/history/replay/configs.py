"""Which config was in force at each time of a replay."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import msgspec

from auditor.history.period.scans import Sample
from auditor.history.records.state import selected_labels
from auditor.policy.config.load import parse_config
from auditor.policy.config.model import Config
from auditor.policy.config.written import digest_of_written


class Anchor(NamedTuple):
    """A scan from whose state a replay can go on."""

    sample: Sample
    config: Config  # scans with equal configs share one
    began: float  # to read the cluster
    ended: float


def anchors_of(samples: Sequence[Sample]) -> list[Anchor]:
    parse, found = cache(parse_config), []
    for sample in samples:
        began, ended = sample.record.listing or (sample.time, sample.time)
        config = parse(msgspec.json.encode(sample.record.config))
        found.append(Anchor(sample, config, began.timestamp(), ended.timestamp()))
    return found


class Configs:
    """One takes effect when policies with its digest were applied, or else at its first scan."""

    def __init__(self, anchors: Sequence[Anchor], applied: Sequence[tuple[float, str]]) -> None:
        self.switches: list[tuple[float, Config]] = []
        for anchor in anchors:
            if not self.switches:
                self.switches.append((anchor.began, anchor.config))
            elif anchor.config is not self.switches[-1][1]:
                self.switches.append((self._first_applied(anchor, applied), anchor.config))
        self._anchors, self._began = anchors, [anchor.began for anchor in anchors]
        self._times = [time for time, _ in self.switches]

    def number_at(self, time: float) -> int:
        return max(bisect_right(self._times, time) - 1, 0)

    def at(self, time: float) -> Config:
        return self.switches[self.number_at(time)][1]

    def is_outdated(self, anchor: Anchor) -> bool:
        """Whether a scan still had the config before the one that had been applied."""
        return self.at(anchor.began) is not anchor.config

    def was_outdated(self, time: float) -> bool:
        """Whether the last scan's config had been replaced by then."""
        return (
            self.at(time) is not self._anchors[max(bisect_right(self._began, time) - 1, 0)].config
        )

    def spans(self) -> Iterator[tuple[float, float, Config]]:
        for (start, config), end in zip(self.switches, [*self._times[1:], math.inf], strict=False):
            yield start, end, config

    def _first_applied(self, anchor: Anchor, applied: Sequence[tuple[float, str]]) -> float:
        (since, before), first = self.switches[-1], anchor.began
        # The earlier records lack the labels by which only the new config selects pods.
        if selected_labels(anchor.config) <= selected_labels(before):
            wanted = digest_of_written(anchor.sample.record.config or {})
            for time, digest in reversed([pair for pair in applied if since < pair[0] <= first]):
                if digest != wanted:
                    break
                first = time
        return first

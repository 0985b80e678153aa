"""What a running watch says of itself, as metrics and to probes."""

import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from auditor.report.formats.prometheus import LAST_SUCCESS, last_success, metric, render
from auditor.report.model import Report

LONGEST_LAG = 60  # seconds for which the cluster may go unproven, before that is a fault
_LONGEST_TURN = 300  # seconds that a turn of the loop may take


@dataclass
class Status:
    cluster: str
    reported: str = ""  # the last report's metrics
    last_success: float = 0  # when the last complete report was judged
    covered: float = 0
    turned: float | None = None  # when the loop last came round, by the monotonic clock
    gaps: int = 0
    breaches: Counter[str] = field(default_factory=Counter)  # by pool
    is_config_refused: bool = False
    is_notify_failing: bool = False

    def note(self, written: Report | None, success: datetime | None) -> None:
        """Of a judgement of the whole cluster, which is written only if it has news."""
        if written:
            lines = render(written).splitlines(keepends=True)
            self.reported = "".join(line for line in lines if LAST_SUCCESS not in line)
            for pool in written.pools:  # an alert can only see a counter rise from a sample
                self.breaches[pool.name] += 0
        if success:
            self.last_success = success.timestamp()

    @property
    def is_alive(self) -> bool:
        """A restart does not help a watch that cannot reach its cluster, and would lose time."""
        return self.turned is None or time.monotonic() - self.turned < _LONGEST_TURN

    @property
    def is_ready(self) -> bool:
        return bool(self.last_success) and time.time() - self.covered < LONGEST_LAG

    def metrics(self) -> str:
        own = {"cluster": self.cluster}
        values = (
            (
                "covered_timestamp_seconds",
                "The time up to which all changes were seen.",
                self.covered,
            ),
            ("gaps_total", "Times that changes may have been missed.", self.gaps),
            ("config_refused", "Whether the config file is invalid.", self.is_config_refused),
            ("notify_failing", "Whether the last post failed.", self.is_notify_failing),
        )
        breaches = [(own | {"pool": pool}, n) for pool, n in sorted(self.breaches.copy().items())]
        return "".join(
            [
                self.reported,
                last_success([(own, int(self.last_success))] if self.last_success else []),
                *(
                    metric(f"taint_auditor_watch_{n}", about, [(own, int(v))])
                    for n, about, v in values
                ),
                metric(
                    "taint_auditor_watch_breaches_total",
                    "Times that an intruder was seen.",
                    breaches,
                ),
            ]
        )

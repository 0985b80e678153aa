"""Telling a scanner whose clock is off from a log that lacks a file."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import timedelta

from auditor.history.formats.wording import length
from auditor.history.replay.configs import Anchor
from auditor.history.replay.follow import SKEW

_LARGEST = 14 * 3600  # that of a time zone
_SCANS_COMPARED = 20


def skew_reason(anchors: Sequence[Anchor], listed: Sequence[float]) -> str:
    """`listed` has the times at which the log shows a scan. '' if the clocks seem to agree."""
    scans = [anchor for anchor in anchors if anchor.sample.record.live][:_SCANS_COMPARED]

    def matches(offset: float) -> int:
        """How many scans the log shows, if its clock is this far ahead."""
        after = ((scan, bisect_left(listed, scan.began + offset - SKEW)) for scan in scans)
        return sum(n < len(listed) and listed[n] <= scan.ended + offset + SKEW for scan, n in after)

    if not (scans and listed) or matches(0):
        return ""
    offsets = [time - scans[0].began for time in listed if abs(time - scans[0].began) <= _LARGEST]
    best = max(sorted(offsets, key=abs), key=matches, default=0)
    if matches(best) < min(2, len(scans)):
        return ""
    return (
        f"the scans' clock is {length(timedelta(seconds=abs(best)))} "
        f"{'behind' if best > 0 else 'ahead of'} the API server's, by the scans' own requests in "
        "the audit log. That alone could explain this gap: correct both clocks"
    )

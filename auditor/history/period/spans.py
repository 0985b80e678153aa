"""Sets of times."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

from auditor.history.model import Span

SECOND = timedelta(seconds=1)  # scans are dated to the second, so a period includes its last one


def joined(spans: Iterable[Span], pause: timedelta = timedelta()) -> list[Span]:
    """In order. Those that are at most `pause` apart become one."""
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start - found[-1][1] <= pause:
            found[-1] = found[-1][0], max(end, found[-1][1])
        else:
            found.append((start, end))
    return found


def without(span: Span, others: Sequence[Span]) -> Iterator[Span]:
    """What is left of it. The others are joined already."""
    start, end = span
    is_touched = False
    for first, last in others:
        if first <= end and last >= start:
            if first > start:
                yield start, first
            start, is_touched = max(start, last), True
    if start < end or not is_touched:
        yield start, end


def touches(span: Span, period: Span) -> bool:
    return span[0] < period[1] + SECOND and (span[1] > period[0] or span[0] >= period[0])


def clipped(span: Span, period: Span) -> Span:
    """A time in the period's last second stays as it is."""
    start, end = (max(time, period[0]) if time < period[1] + SECOND else period[1] for time in span)
    return start, max(start, end)

"""Which records are dated against the order in which they were written."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime, timedelta

_LEAP = timedelta(days=31)


def misdated(times: Sequence[datetime], slack: timedelta) -> dict[int, datetime]:
    """By position, each with a time between its neighbours. Scans at once may be `slack` apart.

    Where two runs contradict each other, the one that leapt a month ahead is wrong, or else the
    shorter, or else the later.
    """
    right: list[int] = []
    for number, time in enumerate(times):
        if right and time < (latest := times[right[-1]]) - slack:
            ahead = len(right) - bisect_left(right, time + slack, key=times.__getitem__)
            behind = sum(later < latest - slack for later in times[number : number + ahead + 1])
            last_right = times[right[-ahead - 1]] if ahead < len(right) else latest
            has_leapt = last_right <= time and times[right[-ahead]] - last_right > _LEAP
            if behind <= ahead and not has_leapt:
                continue
            del right[-ahead:]
        right.append(number)
    found = {}
    for number in sorted(set(range(len(times))).difference(right)):
        place = bisect_left(right, number)
        before, after = ([times[n] for n in own] for own in (right[:place][-1:], right[place:][:1]))
        if before and after:
            found[number] = before[0] + (after[0] - before[0]) / 2
        else:
            found[number] = (
                before[0] + timedelta(seconds=1) if before else after[0] - timedelta(seconds=1)
            )
    return found

"""The episodes that the scans saw, beside those of a replay."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from auditor.history.model import Episode, Gap, Span
from auditor.history.period.sampled import Sighting
from auditor.history.period.scans import LISTING
from auditor.history.replay.judge import followed_rules
from auditor.history.replay.replay import Replayed
from auditor.policy.rules.names import ACCESS_RULE, ENFORCEMENT_RULE
from auditor.util.clock import at


def together(
    sighted: Sequence[Sighting], replayed: Replayed, gaps: Sequence[Gap], period: Span
) -> Iterator[Episode]:
    """A replay narrows a scan's episode only if it is whole there, and has it at each scan."""
    # A replay knows all that these rules look at. The others also judge templates, and it does not.
    exact = {rule.name for rule in followed_rules("pods on nodes", "nodes")}
    exact |= {ACCESS_RULE, ENFORCEMENT_RULE}
    by_key = defaultdict(list)
    for logged in replayed.episodes:
        by_key[logged.key].append(logged)
    absorbed: set[tuple[object, ...]] = set()
    for episode, times in sighted:
        same = [logged for logged in by_key[episode.key] if _overlap(logged, episode)]
        doubts = [(gap.start, gap.end) for gap in gaps]
        if episode.rule == ACCESS_RULE:
            doubts += ((at(hole.start), at(hole.end)) for hole in replayed.access_holes)
        is_whole = not any(start < episode.end and end > episode.start for start, end in doubts)
        current = [time for time in times if time not in replayed.outdated]
        if is_whole and not current and episode.status == "open":
            # Only scans whose config had been replaced saw it.
            exempt = by_key[episode.rule, episode.pool, "exempt", *episode.key[3:]]
            if episode.rule in exact or any(_overlap(logged, episode) for logged in exempt):
                continue
        found = {
            time: next((e for e in same if e.start - LISTING <= time <= e.end), None)
            for time in current
            if period[0] <= time <= period[1]
        }
        if same and episode.rule in exact and is_whole and all(found.values()):
            for logged in same:
                logged.id = episode.id
                logged.began_before |= episode.began_before and logged.start <= times[0] + LISTING
            for time, seen in found.items():
                # A scan is dated before it begins to read, so a period may end in between.
                if seen and seen.start > time and (seen.began_before or time == period[1]):
                    seen.start = time
            continue
        if same and is_whole and replayed.basis == "watch" and not episode.began_before:
            # A watch judges templates too, so it saw this one begin.
            episode.start, episode.basis = max(episode.start, min(e.start for e in same)), "watch"
        for logged in same:
            absorbed.add((logged.key, logged.start))
            episode.absorb(logged)
        yield episode
    yield from (e for e in replayed.episodes if (e.key, e.start) not in absorbed)


def _overlap(one: Episode, other: Episode) -> bool:
    return one.start <= other.end and one.end >= other.start

"""Each pool's claims and verdict for a period, from its episodes, gaps and shortfalls alone.

So a period that is joined from daily ones comes to the same as one that was judged whole.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import structs

from auditor.history.model import ClaimSpan, Episode, Gap, Period, PeriodPool, Shortfall, Span
from auditor.history.period.spans import joined, without
from auditor.policy.rules.catalog import CLAIMS, builtin
from auditor.policy.rules.names import EMPTY_RULE, ENFORCEMENT_RULE
from auditor.report.model import CLAIM_STATES, VERDICTS, ClaimResult, ClaimState, Verdict
from auditor.util.words import count, some

_CAUSED = {
    "breached": "Its nodes ran {}.",
    "perhaps": "Its nodes may have run {}, which scans found just before or after the period.",
    "used": "A route into it was used without approval by {}.",
    "exposed": "It was exposed because of {}.",
    # Only records of the release b9fa9eb have this.
    "unknown": "Pods were not checked on {}, which had its taints but not its label.",
}
_MOST_DOUBTS = 3


def spare_empty_pools(period: Period) -> None:
    """A pool that had nodes in the period holds trivially while it has none."""
    had_nodes = {(p.cluster, name) for p in period.pools if p.nodes for name in (p.name, p.family)}
    period.episodes = [
        episode
        for episode in period.episodes
        if episode.rule != EMPTY_RULE or (episode.cluster, episode.pool) not in had_nodes
    ]
    for pool in (pool for pool in period.pools if (pool.cluster, pool.name) in had_nodes):
        pool.shortfalls = [short for short in pool.shortfalls if short.rule != EMPTY_RULE]


def add_verdicts(period: Period) -> None:
    episodes, gaps = defaultdict(list), defaultdict(list)
    for episode in (episode for episode in period.episodes if episode.status == "open"):
        for name in {*episode.verdicts, episode.pool}:
            episodes[episode.cluster, name].append(episode)
    for gap in period.gaps:
        gaps[gap.cluster].append(gap)
    scans = {cluster.name: cluster.scans for cluster in period.clusters}
    for pool in period.pools:
        own = [
            *episodes[pool.cluster, pool.name],
            *_of_enforcement(pool, episodes[pool.cluster, None]),
        ]
        accepted = [episode for episode in own if episode.exception]
        counted = [episode for episode in own if not episode.exception]
        open_gaps = [gap for gap in gaps[pool.cluster] if not gap.exception]
        shortfalls = list(_unaccepted(pool.shortfalls, accepted))
        pool.exceptions = len(accepted) + len(gaps[pool.cluster]) - len(open_gaps)
        pool.verdict_without_exceptions = _verdict(pool, own, gaps[pool.cluster], pool.shortfalls)
        pool.verdict = _verdict(pool, counted, open_gaps, shortfalls)
        pool.reasons = list(_reasons(pool, counted, open_gaps, shortfalls))
        pool.unknown = joined((s.start, s.end) for s in shortfalls if s.verdict == "unknown")
        shortfalls += (
            _failure(episode, pool) for episode in counted if pool.name in episode.verdicts
        )
        if open_gaps:
            reason = f"The period has {count(len(open_gaps), 'gap')}."
            shortfalls[:0] = (
                Shortfall(g.start, g.end, CLAIMS, "unproven", "unknown", reason) for g in open_gaps
            )
        held = (
            f"It held in {count(scans[pool.cluster], 'scan')}."
            if pool.basis == "scans"
            else "It held throughout."
        )
        _add_claims(pool, shortfalls, (period.start, period.end), held)


def _of_enforcement(pool: PeriodPool, without_pool: Sequence[Episode]) -> Iterator[Episode]:
    """Unless enforcement is required, its episodes lower no verdict, and so name no pool."""
    lacking = [short for short in pool.shortfalls if short.rule == ENFORCEMENT_RULE]
    for episode in without_pool:
        is_own = any(short.start <= episode.end and short.end >= episode.start for short in lacking)
        if episode.rule == ENFORCEMENT_RULE and pool.name not in episode.verdicts and is_own:
            yield episode


def _unaccepted(
    shortfalls: Sequence[Shortfall], accepted: Sequence[Episode]
) -> Iterator[Shortfall]:
    for short in shortfalls:
        excused = joined((e.start, e.end) for e in accepted if e.rule == short.rule)
        for start, end in without((short.start, short.end), excused):
            yield structs.replace(short, start=start, end=end)


def _verdict(
    pool: PeriodPool,
    episodes: Sequence[Episode],
    gaps: Sequence[Gap],
    shortfalls: Sequence[Shortfall],
) -> Verdict:
    # Samples say nothing of the time between them, so they prove nothing.
    found: list[Verdict] = ["unknown" if gaps else "clean" if pool.basis == "scans" else "isolated"]
    found += (episode.verdicts[pool.name] for episode in episodes if pool.name in episode.verdicts)
    return min([*found, *(short.verdict for short in shortfalls)], key=VERDICTS.index)


def _reasons(
    pool: PeriodPool,
    episodes: Sequence[Episode],
    gaps: Sequence[Gap],
    shortfalls: Sequence[Shortfall],
) -> Iterator[str]:
    causes: dict[str, dict[str, None]] = defaultdict(dict)
    for episode in (episode for episode in episodes if pool.name in episode.verdicts):
        cause: str = episode.verdicts[pool.name]
        if cause == "breached" and (episode.used or episode.is_seen_only_outside):
            cause = "used" if episode.used else "perhaps"
        causes[cause][_named(episode)] = None
    yield from (words.format(some(causes[key])) for key, words in _CAUSED.items() if key in causes)
    yield from dict.fromkeys(s.reason for s in shortfalls if s.state == "fails" and s.reason)
    doubts = dict.fromkeys(short.reason for short in shortfalls if short.verdict == "unknown")
    yield from (
        f"For part of the period, its verdict was unknown: {why}"
        for why in list(doubts)[:_MOST_DOUBTS]
    )
    if gaps:
        yield f"The period has {count(len(gaps), 'gap')}."


def _named(episode: Episode) -> str:
    return f"{episode.kind} {episode.target}"


def _failure(episode: Episode, pool: PeriodPool) -> Shortfall:
    verdict = episode.verdicts[pool.name]
    claim = episode.claim or next(
        (r.claim for r in builtin().rules if r.name == episode.rule), None
    )
    if claim == "occupants" and verdict != "breached":
        claim = "workloads"
    return Shortfall(
        episode.start,
        episode.end,
        (claim,) if claim else (),
        "fails",
        verdict,
        _named(episode),
        episode.rule,
    )


def _add_claims(pool: PeriodPool, shortfalls: Sequence[Shortfall], period: Span, held: str) -> None:
    for claim in CLAIMS:
        own = [short for short in shortfalls if claim in short.claims]
        if any(short.state == "waived" and (short.start, short.end) == period for short in own):
            own = [short for short in own if short.state == "waived"]
        pool.claims[claim] = _worst(own, held)
        pool.claims_over_time[claim] = sorted(_over_time(own, period), key=lambda span: span.start)
    behind: dict[str, list[ClaimState]] = defaultdict(list)
    for rule in builtin().rules:
        for control in rule.controls:
            behind[control] += [pool.claims[rule.claim].state] if rule.claim else []
    pool.controls = {name: min(own, key=CLAIM_STATES.index) for name, own in behind.items() if own}


def _worst(shortfalls: Sequence[Shortfall], held: str) -> ClaimResult:
    states: list[ClaimState] = ["holds", *(short.state for short in shortfalls)]
    state = min(states, key=CLAIM_STATES.index)
    own = [short for short in shortfalls if short.state == state]
    if state == "fails":
        names = some(dict.fromkeys(short.reason for short in own if short.rule))
        return ClaimResult(state, f"It failed because of {names}." if names else own[0].reason)
    if state == "unproven":
        return ClaimResult(state, max(own, key=lambda s: (s.verdict != "unknown", s.end)).reason)
    return ClaimResult(state, held if state == "holds" else "The config waived it.")


def _over_time(shortfalls: Sequence[Shortfall], period: Span) -> Iterator[ClaimSpan]:
    worse: list[Span] = []
    for state in CLAIM_STATES:
        own = joined((short.start, short.end) for short in shortfalls if short.state == state)
        for span in [period] if state == "holds" else own:
            yield from (ClaimSpan(*left, state) for left in without(span, worse))
        worse = joined([*worse, *own])

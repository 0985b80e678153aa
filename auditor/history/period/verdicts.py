"""A pool's worst verdict in a period, and why."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby

from auditor.history.model import Basis, Enforced, Episode, Gap, PeriodPool
from auditor.history.period.claims import worst_claims
from auditor.history.period.scans import Sample, Scans
from auditor.history.records.model import RecordedPool, ScanRecord
from auditor.report.model import VERDICTS, Verdict
from auditor.util.words import count, some

Span = tuple[datetime, datetime]
_CAUSED = {
    "breached": "Its nodes ran {}",
    "exposed": "It was open because of {}",
    # Only records of the release b9fa9eb have this.
    "unknown": "Pods were not checked on {}, which had its taints but not its label",
}


def pool_verdicts(
    scans: Scans, period: Span, episodes: Sequence[Episode], gaps: Sequence[Gap], basis: Basis
) -> Iterator[PeriodPool]:
    reach = list(_reach(scans.samples, period))
    seen: dict[str, dict[int, RecordedPool]] = defaultdict(dict)
    for number, (record, _) in enumerate(reach):
        for recorded in record.pools:
            seen[recorded.name][number] = recorded
    causes: dict[str, dict[Verdict, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    bearing = defaultdict(list)
    for episode in episodes:
        for name, verdict in episode.verdicts.items():
            bearing[name].append(episode)
            causes[name][verdict][f"{episode.kind} {episode.target}"] = None
    families = [{pool.family for pool in record.pools} for record, _ in reach]
    whole = {pool.family for by_scan in seen.values() for pool in by_scan.values()}
    # A family has a verdict of its own only while no member has a node.
    for name in [*seen, *(cause for cause in causes if cause not in seen and cause not in whole)]:
        own = seen.get(name, {})
        family = next((pool.family for pool in own.values()), None)
        # Samples say nothing of the time between them, so they prove nothing.
        best: Verdict = "clean" if basis == "scans" else "isolated"
        found = PeriodPool(scans.cluster, name, best, basis, [], [], [])
        for verdict in (verdict for verdict in VERDICTS if verdict in causes[name]):
            _lower(found, verdict, _CAUSED[verdict].format(some(causes[name][verdict])))
        doubts: dict[str, list[Span]] = defaultdict(list)
        for number, (record, span) in enumerate(reach):
            pool = own.get(number)
            if pool is None and own and not (family and family in families[number]):
                doubts["It was not in the config."].append(span)
            elif pool and pool.verdict == "unknown" and record.complete:
                doubts[" ".join(pool.reasons)].append(span)
            elif pool and period[0] <= record.time <= period[1]:
                found.verdict = min(found.verdict, pool.verdict, key=VERDICTS.index)
        for reason, spans in list(doubts.items())[:3]:
            _lower(
                found,
                "unknown",
                f"{count(len(spans), 'scan')} could not tell: {reason.rstrip('.')}",
            )
        if gaps:
            _lower(found, "unknown", f"The period has {count(len(gaps), 'gap')}")
        # A scan outside the period may have seen a finding that began or ended outside it.
        scanned = [
            pool
            for number, pool in own.items()
            if period[0] <= reach[number][0].time <= period[1] or not _has_failed(pool)
        ]
        doubt = found.reasons[-1] if doubts or gaps else ""
        found.claims = worst_claims(name, scanned, bearing[name], doubt)
        if any(claim.state == "unproven" for claim in found.claims.values()):
            found.verdict = min(found.verdict, "clean", key=VERDICTS.index)
        found.unknown = _joined(span for spans in doubts.values() for span in spans)
        found.enforcement = list(_enforcement(own, reach))
        yield found


def _has_failed(pool: RecordedPool) -> bool:
    return pool.verdict in ("breached", "exposed")


def _lower(pool: PeriodPool, verdict: Verdict, reason: str) -> None:
    pool.verdict = min(pool.verdict, verdict, key=VERDICTS.index)
    pool.reasons.append(f"{reason}.")


def _reach(samples: Sequence[Sample], period: Span) -> Iterator[tuple[ScanRecord, Span]]:
    """Each scan that says something of the period, with the time between its neighbours."""
    start, end = period
    for number, sample in enumerate(samples):
        before = samples[number - 1].time if number else min(start, sample.time)
        after = samples[number + 1].time if number + 1 < len(samples) else max(end, sample.time)
        if (
            start <= sample.time <= end
            or (before < end and after > start)
            or before < start == end < after
        ):
            yield sample.record, (max(before, start), min(after, end))


def _joined(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _enforcement(
    own: dict[int, RecordedPool], reach: Sequence[tuple[ScanRecord, Span]]
) -> Iterator[Enforced]:
    """Each holds from the scan that first saw it to the next that saw another."""
    numbers = (number for number in own if reach[number][0].complete)
    for enforcement, run in groupby(numbers, lambda number: own[number].enforcement):
        first, *rest = run
        record, (start, end) = reach[first]
        yield Enforced(
            min(max(record.time, start), end), reach[(rest or [first])[-1]][1][1], enforcement
        )

"""What the scans and a replay show of each pool, apart from its episodes and the gaps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

from auditor.history.model import (
    Definition,
    Enforced,
    Episode,
    PeriodExemption,
    PeriodPool,
    Shortfall,
    Span,
)
from auditor.history.period.sampled import LATEST
from auditor.history.period.scans import Sample, Scans
from auditor.history.period.spans import clipped, joined, touches
from auditor.history.records.model import RecordedPool, ScanRecord
from auditor.history.replay.replay import Replayed
from auditor.policy.rules.catalog import CLAIMS, Claim
from auditor.policy.rules.names import EMPTY_RULE, ENFORCEMENT_RULE
from auditor.report.model import ClaimState, Verdict
from auditor.util.clock import at

PREDATES = (
    "A scan was made by an older release, which had no claims: choose a period after the upgrade."
)
_NOT_ENFORCED = {
    "warn": "The admission policies only warned for a time.",
    "off": "The admission policies were off for a time.",
    "drifted": "The admission policies differed from the config for a time.",
    "unknown": "The state of the admission policies was not known for a time.",
}


class _Cause(NamedTuple):
    """A Shortfall, without its times."""

    claims: tuple[Claim, ...]
    state: ClaimState
    verdict: Verdict
    reason: str = ""
    rule: str = ""


class Reach(NamedTuple):
    """A scan that says something of the period, with the time between its neighbours."""

    record: ScanRecord
    span: Span
    is_within: bool


def reach_of(samples: Sequence[Sample], period: Span) -> Iterator[Reach]:
    start, end = period
    for number, sample in enumerate(samples):
        before = samples[number - 1].time if number else min(start, sample.time)
        after = samples[number + 1].time if number + 1 < len(samples) else max(end, sample.time)
        is_within = start <= sample.time <= end
        if is_within or (before < end and after > start) or before < start == end < after:
            yield Reach(sample.record, (max(before, start), min(after, end)), is_within)


def pools_in(
    scans: Scans, period: Span, episodes: Sequence[Episode], replayed: Replayed | None
) -> Iterator[PeriodPool]:
    """Without their verdicts."""
    reach = list(reach_of(scans.samples, period))
    seen: dict[str, dict[int, RecordedPool]] = defaultdict(dict)
    for number, scan in enumerate(reach):
        for recorded in scan.record.pools:
            seen[recorded.name][number] = recorded
    # A family has a verdict of its own only while no member has a node.
    families = {pool.family for by_scan in seen.values() for pool in by_scan.values()}
    unseen = {name for episode in episodes for name in episode.verdicts} - seen.keys() - families
    reader = _Reader(reach, period, replayed)
    for name in (*seen, *sorted(unseen)):
        yield reader.pool(scans.cluster, name, seen.get(name, {}))


class _Reader:
    def __init__(self, reach: Sequence[Reach], period: Span, replayed: Replayed | None) -> None:
        self._reach, self._period, self._replayed = reach, period, replayed
        outdated = replayed.outdated if replayed else ()
        self._telling = [
            (number, scan, {pool.family for pool in scan.record.pools})
            for number, scan in enumerate(reach)
            if scan.record.complete and scan.record.time not in outdated
        ]
        self._causes = cache(_causes)

    def pool(self, cluster: str, name: str, own: dict[int, RecordedPool]) -> PeriodPool:
        basis = self._replayed.basis if self._replayed else "scans"
        found = PeriodPool(cluster, name, "unknown", basis, [], [], [])
        found.family = next((pool.family for pool in own.values()), None)
        within = {pool for number, pool in own.items() if self._reach[number].is_within}
        found.nodes = sorted({node for pool in within for node in pool.nodes})
        for subject, routes in sorted({entry for pool in within for entry in pool.approved}):
            known = found.approved_holders.get(subject, ())
            found.approved_holders[subject] = list(dict.fromkeys((*known, *routes)))
        found.definitions = list(self._definitions(found.family or name))
        found.existed = joined(self._existed(own))
        found.enforcement = list(self._enforcement(found.family or name, own))
        spans: dict[_Cause, list[Span]] = defaultdict(list)
        for cause, span in (*self._by_scans(found, own), *self._between_scans(found, own)):
            spans[cause].append(span)
        found.shortfalls = [
            Shortfall(start, end, *cause) for cause in spans for start, end in joined(spans[cause])
        ]
        return found

    def _by_scans(
        self, found: PeriodPool, own: dict[int, RecordedPool]
    ) -> Iterator[tuple[_Cause, Span]]:
        is_told = False
        for number, scan, families in self._telling:
            if (pool := own.get(number)) is None:
                if own and not (found.family and found.family in families):
                    yield (
                        _Cause(CLAIMS, "unproven", "unknown", "It was not in the config."),
                        scan.span,
                    )
                continue
            is_told = True
            has_failed = pool.verdict in ("breached", "exposed")
            # A scan outside the period may have seen a finding that began or ended outside it.
            if scan.is_within or not has_failed:
                saw_pods = scan.record.saw_pods is not False
                yield from ((cause, scan.span) for cause in self._causes(pool, saw_pods=saw_pods))
            if has_failed and scan.is_within and not _has_finding(scan.record, pool):
                failing = tuple(claim for claim, state, _ in pool.claims if state == "fails")
                yield _Cause(failing, "fails", pool.verdict, " ".join(pool.reasons)), scan.span
        if not is_told:
            yield _Cause(CLAIMS, "unproven", "clean", "No scan saw the pool."), self._period

    def _between_scans(
        self, found: PeriodPool, own: dict[int, RecordedPool]
    ) -> Iterator[tuple[_Cause, Span]]:
        said = {
            pool.enforcement: reason
            for pool in own.values()
            for claim, state, reason in pool.claims
            if (claim, state) == ("enforcement", "unproven") and pool.verdict != "unknown"
        }
        for lapse in (state for state in found.enforcement if state.enforcement != "deny"):
            reason = said.get(lapse.enforcement) or _NOT_ENFORCED[lapse.enforcement]
            cause = _Cause(("enforcement",), "unproven", "clean", reason, ENFORCEMENT_RULE)
            yield cause, (lapse.start, lapse.end)
        if replayed := self._replayed:
            for start, end, reason in (
                *replayed.access_holes,
                *replayed.unreviewed.get(found.name, ()),
            ):
                if touches(span := (at(start), at(end)), self._period):
                    cause = _Cause(("access",), "unproven", "clean", f"{reason.rstrip('.')}.")
                    yield cause, clipped(span, self._period)

    def _existed(self, own: dict[int, RecordedPool]) -> Iterator[Span]:
        """From the first scan that had it, to the first that no longer did."""
        for number in own:
            record, (start, end), _ = self._reach[number]
            is_new = number > 0 and number - 1 not in own
            yield min(max(record.time, start), end) if is_new else start, end

    def _definitions(self, name: str) -> Iterator[Definition]:
        last: dict[str, Any] | None = None
        for config, run in groupby(self._reach, lambda scan: scan.record.config):
            listed = (config or {}).get("pools", ())
            entry = next((entry for entry in listed if entry["name"] == name), None)
            if entry and entry != last:
                time = next(run).record.time
                yield Definition(clipped((time, time), self._period)[0], last := entry)

    def _enforcement(self, name: str, own: dict[int, RecordedPool]) -> Iterator[Enforced]:
        if self._replayed and (stages := self._replayed.enforcement):
            # The first scan is dated to the second before it began.
            starts = [min(at(stages[0].start), self._period[0]), *(at(s.start) for s in stages[1:])]
            timed = [
                (start, stage.enforcement.get(name))
                for start, stage in zip(starts, stages, strict=True)
            ]
        else:
            timed = [
                (scan.record.time, own[n].enforcement if n in own else None)
                for n, scan, _ in self._telling
            ]
        firsts = [next(run) for _, run in groupby(timed, lambda pair: pair[1])]
        ends = [time for time, _ in firsts[1:]]
        for (start, state), end in zip(firsts, [*ends, LATEST], strict=False):
            if state and touches((start, end), self._period):
                yield Enforced(*clipped((start, end), self._period), state)


def _has_finding(record: ScanRecord, pool: RecordedPool) -> bool:
    return any((pool.name, pool.verdict) in finding.bears_on for finding in record.findings)


def _causes(pool: RecordedPool, *, saw_pods: bool) -> list[_Cause]:
    """Those that one scan gives. A claim that fails has an episode instead."""
    is_unknown = pool.verdict == "unknown"
    rule = (
        EMPTY_RULE if is_unknown and saw_pods and not pool.nodes and len(pool.reasons) == 1 else ""
    )
    found = [_Cause((), "unproven", "unknown", " ".join(pool.reasons), rule)] if is_unknown else []
    if not pool.claims:
        found.append(_Cause(CLAIMS, "unproven", "clean", PREDATES))
    for claim, state, reason in pool.claims:
        if state == "waived":
            found.append(_Cause((claim,), state, "isolated"))
        elif state == "unproven" and (claim != "enforcement" or pool.enforcement == "deny"):
            found.append(_Cause((claim,), state, "clean", reason, rule))
    return found


def exemptions_in(scans: Scans, period: Span) -> Iterator[PeriodExemption]:
    """Each from the first scan whose config had it to the first that no longer did."""
    going: dict[str, PeriodExemption] = {}
    configured = (scan for scan in reach_of(scans.samples, period) if scan.record.config)
    for config, run in groupby(configured, lambda scan: scan.record.config or {}):
        own = list(run)
        start = clipped((own[0].record.time,) * 2, period)[0]
        before, going = going, {}
        for entry in config.get("exemptions", ()):
            if (found := before.get(str(entry))) is None:
                yield (found := _exemption(scans.cluster, start, entry))
            found.end, going[str(entry)] = own[-1].span[1], found


def _exemption(cluster: str, start: datetime, entry: dict[str, Any]) -> PeriodExemption:
    target = "/".join(filter(None, map(entry.get, ("namespace", "kind", "name", "serviceAccount"))))
    approval = entry.get("approvedBy", ""), entry.get("ticket", ""), entry.get("expires")
    return PeriodExemption(
        cluster, start, start, entry["rules"], target, entry["reason"], *approval
    )

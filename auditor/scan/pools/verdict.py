"""A pool's five claims, the verdict that follows from them, and why."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from auditor.inventory.coverage import Note
from auditor.inventory.kinds.node import Node
from auditor.policy.config.model import Pool
from auditor.policy.rules.catalog import CLAIMS, Claim, Rule
from auditor.report.model import ClaimResult, Verdict
from auditor.scan.findings.grouping import FindingKey, JudgedFinding
from auditor.scan.pools.claims import Proofs, escape_cause
from auditor.scan.pools.doubts import doubts_about
from auditor.scan.pools.traffic import Traffic
from auditor.scan.subjects import subject_of
from auditor.scan.subjects.situation import Occurrence, Situation
from auditor.scan.subjects.subject import Subject
from auditor.util.words import count, some

_WAIVED = ClaimResult("waived", "The pool has `confine: false`, so its pods may run elsewhere too.")
_Causes = dict[tuple[Rule, Claim], list[FindingKey]]


@dataclass(frozen=True)
class PoolVerdict:
    verdict: Verdict
    claims: Mapping[Claim, ClaimResult]
    reasons: Sequence[str]  # for a verdict below `clean`
    findings: Sequence[FindingKey]  # those behind it


def refuted_by(rule: Rule, *, ran: bool) -> Claim | None:
    """The claim that an open finding refutes. `ran`: its pods have been there."""
    return "workloads" if rule.claim == "occupants" and not ran else rule.claim


def verdict_from(rule: Rule, *, ran: bool) -> Verdict | None:
    """What an open finding makes of a pool that it concerns."""
    claim = refuted_by(rule, ran=ran)
    return claim and verdict_when_failing(claim)


def verdict_when_failing(claim: Claim) -> Verdict:
    return "breached" if claim == "occupants" else "exposed"


def pools_concerned(
    occurrence: Occurrence, situation: Situation, traffic: Mapping[Pool, Traffic]
) -> list[str]:
    """The pool that it names, or else those that its object is in or could get into."""
    if occurrence.violation.pool:
        alike = subject_of(occurrence.rule).also_holds_for(situation, occurrence)
        return [occurrence.violation.pool, *alike]
    if isinstance(node := occurrence.about, Node):
        return [pool.name for pool in traffic if pool.has(node.labels)]
    if not occurrence.pods:
        return [pool.name for pool in traffic]
    if occurrence.rule.claim == "workloads":
        return [pool.name for pool, own in traffic.items() if occurrence.key in own.uninvited]
    return [pool.name for pool, own in traffic.items() if occurrence.key in own.standings]


def pool_verdicts(
    situation: Situation,
    traffic: Mapping[Pool, Traffic],
    findings: Iterable[JudgedFinding],
    notes: Sequence[Note],
) -> Iterator[tuple[str, PoolVerdict]]:
    causes, proofs = _causes(situation, traffic, findings), Proofs(situation)
    for pool, flow in traffic.items():
        failures = list(_failures(causes[pool.name], escape_cause(situation, pool)))
        doubts = list(doubts_about(pool, situation, notes, None if failures else flow))
        claims = {}
        for claim in CLAIMS:
            if against := [reason for refuted, reason, _ in failures if refuted == claim]:
                claims[claim] = ClaimResult("fails", " ".join(against))
            elif claim == "confinement" and pool.confine is False:
                claims[claim] = _WAIVED
            elif doubted := [doubt.reason for doubt in doubts if claim in doubt.claims]:
                claims[claim] = ClaimResult("unproven", doubted[0])
            else:
                claims[claim] = proofs.of(claim, pool)
        reasons = [reason for _, reason, _ in failures] + [doubt.reason for doubt in doubts]
        behind = [key for _, _, keys in failures for key in keys]
        yield pool.name, PoolVerdict(_verdict(claims, bool(doubts)), claims, reasons, behind)


def _verdict(claims: Mapping[Claim, ClaimResult], in_doubt: bool) -> Verdict:
    states = {claim.state for claim in claims.values()}
    if claims["occupants"].state == "fails":
        return "breached"
    if "fails" in states:
        return "exposed"
    if in_doubt:
        return "unknown"
    return "clean" if "unproven" in states else "isolated"


def _causes(
    situation: Situation, traffic: Mapping[Pool, Traffic], findings: Iterable[JudgedFinding]
) -> dict[str, _Causes]:
    """By the pool's name, the open findings that refute its claims."""
    causes: dict[str, _Causes] = defaultdict(lambda: defaultdict(list))

    @cache
    def binding(subject: Subject) -> set[str]:
        return {p.name for p in situation.config.pools if subject.is_binding(situation, p)}

    for finding in findings:
        rule, own = finding.rule, finding.occurrences
        ran = any(pod.state != "manifest" for occurrence in own for pod in occurrence.pods[:1])
        if (claim := refuted_by(rule, ran=ran)) and not finding.key.exempt:
            names = {name for found in own for name in pools_concerned(found, situation, traffic)}
            for name in names & binding(subject_of(rule)):
                causes[name][rule, claim].append(finding.key)
    return causes


def _failures(causes: _Causes, escape: str) -> Iterator[tuple[Claim, str, list[FindingKey]]]:
    for rule, claim in sorted(causes, key=lambda c: (c[0].cause.order, c[0].name, c[1])):
        keys, words = causes[rule, claim], rule.cause
        sentence = (claim != rule.claim and words.for_manifests) or words.sentence
        if "{}" in sentence:
            names = some((key.target for key in keys), total=len(keys))
            sentence = f"{sentence.replace('{}', count(len(keys), words.counts))}: {names}"
        yield claim, f"{sentence}.{escape if claim == 'access' else ''}", keys

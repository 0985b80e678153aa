"""Gathering occurrences into findings: one for each rule, pool and workload."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from auditor.kube.refs import Ref
from auditor.policy.config.model import Config, filed_pools
from auditor.policy.rules.catalog import SEVERITIES, Rule, Severity
from auditor.report.model import Evidence
from auditor.scan.findings.evidence import evidence_of
from auditor.scan.findings.runs import filed_under
from auditor.scan.subjects.situation import Occurrence


class FindingKey(NamedTuple):
    """It is the same in every judgement that has the finding."""

    rule: str
    pool: str | None
    ref: Ref
    exempt: bool

    @property
    def target(self) -> str:
        return f"{self.ref.namespace}/{self.ref.name}" if self.ref.namespace else self.ref.name


@dataclass(frozen=True)
class JudgedFinding:
    key: FindingKey
    occurrences: Sequence[Occurrence]  # those in its own pool first, and the gravest first

    @property
    def rule(self) -> Rule:
        return self.occurrences[0].rule

    @property
    def severity(self) -> Severity:
        return self.occurrences[0].severity

    @cached_property
    def evidence(self) -> Sequence[Evidence]:
        return evidence_of(self.occurrences)


def group_findings(
    occurrences: Iterable[Occurrence], config: Config
) -> dict[FindingKey, JudgedFinding]:
    """In the order of a report."""
    by_workload: dict[tuple[str, Ref, bool], list[Occurrence]] = defaultdict(list)
    for occurrence in occurrences:
        ref = filed_under(occurrence.pods[0]) if occurrence.pods else occurrence.ref
        by_workload[occurrence.rule.name, ref, bool(occurrence.exemption)].append(occurrence)
    families: dict[str | None, str] = {pool.name: pool.family for pool in config.pools}
    by_key: dict[FindingKey, list[Occurrence]] = defaultdict(list)
    for (rule, ref, exempt), own in by_workload.items():
        pools = {occurrence.violation.pool for occurrence in own}
        filed = filed_pools({pool: families.get(pool, "") for pool in pools})
        for occurrence in own:
            key = FindingKey(rule, filed[occurrence.violation.pool], ref, exempt)
            by_key[key].append(occurrence)
    findings = (JudgedFinding(key, _gravest_first(own, key)) for key, own in by_key.items())
    return {finding.key: finding for finding in sorted(findings, key=_order)}


def _gravest_first(occurrences: list[Occurrence], key: FindingKey) -> tuple[Occurrence, ...]:
    def order(occurrence: Occurrence) -> tuple[object, ...]:
        violation, rank = occurrence.violation, SEVERITIES.index(occurrence.severity)
        return violation.pool != key.pool, rank, violation.message, occurrence.key

    return tuple(sorted(occurrences, key=order))


def _order(finding: JudgedFinding) -> tuple[object, ...]:
    rule, pool, ref, exempt = finding.key
    rank = SEVERITIES.index(finding.severity)
    return exempt, rank, rule, pool or "", ref.namespace, ref.name, ref.kind, ref.group

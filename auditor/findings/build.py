"""One finding per cluster, rule, pool and workload."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from auditor.config.model import Config
from auditor.findings.evidence import evidence_of, objects_of
from auditor.findings.fixes import Fixer
from auditor.findings.hits import Hit
from auditor.kube.records import Ref
from auditor.report.model import Finding
from auditor.rules.catalog import SEVERITIES, Rule, Severity

_TOLERATION_RULES = ("blanket-toleration", "unauthorized-toleration")
_MESSAGES_SHOWN = 3
Key = tuple[str, str | None, Ref, bool]  # rule, pool, workload, exempt


def group(hits: Iterable[Hit]) -> dict[Key, list[Hit]]:
    groups: dict[Key, list[Hit]] = defaultdict(list)
    for hit in hits:
        groups[hit.rule, hit.verdict.pool, hit.ref, hit.cover is not None].append(hit)
    return dict(groups)


def build_findings(
    groups: Mapping[Key, list[Hit]],
    rules: Mapping[str, Rule],
    config: Config,
    fixer: Fixer,
    cluster: str,
    now: datetime,
) -> list[Finding]:
    def severity_of(hit: Hit) -> Severity:
        return config.severity(hit.rule) or hit.verdict.severity or rules[hit.rule].severity

    open_hits: dict[Ref, list[Hit]] = defaultdict(list)
    for (_, _, ref, exempt), hits in groups.items():
        open_hits[ref] += [] if exempt else hits

    findings = []
    for (rule, pool, ref, exempt), hits in groups.items():
        hits.sort(key=lambda hit: (SEVERITIES.index(severity_of(hit)), hit.verdict.message))
        # The id survives an exemption, unless the workload also has open pods, which keep it.
        twin = ["exempt"] if exempt and (rule, pool, ref, False) in groups else []
        identity = [cluster, rule, pool, ref.group, ref.kind, ref.namespace, ref.name, *twin]
        severity = severity_of(hits[0])
        messages = [hit.verdict.message for hit in hits if severity_of(hit) == severity]
        cover = min((hit.cover for hit in hits if hit.cover), default=None)
        related = [] if exempt else open_hits[ref]
        evidence = evidence_of(hits)
        findings.append(
            Finding(
                id=hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:20],
                cluster=cluster,
                rule=rule,
                severity=severity,
                status="exempt" if exempt else "open",
                pool=pool,
                group=ref.group,
                kind=ref.kind,
                namespace=ref.namespace,
                name=ref.name,
                message=_combined(messages),
                route=hits[0].verdict.route,
                evidence=evidence,
                fix=fixer.fix(hits, related, evidence),
                objects=objects_of(hits),
                reason=cover.reason if cover else None,
                expires=str(cover.expires) if cover and cover.expires else None,
                blocked_by_enforcement=not exempt and _blocked(hits, related, fixer),
                first_seen=now,
            )
        )
    return sorted(findings, key=Finding.order)


def _combined(messages: Sequence[str]) -> str:
    """The first few, saying a sentence that they share only once."""
    shown = list(dict.fromkeys(messages))[:_MESSAGES_SHOWN]
    return " ".join(dict.fromkeys(part for text in shown for part in re.split(r"(?<=\.) ", text)))


def _blocked(hits: Sequence[Hit], related: Sequence[Hit], fixer: Fixer) -> bool:
    """Whether `admission --enforce` would refuse this workload's next pod."""
    rule = hits[0].rule
    if rule not in (*_TOLERATION_RULES, "unauthorized-pod") or hits[0].pods[0].mirror:
        return False
    if any(hit.rule in _TOLERATION_RULES for hit in related):
        return True
    template = fixer.workloads.template_of(hits)
    if template.state == "manifest":
        return bool(template.node_name)
    return any(hit.verdict.route == "direct" for hit in hits)  # its template may set nodeName

"""A judged finding, as a report shows it."""

import hashlib
import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.kube.refs import Ref
from auditor.report.model import Finding
from auditor.scan.findings.evidence import objects_of
from auditor.scan.findings.grouping import FindingKey, JudgedFinding
from auditor.scan.findings.lapses import lapse_sentences
from auditor.scan.judgement import Judgement

_MESSAGES_SHOWN = 3


class Fix(NamedTuple):
    text: str
    manager: str  # what deploys the object that it would change


def finding_id(key: FindingKey, judgement: Judgement, cluster: str) -> str:
    """It survives an exemption, unless the workload also has open pods, which keep it."""
    rule, pool, ref, exempt = key
    identity = [cluster, rule, pool, ref.group, ref.kind, ref.namespace, ref.name]
    if exempt and key._replace(exempt=False) in judgement.findings:
        identity.append("exempt")
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:20]


def build_finding(
    judged: JudgedFinding, judgement: Judgement, fix: Fix, cluster: str, now: datetime
) -> Finding:
    (rule, pool, ref, exempt), occurrences = judged.key, judged.occurrences
    messages = [
        found.violation.message
        for found in occurrences
        if (found.violation.pool, found.severity) == (pool, judged.severity)
    ]
    exemption = min((found.exemption for found in occurrences if found.exemption), default=None)
    templates = [found.about for found in occurrences if isinstance(found.about, NodeTemplate)]
    objects = (record for found in occurrences for record in found.objects[:1000])
    origins = (record.origin for record in objects if not isinstance(record, Ref))
    return Finding(
        id=finding_id(judged.key, judgement, cluster),
        cluster=cluster,
        rule=rule,
        severity=judged.severity,
        status="exempt" if exempt else "open",
        pool=pool,
        group=ref.group,
        kind=ref.kind,
        namespace=ref.namespace,
        name=ref.name,
        message=" ".join([_combined(messages), *lapse_sentences(occurrences)]),
        route=occurrences[0].violation.route,
        evidence=list(judged.evidence),
        fix=fix.text,
        objects=objects_of(occurrences),
        reason=exemption.reason if exemption else None,
        expires=str(exemption.expires) if exemption and exemption.expires else None,
        blocked_by_enforcement=any(found.ref in judgement.blocked for found in occurrences),
        first_seen=now,
        node_groups=sorted({template.group for template in templates}),
        managed_by=fix.manager or None,
        deployed_by=sorted({origin.root for origin in origins if origin and origin.root}),
    )


def _combined(messages: Sequence[str]) -> str:
    """The first few, saying a sentence that they share only once."""
    shown = list(dict.fromkeys(messages))[:_MESSAGES_SHOWN]
    return " ".join(dict.fromkeys(part for text in shown for part in re.split(r"(?<=\.) ", text)))

"""Whose each finding, workload and pod is, by the config's ownerLabel."""

from collections.abc import Iterable, Mapping

from auditor.inventory.kinds.namespace import Namespace
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.report.model import Finding, PoolPicture
from auditor.scan.findings.grouping import FindingKey
from auditor.scan.judgement import Judgement


def mark(
    judgement: Judgement, findings: Mapping[FindingKey, Finding], pools: Iterable[PoolPicture]
) -> list[str]:
    """Also returns every owner that the input names."""
    if not (label := judgement.config.owner_label):
        return []
    spaces = {
        namespace.name: namespace.labels[label]
        for namespace in judgement.inventory.of(Namespace)
        if namespace.labels and namespace.labels.get(label)
    }
    # A workload's own label outranks its template's, and that outranks its pods'.
    ranked: dict[tuple[str, str, str], tuple[int, str]] = {}
    for pod in judgement.inventory.pods:
        own = (pod.own_labels or {}).get(label) if pod.is_own_template else None
        if owner := own or pod.labels.get(label):
            key = pod.workload.kind, pod.workload.namespace, pod.workload.name
            offered = (0 if own else 1 if pod.is_own_template else 2), owner
            ranked[key] = min(offered, ranked.get(key, offered))

    def owner_of(kind: str, namespace: str, name: str) -> str | None:
        return ranked.get((kind, namespace, name), (0, spaces.get(namespace)))[1]

    for finding_key, finding in findings.items():
        occurrences = judgement.findings[finding_key].occurrences
        if isinstance(target := occurrences[0].about, Node | NodeTemplate):
            finding.owner = target.labels.get(label) or None
        else:
            finding.owner = owner_of(finding.kind, finding.namespace, occurrences[0].ref.name)
    for pool in pools:
        for workload in (*pool.inside, *pool.could_enter, *pool.could_leave):
            workload.owner = owner_of(workload.kind, workload.namespace, workload.name)
        for entry in pool.inventory or ():
            entry.owner = owner_of(entry.kind, entry.namespace, entry.workload)
    named = {f.owner for f in findings.values()} | {owner for _, owner in ranked.values()}
    return sorted(filter(None, named | {*spaces.values()}))

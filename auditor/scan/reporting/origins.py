"""What a scan read, and where in that each finding lies. The next scan compares the two."""

import re
from collections import defaultdict
from collections.abc import Iterable

from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.kind import Record
from auditor.inventory.kinds.namespace import Namespace
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.inventory.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.report.model import ReadFrom, Seen
from auditor.scan.findings.evidence import injectors_of
from auditor.scan.findings.grouping import JudgedFinding

_Object = Pod | Node | NodeTemplate


def seen_in(inventory: Inventory) -> Seen:
    stored = defaultdict(set)
    ran = [pod for pod in inventory.pods if pod.stored and pod.kind == "Pod"]  # nearly all
    rest = (pod for pod in inventory.pods if not (pod.stored and pod.kind == "Pod"))
    objects: list[_Object] = [*inventory.nodes, *rest, *inventory.node_templates]
    if ran and not inventory.live:
        stored["Pod"] = {pod.workload.namespace for pod in ran}
    for target in () if inventory.live else objects:
        if target.from_cluster:
            stored[_kind(target)].add(_ref(target).namespace)
    return Seen(
        live=inventory.live,
        nodes=sorted({node.name for node in inventory.nodes}),
        stored={kind: sorted(namespaces) for kind, namespaces in sorted(stored.items())},
        charts=_charts(objects),
        namespaces=[] if inventory.live else sorted({n.name for n in inventory.of(Namespace)}),
    )


def read_from(finding: JudgedFinding, inventory: Inventory) -> ReadFrom:
    objects = [o for found in finding.occurrences for o in found.objects if not isinstance(o, Ref)]
    stored = [record for record in objects if inventory.live or record.from_cluster]
    namespaces = {by.name for by in injectors_of(finding.occurrences) if by.kind == "Namespace"}
    records: list[Record] = [*objects]
    if namespaces:
        records += (n for n in inventory.of(Namespace) if n.tolerations and n.name in namespaces)
    return ReadFrom(
        manifests=_inputs(record for record in records if not record.from_cluster),
        dumps=_inputs(record for record in records if record.from_cluster),
        kinds=sorted(set(map(_kind, stored))),
        charts=_charts(objects),
        namespaces=sorted(namespaces),
        live=inventory.live,
    )


def _inputs(objects: Iterable[Record]) -> list[str]:
    """The files that were read. A rendered object's origin is its chart's file instead."""
    return sorted({(o.origin.rendered_in or o.origin).file for o in objects if o.origin})


def _charts(objects: Iterable[_Object]) -> list[str]:
    return sorted(set(map(_chart, objects)) - {""})


def _chart(record: Record) -> str:
    """The folder of the chart that it was rendered from, or ''."""
    if record.origin is None or record.origin.line or record.from_cluster:
        return ""
    return re.sub(r"(^|/)(templates|crds)/.*", "", record.origin.file) or "."


def _ref(target: _Object) -> Ref:
    return target.workload if isinstance(target, Pod) else target.ref


def _kind(target: _Object) -> str:
    return "Pod" if isinstance(target, Pod) and target.kind == "Pod" else _ref(target).kind

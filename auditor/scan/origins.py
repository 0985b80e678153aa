"""What a scan read, and where in that each finding lies. The next scan compares the two."""

import re
from collections import defaultdict
from collections.abc import Iterable

from auditor.findings.build import Built
from auditor.findings.evidence import injectors_of
from auditor.inventory.inventory import Inventory
from auditor.kinds.kind import Record
from auditor.kinds.namespace import Namespace
from auditor.kinds.node import Node
from auditor.kinds.node_template import NodeTemplate
from auditor.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.report.model import ReadFrom, Seen

_Object = Pod | Node | NodeTemplate


def seen_in(inventory: Inventory) -> Seen:
    stored = defaultdict(set)
    ran = [pod for pod in inventory.pods if pod.stored and pod.kind == "Pod"]  # nearly all
    rest = (pod for pod in inventory.pods if not (pod.stored and pod.kind == "Pod"))
    objects: list[_Object] = [*inventory.nodes, *rest, *inventory.node_templates]
    if ran and not inventory.live:
        stored["Pod"] = {pod.workload.namespace for pod in ran}
    for each in () if inventory.live else objects:
        if each.from_cluster:
            stored[_kind(each)].add(_ref(each).namespace)
    return Seen(
        live=inventory.live,
        nodes=sorted({node.name for node in inventory.nodes}),
        stored={kind: sorted(namespaces) for kind, namespaces in sorted(stored.items())},
        charts=_charts(objects),
        namespaces=[] if inventory.live else sorted({n.name for n in inventory.of(Namespace)}),
    )


def mark_origins(built: Iterable[Built], inventory: Inventory) -> None:
    annotated = [each for each in inventory.of(Namespace) if each.tolerations]
    for finding, occurrences in built:
        objects = [t for each in occurrences for t in each.targets if not isinstance(t, Ref)]
        stored = [each for each in objects if inventory.live or each.from_cluster]
        namespaces = {by.name for by in injectors_of(occurrences) if by.kind == "Namespace"}
        records = [*objects, *(each for each in annotated if each.name in namespaces)]
        finding.read_from = ReadFrom(
            manifests=_inputs(each for each in records if not each.from_cluster),
            dumps=_inputs(each for each in records if each.from_cluster),
            kinds=sorted(set(map(_kind, stored))),
            charts=_charts(objects),
            namespaces=sorted(namespaces),
            live=inventory.live,
        )


def _inputs(objects: Iterable[Record]) -> list[str]:
    """The files that were read. A rendered object's origin is its chart's file instead."""
    return sorted(
        {
            (each.origin.rendered_in.rpartition(":")[0] or "stdin")
            if _chart(each)
            else each.origin.file
            for each in objects
            if each.origin
        }
    )


def _charts(objects: Iterable[_Object]) -> list[str]:
    return sorted(set(map(_chart, objects)) - {""})


def _chart(each: Record) -> str:
    """The folder of the chart that it was rendered from, or ''."""
    if each.origin is None or each.origin.line or each.from_cluster:
        return ""
    return re.sub(r"(^|/)(templates|crds)/.*", "", each.origin.file) or "."


def _ref(each: _Object) -> Ref:
    return each.workload if isinstance(each, Pod) else each.ref


def _kind(each: _Object) -> str:
    return "Pod" if isinstance(each, Pod) and each.kind == "Pod" else _ref(each).kind

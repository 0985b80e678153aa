"""What a scan read, and where in that each finding lies. The next scan compares the two."""

from collections import defaultdict
from collections.abc import Iterable

from auditor.findings.build import Built
from auditor.inventory.inventory import Inventory
from auditor.kinds.node import Node
from auditor.kinds.node_template import NodeTemplate
from auditor.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.report.model import ReadFrom, Seen
from auditor.report.unseen import absolute

_Object = Pod | Node | NodeTemplate


def seen_in(inventory: Inventory) -> Seen:
    stored = defaultdict(set)
    objects: list[_Object] = [*inventory.nodes, *inventory.pods, *inventory.node_templates]
    for each in () if inventory.live else objects:
        if each.from_cluster:
            stored[_kind(each)].add(_ref(each).namespace)
    return Seen(
        live=inventory.live,
        nodes=sorted({node.name for node in inventory.nodes}),
        stored={kind: sorted(namespaces) for kind, namespaces in sorted(stored.items())},
    )


def mark_origins(built: Iterable[Built], inventory: Inventory) -> None:
    sources = set(map(absolute, inventory.sources))

    def inputs(objects: Iterable[_Object]) -> list[str]:
        """A file that an input merely names, as rendered charts do, could be in any of them."""
        files = {each.origin.file for each in objects if each.origin}
        read = {f for f in files if sources & {absolute(f), *absolute(f).parents}}
        return sorted(read if read == files else {*read, *inventory.sources})

    for finding, occurrences in built:
        objects = [t for each in occurrences for t in each.targets if not isinstance(t, Ref)]
        stored = [each for each in objects if inventory.live or each.from_cluster]
        finding.read_from = ReadFrom(
            manifests=inputs(each for each in objects if not each.from_cluster),
            dumps=inputs(stored),
            kinds=sorted(set(map(_kind, stored))),
            live=inventory.live,
        )


def _ref(each: _Object) -> Ref:
    return each.workload if isinstance(each, Pod) else each.ref


def _kind(each: _Object) -> str:
    return "Pod" if isinstance(each, Pod) and each.kind == "Pod" else _ref(each).kind

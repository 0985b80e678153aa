"""A pod on any node, with the pools that report that node's intruders."""

from collections.abc import Iterator

from auditor.inputs.facts import Facts, NodeFacts, PodFacts, PoolFacts
from auditor.subjects._base import Ask, Scan, Subject


class Input(Facts, frozen=True):
    pod: PodFacts
    node: NodeFacts
    pools: tuple[PoolFacts, ...]


def _questions(scan: Scan) -> Iterator[Ask]:
    reported = scan.config.enabled("unauthorized-pod")
    for group in scan.groups.pods:
        if node := group.traits.node:
            view = scan.views.of(scan.groups.pools_of(node) if reported else (), node.taints)
            yield Ask(Input(view.pod(group.traits), view.node(node), view.pools), group.alike)


SUBJECT = Subject(needs="pods and their nodes", questions=_questions)

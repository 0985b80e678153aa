"""A control-plane node, or a node template for one."""

from collections.abc import Iterator

from auditor.inputs import facts
from auditor.inputs.facts import Facts, TaintFacts
from auditor.subjects._base import Ask, Scan, Subject


class Input(Facts, frozen=True):
    taints: tuple[TaintFacts, ...]
    alone: bool  # the cluster has no other nodes


def _questions(scan: Scan) -> Iterator[Ask]:
    nodes = [node for node in scan.inventory.nodes if node.control_plane]
    for node in nodes:
        yield Ask(
            Input(facts.taints(node.taints), len(nodes) == len(scan.inventory.nodes)), [[node]]
        )
    for template in scan.inventory.node_templates:
        if template.control_plane and not template.unknown:
            yield Ask(Input(facts.taints(template.taints), template.alone), [[template]])


SUBJECT = Subject(
    needs="control-plane nodes or templates", questions=_questions, part="nodeTemplates"
)

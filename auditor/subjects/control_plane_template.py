"""A node template for a control plane."""

from collections.abc import Iterator

from auditor.inputs import facts
from auditor.inputs.facts import Facts, TaintFacts
from auditor.subjects._base import Ask, Scan, Subject


class Input(Facts, frozen=True):
    taints: tuple[TaintFacts, ...]
    custom_taints: bool  # they replace kubeadm's default


def _questions(scan: Scan) -> Iterator[Ask]:
    for template in scan.inventory.node_templates:
        if template.control_plane and not template.unknown:
            yield Ask(Input(facts.taints(template.taints), template.custom_taints), [[template]])


SUBJECT = Subject(needs="control-plane templates", questions=_questions, part="nodeTemplates")

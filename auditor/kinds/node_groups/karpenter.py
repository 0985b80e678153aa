"""Karpenter's NodePool."""

from collections.abc import Iterator, Sequence

from auditor.kinds.node_groups.definition import Definition
from auditor.kinds.node_template import NodeTemplate
from auditor.kube.selectors import Requirement


def node_pool(definition: Definition, _: Sequence[Definition]) -> Iterator[NodeTemplate]:
    def requirement(path: str) -> Requirement:
        values = tuple(map(definition.text, definition.each(f"{path}.values")))
        return Requirement(
            definition.text(f"{path}.key"), definition.text(f"{path}.operator"), values
        )

    def build(template: NodeTemplate) -> None:
        template.labels = definition.labels("spec.template.metadata.labels")
        template.labels["karpenter.sh/nodepool"] = definition.ref.name
        template.choices = tuple(
            map(requirement, definition.each("spec.template.spec.requirements"))
        )
        template.taints = definition.taints(
            template.path
        )  # startupTaints go once the node is ready

    yield definition.template(definition.ref.name, "spec.template.spec.taints", build)

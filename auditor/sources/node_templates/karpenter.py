"""Karpenter's NodePool."""

from collections.abc import Iterator, Sequence

from auditor.kinds.node_template import NodeTemplate
from auditor.kube.selectors import Requirement
from auditor.sources.node_templates.source import Source


def node_pool(source: Source, _: Sequence[Source]) -> Iterator[NodeTemplate]:
    def requirement(path: str) -> Requirement:
        values = tuple(map(source.text, source.each(f"{path}.values")))
        return Requirement(source.text(f"{path}.key"), source.text(f"{path}.operator"), values)

    def build(template: NodeTemplate) -> None:
        template.labels = source.labels("spec.template.metadata.labels")
        template.labels["karpenter.sh/nodepool"] = source.ref.name
        template.choices = tuple(map(requirement, source.each("spec.template.spec.requirements")))
        template.taints = source.taints(template.path)  # startupTaints go once the node is ready

    yield source.template(source.ref.name, "spec.template.spec.taints", build)

"""Karpenter's NodePool."""

from collections.abc import Iterator

from auditor.kinds.kind import Listing, Unlisted
from auditor.kinds.node_groups.definition import Definition, Definitions, node_group_kind
from auditor.kinds.node_template import NodeTemplate
from auditor.kube.selectors import Requirement

_POOL_LABEL = "karpenter.sh/nodepool"


def node_pool(definition: Definition, _: Definitions) -> Iterator[NodeTemplate]:
    def requirement(path: str) -> Requirement:
        values = tuple(map(definition.text, definition.each(f"{path}.values")))
        return Requirement(
            definition.text(f"{path}.key"), definition.text(f"{path}.operator"), values
        )

    def build(template: NodeTemplate) -> None:
        template.labels = definition.labels("spec.template.metadata.labels")
        template.labels[_POOL_LABEL] = definition.ref.name
        template.choices = tuple(
            map(requirement, definition.each("spec.template.spec.requirements"))
        )
        template.taints = definition.taints(
            template.path
        )  # startupTaints go once the node is ready

    yield definition.template(definition.ref.name, "spec.template.spec.taints", build)


_UNLISTED = Unlisted(
    "node-templates-forbidden",
    "no permission to list Karpenter's nodepools",
    unjudged="nodeTemplates",
    if_node_label=_POOL_LABEL,
)
_LISTING = Listing("karpenter.sh/v1", "nodepools", _UNLISTED)
KINDS = [node_group_kind("karpenter.sh", "NodePool", node_pool, _LISTING)]

"""eksctl's ClusterConfig."""

from collections.abc import Iterator
from functools import partial

from auditor.kinds.node_groups.definition import Definition, Definitions, node_group_kind
from auditor.kinds.node_template import NodeTemplate
from auditor.kube.taints import Taint


def node_groups(definition: Definition, _: Definitions) -> Iterator[NodeTemplate]:
    def build(group: str, template: NodeTemplate) -> None:
        template.labels = definition.labels(f"{group}.labels")
        template.labels["alpha.eksctl.io/nodegroup-name"] = template.group
        if group.startswith("managed"):
            template.labels["eks.amazonaws.com/nodegroup"] = template.group
        if isinstance(definition.get(template.path), dict):  # key: "value:Effect", or key: Effect
            pairs = (
                (key, text.rpartition(":"))
                for key, text in definition.labels(template.path).items()
            )
            template.taints = tuple(Taint(key, value, effect) for key, (value, _, effect) in pairs)
        else:
            template.taints = definition.taints(template.path)

    for group in (*definition.each("nodeGroups"), *definition.each("managedNodeGroups")):
        yield definition.template(
            definition.text(f"{group}.name"), f"{group}.taints", partial(build, group)
        )


KINDS = [node_group_kind("eksctl.io", "ClusterConfig", node_groups)]

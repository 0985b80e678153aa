"""eksctl's ClusterConfig."""

from collections.abc import Iterator, Sequence
from functools import partial

from auditor.kinds.node_template import NodeTemplate
from auditor.kube.taints import Taint
from auditor.sources.node_templates.source import Source


def node_groups(source: Source, _: Sequence[Source]) -> Iterator[NodeTemplate]:
    def build(group: str, template: NodeTemplate) -> None:
        template.labels = source.labels(f"{group}.labels")
        template.labels["alpha.eksctl.io/nodegroup-name"] = template.group
        if group.startswith("managed"):
            template.labels["eks.amazonaws.com/nodegroup"] = template.group
        if isinstance(source.get(template.path), dict):  # key: "value:Effect", or key: Effect
            pairs = (
                (key, text.rpartition(":")) for key, text in source.labels(template.path).items()
            )
            template.taints = tuple(Taint(key, value, effect) for key, (value, _, effect) in pairs)
        else:
            template.taints = source.taints(template.path)

    for group in (*source.each("nodeGroups"), *source.each("managedNodeGroups")):
        yield source.template(
            source.text(f"{group}.name"), f"{group}.taints", partial(build, group)
        )

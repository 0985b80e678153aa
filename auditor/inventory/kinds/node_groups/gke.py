"""GKE's ComputeClass."""

from collections.abc import Iterator
from functools import partial

from auditor.inventory.kinds.kind import Listing, Unlisted
from auditor.inventory.kinds.node_groups.definition import Definition, Definitions, node_group_kind
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.kube.names import COMPUTE_CLASS
from auditor.kube.taints import Taint

_SHARED = "spec.nodePoolConfig"
_NODE_POOL = "cloud.google.com/gke-nodepool"


def compute_class(definition: Definition, _: Definitions) -> Iterator[NodeTemplate]:
    """One for each priority for which GKE may create a node pool, as Autopilot always does."""
    name = definition.ref.name

    def build(priority: str, template: NodeTemplate) -> None:
        for place in (_SHARED, priority):
            template.labels |= definition.labels(f"{place}.nodeLabels")
            template.taints += definition.taints(f"{place}.taints")
        if name != "default":  # whose nodes are for every pod
            template.labels[COMPUTE_CLASS] = name
            template.taints += (Taint(COMPUTE_CLASS, name, "NoSchedule"),)
        template.open_labels = ("cloud.google.com/*", "*.gke.io/*")
        template.bounds = {COMPUTE_CLASS: (), _NODE_POOL: ("nap-*", "gk3-*")}

    priorities = list(definition.each("spec.priorities")) or ["spec.priorities[0]"]
    for number, priority in enumerate(priorities, 1):
        if not definition.get(f"{priority}.nodepools"):  # or it uses node pools that exist
            group = f"priority {number}" if len(priorities) > 1 else name
            yield definition.template(group, f"{_SHARED}.taints", partial(build, priority))


_UNLISTED = Unlisted(
    "node-templates-forbidden",
    "no permission to list GKE's computeclasses",
    unjudged="nodeTemplates",
    if_node_label=COMPUTE_CLASS,
)
_LISTING = Listing("cloud.google.com/v1", "computeclasses", _UNLISTED)
KINDS = [node_group_kind("cloud.google.com", "ComputeClass", compute_class, _LISTING)]

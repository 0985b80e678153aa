"""OpenShift's MachineSet."""

from collections.abc import Iterator

from auditor.inventory.kinds.kind import Listing, Unlisted
from auditor.inventory.kinds.node_groups.definition import Definition, Definitions, node_group_kind
from auditor.inventory.kinds.node_template import NodeTemplate

# The node's Ignition config and its cloud decide these.
_OPEN = (
    "node-role.kubernetes.io/worker",
    "node.openshift.io/*",
    "machine.openshift.io/*",
)


def machine_set(definition: Definition, _: Definitions) -> Iterator[NodeTemplate]:
    def build(template: NodeTemplate) -> None:
        template.labels = definition.labels("spec.template.spec.metadata.labels")
        template.open_labels = _OPEN
        template.taints = definition.taints(template.path)

    yield definition.template(definition.ref.name, "spec.template.spec.taints", build)


_UNLISTED = Unlisted(
    "node-templates-forbidden",
    "no permission to list OpenShift's machinesets",
    unjudged="nodeTemplates",
    if_node_label="node.openshift.io/os_id",
)
_LISTING = Listing("machine.openshift.io/v1beta1", "machinesets", _UNLISTED)
KINDS = [node_group_kind("machine.openshift.io", "MachineSet", machine_set, _LISTING)]

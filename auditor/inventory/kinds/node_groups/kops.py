"""kOps: InstanceGroups, with what their Cluster gives every kubelet."""

from collections.abc import Iterator

from auditor.inventory.kinds.node_groups.definition import Definition, Definitions, node_group_kind
from auditor.inventory.kinds.node_template import NodeTemplate, TaintSource
from auditor.kube.names import CONTROL_PLANE
from auditor.kube.taints import Taint

_GROUP = "kops.k8s.io"
_NODE = "node-role.kubernetes.io/node"
# The label of each role. Those but a plain node's are also the key of a taint.
_ROLES = {
    "node": _NODE,
    "master": CONTROL_PLANE,
    "controlplane": CONTROL_PLANE,
    "apiserver": "node-role.kubernetes.io/api-server",
}
_OPEN = ("kops.k8s.io/*", "node-role.kubernetes.io/spot-worker")
_GPU = TaintSource(
    "kOps taints its nodes only if their machine type has a GPU",
    (Taint("nvidia.com/gpu", "", "NoSchedule"),),
)


def _as_cluster(definition: Definition) -> str | None:
    is_cluster = (definition.group, definition.kind) == (_GROUP, "Cluster")
    return definition.ref.name if is_cluster else None


def instance_group(definition: Definition, others: Definitions) -> Iterator[NodeTemplate]:
    role = definition.text("spec.role").lower().replace("-", "")

    def build(template: NodeTemplate) -> None:
        name = definition.labels("metadata.labels").get(f"{_GROUP}/cluster", "")
        clusters = others.where(_as_cluster, name)
        role_label = _ROLES.get(role)
        template.control_plane = role_label == CONTROL_PLANE
        shared = ("masterKubelet", "controlPlaneKubelet") if template.control_plane else ()
        kubelets = [
            (cluster, f"spec.{key}") for cluster in clusters for key in shared or ("kubelet",)
        ]
        kubelets.append((definition, "spec.kubelet"))

        texts = [*definition.texts(template.path)]
        for owner, path in kubelets:
            template.labels |= owner.labels(f"{path}.nodeLabels")
            texts += owner.texts(f"{path}.taints")
        if template.control_plane:  # it gets the other nodes' taints, and not their labels
            texts += (text for cluster in clusters for text in cluster.texts("spec.kubelet.taints"))
        if role_label:
            template.labels[role_label] = ""
            if role_label != _NODE:
                texts.append(f"{role_label}:NoSchedule")
        template.labels[f"{_GROUP}/instancegroup"] = definition.ref.name
        template.labels |= definition.labels("spec.nodeLabels")
        template.open_labels = _OPEN if role_label else (*_OPEN, "node-role.kubernetes.io/*")
        template.taints = tuple(dict.fromkeys(map(Taint.parse, texts)))
        if any(
            source.get("spec.containerd.nvidiaGPU.enabled") for source in (definition, *clusters)
        ):
            template.uncertain = (_GPU,)

    if role != "bastion":  # which runs no kubelet
        yield definition.template(definition.ref.name, "spec.taints", build)


KINDS = [
    node_group_kind(_GROUP, "InstanceGroup", instance_group),
    node_group_kind(_GROUP, "Cluster", lambda *_: ()),
]

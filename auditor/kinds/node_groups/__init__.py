"""Node templates: the objects that decide which labels and taints the next node is born with."""

from collections.abc import Callable, Iterable, Sequence

from auditor.kinds.node_groups import clusterapi, eksctl, karpenter, kubeadm
from auditor.kinds.node_groups.definition import Definition, Unresolved
from auditor.kinds.node_template import NodeTemplate

# Each reader gets its object, and all the others, to follow references.
Reader = Callable[[Definition, Sequence[Definition]], Iterable[NodeTemplate]]
KINDS: dict[tuple[str, str], Reader] = {
    ("kubeadm.k8s.io", "InitConfiguration"): kubeadm.configuration,
    ("kubeadm.k8s.io", "JoinConfiguration"): kubeadm.configuration,
    ("controlplane.cluster.x-k8s.io", "KubeadmControlPlane"): clusterapi.control_plane,
    ("controlplane.cluster.x-k8s.io", "KubeadmControlPlaneTemplate"): clusterapi.control_plane,
    ("bootstrap.cluster.x-k8s.io", "KubeadmConfigTemplate"): clusterapi.workers,
    ("cluster.x-k8s.io", "MachineDeployment"): clusterapi.orphan,
    ("cluster.x-k8s.io", "Cluster"): clusterapi.topology,
    ("karpenter.sh", "NodePool"): karpenter.node_pool,
    ("eksctl.io", "ClusterConfig"): eksctl.node_groups,
}


def resolve(definitions: Sequence[Definition]) -> list[NodeTemplate]:
    found: list[NodeTemplate] = []
    for definition in definitions:
        try:
            found += KINDS[definition.group, definition.kind](definition, definitions)
        except Unresolved as error:
            found.append(
                NodeTemplate(
                    definition.ref, definition.ref.name, "spec", {}, (), unknown=str(error)
                )
            )
    return found

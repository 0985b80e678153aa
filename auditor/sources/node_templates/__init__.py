"""Node templates: the objects that decide which labels and taints the next node is born with."""

from collections.abc import Callable, Iterable, Sequence

from auditor.kinds.node_template import NodeTemplate
from auditor.sources.node_templates import clusterapi, eksctl, karpenter, kubeadm
from auditor.sources.node_templates.source import Source, Unresolved

# Each reader gets its object, and all the others, to follow references.
Reader = Callable[[Source, Sequence[Source]], Iterable[NodeTemplate]]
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


def resolve(sources: Sequence[Source]) -> list[NodeTemplate]:
    found: list[NodeTemplate] = []
    for source in sources:
        try:
            found += KINDS[source.group, source.kind](source, sources)
        except Unresolved as error:
            found.append(
                NodeTemplate(source.ref, source.ref.name, "spec", {}, (), unknown=str(error))
            )
    return found

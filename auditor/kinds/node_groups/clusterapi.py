"""Cluster API: kubeadm control planes, worker templates, and topology variables."""

from collections.abc import Iterator
from functools import partial

from auditor.kinds.node_groups import kubeadm
from auditor.kinds.node_groups.definition import (
    Definition,
    Definitions,
    Unresolved,
    node_group_kind,
)
from auditor.kinds.node_template import NodeTemplate
from auditor.kube.names import in_domain

_GROUP = "cluster.x-k8s.io"
_CONFIG_REF = "spec.template.spec.bootstrap.configRef"
_VARIABLES = "spec.topology.variables"


def _reaching_node(definition: Definition, path: str) -> dict[str, str]:
    """Of a Machine's labels, those that Cluster API copies to its Node by default."""
    return {
        key: value
        for key, value in definition.labels(path).items()
        if key.startswith("node-role.kubernetes.io/")
        or in_domain(key, "node-restriction.kubernetes.io", "node.cluster.x-k8s.io")
    }


def _as_template(definition: Definition) -> tuple[str, str] | None:
    if definition.kind != "KubeadmConfigTemplate":
        return None
    return definition.ref.namespace, definition.ref.name


def _template_used(definition: Definition) -> tuple[str, str] | None:
    kind = definition.text(f"{_CONFIG_REF}.kind")
    if definition.kind != "MachineDeployment" or kind not in ("", "KubeadmConfigTemplate"):
        return None
    return definition.ref.namespace, definition.text(f"{_CONFIG_REF}.name")


def control_plane(definition: Definition, _: Definitions) -> Iterator[NodeTemplate]:
    spec = "spec.template.spec" if definition.kind.endswith("Template") else "spec"
    labels = _reaching_node(definition, f"{spec}.machineTemplate.metadata.labels")
    for phase in ("initConfiguration", "joinConfiguration"):
        path = f"{spec}.kubeadmConfigSpec.{phase}.nodeRegistration"
        yield kubeadm.registration(definition, phase, path, labels, control_plane=True)


def workers(definition: Definition, others: Definitions) -> Iterator[NodeTemplate]:
    path = "spec.template.spec.joinConfiguration.nodeRegistration"
    groups = [
        (other.ref.name, _reaching_node(other, "spec.template.metadata.labels"))
        for other in others.where(_template_used, _as_template(definition))
    ]
    for group, labels in groups or [(definition.ref.name, {})]:
        yield kubeadm.registration(definition, group, path, labels, control_plane=False)


def orphan(definition: Definition, others: Definitions) -> Iterator[NodeTemplate]:
    """A MachineDeployment is judged through its bootstrap template, if the input has that."""
    used = _template_used(definition)
    if not (used and others.where(_as_template, used)):
        name = definition.text(f"{_CONFIG_REF}.name")
        raise Unresolved(f"the input has no KubeadmConfigTemplate {name!r}")
    yield from ()


def topology(definition: Definition, _: Definitions) -> Iterator[NodeTemplate]:
    if definition.get("spec.topology") is None:
        return
    groups = list(definition.each("spec.topology.workers.machineDeployments"))

    def variable(owner: str, name: str) -> str:
        path = definition.named(f"{owner}.variables.overrides", name) or definition.named(
            _VARIABLES, name
        )
        if not path:
            raise Unresolved(f"without a {name} variable, its ClusterClass decides the taints")
        return path

    def build_control_plane(template: NodeTemplate) -> None:
        owner = "spec.topology.controlPlane"
        template.control_plane = True
        template.alone = not groups and not definition.get("spec.topology.workers.machinePools")
        template.labels = _reaching_node(definition, f"{owner}.metadata.labels")
        template.path = variable(owner, "clusterConfig") + ".controlPlane.taints"
        kubeadm.mark_control_plane(definition, template)

    def build_workers(owner: str, template: NodeTemplate) -> None:
        template.labels = _reaching_node(definition, f"{owner}.metadata.labels")
        template.path = variable(owner, "workerConfig") + ".taints"
        template.taints = definition.taints(template.path)

    yield definition.template("control plane", _VARIABLES, build_control_plane)
    for owner in groups:
        yield definition.template(
            definition.text(f"{owner}.name"), owner, partial(build_workers, owner)
        )


KINDS = [
    node_group_kind(f"controlplane.{_GROUP}", "KubeadmControlPlane", control_plane),
    node_group_kind(f"controlplane.{_GROUP}", "KubeadmControlPlaneTemplate", control_plane),
    node_group_kind(f"bootstrap.{_GROUP}", "KubeadmConfigTemplate", workers),
    node_group_kind(_GROUP, "MachineDeployment", orphan),
    node_group_kind(_GROUP, "Cluster", topology),
]

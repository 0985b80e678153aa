"""Cluster API: kubeadm control planes, worker templates, and topology variables."""

from collections.abc import Iterator, Sequence
from functools import partial

from auditor.kinds.node_template import NodeTemplate
from auditor.kube.names import in_domain
from auditor.sources.node_templates import kubeadm
from auditor.sources.node_templates.source import Source, Unresolved

_CONFIG_REF = "spec.template.spec.bootstrap.configRef"
_VARIABLES = "spec.topology.variables"


def _reaching_node(source: Source, path: str) -> dict[str, str]:
    """Of a Machine's labels, those that Cluster API copies to its Node by default."""
    return {
        key: value
        for key, value in source.labels(path).items()
        if key.startswith("node-role.kubernetes.io/")
        or in_domain(key, "node-restriction.kubernetes.io", "node.cluster.x-k8s.io")
    }


def _uses(deployment: Source, template: Source) -> bool:
    return (
        (deployment.kind, template.kind) == ("MachineDeployment", "KubeadmConfigTemplate")
        and deployment.ref.namespace == template.ref.namespace
        and deployment.text(f"{_CONFIG_REF}.name") == template.ref.name
        and deployment.text(f"{_CONFIG_REF}.kind") in ("", template.kind)
    )


def control_plane(source: Source, _: Sequence[Source]) -> Iterator[NodeTemplate]:
    spec = "spec.template.spec" if source.kind.endswith("Template") else "spec"
    labels = _reaching_node(source, f"{spec}.machineTemplate.metadata.labels")
    for phase in ("initConfiguration", "joinConfiguration"):
        path = f"{spec}.kubeadmConfigSpec.{phase}.nodeRegistration"
        yield kubeadm.registration(source, phase, path, labels, control_plane=True)


def workers(source: Source, others: Sequence[Source]) -> Iterator[NodeTemplate]:
    path = "spec.template.spec.joinConfiguration.nodeRegistration"
    groups = [
        (other.ref.name, _reaching_node(other, "spec.template.metadata.labels"))
        for other in others
        if _uses(other, source)
    ]
    for group, labels in groups or [(source.ref.name, {})]:
        yield kubeadm.registration(source, group, path, labels, control_plane=False)


def orphan(source: Source, others: Sequence[Source]) -> Iterator[NodeTemplate]:
    """A MachineDeployment is judged through its bootstrap template, if the input has that."""
    if not any(_uses(source, other) for other in others):
        name = source.text(f"{_CONFIG_REF}.name")
        raise Unresolved(f"the input has no KubeadmConfigTemplate {name!r}")
    yield from ()


def topology(source: Source, _: Sequence[Source]) -> Iterator[NodeTemplate]:
    if source.get("spec.topology") is None:
        return
    groups = list(source.each("spec.topology.workers.machineDeployments"))

    def variable(owner: str, name: str) -> str:
        path = source.named(f"{owner}.variables.overrides", name) or source.named(_VARIABLES, name)
        if not path:
            raise Unresolved(f"without a {name} variable, its ClusterClass decides the taints")
        return path

    def build_control_plane(template: NodeTemplate) -> None:
        owner = "spec.topology.controlPlane"
        template.control_plane = True
        template.alone = not groups and not source.get("spec.topology.workers.machinePools")
        template.labels = _reaching_node(source, f"{owner}.metadata.labels")
        template.path = variable(owner, "clusterConfig") + ".controlPlane.taints"
        kubeadm.mark_control_plane(source, template)

    def build_workers(owner: str, template: NodeTemplate) -> None:
        template.labels = _reaching_node(source, f"{owner}.metadata.labels")
        template.path = variable(owner, "workerConfig") + ".taints"
        template.taints = source.taints(template.path)

    yield source.template("control plane", _VARIABLES, build_control_plane)
    for owner in groups:
        yield source.template(source.text(f"{owner}.name"), owner, partial(build_workers, owner))

"""Cluster API: kubeadm control planes, groups of Machines, and topology variables."""

from collections.abc import Iterator
from functools import partial

from auditor.inventory.kinds.node_groups import kubeadm, kubelet
from auditor.inventory.kinds.node_groups.definition import (
    Definition,
    Definitions,
    Unresolved,
    node_group_kind,
)
from auditor.inventory.kinds.node_template import NodeTemplate, TaintSource
from auditor.kube.names import in_domain

_GROUP = "cluster.x-k8s.io"
_VARIABLES = "spec.topology.variables"
# Each kind that makes Machines: the start of the paths in its Machine, and its bootstrap kind.
_MACHINES = {
    "MachineDeployment": ("spec.template.", "KubeadmConfigTemplate"),
    "MachineSet": ("spec.template.", "KubeadmConfigTemplate"),
    "MachinePool": ("spec.template.", "KubeadmConfig"),
    "Machine": ("", "KubeadmConfig"),
}
_BootstrapKey = tuple[str, str, str]  # kind, namespace and name


def _add_machine(definition: Definition, template: NodeTemplate, start: str) -> None:
    """A Machine's labels that Cluster API copies to its Node by default, and its own taints."""
    template.labels |= {
        key: value
        for key, value in definition.labels(f"{start}metadata.labels").items()
        if key.startswith("node-role.kubernetes.io/")
        or in_domain(key, "node-restriction.kubernetes.io", "node.cluster.x-k8s.io")
    }
    for path in (f"{start}spec.taints", f"{start}taints"):
        if taints := definition.taints(path):
            why = (
                f"{path} of {definition.ref} needs the MachineTaintPropagation feature gate. "
                "Give the kubelet those taints too"
            )
            template.uncertain += (TaintSource(why, taints),)


def _bootstrapped(
    config: Definition, spec: str, phase: str, group: str, machine: tuple[Definition, str] | None
) -> NodeTemplate:
    """The nodes that one phase of a KubeadmConfigSpec makes of these Machines."""
    path = f"{spec}.{phase}.nodeRegistration"

    def build(template: NodeTemplate) -> None:
        control_plane = config.kind.startswith("KubeadmControlPlane") or (
            config.kind == "KubeadmConfig"
            and (
                phase == "initConfiguration"
                or config.get(f"{spec}.{phase}.controlPlane") is not None
            )
        )
        kubeadm.register(config, template, path, control_plane=control_plane)
        for at in (f"{spec}.files", f"{spec}.preKubeadmCommands"):
            kubelet.allow_for_script(template, at, kubelet.text_of(config.get(at)))
        if machine:
            _add_machine(machine[0], template, machine[1])

    return config.template(group, f"{path}.taints", build)


def _is_copy(definition: Definition) -> bool:
    """Whether a controller made it from another object, which decides what the next node gets."""
    makers = ["MachineDeployment", "MachineSet", "Machine", "KubeadmControlPlane"]
    if definition.kind == "Machine":
        makers.append("MachinePool")
    owners = definition.get("metadata.ownerReferences")
    if not definition.uid or definition.kind.endswith("Template") or not isinstance(owners, list):
        return False
    return any(isinstance(owner, dict) and owner.get("kind") in makers for owner in owners)


def _as_bootstrap(definition: Definition) -> _BootstrapKey | None:
    if definition.group != f"bootstrap.{_GROUP}":
        return None
    return definition.kind, definition.ref.namespace, definition.ref.name


def _in_file(definition: Definition) -> tuple[_BootstrapKey | None, str]:
    return _as_bootstrap(definition), definition.file


def _bootstrap_used(definition: Definition) -> _BootstrapKey | None:
    if definition.group != _GROUP or definition.kind not in _MACHINES:
        return None
    start, usual = _MACHINES[definition.kind]
    kind, name = (definition.text(f"{start}spec.bootstrap.configRef.{k}") for k in ("kind", "name"))
    return kind or usual, definition.ref.namespace, name


def control_plane(definition: Definition, _: Definitions) -> Iterator[NodeTemplate]:
    spec = "spec.template.spec" if definition.kind.endswith("Template") else "spec"
    machine = definition, f"{spec}.machineTemplate."
    for phase in ("initConfiguration", "joinConfiguration"):
        yield _bootstrapped(definition, f"{spec}.kubeadmConfigSpec", phase, phase, machine)


def bootstrap(definition: Definition, others: Definitions) -> Iterator[NodeTemplate]:
    spec = "spec.template.spec" if definition.kind.endswith("Template") else "spec"
    key = _as_bootstrap(definition)
    users = [  # where several files use one name, each means its own
        user
        for user in others.where(_bootstrap_used, key)
        if user.file == definition.file or not others.where(_in_file, (key, user.file))
    ]
    deciding = [definition for definition in users if not _is_copy(definition)]
    phases = ["joinConfiguration"]
    if spec == "spec" and all(definition.kind == "Machine" for definition in users):
        given = ("initConfiguration", "joinConfiguration")
        phases = [phase for phase in given if definition.get(f"spec.{phase}")] or phases
    for phase in phases:
        for user in deciding:
            machine = user, _MACHINES[user.kind][0]
            yield _bootstrapped(definition, spec, phase, user.ref.name, machine)
        if not (deciding or _is_copy(definition)):
            yield _bootstrapped(definition, spec, phase, definition.ref.name, None)


def machines(definition: Definition, others: Definitions) -> Iterator[NodeTemplate]:
    """They are judged through their bootstrap config, if the input has that."""
    used = _bootstrap_used(definition)
    if used and not _is_copy(definition) and not others.where(_as_bootstrap, used):
        kind, _, name = used
        if not name:
            raise Unresolved("it names no bootstrap config, so its provider decides the taints")
        if not kind.startswith("KubeadmConfig"):
            raise Unresolved(f"its taints are up to {kind} {name!r}, a kind that is not judged")
        raise Unresolved(f"the input has no {kind} {name!r}")
    yield from ()


def topology(definition: Definition, _: Definitions) -> Iterator[NodeTemplate]:
    if definition.get("spec.topology") is None:
        return
    groups = [
        *definition.each("spec.topology.workers.machineDeployments"),
        *definition.each("spec.topology.workers.machinePools"),
    ]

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
        template.alone = not groups
        _add_machine(definition, template, f"{owner}.")
        template.path = variable(owner, "clusterConfig") + ".controlPlane.taints"
        kubeadm.mark_control_plane(definition, template)

    def build_workers(owner: str, template: NodeTemplate) -> None:
        _add_machine(definition, template, f"{owner}.")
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
    node_group_kind(f"bootstrap.{_GROUP}", "KubeadmConfigTemplate", bootstrap),
    node_group_kind(f"bootstrap.{_GROUP}", "KubeadmConfig", bootstrap),
    *(node_group_kind(_GROUP, name, machines) for name in _MACHINES),
    node_group_kind(_GROUP, "Cluster", topology),
]

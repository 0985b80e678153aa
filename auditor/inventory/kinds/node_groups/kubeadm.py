"""kubeadm's nodeRegistration, on its own and inside Cluster API, and its KubeletConfiguration."""

from collections.abc import Iterator

from auditor.inventory.kinds.node_groups import kubelet
from auditor.inventory.kinds.node_groups.definition import Definition, Definitions, node_group_kind
from auditor.inventory.kinds.node_template import NodeTemplate, TaintSource
from auditor.kube.names import CONTROL_PLANE
from auditor.kube.taints import Taint

_GROUP = "kubeadm.k8s.io"
_KUBELET = "KubeletConfiguration"
_KUBELET_TAINTS = "registerWithTaints"
_DEFAULT_TAINT = Taint(CONTROL_PLANE, "", "NoSchedule")


def _kind(definition: Definition) -> str:
    return definition.kind


def _kind_in_file(definition: Definition) -> tuple[str, str]:
    return definition.kind, definition.file


def configuration(definition: Definition, others: Definitions) -> Iterator[NodeTemplate]:
    first = definition.kind == "InitConfiguration"
    control_plane = first or definition.get("controlPlane") is not None

    def build(template: NodeTemplate) -> None:
        flagged = register(definition, template, "nodeRegistration", control_plane=control_plane)
        if flagged:
            return
        # kubeadm init stores its file's kubelet config, and every node that joins downloads that.
        with_init = others.where(_kind_in_file, ("InitConfiguration", definition.file))
        for config in others.where(_kind, _KUBELET):
            taints = config.taints(_KUBELET_TAINTS)
            if with_init and config.file == definition.file:
                template.taints = tuple(dict.fromkeys(template.taints + taints))
            elif taints and not first:
                why = f"it may get the {_KUBELET_TAINTS} of {config.ref}, if kubeadm init did"
                template.uncertain += (TaintSource(why, taints),)

    group = "control plane" if control_plane else "worker"
    yield definition.template(group, "nodeRegistration.taints", build)


def kubelet_configuration(definition: Definition, others: Definitions) -> Iterator[NodeTemplate]:
    """It has no labels. Unless kubeadm's config is beside it, its nodes could be in any pool."""

    def build(template: NodeTemplate) -> None:
        template.open_labels = ("*",)
        template.taints = definition.taints(_KUBELET_TAINTS)

    kinds = ("InitConfiguration", "JoinConfiguration")
    beside = any(others.where(_kind_in_file, (kind, definition.file)) for kind in kinds)
    if definition.get(_KUBELET_TAINTS) and not beside:
        yield definition.template(definition.ref.name, _KUBELET_TAINTS, build)


def register(
    definition: Definition, template: NodeTemplate, path: str, *, control_plane: bool
) -> bool:
    """Fill in what a nodeRegistration says, and tell whether the kubelet gets taints by flag."""
    template.control_plane = control_plane
    labels = ",".join(map(definition.text, _argument(definition, path, "node-labels")))
    template.labels = kubelet.parse_labels(labels)
    template.kubelet_labels = tuple(template.labels)
    places = _argument(definition, path, "register-with-taints")
    texts = ",".join(map(definition.text, places)).split(",")
    flagged = tuple(map(Taint.parse, filter(str.strip, texts)))
    if control_plane:  # kubeadm adds its taints to those that the kubelet registered
        mark_control_plane(definition, template)
        template.taints = tuple(dict.fromkeys(flagged + template.taints))
        return bool(flagged)
    if flagged:  # kubeadm passes its taints as this same flag, which the user's overrides
        template.taints, template.path = flagged, places[-1]
    else:
        template.taints = definition.taints(template.path)
    return bool(template.taints)


def mark_control_plane(definition: Definition, template: NodeTemplate) -> None:
    """Absent or null taints mean the default one, [] means none, and a list replaces it."""
    template.control_plane = True
    template.labels[CONTROL_PLANE] = ""
    if definition.get(template.path) is None:
        template.taints = (_DEFAULT_TAINT,)
    else:
        template.taints = definition.taints(template.path)
        template.custom_taints = bool(template.taints)


def _argument(definition: Definition, path: str, name: str) -> list[str]:
    """The paths of a kubelet argument's values, given in a map or in a list."""
    arguments = f"{path}.kubeletExtraArgs"
    if isinstance(definition.get(arguments), dict):
        return [f"{arguments}.{name}"]
    items = definition.each(arguments)
    return [f"{item}.value" for item in items if definition.get(f"{item}.name") == name]


KINDS = [
    node_group_kind(_GROUP, "InitConfiguration", configuration),
    node_group_kind(_GROUP, "JoinConfiguration", configuration),
    node_group_kind("kubelet.config.k8s.io", _KUBELET, kubelet_configuration, audited=False),
]

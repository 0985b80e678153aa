"""kubeadm's nodeRegistration, on its own and inside Cluster API."""

from collections.abc import Iterator

from auditor.kinds.node_groups.definition import Definition, Definitions, node_group_kind
from auditor.kinds.node_template import NodeTemplate
from auditor.kube.names import CONTROL_PLANE
from auditor.kube.taints import Taint

_DEFAULT_TAINT = Taint(CONTROL_PLANE, "", "NoSchedule")


def configuration(definition: Definition, _: Definitions) -> Iterator[NodeTemplate]:
    control_plane = (
        definition.kind == "InitConfiguration" or definition.get("controlPlane") is not None
    )
    group = "control plane" if control_plane else "worker"
    yield registration(definition, group, "nodeRegistration", {}, control_plane=control_plane)


def registration(
    definition: Definition, group: str, path: str, labels: dict[str, str], *, control_plane: bool
) -> NodeTemplate:
    def build(template: NodeTemplate) -> None:
        template.control_plane = control_plane
        pairs = (pair.partition("=") for pair in _argument(definition, path, "node-labels"))
        template.labels = {key: value for key, _, value in pairs} | labels
        flagged = tuple(map(Taint.parse, _argument(definition, path, "register-with-taints")))
        if control_plane:  # kubeadm adds its taints to those that the kubelet registered
            mark_control_plane(definition, template)
            template.taints = tuple(dict.fromkeys(flagged + template.taints))
        else:  # kubeadm passes its taints as this same flag, which the user's overrides
            template.taints = flagged or definition.taints(template.path)

    return definition.template(group, f"{path}.taints", build)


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
    """The comma-separated items of a kubelet argument, given in a map or in a list."""
    arguments = f"{path}.kubeletExtraArgs"
    if isinstance(definition.get(arguments), dict):
        places = [f"{arguments}.{name}"]
    else:
        items = definition.each(arguments)
        places = [f"{item}.value" for item in items if definition.get(f"{item}.name") == name]
    return [
        part.strip() for at in places for part in definition.text(at).split(",") if part.strip()
    ]


KINDS = [
    node_group_kind("kubeadm.k8s.io", "InitConfiguration", configuration),
    node_group_kind("kubeadm.k8s.io", "JoinConfiguration", configuration),
]

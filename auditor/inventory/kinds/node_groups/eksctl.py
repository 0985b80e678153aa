"""eksctl's ClusterConfig."""

import re
from collections.abc import Iterator
from functools import partial

from auditor.inventory.kinds.node_groups import kubelet
from auditor.inventory.kinds.node_groups.definition import Definition, Definitions, node_group_kind
from auditor.inventory.kinds.node_template import NodeTemplate, TaintSource
from auditor.kube.selectors import Requirement
from auditor.kube.taints import Taint
from auditor.util.words import PLACEHOLDER

_CAPACITY = "eks.amazonaws.com/capacityType"
_LIFECYCLE = "node-lifecycle"
_OPEN = ("alpha.eksctl.io/*", "k8s.io/cloud-provider-aws")
_OF_AUTO_MODE = tuple(
    f"eks.amazonaws.com/{name}" for name in ("compute-type", "instance-*", "nodeclass")
)
# How a script of one's own hands the group's labels and taints on to the kubelet.
_OWN_LABELS = re.compile(r"\$\{?NODE_LABELS\}?")
_OWN_TAINTS = re.compile(r"""--register-with-taints=["']?\$\{?NODE_TAINTS\}?(?![\w,}])""")
_OWN_FLAGS = re.compile(r"\$\{?KUBELET_(EXTRA_)?ARGS|kind:\s*NodeConfig")


def node_groups(definition: Definition, _: Definitions) -> Iterator[NodeTemplate]:
    def build(group: str, template: NodeTemplate) -> None:
        template.labels = definition.labels(f"{group}.labels")
        template.kubelet_labels = tuple(template.labels)
        _add_implied_labels(definition, group, template)
        if isinstance(definition.get(template.path), dict):  # key: "value:Effect", or key: Effect
            pairs = (
                (key, text.rpartition(":"))
                for key, text in definition.labels(template.path).items()
            )
            template.taints = tuple(Taint(key, value, effect) for key, (value, _, effect) in pairs)
        else:
            template.taints = definition.taints(template.path)
        _allow_for_scripts(definition, group, template)
        _allow_for_bottlerocket(definition, group, template)
        if not _is_managed(group):
            kubelet.use_config(definition, template, f"{group}.kubeletExtraConfig")

    for group in (*definition.each("nodeGroups"), *definition.each("managedNodeGroups")):
        yield definition.template(
            definition.text(f"{group}.name"), f"{group}.taints", partial(build, group)
        )


def _is_managed(group: str) -> bool:
    return group.startswith("managed")


def _add_implied_labels(definition: Definition, group: str, template: NodeTemplate) -> None:
    implied = {
        "alpha.eksctl.io/cluster-name": definition.text("metadata.name"),
        "alpha.eksctl.io/nodegroup-name": template.group,
        "topology.kubernetes.io/region": definition.text("metadata.region"),
    }
    template.open_labels = _OPEN
    other_market = definition.get(f"{group}.instanceMarketOptions")
    if _is_managed(group):
        implied["eks.amazonaws.com/nodegroup"] = template.group
        template.open_labels += ("eks.amazonaws.com/*",)
        template.bounds = dict.fromkeys(_OF_AUTO_MODE, ())
        spot = definition.get(f"{group}.spot")
        if isinstance(spot, bool | None) and not other_market:
            implied[_CAPACITY] = "SPOT" if spot else "ON_DEMAND"
    else:
        template.open_labels += (_LIFECYCLE,)
        if not (other_market or definition.get(f"{group}.instancesDistribution")):
            implied[_LIFECYCLE] = "on-demand"
    template.labels |= {key: value for key, value in implied.items() if value}

    types = (
        *definition.texts(f"{group}.instanceTypes"),
        *definition.texts(f"{group}.instancesDistribution.instanceTypes"),
        *({definition.text(f"{group}.instanceType")} - {"", "mixed"}),
    )
    zones = definition.texts(f"{group}.availabilityZones")
    picked = {"node.kubernetes.io/instance-type": types, "topology.kubernetes.io/zone": zones}
    template.choices = tuple(
        Requirement(key, "In", values) for key, values in picked.items() if values
    )


def _allow_for_scripts(definition: Definition, group: str, template: NodeTemplate) -> None:
    for path in (f"{group}.preBootstrapCommands", f"{group}.overrideBootstrapCommand"):
        script = kubelet.text_of(definition.get(path))
        rest = _OWN_LABELS.sub(",", _OWN_TAINTS.sub("", script))
        kubelet.allow_for_script(template, path, rest)
    # This script replaces the one that passes the group's taints. EKS sets a managed group's.
    passed_on = _OWN_TAINTS.search(script) or _OWN_FLAGS.search(script)
    if script and template.taints and not (passed_on or _is_managed(group)):
        why = f"{path} does not pass --register-with-taints=$NODE_TAINTS to the kubelet"
        template.uncertain += (TaintSource(why),)


def _allow_for_bottlerocket(definition: Definition, group: str, template: NodeTemplate) -> None:
    """The file does not show whether these settings or the group's own fields would win."""
    path = f"{group}.bottlerocket.settings.kubernetes"
    keys = definition.labels(f"{path}.node-labels")
    template.open_labels += tuple("*" if PLACEHOLDER.search(key) else key for key in keys)
    if definition.get(f"{path}.node-taints"):
        template.uncertain += (TaintSource(f"{path}.node-taints sets the kubelet's taints"),)


KINDS = [node_group_kind("eksctl.io", "ClusterConfig", node_groups)]

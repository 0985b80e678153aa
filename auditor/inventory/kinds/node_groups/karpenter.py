"""Karpenter's NodePool."""

import re
from collections.abc import Iterator
from contextlib import suppress

from auditor.inventory.kinds.kind import Listing, Unlisted
from auditor.inventory.kinds.node_groups.definition import (
    Definition,
    Definitions,
    Unresolved,
    node_group_kind,
)
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.kube.selectors import Requirement
from auditor.util.words import PLACEHOLDER

_POOL_LABEL = "karpenter.sh/nodepool"
# Karpenter and its providers give these to a node, whether or not its NodePool mentions them.
_WELL_KNOWN = (
    "karpenter.sh/capacity-type",
    "karpenter.sh/initialized",
    "karpenter.sh/registered",
    "karpenter.*.*/*",
    "eks.amazonaws.com/capacity-reservation-*",
    "eks.amazonaws.com/compute-type",
    "eks.amazonaws.com/instance-*",
    "kubernetes.azure.com/cluster",
    "kubernetes.azure.com/mode",
    "kubernetes.azure.com/*priority",
    "kubernetes.azure.com/*sku*",
    "node.kubernetes.io/windows-build",
)
# Each bound, as the strict one that a selector has, and what that adds to its number.
_BOUNDS = {"Gt": ("Gt", 0), "Lt": ("Lt", 0), "Gte": ("Gt", -1), "Lte": ("Lt", 1)}


def node_pool(definition: Definition, _: Definitions) -> Iterator[NodeTemplate]:
    def build(template: NodeTemplate) -> None:
        template.labels = definition.labels("spec.template.metadata.labels")
        template.labels[_POOL_LABEL] = definition.ref.name
        template.open_labels = _WELL_KNOWN
        node_class = definition.labels("spec.template.spec.nodeClassRef")
        if (group := node_class.get("group")) and (kind := node_class.get("kind")):
            template.labels[f"{group}/{kind.lower()}"] = node_class.get("name", "")
            if group != "eks.amazonaws.com":  # which also has the labels of managed node groups
                template.open_labels += (f"{group}/*",)
        paths = definition.each("spec.template.spec.requirements")
        template.choices = tuple(_requirement(definition, path) for path in paths)
        template.taints = definition.taints(template.path)
        with suppress(Unresolved):  # they guard nothing, so no verdict waits for them
            template.startup_taints = definition.taints("spec.template.spec.startupTaints")

    yield definition.template(definition.ref.name, "spec.template.spec.taints", build)


def _requirement(definition: Definition, path: str) -> Requirement:
    values = definition.texts(f"{path}.values")
    key, operator = definition.text(f"{path}.key"), definition.text(f"{path}.operator")
    if operator in ("In", "NotIn", "Exists", "DoesNotExist"):
        return Requirement(key, operator, values)
    if operator not in _BOUNDS:
        raise Unresolved(f"{path} has the unknown operator {operator!r}")
    strict, shift = _BOUNDS[operator]
    if any(map(PLACEHOLDER.search, values)):
        return Requirement(key, strict, values)
    if not re.fullmatch("[0-9]{1,18}", ",".join(values)):
        raise Unresolved(f"{path} needs one whole number for {operator}")
    return Requirement(key, strict, (str(int(values[0]) + shift),))


_UNLISTED = Unlisted(
    "node-templates-forbidden",
    "no permission to list Karpenter's nodepools",
    unjudged="nodeTemplates",
    if_node_label=_POOL_LABEL,
)
_LISTING = Listing("karpenter.sh/v1", "nodepools", _UNLISTED)
KINDS = [node_group_kind("karpenter.sh", "NodePool", node_pool, _LISTING)]

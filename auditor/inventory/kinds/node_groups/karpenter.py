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
from auditor.inventory.kinds.node_groups.instance_types import implied_bounds
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.kube.selectors import Requirement
from auditor.util.words import PLACEHOLDER

_POOL_LABEL = "karpenter.sh/nodepool"
_AZURE, _AZURE_CLASS = "karpenter.azure.com", "AKSNodeClass"
_FIPS = "kubernetes.azure.com/fips_enabled"
# Karpenter and its providers may give these to a node, whether or not its NodePool mentions them.
_OPEN = (
    "karpenter.sh/*",
    "karpenter.*.*/*",
    "eks.amazonaws.com/*",
    "kubernetes.azure.com/*",
    "node.kubernetes.io/windows-build",
)
# These name the groups of a cloud's own autoscaler, which are not Karpenter's.
_OF_OTHER_GROUPS = (
    "eks.amazonaws.com/nodegroup*",
    "eks.amazonaws.com/capacityType",
    "eks.amazonaws.com/sourceLaunchTemplate*",
    "kubernetes.azure.com/agentpool",
    "karpenter.sh/provisioner-name",
)
# Each bound, as the strict one that a selector has, and what that adds to its number.
_BOUNDS = {"Gt": ("Gt", 0), "Lt": ("Lt", 0), "Gte": ("Gt", -1), "Lte": ("Lt", 1)}


def node_pool(definition: Definition, others: Definitions) -> Iterator[NodeTemplate]:
    def build(template: NodeTemplate) -> None:
        template.labels = definition.labels("spec.template.metadata.labels")
        template.labels[_POOL_LABEL] = definition.ref.name
        paths = definition.each("spec.template.spec.requirements")
        template.choices = tuple(_requirement(definition, path) for path in paths)
        template.bounds = dict.fromkeys(_OF_OTHER_GROUPS, ()) | implied_bounds(template.choices)
        _add_node_class(template, definition.labels("spec.template.spec.nodeClassRef"), others)
        template.taints = definition.taints(template.path)
        with suppress(Unresolved):  # they guard nothing, so no verdict waits for them
            template.startup_taints = definition.taints("spec.template.spec.startupTaints")

    yield definition.template(definition.ref.name, "spec.template.spec.taints", build)


def _add_node_class(template: NodeTemplate, ref: dict[str, str], others: Definitions) -> None:
    group, kind, name = (ref.get(key, "") for key in ("group", "kind", "name"))
    template.open_labels = (*_OPEN, f"{group}/*")
    if group and kind:
        template.labels[f"{group}/{kind.lower()}"] = name
    modes = {found.text("spec.fipsMode") for found in others.where(_identity, (group, kind, name))}
    if modes == {"FIPS"}:
        template.labels[_FIPS] = "true"
    elif modes and modes <= {"", "Disabled"}:
        template.bounds[_FIPS] = ()


def _identity(definition: Definition) -> tuple[str, str, str]:
    return definition.group, definition.kind, definition.ref.name


def _requirement(definition: Definition, path: str) -> Requirement:
    values = definition.texts(f"{path}.values")
    key, operator = definition.text(f"{path}.key"), definition.text(f"{path}.operator")
    if operator in ("In", "NotIn", "Exists", "DoesNotExist"):
        return Requirement(key, operator, values)
    if operator not in _BOUNDS:
        raise Unresolved(f"{path} has an unknown operator")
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
    label_has_name=True,
)
_LISTING = Listing("karpenter.sh/v1", "nodepools", _UNLISTED)
KINDS = [
    node_group_kind("karpenter.sh", "NodePool", node_pool, _LISTING),
    node_group_kind(_AZURE, _AZURE_CLASS, lambda *_: (), audited=False),
]

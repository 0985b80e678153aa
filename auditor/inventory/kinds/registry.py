"""Every kind that is read."""

from importlib import import_module
from typing import Any

from auditor.inventory.kinds import other
from auditor.inventory.kinds.kind import Kind, Kinds, group_of

# A live cluster is listed in this order.
_MODULES = (
    "node",
    "pod",
    "workload",
    "namespace",
    "runtime_class",
    "chart",
    "node_groups.kubeadm",
    "node_groups.clusterapi",
    "node_groups.karpenter",
    "node_groups.gke",
    "node_groups.eksctl",
    "node_groups.kops",
    "node_groups.openshift",
    "admission",
    "rbac",
)
KINDS: Kinds = tuple(
    kind for name in _MODULES for kind in import_module(f"auditor.inventory.kinds.{name}").KINDS
)


def find(name: str, api_version: str) -> Kind[Any]:
    group = group_of(api_version)
    return next((kind for kind in KINDS if kind.matches(group, name)), other.ANY_OTHER)

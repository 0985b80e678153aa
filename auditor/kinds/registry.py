"""Every kind that is read."""

from typing import Any

from auditor.kinds import (
    admission,
    chart,
    namespace,
    node,
    other,
    pod,
    rbac,
    runtime_class,
    workload,
)
from auditor.kinds.kind import Kind, Kinds, group_of
from auditor.kinds.node_groups import clusterapi, eksctl, karpenter, kops, kubeadm, openshift

# A live cluster is listed in this order.
KINDS: Kinds = (
    *node.KINDS,
    *pod.KINDS,
    *workload.KINDS,
    *namespace.KINDS,
    *runtime_class.KINDS,
    *chart.KINDS,
    *kubeadm.KINDS,
    *clusterapi.KINDS,
    *karpenter.KINDS,
    *eksctl.KINDS,
    *kops.KINDS,
    *openshift.KINDS,
    *admission.KINDS,
    *rbac.KINDS,
)


def find(name: str, api_version: str) -> Kind[Any]:
    group = group_of(api_version)
    return next((kind for kind in KINDS if kind.matches(group, name)), other.ANY_OTHER)

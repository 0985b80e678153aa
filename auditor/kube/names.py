"""The syntax of label keys and values, and the labels that Kubernetes gives a meaning."""

import re

from auditor.util import globs

DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
NAMESPACE_GLOB = r"[-a-z0-9*?]+"
AGENT = rf"{DNS_LABEL}/[a-z0-9][-a-z0-9.]*"
ACCOUNT_GLOB = NAMESPACE_GLOB + r"/[-a-z0-9.*?]+"
_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = rf"((?=[^/]{{1,253}}/){DNS_LABEL}(\.{DNS_LABEL})*/)?{_NAME}"

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
CONTROL_PLANE_LABELS = (
    CONTROL_PLANE,
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/controlplane",
    "node-role.kubernetes.io/etcd",
)
COMPUTE_CLASS = "cloud.google.com/compute-class"  # on GKE, both a label and a taint's key
HOSTNAME = "kubernetes.io/hostname"
NAMESPACE_NAME = "kubernetes.io/metadata.name"
MIRROR_ANNOTATION = "kubernetes.io/config.mirror"

# Labels that the kubelet or the cloud derives from the machine, not from its purpose.
MACHINE_LABELS = frozenset(
    {
        HOSTNAME,
        "kubernetes.io/os",
        "kubernetes.io/arch",
        "beta.kubernetes.io/os",
        "beta.kubernetes.io/arch",
        "beta.kubernetes.io/instance-type",
        "node.kubernetes.io/instance-type",
        "topology.kubernetes.io/zone",
        "topology.kubernetes.io/region",
        "failure-domain.beta.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/region",
    }
)
_PROVIDED = (
    "alpha.eksctl.io/*",
    "cloud.google.com/*",
    "doks.digitalocean.com/*",
    "eks.amazonaws.com/*",
    "karpenter.*/*",
    "kops.k8s.io/*",
    "kubernetes.azure.com/*",
    "topology.*/*",
)


def in_domain(key: str, *domains: str) -> bool:
    """Whether the key's prefix is one of the domains, or below one."""
    prefix = "." + key.rpartition("/")[0]
    return prefix.endswith(tuple(f".{domain}" for domain in domains))


def kubelet_may_set(key: str) -> bool:
    """Whether NodeRestriction lets a kubelet change this label on its own node."""
    return (
        key in MACHINE_LABELS
        or in_domain(key, "kubelet.kubernetes.io", "node.kubernetes.io")
        or not in_domain(key, "kubernetes.io", "k8s.io")
    )


def is_provided(key: str) -> bool:
    """Whether a node can get this label from its machine, its cloud or its group's name."""
    return key in MACHINE_LABELS or globs.matches(key, *_PROVIDED)


def label_problem(key: str, *values: str) -> str:
    """Why Kubernetes would refuse this key or one of these values, or ''."""
    rule = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
    if not re.fullmatch(_KEY, key):
        return f"{key!r} is not a valid key: after an optional 'domain/', use {rule}"
    for value in values:
        if value and not re.fullmatch(_NAME, value):
            return f"{value!r} is not a valid value: use {rule}"
    return ""

"""Which subjects are Kubernetes' own."""

from auditor.kube import rbac
from auditor.kube.refs import Ref
from auditor.policy.config.exemptions import SYSTEM_NAMESPACE
from auditor.policy.config.model import Config

# A prefix would also take in system:authenticated, system:anonymous and whatever a user picks.
_OWN = {
    rbac.user("system:apiserver"),
    rbac.user("system:cloud-controller-manager"),
    rbac.user("system:kube-controller-manager"),
    rbac.user("system:kube-proxy"),
    rbac.user("system:kube-scheduler"),
    rbac.user("kube-apiserver-kubelet-client"),
    rbac.group("system:masters"),
    rbac.KUBELETS,
    rbac.group("system:bootstrappers"),  # kubelets that are joining
    rbac.group("system:bootstrappers:kubeadm:default-node-token"),
    rbac.group(f"system:serviceaccounts:{SYSTEM_NAMESPACE}"),
}


def is_system(subject: Ref, config: Config) -> bool:
    return config.system_exemption and (subject.namespace == SYSTEM_NAMESPACE or subject in _OWN)

"""Pod Security's label, and which host paths and capabilities give a pod its node."""

import posixpath
from collections.abc import Mapping, Sequence

from auditor.util.shell import Kubectl

ENFORCE = "pod-security.kubernetes.io/enforce"
BASELINE_CAPABILITIES = frozenset(
    {
        *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
        *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
    }
)
BASELINE_SELINUX_TYPES = frozenset(
    {"", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"}
)
BASELINE_SYSCTLS = frozenset(
    {
        *("kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.tcp_syncookies"),
        *("net.ipv4.ping_group_range", "net.ipv4.ip_unprivileged_port_start"),
        *("net.ipv4.ip_local_reserved_ports", "net.ipv4.tcp_keepalive_time"),
        *("net.ipv4.tcp_fin_timeout", "net.ipv4.tcp_keepalive_intvl"),
        *("net.ipv4.tcp_keepalive_probes", "net.ipv4.tcp_rmem", "net.ipv4.tcp_wmem"),
    }
)
# Even to read, these give the kubelet's credential, the pods' tokens, or the container runtime.
_KEYS_TO_THE_NODE = (
    *("/var/lib/kubelet/pods", "/var/lib/kubelet/pki", "/var/lib/kubelet/kubeconfig"),
    *("/etc/kubernetes", "/var/lib/rancher", "/root", "/home", "/proc/1", "/proc/sys/kernel"),
    *("/var/lib/containerd", "/run/containerd", "/run/k3s/containerd", "/run/crio"),
    *("/run/docker.sock", "/run/dockershim.sock", "/run/cri-dockerd.sock"),
)


def enforces_baseline(labels: Mapping[str, str]) -> bool:
    """Whether a namespace with these labels refuses every pod that would own its node."""
    return labels.get(ENFORCE) in ("baseline", "restricted")


def label_command(namespaces: Sequence[str], kubectl: Kubectl) -> str:
    """The API server knows its own baseline, and warns in a dry run of the pods beyond it."""
    names = [*namespaces, f"{ENFORCE}=baseline"]
    trial = kubectl(
        "label", "namespace", "--overwrite", "--dry-run=server", "--warnings-as-errors", names=names
    )
    return f"{trial} &&\n{kubectl('label', 'namespace', '--overwrite', names=names)}"


def opens_node(host_path: str) -> bool:
    """Whether it is one of the keys to a node, or lies above or below one."""
    path = posixpath.normpath(f"/{host_path.lstrip('/')}").rstrip("/") + "/"
    if path.startswith("/var/run/"):  # a link on every distribution
        path = path.removeprefix("/var")
    return any(
        path.startswith(f"{key}/") or f"{key}/".startswith(path) for key in _KEYS_TO_THE_NODE
    )

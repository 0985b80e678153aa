"""Slim records: all that a scan keeps of an object."""

from typing import Literal

from msgspec import Struct

from auditor.kube import names
from auditor.kube.selectors import Selector, Term
from auditor.kube.taints import Taint, Toleration

# Each workload kind with its API version, its resource, and the path to its pod template.
WORKLOAD_KINDS = {
    "Deployment": ("apps/v1", "deployments", "spec.template"),
    "StatefulSet": ("apps/v1", "statefulsets", "spec.template"),
    "DaemonSet": ("apps/v1", "daemonsets", "spec.template"),
    "ReplicaSet": ("apps/v1", "replicasets", "spec.template"),
    "ReplicationController": ("v1", "replicationcontrollers", "spec.template"),
    "Job": ("batch/v1", "jobs", "spec.template"),
    "CronJob": ("batch/v1", "cronjobs", "spec.jobTemplate.spec.template"),
}

# A manifest is a pod or pod template that has not run: a file, or a stored workload's template.
State = Literal["manifest", "pending", "running", "finished", "rejected"]


class Ref(Struct, frozen=True, order=True, cache_hash=True, gc=False):
    group: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}{'/' if self.namespace else ''}{self.name}"

    @property
    def is_workload(self) -> bool:
        """Whether this is a built-in workload kind, and not a namesake from another group."""
        known = WORKLOAD_KINDS.get(self.kind)
        return known is not None and self.group == known[0].rpartition("/")[0]


class Origin(Struct, frozen=True, gc=False):
    """Where in a file an object stands. `lines` maps the paths that evidence can name."""

    file: str
    line: int | None = None
    lines: dict[str, int] = {}


class Placement(Struct, frozen=True, cache_hash=True, gc=False):
    """What a pod asks of a node. Replicas share one instance."""

    tolerations: tuple[Toleration, ...] = ()
    node_selector: Selector = ()
    affinity: tuple[Term, ...] | None = None


class Pod(Struct, gc=False):
    """A pod, or the pod template of the workload `kind` and `name`."""

    kind: str
    namespace: str
    name: str
    workload: Ref  # the direct controller, until the inventory has found the top one
    labels: dict[str, str]
    service_account: str
    placement: Placement
    node_name: str
    state: State
    pinned_to: str = ""  # the only node that it may use, by name
    mirror: bool = False
    stored: bool = False  # an API server has accepted it
    owner: Ref | None = None
    origin: Origin | None = None

    @property
    def daemon(self) -> bool:
        return self.workload.kind == "DaemonSet" and self.workload.group == "apps"

    @property
    def controller(self) -> Ref | None:
        """What directly makes such pods: a pod's owner, or the object that holds a template."""
        return self.owner if self.kind == "Pod" else Ref("", self.kind, self.namespace, self.name)

    @property
    def over(self) -> bool:
        return self.state in ("finished", "rejected")

    @property
    def path_prefix(self) -> str:
        return "" if self.kind == "Pod" else WORKLOAD_KINDS[self.kind][2] + "."


class Node(Struct, gc=False):
    name: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    cordoned: bool = False
    origin: Origin | None = None

    @property
    def ref(self) -> Ref:
        return Ref("", "Node", "", self.name)

    @property
    def control_plane(self) -> bool:
        return any(key in self.labels for key in names.CONTROL_PLANE_LABELS)


class NodeTemplate(Struct):
    """One group of future nodes. `unknown` says why its taints cannot be told."""

    ref: Ref
    group: str
    path: str  # where its taints are, or would be, declared
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    choices: Selector = ()  # labels whose value is picked when a node is made
    control_plane: bool = False
    custom_taints: bool = False  # a kubeadm list that replaces the default taint
    alone: bool = False  # the cluster has no other nodes
    unknown: str = ""
    origin: Origin | None = None

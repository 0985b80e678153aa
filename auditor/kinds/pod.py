"""Pods, and the pod templates of workloads."""

from typing import Literal

from msgspec import Struct

from auditor.kube.refs import WORKLOAD_KINDS, Origin, Ref
from auditor.kube.selectors import Selector, Term
from auditor.kube.taints import Toleration

# A manifest is a pod or pod template that has not run: a file, or a stored workload's template.
State = Literal["manifest", "pending", "running", "finished", "rejected"]


class Placement(Struct, frozen=True, cache_hash=True, gc=False):
    """What a pod asks of a node. Replicas share one instance."""

    tolerations: tuple[Toleration, ...] = ()
    node_selector: Selector = ()
    affinity: tuple[Term, ...] | None = None


class AsRead(Struct, frozen=True, cache_hash=True, gc=False):
    """The fields that admission looks at, as JSON text that nothing has interpreted.

    The CEL mirror works from these, so that a mistake in making a record cannot fool both engines.
    """

    labels: bytes
    owner_references: bytes  # of the object, where the rest are of its pod template
    tolerations: bytes
    node_selector: bytes
    affinity: bytes
    service_account_name: str | None
    service_account: str | None  # the deprecated spelling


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
    as_read: AsRead
    pinned_to: str = ""  # the only node that it may use, by name
    static: bool = False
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
    def terminated(self) -> bool:
        return self.state in ("finished", "rejected")

    @property
    def path_prefix(self) -> str:
        return "" if self.kind == "Pod" else WORKLOAD_KINDS[self.kind][2] + "."

"""Pods, and the pod templates of workloads."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, ClassVar, Literal

import msgspec
from msgspec import UNSET, Raw, Struct, field

from auditor.kinds import fields
from auditor.kinds.kind import (
    NULL,
    ApiObject,
    Context,
    Defaults,
    Fields,
    Kind,
    Listing,
    Metadata,
    Record,
)
from auditor.kube.names import MIRROR_ANNOTATION
from auditor.kube.refs import WORKLOAD_KINDS, Ref
from auditor.kube.selectors import Selector, Term, from_labels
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


class Pod(Record):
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
    idle: bool = False  # an old ReplicaSet or a finished Job, which the inventory leaves out
    partitioned: bool = False  # a StatefulSet that still makes some pods from its old template

    incidental: ClassVar[tuple[str, ...]] = (*Record.incidental, "as_read")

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

    @property
    def from_cluster(self) -> bool:
        return self.stored or bool(self.uid)

    def evidence_paths(self) -> list[str]:
        spec = f"{self.path_prefix}spec"
        tolerations = fields.list_paths(f"{spec}.tolerations", self.placement.tolerations)
        return [f"{spec}.nodeName", f"{spec}.nodeSelector", *tolerations]


class _Annotations(Fields):
    mirror: Any = field(default=UNSET, name=MIRROR_ANNOTATION)


class PodMetadata(Metadata):
    annotations: _Annotations | None = None
    owner_references: Raw = NULL


class PodSpec(Fields):
    """What replicas share stays raw, so that each distinct text is decoded once."""

    node_name: str | None = None
    service_account_name: str | None = None
    service_account: str | None = None
    tolerations: Raw = NULL
    node_selector: Raw = NULL
    affinity: Raw = NULL


class _Status(Fields):
    phase: str | None = None
    reason: str | None = None
    container_statuses: Raw = NULL
    init_container_statuses: Raw = NULL


class _Pod(ApiObject):
    metadata: PodMetadata | None = None
    spec: PodSpec | None = None
    status: _Status | None = None


NO_METADATA, _NO_SPEC = PodMetadata(), PodSpec()


class PodBuilder:
    """Makes records that share their equal parts."""

    def __init__(self) -> None:
        texts: dict[Any, Any] = {}
        self._share = texts.setdefault  # gives the first of equal texts
        self._first: dict[AsRead, Pod] = {}
        self._labels = cache(partial(_shared_labels, self._share))
        self._affinity = cache(fields.decode_affinity)
        self._controller = cache(fields.decode_controller)
        self._tolerations = cache(fields.decode_tolerations)
        self._placements: dict[tuple[bytes, bytes, tuple[Term, ...] | None], Placement] = {}

    def build(
        self,
        kind: str,
        name: str,
        meta: PodMetadata,
        labels: Raw,
        spec: PodSpec | None,
        context: Context,
    ) -> Pod:
        """A pod that has not run. `meta` is its object's, and the rest its template's."""
        spec = spec or _NO_SPEC
        namespace, node_name = (
            meta.namespace or context.shared(Defaults).namespace,
            spec.node_name or "",
        )
        namespace = self._share(namespace, namespace)
        raw = AsRead(
            bytes(labels),
            bytes(meta.owner_references),
            bytes(spec.tolerations),
            bytes(spec.node_selector),
            bytes(spec.affinity),
            spec.service_account_name,
            spec.service_account,
        )
        if first := self._first.get(raw):
            raw, pod_labels, account = first.as_read, first.labels, first.service_account
            placement, pinned = first.placement, first.pinned_to
        else:
            raw = self._with_shared_texts(raw)
            pod_labels = self._labels(raw.labels)
            account = raw.service_account_name or raw.service_account or "default"
            terms, pinned = self._affinity(raw.affinity)
            placement = self._placement(raw, terms)
        owner = self._controller(raw.owner_references, namespace)
        pod = Pod(
            kind,
            namespace,
            name,
            owner or Ref("", kind, namespace, name),
            pod_labels,
            account,
            placement,
            self._share(node_name, node_name),
            "manifest",
            raw,
            pinned,
        )
        pod.owner = owner
        if first is None:
            self._first[raw] = pod
        return pod

    def _with_shared_texts(self, raw: AsRead) -> AsRead:
        share = self._share
        return AsRead(
            share(raw.labels, raw.labels),
            share(raw.owner_references, raw.owner_references),
            share(raw.tolerations, raw.tolerations),
            share(raw.node_selector, raw.node_selector),
            share(raw.affinity, raw.affinity),
            share(raw.service_account_name, raw.service_account_name),
            share(raw.service_account, raw.service_account),
        )

    def _placement(self, raw: AsRead, terms: tuple[Term, ...] | None) -> Placement:
        key = raw.tolerations, raw.node_selector, terms
        if key not in self._placements:
            selector = from_labels(fields.decode_labels(raw.node_selector, "nodeSelector"))
            self._placements[key] = Placement(self._tolerations(raw.tolerations), selector, terms)
        return self._placements[key]


def _shared_labels(share: Callable[[str, str], str], raw: bytes) -> dict[str, str]:
    return {share(k, k): share(v, v) for k, v in fields.decode_labels(raw).items()}


def _read(obj: _Pod, context: Context) -> tuple[Pod]:
    meta = obj.metadata or NO_METADATA
    name = meta.name or meta.required_name()
    pod = context.shared(PodBuilder).build("Pod", name, meta, meta.labels, obj.spec, context)
    if obj.status and obj.status.phase:
        pod.state, pod.stored = _state(obj.status, pod.node_name), True
    if meta.annotations and meta.annotations.mirror is not UNSET and pod.node_name:
        pod.static = True
        pod.workload = Ref("", "Pod", pod.namespace, name.removesuffix(f"-{pod.node_name}"))
    return (pod,)


def _state(status: _Status, node_name: str) -> State:
    if status.phase not in ("Succeeded", "Failed"):
        return "running" if node_name else "pending"
    if status.phase == "Failed" and status.reason:
        statuses = status.container_statuses, status.init_container_statuses
        if not any(map(msgspec.json.decode, statuses)):
            return "rejected"
    return "finished"


KINDS = [Kind("", "Pod", _Pod, _read, Listing("v1", "pods", None))]

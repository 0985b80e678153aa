"""Pods, and the pod templates of workloads."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any, ClassVar, Literal

import msgspec
from msgspec import UNSET, Raw, Struct, field, structs

from auditor.inventory.kinds import fields, other_forms
from auditor.inventory.kinds.images import Images, read_images
from auditor.inventory.kinds.kind import (
    NULL,
    ApiObject,
    Context,
    Defaults,
    Fields,
    Kind,
    Kinds,
    Listing,
    Metadata,
    Record,
)
from auditor.inventory.kinds.runtime import (
    Containers,
    Runtime,
    Security,
    Statuses,
    Volume,
    runtime_of,
    unreadable,
)
from auditor.inventory.kinds.strays import stray_tolerations
from auditor.inventory.kinds.stripped import Stripped
from auditor.inventory.kinds.unjudged import (
    CHOSEN_BY_VARIABLE,
    OTHER_FORM,
    UNREADABLE,
    Unjudged,
    UnjudgedNodeName,
)
from auditor.kube.names import MIRROR_ANNOTATION
from auditor.kube.owners import controller_by_name
from auditor.kube.refs import WORKLOAD_KINDS, Ref
from auditor.kube.resources import is_extended_resource
from auditor.kube.selectors import Selector, Term, from_labels
from auditor.kube.taints import Toleration
from auditor.util.errors import InputError

# A manifest is a pod or pod template that has not run: a file, or a stored workload's template.
PodState = Literal["manifest", "pending", "running", "finished", "rejected"]

Steps = tuple[str | int, ...]
EMBEDDED = "PodTemplate"
_TOLERATION = re.compile(rb"[tT]oleration|TOLERATION")


class Mistake(Struct, frozen=True, order=True):
    """A `tolerations` key that does not do what its author meant."""

    problem: Literal["misplaced", "repeated", "misshapen"]
    path: str = ""  # in the object; '' for the pod spec's own key


class Placement(Struct, frozen=True, cache_hash=True, gc=False):
    """What a pod asks of a node. Replicas share one instance."""

    tolerations: tuple[Toleration, ...] = ()
    node_selector: Selector = ()
    affinity: tuple[Term, ...] | None = None
    mistakes: tuple[Mistake, ...] = ()
    templated: bool = False  # a template decides some of its tolerations, which are left out

    def has_variable(self) -> bool:
        """Whether its nodeSelector or its required affinity has one that is not filled in."""
        return fields.has_variable(str((self.node_selector, self.affinity)))


class EmbeddedTemplate(Struct, frozen=True):
    """Where an object of another kind holds a pod template, or a bare part of a pod spec."""

    spec_path: str
    tolerations_path: str
    bare: bool  # the labels and the service account of its pods are unknown
    namespace_known: bool = True
    other_namespaces: tuple[str, ...] = ()  # keys around it name these, so its pods may run there
    # The two paths, step by step. None inside YAML that the object holds as a string.
    steps: tuple[Steps, Steps] | None = None
    other_selectors: str = ""  # the text of whatever else in the object may choose its nodes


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
    runtime_class: str | None = None
    resources: tuple[str, ...] = ()  # the names with a domain among those that it asks for


class Pod(Record):
    """A pod, or the pod template of the workload `kind` and `name`."""

    kind: str  # EMBEDDED for another kind's, which could be a namesake of a built-in one
    namespace: str
    name: str
    workload: Ref  # its top controller, or itself
    labels: dict[str, str]
    service_account: str
    placement: Placement
    node_name: str
    state: PodState
    as_read: AsRead
    images: Images
    pinned_to: str = ""  # the only node that it may use, by name
    static: bool = False
    stored: bool = False  # an API server has accepted it
    owner: Ref | None = None
    idle: bool = False  # an old ReplicaSet or a finished Job, which the inventory leaves out
    partitioned: bool = False  # a StatefulSet that still makes some pods from its old template
    has_pods: bool = False  # by the status of a stored workload
    has_ready_pods: bool = False
    lacks_pods: bool = False  # a DaemonSet that has none on some of the nodes that it wants
    rolled_out: bool = False  # by that status, all its pods are of this template
    vital: bool = False  # it uses its node's network, or is critical to the node
    embedded: EmbeddedTemplate | None = None
    runtime: Runtime | None = None  # of a stored pod, unless its containers are malformed
    own_labels: dict[str, str] | None = None  # of the workload that holds a template

    incidental: ClassVar[tuple[str, ...]] = (*Record.incidental, "as_read", "runtime")

    @property
    def daemon(self) -> bool:
        return self.workload.kind == "DaemonSet" and self.workload.group == "apps"

    @property
    def controller(self) -> Ref | None:
        """What directly makes such pods: a pod's owner, or the object that holds a template."""
        if self.embedded:
            return self.workload
        return self.owner if self.kind == "Pod" else Ref("", self.kind, self.namespace, self.name)

    @property
    def is_own_template(self) -> bool:
        """Whether it is its workload's template: not a pod, or a ReplicaSet or Job in between."""
        return self.embedded is not None or self.kind == self.workload.kind != "Pod"

    @property
    def bare(self) -> bool:
        return self.embedded is not None and self.embedded.bare

    @property
    def namespaces(self) -> tuple[str, ...]:
        """Where its pods may run."""
        return (self.namespace, *(self.embedded.other_namespaces if self.embedded else ()))

    @property
    def known_runtime(self) -> Runtime:
        """For a stored pod. One whose containers are malformed is taken to have every power."""
        images = self.images
        return self.runtime or unreadable((images.containers, images.init, images.ephemeral))

    @property
    def terminated(self) -> bool:
        return self.state in ("finished", "rejected")

    def path_to(self, path: str) -> str:
        """A path in a pod, such as spec.tolerations[0], as a path in this object."""
        if self.embedded is None:
            return path if self.kind == "Pod" else f"{WORKLOAD_KINDS[self.kind][2]}.{path}"
        if path.startswith("spec.tolerations"):
            return self.embedded.tolerations_path + path.removeprefix("spec.tolerations")
        if path.startswith("spec"):
            return (self.embedded.spec_path + path.removeprefix("spec")).lstrip(".")
        return self.embedded.spec_path.removesuffix("spec") + path

    @property
    def from_cluster(self) -> bool:
        return self.stored or bool(self.uid)

    @property
    def may_be_managed(self) -> bool:
        return self.kind != "Pod" or self.owner is None

    def evidence_paths(self) -> list[str]:
        paths = fields.list_paths("spec.tolerations", self.placement.tolerations)
        paths += ["spec.nodeName", "spec.nodeSelector"]
        if self.as_read.runtime_class:
            paths.append("spec.runtimeClassName")
        if self.as_read.resources:
            paths.append("spec.containers")
        return [*map(self.path_to, paths), *(m.path for m in self.placement.mistakes if m.path)]


class _Annotations(Fields):
    mirror: Any = field(default=UNSET, name=MIRROR_ANNOTATION)


_ANNOTATIONS = msgspec.json.Decoder(_Annotations | None)


class PodMetadata(Metadata):
    owner_references: Raw = NULL


class _Spec(Fields):
    """What replicas share stays raw, so that each distinct text is decoded once."""

    node_name: str | None = None
    service_account_name: str | None = None
    service_account: str | None = None
    tolerations: Raw = NULL
    node_selector: Raw = NULL
    affinity: Raw = NULL
    runtime_class_name: str | None = None
    priority_class_name: Any = None
    host_network: Any = None


class PodSpec(_Spec):
    """As in a manifest, whose containers may be anything."""

    containers: Raw = NULL
    init_containers: Raw = NULL
    ephemeral_containers: Raw = NULL

    def container_lists(self) -> tuple[Raw, ...]:
        return self.containers, self.init_containers, self.ephemeral_containers


class _ValidSpec(_Spec):
    """As in a stored pod. Decoding the containers with the rest spares a second pass over them."""

    containers: Containers = None
    init_containers: Containers = None
    ephemeral_containers: Containers = None
    volumes: tuple[Volume, ...] | None = None
    security_context: Security | None = None
    host_pid: Any = field(default=None, name="hostPID")
    host_ipc: Any = field(default=None, name="hostIPC")

    def container_lists(self) -> tuple[Raw, ...]:
        lists = self.containers, self.init_containers, self.ephemeral_containers
        return tuple(Raw(msgspec.json.encode(containers)) for containers in lists)


class _Status(Fields):
    phase: str | None = None
    reason: str | None = None
    host_ip: Raw = field(default=NULL, name="hostIP")
    container_statuses: Any = None
    init_container_statuses: Any = None


class _ValidStatus(_Status):
    container_statuses: Statuses = None
    init_container_statuses: Statuses = None
    ephemeral_container_statuses: Statuses = None


class _Pod(ApiObject):
    metadata: PodMetadata | None = None
    spec: PodSpec | None = None
    status: _Status | None = None


class _ValidPod(ApiObject):
    metadata: PodMetadata | None = None
    spec: _ValidSpec | None = None
    status: _ValidStatus | None = None


NO_METADATA, _NO_SPEC, _NO_STATUS = PodMetadata(), PodSpec(), _ValidStatus()
_as_key = msgspec.msgpack.Encoder().encode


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
        self._runtimes: dict[bytes, tuple[Images, Runtime]] = {}
        self._workloads: dict[tuple[Ref, bytes], Ref] = {}
        self._names_a_resource = cache(_names_a_resource)
        self._placements: dict[tuple[bytes, bytes, tuple[Term, ...] | None], Placement] = {}
        self._last: tuple[_ValidPod | _Pod, Pod] | None = None

    def __len__(self) -> int:
        """About how many distinct parts it holds."""
        return len(self._first) + len(self._runtimes)

    def remember(self, obj: _ValidPod | _Pod, pod: Pod) -> None:
        """A stored pod with an owner and a node. The next one is likely to be a replica of it."""
        self._last = obj, structs.replace(pod)

    def replica(self, obj: _ValidPod | _Pod, name: str) -> Pod | None:
        """The record of a pod that differs from the last only in its name, ids and node."""
        meta, spec, status = obj.metadata, obj.spec, obj.status
        if not (self._last and meta and meta.uid and spec and spec.node_name and status):
            return None
        last, pod = self._last
        if not (last.metadata and last.spec and last.status):
            return None
        # Copy those fields onto the last pod, so that one comparison covers all the others.
        own = last.metadata
        own.name, own.uid, own.resource_version = meta.name, meta.uid, meta.resource_version
        last.spec.node_name, last.status.host_ip = spec.node_name, status.host_ip
        if last != obj:
            return None
        return structs.replace(
            pod, name=name, node_name=self._share(spec.node_name, spec.node_name)
        )

    def build(
        self,
        kind: str,
        name: str,
        meta: PodMetadata,
        labels: Raw,
        spec: PodSpec | _ValidSpec | None,
        context: Context,
        *,
        status: _Status | None = None,
    ) -> Pod:
        """A pod that has not run. `meta` is its object's, and the rest its template's.

        `status` is given for a stored pod.
        """
        spec, ran = spec or _NO_SPEC, status is not None
        namespace, node_name = (
            meta.namespace or context.shared(Defaults).namespace,
            spec.node_name or "",
        )
        namespace = self._share(namespace, namespace)
        tolerations = bytes(spec.tolerations)
        if not ran and fields.has_placeholder(node_name):
            node_name = ""
        # A stored pod has all its tolerations: its requests can only explain one of them.
        asks = not ran or self._names_a_resource(tolerations)
        raw = AsRead(
            bytes(labels),
            bytes(meta.owner_references),
            tolerations,
            bytes(spec.node_selector),
            bytes(spec.affinity),
            spec.service_account_name,
            spec.service_account,
            spec.runtime_class_name,
            fields.resource_names(*spec.container_lists()[:2]) if asks else (),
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
        if isinstance(spec, _ValidSpec) and isinstance(status, _ValidStatus):
            images, runtime = self._running(spec, status)
        else:
            images, runtime = read_images(*spec.container_lists()), None
            images = self._share(images, images)
        of_owner = owner and kind == "Pod" and self._workload(owner, raw, pod_labels)
        pod = Pod(
            kind,
            namespace,
            name,
            of_owner or owner or Ref("", kind, namespace, name),
            pod_labels,
            account,
            placement,
            self._share(node_name, node_name),
            "manifest",
            raw,
            images,
            pinned,
        )
        pod.owner, pod.runtime = owner, runtime
        pod.vital = spec.host_network is True or spec.priority_class_name == "system-node-critical"
        if kind != "Pod":
            with suppress(InputError):  # they only name its owner
                pod.own_labels = self._labels(bytes(meta.labels))
        if first is None:
            self._first[raw] = pod if ran else structs.replace(pod)  # a manifest may gain mistakes
        return pod

    def _running(self, spec: _ValidSpec, status: _ValidStatus) -> tuple[Images, Runtime]:
        parts = (
            (spec.containers, spec.init_containers, spec.ephemeral_containers),
            (
                status.container_statuses,
                status.init_container_statuses,
                status.ephemeral_container_statuses,
            ),
            spec.volumes,
            spec.security_context,
            (spec.host_network, spec.host_pid, spec.host_ipc),
        )
        if (found := self._runtimes.get(key := _as_key(parts))) is None:
            images, runtime = read_images(*spec.container_lists()), runtime_of(*parts)
            found = self._runtimes[key] = self._share(images, images), self._share(runtime, runtime)
        return found

    def _workload(self, owner: Ref, raw: AsRead, labels: dict[str, str]) -> Ref:
        """A guess from the owner's name. The inventory corrects it if it has that owner."""
        if (found := self._workloads.get(key := (owner, raw.labels))) is None:
            found = self._workloads[key] = controller_by_name(owner, labels)
        return found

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
            raw.runtime_class,
            raw.resources,
        )

    def _placement(self, raw: AsRead, terms: tuple[Term, ...] | None) -> Placement:
        key = raw.tolerations, raw.node_selector, terms
        if key not in self._placements:
            selector = from_labels(fields.decode_labels(raw.node_selector, "nodeSelector"))
            templated = fields.literal_tolerations(raw.tolerations)
            in_place, literal = templated or (raw.tolerations, raw.tolerations)
            mistakes = () if fields.is_list_of_maps(literal) else (Mistake("misshapen"),)
            tolerations = self._tolerations(in_place)
            self._placements[key] = Placement(
                tolerations, selector, terms, mistakes, bool(templated)
            )
        return self._placements[key]


def _shared_labels(share: Callable[[str, str], str], raw: bytes) -> dict[str, str]:
    return {share(k, k): share(v, v) for k, v in fields.decode_labels(raw).items()}


def _names_a_resource(tolerations: bytes) -> bool:
    return any(
        is_extended_resource(toleration.key)
        for toleration in fields.decode_tolerations(tolerations)
    )


def add_mistakes(pod: Pod, context: Context) -> None:
    """For a manifest of a built-in kind, which has just one place for tolerations."""
    own = pod.path_to("spec.tolerations")
    expected = pod.as_read.tolerations != b"null"
    if found := tuple(stray_tolerations(context.text(), own, expected)):
        mistakes = (*pod.placement.mistakes, *(Mistake(*stray) for stray in found))
        pod.placement = structs.replace(pod.placement, mistakes=mistakes)


def unjudged_in(pod: Pod, spec: PodSpec | None) -> Iterator[Record]:
    """What a manifest of a built-in kind leaves to a template, or hands to an operator."""
    spec = spec or _NO_SPEC
    if pod.placement.templated:
        yield Unjudged(pod.workload, *UNREADABLE)
    if pod.placement.tolerations and pod.placement.has_variable():
        yield Unjudged(pod.workload, *CHOSEN_BY_VARIABLE)
    if spec.node_name and not pod.node_name:
        yield UnjudgedNodeName(pod.workload, "")
    mentioned = _TOLERATION.search(spec.containers)
    if mentioned and other_forms.in_containers(msgspec.json.decode(spec.containers)):
        yield Unjudged(pod.workload, *OTHER_FORM)


def is_empty(spec: _Spec | None) -> bool:
    return spec is None or (not spec.node_name and spec == type(spec)())


def _read(obj: _ValidPod | _Pod, context: Context) -> tuple[Record, ...]:
    meta = obj.metadata or NO_METADATA
    name = meta.name or meta.required_name()
    builder = context.shared(PodBuilder)
    if replica := builder.replica(obj, name):
        return (replica,)
    status, spec = obj.status or _NO_STATUS, obj.spec or _NO_SPEC
    if not spec.node_name and (lacks := _lacks(meta, spec, status)):
        return (Stripped("Pod", meta.namespace or "", name, lacks),)
    stored = bool(meta.uid or (status.phase and spec.node_name))
    if not stored:
        spec = msgspec.json.decode(context.text(), type=_Pod).spec or _NO_SPEC
    pod = builder.build(
        "Pod", name, meta, meta.labels, spec, context, status=status if stored else None
    )
    if stored:
        pod.state, pod.stored = _state(status, pod.node_name), True
    else:
        add_mistakes(pod, context)
    annotations = fields.decode_with(_ANNOTATIONS, meta.annotations, "annotations")
    if annotations and annotations.mirror is not UNSET and pod.node_name:
        pod.static = True
        pod.workload = Ref("", "Pod", pod.namespace, name.removesuffix(f"-{pod.node_name}"))
    elif pod.owner and pod.node_name and meta.uid:
        builder.remember(obj, pod)
    return (pod, *unjudged_in(pod, spec)) if not stored and isinstance(spec, PodSpec) else (pod,)


def _lacks(meta: PodMetadata, spec: _Spec, status: _Status) -> str:
    """What was taken out of a pod that has no nodeName, or ''."""
    if is_empty(spec) and (meta.uid or meta.resource_version or status.phase):
        return "spec"
    on_a_node = status.host_ip != NULL or status.container_statuses is not None
    return "spec.nodeName" if meta.uid and status.phase == "Running" and on_a_node else ""


def _state(status: _Status, node_name: str) -> PodState:
    if status.phase not in ("Succeeded", "Failed"):
        return "running" if node_name else "pending"
    started = status.container_statuses or status.init_container_statuses
    return "rejected" if status.phase == "Failed" and status.reason and not started else "finished"


KINDS: Kinds = [Kind("", "Pod", _ValidPod, _read, Listing("v1", "pods", None), looser_fields=_Pod)]

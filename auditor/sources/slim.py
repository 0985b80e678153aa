"""From a decoded node, pod or workload to its slim record."""

from functools import cache
from sys import intern
from typing import Any

import msgspec
from msgspec import UNSET

from auditor.errors import InputError
from auditor.inventory.inventory import Entry
from auditor.kinds import fields, wire
from auditor.kinds.node import Node, NodeAsRead
from auditor.kinds.pod import AsRead, Placement, Pod, State
from auditor.kube.refs import WORKLOAD_KINDS, Ref
from auditor.kube.selectors import Term, from_labels
from auditor.kube.taints import Taint, Toleration

_NO_METADATA, _NO_SPEC, _NO_STATUS = wire.Metadata(), wire.Spec(), wire.Status()
_decoder = cache(msgspec.json.Decoder)


def group_of(api_version: str) -> str:
    group = api_version.rpartition("/")[0]
    return "apps" if group == "extensions" else group


@cache
def is_audited(kind: str, api_version: str | None) -> bool:
    """Whether this is a node, pod or workload, and not a namesake from another API group."""
    if kind in ("Pod", "Node"):
        return not api_version or "." not in group_of(api_version)
    return kind in WORKLOAD_KINDS and "." not in group_of(api_version or "")


def _decode(raw: bytes | msgspec.Raw, kind: Any, what: str) -> Any:
    try:
        return _decoder(kind).decode(raw)
    except msgspec.ValidationError as error:
        raise InputError(f"{what}: {error}".replace("`$", f"`{what}")) from None


def _labels(raw: bytes, what: str = "labels") -> dict[str, str]:
    return fields.labels(_decode(raw, dict[str, Any] | None, what))


def _tolerations(raw: bytes) -> tuple[Toleration, ...]:
    entries = _decode(raw, fields.Entries, "tolerations") or ()
    return tuple(fields.toleration(entry or {}) for entry in entries)


def _taints(raw: bytes) -> tuple[Taint, ...]:
    return tuple(
        fields.taint(entry or {}) for entry in _decode(raw, fields.Entries, "taints") or ()
    )


def _affinity(raw: bytes) -> tuple[tuple[Term, ...] | None, str]:
    terms = fields.required_terms(_decode(raw, wire.Affinity | None, "affinity"))
    pinned = fields.pinned_node(terms)
    return None if pinned else terms, pinned


def _controller(raw: bytes, namespace: str) -> Ref | None:
    for owner in _decode(raw, list[wire.Owner] | None, "ownerReferences") or ():
        if owner.controller:
            group = group_of(owner.api_version or WORKLOAD_KINDS.get(owner.kind, ("",))[0])
            return Ref(group, owner.kind, namespace, owner.name)
    return None


def _state(status: wire.Status, node_name: str) -> State:
    phase = status.phase
    if not phase:
        return "manifest"
    if phase not in ("Succeeded", "Failed"):
        return "running" if node_name else "pending"
    if phase == "Failed" and status.reason:
        statuses = status.container_statuses, status.init_container_statuses
        if not any(map(msgspec.json.decode, statuses)):
            return "rejected"
    return "finished"


def _is_idle(kind: str, item: wire.Item, owner: Ref | None) -> bool:
    if kind in ("ReplicaSet", "ReplicationController"):
        return owner is not None and (item.spec or _NO_SPEC).replicas == 0
    if kind != "Job" or item.status is None:
        return False
    conditions = _decode(item.status.conditions, list[wire.Condition] | None, "conditions") or ()
    return any(c.type in ("Complete", "Failed") and c.status in ("True", True) for c in conditions)


class Slimmer:
    """Makes records that share their equal parts."""

    def __init__(self) -> None:
        self._as_read: dict[AsRead, AsRead] = {}
        self._labels = cache(_labels)
        self._tolerations = cache(_tolerations)
        self._taints = cache(_taints)
        self._affinity = cache(_affinity)
        self._controller = cache(_controller)
        self._placement = cache(self._make_placement)

    def entry(self, kind: str, item: wire.Item) -> Entry | None:
        """None for a workload without a pod template, such as a patch that sets its replicas."""
        meta = item.metadata or _NO_METADATA
        name = meta.name or meta.generate_name
        if not name:
            raise InputError("it has no metadata.name")
        uid, version = str(meta.uid or ""), str(meta.resource_version or "")
        if kind == "Node":
            spec = item.spec or _NO_SPEC
            raw = NodeAsRead(bytes(meta.labels), bytes(spec.taints))
            labels, taints = _labels(raw.labels), self._taints(raw.taints)
            return Entry(Node(name, labels, taints, raw, bool(spec.unschedulable)), uid, version)
        namespace = intern(meta.namespace or "default")
        owner = self._controller(bytes(meta.owner_references), namespace)
        if kind == "Pod":
            return Entry(self._pod(item, meta, namespace, name, owner), uid, version)

        holder = (item.spec or _NO_SPEC).job_template if kind == "CronJob" else item
        template = holder.spec.template if holder and holder.spec else None
        if template is None:
            return None
        ref = Ref(group_of(WORKLOAD_KINDS[kind][0]), kind, namespace, name)
        pod = self._record(kind, namespace, name, ref, template, meta)
        pod.owner, pod.stored = owner, bool(uid)
        return Entry(pod, uid, version, _is_idle(kind, item, owner))

    def _pod(
        self, item: wire.Item, meta: wire.Metadata, namespace: str, name: str, owner: Ref | None
    ) -> Pod:
        pod = self._record(
            "Pod", namespace, name, owner or Ref("", "Pod", namespace, name), item, meta
        )
        pod.state = _state(item.status or _NO_STATUS, pod.node_name)
        pod.stored = pod.state != "manifest"
        pod.owner = owner
        if meta.annotations and meta.annotations.mirror is not UNSET and pod.node_name:
            pod.static = True
            pod.workload = Ref("", "Pod", namespace, name.removesuffix(f"-{pod.node_name}"))
        return pod

    def _record(
        self,
        kind: str,
        namespace: str,
        name: str,
        workload: Ref,
        item: wire.Item,
        meta: wire.Metadata,
    ) -> Pod:
        spec = item.spec or _NO_SPEC
        raw = AsRead(
            bytes((item.metadata or _NO_METADATA).labels),
            bytes(meta.owner_references),
            bytes(spec.tolerations),
            bytes(spec.node_selector),
            bytes(spec.affinity),
            spec.service_account_name,
            spec.service_account,
        )
        raw = self._as_read.setdefault(raw, raw)
        terms, pinned = self._affinity(raw.affinity)
        return Pod(
            kind,
            namespace,
            name,
            workload,
            self._labels(raw.labels),
            intern(spec.service_account_name or spec.service_account or "default"),
            self._placement(raw.tolerations, raw.node_selector, terms),
            intern(spec.node_name or ""),
            "manifest",
            raw,
            pinned,
        )

    def _make_placement(
        self, tolerations: bytes, selector: bytes, terms: tuple[Term, ...] | None
    ) -> Placement:
        node_selector = from_labels(_labels(selector, "nodeSelector"))
        return Placement(self._tolerations(tolerations), node_selector, terms)

"""From a logged request to the events that it amounts to."""

import re
from collections.abc import Iterator
from urllib.parse import parse_qs

from msgspec import Raw

from auditor.history import events
from auditor.history.auditlog import followed
from auditor.history.auditlog.bodies import Head, Meta, Shapes, head_of, label_changes
from auditor.history.auditlog.entries import FAILURES, Entry, ObjectRef, annotations_with
from auditor.history.auditlog.objections import KINDS, objections
from auditor.history.events import Cause, Event, Fate
from auditor.kube.refs import Ref
from auditor.kube.taints import is_transient

WRITES = frozenset({"create", "update", "patch", "delete", "deletecollection"})
ENTRANCES = frozenset({"exec", "attach", "portforward"})
PLACING = frozenset({"pods", "bindings", "nodes"})
_NO_PLACE = ("eviction", "proxy")
_WHILE_STORING = re.compile("(?!.*webhook).*(etcd|rpc error|context |timed out)")  # of a 500


def events_of(entry: Entry, ref: ObjectRef, shapes: Shapes) -> Iterator[Event]:
    placing, is_followed = not ref.api_group and ref.resource in PLACING, followed.is_followed(ref)
    if entry.stage == "RequestReceived":
        harmless = entry.verb.startswith("delete") or ref.subresource in (*ENTRANCES, *_NO_PLACE)
        if (placing or is_followed) and not (harmless or _is_dry_run(entry, ref)):
            if placing:
                yield _unjudged("unanswered", entry, ref, shapes)
            else:
                yield from followed.perhaps_written(entry, ref, shapes)
        return
    code = entry.response_status.code if entry.response_status else 0  # 0 if it was cut off
    if ref.subresource in ENTRANCES:
        if (ref.api_group, ref.resource) == ("", "pods") and not 400 <= code < 500:
            yield events.PodEntered(ref.namespace, ref.name, ref.subresource, failed=code >= 500)
        return
    failures = annotations_with(entry.annotations, FAILURES)
    is_workload = ref.resource in KINDS and not ref.subresource
    if not (failures or placing or is_followed or is_workload or _creates(entry)):
        return
    if ref.subresource == "status" and placing and not failures and _is_inert(entry, ref):
        return
    if _is_dry_run(entry, ref):
        yield from [events.Probed()] if failures and any(objections(entry, ref, failures)) else []
        return
    if failures:
        yield from objections(entry, ref, failures)
    if placing and ref.subresource != "proxy":
        if _failed_late(entry):
            yield from _in_doubt(entry, ref, shapes)
        elif code < 400:
            yield from (_nodes if ref.resource == "nodes" else _pods)(entry, ref, shapes)
    elif is_followed:
        if _failed_late(entry):
            yield from followed.perhaps_written(entry, ref, shapes)
        elif code < 400:
            yield from followed.written(entry, ref, shapes)
    elif code < 400 and not ref.subresource:
        yield from _workload(entry, ref)


def _failed_late(entry: Entry) -> bool:
    """Whether it may have been stored all the same.

    The server shapes its reply last, so a client can make any write of its own look refused.
    """
    status = entry.response_status
    if entry.stage == "Panic" or not status or status.code < 400:
        return entry.stage == "Panic"
    if status.code == 400:
        return "includeObject" in _query(entry)
    if status.code == 500:
        return bool(_WHILE_STORING.match(status.message))
    return status.code in (406, 504)


def _query(entry: Entry) -> dict[str, list[str]]:
    return parse_qs(entry.uri.partition("?")[2])


def _is_dry_run(entry: Entry, ref: ObjectRef) -> bool:
    """As the server decides it: a deletion with a body goes by that, and not by its address."""
    deletes = entry.verb.startswith("delete")
    if entry.request_object and (deletes or ref.subresource == "eviction"):
        head = head_of(entry.request_object)
        if head.dry_run or (head.delete_options and head.delete_options.dry_run):
            return True
        if deletes and bytes(entry.request_object) != b"null":
            return False
    return "All" in entry.uri and set(_query(entry).get("dryRun", ())) == {"All"}


def _creates(entry: Entry) -> bool:
    """A server-side apply creates with a patch."""
    status = entry.response_status
    return entry.verb == "create" or (status is not None and status.code == 201)


def _is_binding(ref: ObjectRef) -> bool:
    return ref.resource == "bindings" or ref.subresource == "binding"


def _in_doubt(entry: Entry, ref: ObjectRef, shapes: Shapes) -> Iterator[Event]:
    if ref.subresource == "eviction" or entry.verb.startswith("delete"):
        if ref.resource == "pods":
            yield events.PodsDeleted(ref.namespace, "")
    elif not _is_inert(entry, ref):
        yield _unjudged("failed-late", entry, ref, shapes)


def _is_inert(entry: Entry, ref: ObjectRef) -> bool:
    """Whether the request alone shows that it changes nothing that a rule reads."""
    if entry.verb != "patch" or _creates(entry):
        return False
    return label_changes(entry.request_object, ref.subresource == "status") == {}


def _unjudged(cause: Cause, entry: Entry, ref: ObjectRef, shapes: Shapes) -> Event:
    """With what the request alone shows of where it could have led."""
    resource, asked = "bindings" if _is_binding(ref) else ref.resource, entry.request_object
    # An apply, which has to name its manager, creates what is not there yet.
    may_apply = cause != "no-body" and entry.verb == "patch" and not ref.subresource
    creates = _creates(entry) or (may_apply and "fieldManager" in _query(entry))
    found = events.Unjudged(cause, resource, ref.namespace, "" if creates else ref.name)
    if resource == "bindings":
        found.to_node = (target.name or None) if (target := head_of(asked).target) else None
    elif resource == "nodes" and entry.verb == "patch":
        found.name, found.labels = ref.name, label_changes(asked, ref.subresource == "status")
    elif resource == "nodes" and head_of(asked).is_a("Node"):
        found.name, found.shape = ref.name, shapes.node(asked)
    elif entry.verb == "create" and head_of(asked).is_a("Pod") and (pod := shapes.asked_pod(asked)):
        is_plain = all(is_transient(toleration.key) for toleration in pod.placement.tolerations)
        found.to_node = pod.node_name if is_plain and not pod.as_read.runtime_class else None
    return found


def _pods(entry: Entry, ref: ObjectRef, shapes: Shapes) -> Iterator[Event]:
    if _is_binding(ref):
        head = head_of(entry.request_object)
        name = ref.name or (head.metadata or Meta()).name
        if name and head.target and head.target.name:
            yield events.PodBound(ref.namespace, name, head.target.name)
        else:
            yield _unjudged("no-body", entry, ref, shapes)
        return
    if ref.subresource == "eviction":
        yield events.PodsDeleted(ref.namespace, ref.name)
        return
    if ref.subresource == "ephemeralcontainers":
        yield events.PodEntered(ref.namespace, ref.name, ref.subresource)
    reply, deletes = head_of(entry.response_object), entry.verb.startswith("delete")
    if entry.verb == "deletecollection" and reply.kind == "PodList":
        found = [_pod(entry, head_of(body), body, shapes) for body in reply.items or ()]
    else:
        found = [_pod(entry, reply, entry.response_object, shapes)]
    yield from filter(None, found)
    if None in found:
        if deletes:
            yield events.PodsDeleted(ref.namespace, ref.name if entry.verb == "delete" else "")
        else:
            yield from _from_request(entry, ref, shapes)


def _pod(entry: Entry, head: Head, body: Raw, shapes: Shapes) -> events.PodWritten | None:
    if not (head.is_a("Pod") and (meta := head.metadata) and (found := shapes.pod(body))):
        return None
    fate: Fate = "created" if _creates(entry) else "changed"
    if meta.deletion_timestamp or entry.verb.startswith("delete"):
        fate = "leaving" if meta.deletion_grace_period_seconds or meta.finalizers else "gone"
    return events.PodWritten(meta.name, meta.uid, meta.version, *found, fate)


def _nodes(entry: Entry, ref: ObjectRef, shapes: Shapes) -> Iterator[Event]:
    reply = head_of(entry.response_object)
    if entry.verb == "delete" and not reply.is_a("Node"):
        yield events.NodeWritten(ref.name, 0, None)
        return
    several = entry.verb == "deletecollection" and reply.kind == "NodeList"
    for body in (reply.items or ()) if several else [entry.response_object]:
        head = head_of(body) if several else reply
        if not (head.is_a("Node") and (meta := head.metadata) and (shape := shapes.node(body))):
            yield from _from_request(entry, ref, shapes)
            continue
        gone = (meta.deletion_timestamp or entry.verb.startswith("delete")) and not meta.finalizers
        yield events.NodeWritten(meta.name, meta.version, None if gone else shape, _creates(entry))


def _from_request(entry: Entry, ref: ObjectRef, shapes: Shapes) -> Iterator[Event]:
    """Clouds log only the request of a kubelet's status update, which can still change labels."""
    status, namespace = ref.subresource == "status", ref.namespace if ref.resource == "pods" else ""
    if entry.verb == "patch" and not _creates(entry):
        if (labels := label_changes(entry.request_object, status)) is not None:
            yield from [events.Relabelled(namespace, ref.name, labels, False)] if labels else ()
            return
    elif entry.verb == "update" and status and (meta := head_of(entry.request_object).metadata):
        yield events.Relabelled(namespace, ref.name, {**(meta.labels or {})}, True)
        return
    yield _unjudged("no-body", entry, ref, shapes)


def _workload(entry: Entry, ref: ObjectRef) -> Iterator[Event]:
    """A custom resource may be one too."""
    custom = "." in ref.api_group and not ref.api_group.endswith("k8s.io")
    if not (ref.namespace and (custom or ref.resource in KINDS)) or entry.verb.startswith("delete"):
        return
    if not _creates(entry):
        kind = KINDS.get(ref.resource, ref.resource)
        yield events.WorkloadChanged(Ref(ref.api_group, kind, ref.namespace, ref.name))
        return
    reply = head_of(entry.response_object)
    kind, meta = reply.kind if custom else KINDS[ref.resource], reply.metadata or Meta()
    if kind and (name := ref.name or meta.name):
        workload = Ref(ref.api_group, kind, ref.namespace, name)
        yield events.WorkloadCreated(workload, meta.owner(ref.namespace), bool(reply.metadata))

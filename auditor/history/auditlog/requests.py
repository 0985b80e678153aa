"""From a logged request to the events that it amounts to."""

import re
from collections.abc import Iterator
from typing import Literal
from urllib.parse import parse_qs

from msgspec import Raw, structs

from auditor.admission.instances import PREFIX
from auditor.history.auditlog import events
from auditor.history.auditlog.bodies import Head, Meta, Shapes, head_of, label_changes
from auditor.history.auditlog.entries import FAILURES, Entry, ObjectRef, annotations_with
from auditor.history.auditlog.events import Cause, Event, Fate
from auditor.history.auditlog.objections import KINDS, objections
from auditor.kube.refs import Ref

WRITES = frozenset({"create", "update", "patch", "delete", "deletecollection"})
ENTRANCES = frozenset({"exec", "attach", "portforward"})
PLACING = frozenset({"pods", "bindings", "nodes"})
_ADMISSION = "admissionregistration.k8s.io"
_NO_PLACE = ("eviction", "proxy")
_WHILE_STORING = re.compile("(?!.*webhook).*(etcd|rpc error|context |timed out)")  # of a 500


def events_of(entry: Entry, ref: ObjectRef, shapes: Shapes) -> Iterator[Event]:
    placing = not ref.api_group and ref.resource in PLACING
    if entry.stage == "RequestReceived":
        harmless = entry.verb.startswith("delete") or ref.subresource in (*ENTRANCES, *_NO_PLACE)
        if placing and not (harmless or _is_dry_run(entry, ref)):
            yield _unjudged("unanswered", entry, ref)
        return
    code = entry.response_status.code if entry.response_status else 0  # 0 if it was cut off
    if ref.subresource in ENTRANCES:
        if (ref.api_group, ref.resource) == ("", "pods") and code < 400:
            yield events.PodEntered(ref.namespace, ref.name, ref.subresource)
        return
    failures = annotations_with(entry.annotations, FAILURES)
    if not (
        failures or placing or entry.verb == "create" or code == 201 or ref.api_group == _ADMISSION
    ):
        return
    if ref.subresource == "status" and not failures and _is_inert(entry, ref):
        return
    if _is_dry_run(entry, ref):
        yield from [events.Probed()] if failures and any(objections(entry, ref, failures)) else []
        return
    if failures:
        yield from objections(entry, ref, failures)
    if placing and ref.subresource != "proxy":
        if _failed_late(entry):
            yield from _in_doubt(entry, ref)
        elif code < 400:
            yield from (
                _nodes(entry, ref, shapes) if ref.resource == "nodes" else _pods(entry, ref, shapes)
            )
    elif code < 400 and not ref.subresource:
        yield from _policy(entry, ref) if ref.api_group == _ADMISSION else _workload(entry, ref)
    elif ref.api_group == _ADMISSION and not ref.subresource and _failed_late(entry):
        for policy_written in _policy(entry, ref):
            yield structs.replace(policy_written, name="")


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


def _in_doubt(entry: Entry, ref: ObjectRef) -> Iterator[Event]:
    if ref.subresource == "eviction" or entry.verb.startswith("delete"):
        if ref.resource == "pods":
            yield events.PodsDeleted(ref.namespace, "")
    elif not _is_inert(entry, ref):
        yield _unjudged("failed-late", entry, ref)


def _is_inert(entry: Entry, ref: ObjectRef) -> bool:
    """Whether the request alone shows that it changes nothing that a rule reads."""
    if entry.verb != "patch" or _creates(entry):
        return False
    return label_changes(entry.request_object, ref.subresource == "status") == {}


def _unjudged(cause: Cause, entry: Entry, ref: ObjectRef) -> Event:
    resource = "bindings" if _is_binding(ref) else ref.resource
    # An apply, which has to name its manager, creates what is not there yet.
    may_apply = cause != "no-body" and entry.verb == "patch" and not ref.subresource
    creates = _creates(entry) or (may_apply and "fieldManager" in _query(entry))
    return events.Unjudged(cause, resource, ref.namespace, "" if creates else ref.name)


def _pods(entry: Entry, ref: ObjectRef, shapes: Shapes) -> Iterator[Event]:
    if _is_binding(ref):
        head = head_of(entry.request_object)
        name = ref.name or (head.metadata or Meta()).name
        if name and head.target and head.target.name:
            yield events.PodBound(ref.namespace, name, head.target.name)
        else:
            yield _unjudged("no-body", entry, ref)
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
            yield from _from_request(entry, ref)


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
            yield from _from_request(entry, ref)
            continue
        gone = (meta.deletion_timestamp or entry.verb.startswith("delete")) and not meta.finalizers
        yield events.NodeWritten(meta.name, meta.version, None if gone else shape, _creates(entry))


def _from_request(entry: Entry, ref: ObjectRef) -> Iterator[Event]:
    """Clouds log only the request of a kubelet's status update, which can still change labels."""
    status, namespace = ref.subresource == "status", ref.namespace if ref.resource == "pods" else ""
    if entry.verb == "patch" and not _creates(entry):
        if (labels := label_changes(entry.request_object, status)) is not None:
            yield from [events.Relabelled(namespace, ref.name, labels, False)] if labels else ()
            return
    elif entry.verb == "update" and status and (meta := head_of(entry.request_object).metadata):
        yield events.Relabelled(namespace, ref.name, {**(meta.labels or {})}, True)
        return
    yield _unjudged("no-body", entry, ref)


def _policy(entry: Entry, ref: ObjectRef) -> Iterator[events.PolicyWritten]:
    if "admissionpolic" not in ref.resource:
        return
    reply = head_of(entry.response_object)
    if entry.verb == "deletecollection":
        listed = [head_of(body).metadata or Meta() for body in reply.items or ()]
        names = [meta.name for meta in listed] if reply.kind.endswith("List") else [""]
        ours = (name for name in names if not name or name.startswith(PREFIX))
        yield from (events.PolicyWritten(ref.resource, name, "deleted", 0) for name in ours)
    elif (name := ref.name or (reply.metadata or Meta()).name).startswith(PREFIX):
        generation = (reply.metadata or Meta()).generation
        verb: Literal["created", "changed", "deleted"] = "created" if _creates(entry) else "changed"
        yield events.PolicyWritten(
            ref.resource, name, "deleted" if entry.verb == "delete" else verb, generation
        )


def _workload(entry: Entry, ref: ObjectRef) -> Iterator[Event]:
    """A custom resource may be one too."""
    custom = "." in ref.api_group and not ref.api_group.endswith("k8s.io")
    if not (ref.namespace and (custom or ref.resource in KINDS) and _creates(entry)):
        return
    reply = head_of(entry.response_object)
    kind, meta = reply.kind if custom else KINDS[ref.resource], reply.metadata or Meta()
    if kind and (name := ref.name or meta.name):
        workload = Ref(ref.api_group, kind, ref.namespace, name)
        yield events.WorkloadCreated(workload, meta.owner(ref.namespace), bool(reply.metadata))

"""From a write to a role, a binding, a namespace or an admission policy to its events."""

from collections.abc import Iterator

from msgspec import Raw

from auditor.admission.instances import PREFIX
from auditor.history import events
from auditor.history.auditlog.bodies import Head, Meta, Shapes, decoded, head_of, label_changes
from auditor.history.auditlog.entries import Entry, ObjectRef
from auditor.history.events import Event
from auditor.history.records.objects import key_of, topic_of
from auditor.inventory.kinds import admission, namespace, rbac
from auditor.inventory.kinds.admission import DIGEST_ANNOTATION

# By resource, each with its group and its kind.
FOLLOWED = {
    kind.listing.resource: (kind.group, kind.name)
    for kind in (*rbac.RBAC, *namespace.KINDS, *admission.KINDS)
    if kind.listing
}


def is_followed(ref: ObjectRef) -> bool:
    """The status of a policy changes nothing. That of a namespace can change its labels."""
    group, kind = FOLLOWED.get(ref.resource, (None, ""))
    return group == ref.api_group and (not ref.subresource or kind == "Namespace")


def written(entry: Entry, ref: ObjectRef, shapes: Shapes) -> Iterator[Event]:
    """For a request that succeeded."""
    reply = head_of(entry.response_object)
    if entry.verb == "deletecollection":
        if reply.kind.endswith("List"):
            names = ((head_of(body).metadata or Meta()).name for body in reply.items or ())
            keys = (_key(ref, name) for name in names if name)
            yield from (events.ObjectWritten(key, None) for key in keys if key)
        elif "Selector=" in entry.uri:
            yield from _unsure(ref, "") if topic_of(_key(ref, "")) == "enforcement" else ()
        else:
            yield events.ObjectsDeleted(_key(ref, ""))
    elif _is_gone(entry, ref, reply):
        yield from [events.ObjectWritten(key, None)] if (key := _key(ref, ref.name)) else []
    elif entry.verb != "delete":
        yield from _from(entry.response_object, entry, ref, shapes)


def perhaps_written(entry: Entry, ref: ObjectRef, shapes: Shapes) -> Iterator[Event]:
    """For a request whose outcome is not known. What may give access is taken to be there."""
    if topic_of(_key(ref, "")) == "enforcement":
        yield from _unsure(ref, ref.name)
    elif entry.verb == "create":
        yield from _from(entry.request_object, entry, ref, shapes)
    elif ref.resource == "namespaces" and label_changes(entry.request_object, status=True) == {}:
        return
    elif not entry.verb.startswith("delete"):
        yield from _unsure(ref, ref.name)


def _is_gone(entry: Entry, ref: ObjectRef, reply: Head) -> bool:
    meta = reply.metadata or Meta()
    if ref.resource == "namespaces":  # it stays until its last finalizer is removed
        spec = decoded(reply.spec, dict[str, list[str]]) or {}
        return bool(meta.deletion_timestamp) and not (spec.get("finalizers") or meta.finalizers)
    return (entry.verb == "delete" or bool(meta.deletion_timestamp)) and not meta.finalizers


def _from(body: Raw, entry: Entry, ref: ObjectRef, shapes: Shapes) -> Iterator[Event]:
    group, kind = FOLLOWED[ref.resource]
    head = head_of(body)
    meta = head.metadata or Meta()
    if head.kind == kind and (found := shapes.followed(group, kind, body)):
        digest = (decoded(meta.annotations, dict[str, str]) or {}).get(DIGEST_ANNOTATION, "")
        is_policy = topic_of(found[0]) == "enforcement"
        if key := _key(ref, meta.name or ref.name):
            yield events.ObjectWritten(key, found[1], meta.version, digest if is_policy else "")
    else:
        asked = head_of(entry.request_object).metadata or Meta()
        yield from _unsure(ref, ref.name or meta.name or asked.name)


def _unsure(ref: ObjectRef, name: str) -> Iterator[Event]:
    if key := _key(ref, name):
        yield events.ObjectUnsure(key)


def _key(ref: ObjectRef, name: str) -> str:
    """'' for an admission policy of someone else's."""
    kind = FOLLOWED[ref.resource][1]
    key = key_of(kind, "" if kind == "Namespace" else ref.namespace, name)
    return "" if name and topic_of(key) == "enforcement" and not name.startswith(PREFIX) else key

"""The shapes that a log's entries come in, all read as the API server's own `Event`.

An event may lie at any depth in a shipper's envelope, as an object or as text, and after any
prefix. Bodies stay undecoded.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Raw, Struct, field, structs

ABSENT = Raw()
FAILURES = "validation.policy.admission.k8s.io/validation_failure"
Time = Annotated[datetime, Meta(tz=True)]
_GKE_RESOURCE = re.compile(r"([^/]+)/v[^/]+/(?:namespaces/([^/]+)/(?=[^/]))?([^/]+)/?([^/]*).*")
_GKE_DRY_RUN = "command.gke.io/dryRun"
# gRPC's codes for a request that may have been stored: cancelled, unknown, deadline exceeded,
# internal, and unavailable.
_GKE_UNSURE = (1, 2, 4, 13, 14)


class _Fields(Struct, rename="camel", gc=False):
    pass


class User(_Fields):
    username: str = ""
    groups: Raw = ABSENT


class ObjectRef(_Fields):
    resource: str = ""
    subresource: str = ""
    api_group: str = ""
    namespace: str = ""
    name: str = ""


class Status(_Fields):
    code: int = 0
    message: str = ""


class _Principal(_Fields):
    principal_email: str = ""
    principal_subject: str = ""


class _GkePayload(_Fields):
    method_name: str = ""
    resource_name: str = ""
    authentication_info: _Principal | None = None
    request: Raw = ABSENT
    response: Raw = ABSENT
    status: Status | None = None


class _GkeLabels(Struct, gc=False):
    project_id: str = ""
    location: str = ""
    cluster_name: str = ""


class _GkeResource(_Fields):
    labels: _GkeLabels | None = None


class Entry(_Fields, kw_only=True):
    """The API server's Event."""

    audit_id: str = field(default="", name="auditID")
    stage: str = ""
    verb: str
    uri: str = field(default="", name="requestURI")
    user: User | None = None
    impersonated_user: User | None = None
    object_ref: ObjectRef | None = None
    response_status: Status | None = None
    request_object: Raw = ABSENT
    response_object: Raw = ABSENT
    received: Time | None = field(default=None, name="requestReceivedTimestamp")
    logged: Time | None = field(default=None, name="stageTimestamp")
    annotations: Raw = ABSENT


class AnyEntry(Entry, kw_only=True):
    """It has a verb only if it is an Event itself."""

    verb: str = ""
    cluster: str = field(default="", name="_ResourceId")  # as its log service names it
    is_wrapped: bool = field(default=False, name="")  # by a log service, which gathers all servers
    # GKE.
    proto_payload: _GkePayload | None = None
    insert_id: str = ""
    timestamp: Raw = ABSENT
    labels: Raw = ABSENT
    resource: _GkeResource | str | None = None
    # A row of AKS's tables, in which a query's tool may have turned each object into text.
    row_id: str = field(default="", name="AuditId")
    row_stage: str = field(default="", name="Stage")
    row_verb: str = field(default="", name="Verb")
    row_uri: str = field(default="", name="RequestUri")
    row_user: Raw = field(default=ABSENT, name="User")
    row_ref: Raw = field(default=ABSENT, name="ObjectRef")
    row_status: Raw = field(default=ABSENT, name="ResponseStatus")
    row_request: Raw = field(default=ABSENT, name="RequestObject")
    row_response: Raw = field(default=ABSENT, name="ResponseObject")
    row_annotations: Raw = field(default=ABSENT, name="Annotations")
    row_received: Time | None = field(default=None, name="RequestReceivedTime")
    row_logged: Time | None = field(default=None, name="StageReceivedTime")
    row_generated: Time | None = field(default=None, name="TimeGenerated")


# The keys under which a log service gives its entries in a list, which may be very long.
LISTS = ("items", "events", "records", "logEvents")
EVENTS = msgspec.json.Decoder(Entry)  # a third quicker
_ANY = msgspec.json.Decoder(AnyEntry)
_PARTS = msgspec.json.Decoder(dict[str, Raw] | list[Raw] | str)
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)
_TRACES = (b"auditID", b"AuditId", b"protoPayload")  # each shape of an event has one
_CLUSTER_KEYS = ("resourceId", "_ResourceId", "ResourceId", "logGroup")
_DEEPEST = 20
_CUT = Entry(verb="")
# An Event names its object before its bodies, so that is still there when the rest is cut off.
_HEAD = re.compile(rb'(.*?"objectRef":\s*\{[^{}]*\})', re.S)


class _Envelope(NamedTuple):
    depth: int = 0
    cluster: str = ""
    milliseconds: bytes = b""  # when it was logged


def entries_in(text: bytes, around: _Envelope | None = None) -> Iterator[Entry | None]:
    """The Events in a line, or in any value. None stands for text that is not JSON.

    An event that cannot be read comes without a time.
    """
    around = around or _Envelope()
    if text[:1] not in b'{["' and b"{" in text:
        text = text[text.index(b"{") :]  # after a time, or a node's name
    if not any(trace in text for trace in _TRACES):  # a line of another log
        yield from () if around.depth or _is_json(text) else [None]
        return
    with suppress(*UNREADABLE):
        entry = _ANY.decode(text)
        if entry.verb or entry.proto_payload or entry.row_verb:
            yield from _of_one(entry, around)
            return
    try:
        parts = _PARTS.decode(text)
    except UNREADABLE:
        yield _without_bodies(text, around) or _CUT
        return
    if isinstance(parts, dict):
        if any(trace.decode() in parts for trace in _TRACES):  # an event that lacks fields
            yield _CUT
            return
        named = (bytes(parts[key]).strip(b'"') for key in _CLUSTER_KEYS if key in parts)
        cluster = next(named, b"").decode(errors="replace") or around.cluster
        around = _Envelope(around.depth, cluster, bytes(parts.get("timestamp", b"")))
    inner = around._replace(depth=around.depth + 1)
    if inner.depth > _DEEPEST:
        yield _CUT
    elif isinstance(parts, str):
        yield from entries_in(parts.encode(errors="replace").strip(), inner)
    else:
        for part in parts.values() if isinstance(parts, dict) else parts:
            yield from entries_in(bytes(part), inner)


def _is_json(text: bytes) -> bool:
    with suppress(*UNREADABLE):
        return _PARTS.decode(text) is not None
    return False


def _of_one(entry: AnyEntry, around: _Envelope) -> Iterator[Entry | None]:
    found: AnyEntry | None = entry
    if entry.proto_payload:
        if not entry.proto_payload.method_name.startswith("io.k8s."):
            return
        found = _from_gke(entry, entry.proto_payload)
    elif entry.row_verb:
        found = _from_row(entry)
    if found:
        found.cluster = found.cluster or around.cluster
        found.is_wrapped = bool(around.depth) or found is not entry
    yield found or _CUT


def _without_bodies(text: bytes, around: _Envelope) -> Entry | None:
    """One that a log service cut short, if it is known when it was logged."""
    if (head := _HEAD.match(text)) and around.milliseconds.isdigit():
        with suppress(*UNREADABLE, ValueError, OverflowError, OSError):
            event = _ANY.decode(head[1] + b"}")
            event.received = datetime.fromtimestamp(int(around.milliseconds) / 1000).astimezone()
            event.is_wrapped = True
            return event if event.verb else None
    return None


def annotations_with(raw: Raw, key: str) -> dict[str, str]:
    """All of an entry's annotations if one has this key, as few entries do. Otherwise none."""
    if key.rpartition("/")[2].encode() not in bytes(raw):
        return {}
    found = msgspec.json.decode(raw)
    if not (isinstance(found, dict) and found.get(key)):
        return {}
    return {name: value for name, value in found.items() if isinstance(value, str)}


def _from_gke(entry: AnyEntry, payload: _GkePayload) -> AnyEntry | None:
    try:
        time = msgspec.json.decode(entry.timestamp, type=Time)
    except UNREADABLE:
        return None
    *method, verb = payload.method_name.split(".")
    ref = None
    if match := _GKE_RESOURCE.fullmatch(payload.resource_name):
        group, namespace, resource, name = match.groups("")
        subresource = method[-1] if method[-2] == resource else ""
        ref = ObjectRef(resource, subresource, "" if group == "core" else group, namespace, name)
    who = payload.authentication_info or _Principal()
    code = payload.status.code if payload.status else 0
    labels = entry.resource.labels if isinstance(entry.resource, _GkeResource) else None
    return AnyEntry(
        audit_id=entry.insert_id,
        stage="ResponseComplete",
        verb=verb,
        uri="?dryRun=All" if annotations_with(entry.labels, _GKE_DRY_RUN) else "",
        user=User(who.principal_email or who.principal_subject),
        object_ref=ref,
        response_status=Status(504 if code in _GKE_UNSURE else 400 if code else 200),
        request_object=payload.request,
        response_object=payload.response,
        received=time,
        annotations=entry.labels,
        cluster="/".join(filter(None, structs.astuple(labels or _GkeLabels()))),
    )


def _from_row(row: AnyEntry) -> AnyEntry | None:
    def cell(raw: Raw) -> bytes:
        """Empty for any text that is no JSON, such as skipped-too-big-size-object."""
        if (text := bytes(raw)).startswith(b'"'):
            text = msgspec.json.decode(text).encode()
        return text if text.startswith((b"{", b"[")) else b""

    def decoded(raw: Raw, shape: Any) -> Any:
        return msgspec.json.decode(text, type=shape) if (text := cell(raw)) else None

    try:
        return AnyEntry(
            cluster=row.cluster,
            audit_id=row.row_id,
            stage=row.row_stage,
            verb=row.row_verb,
            uri=row.row_uri,
            user=decoded(row.row_user, User),
            object_ref=decoded(row.row_ref, ObjectRef),
            response_status=decoded(row.row_status, Status),
            request_object=Raw(cell(row.row_request)),
            response_object=Raw(cell(row.row_response)),
            received=row.row_received or row.row_generated,
            logged=row.row_logged,
            annotations=Raw(cell(row.row_annotations)),
        )
    except UNREADABLE:
        return None

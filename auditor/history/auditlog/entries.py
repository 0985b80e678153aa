"""The shapes that a log's entries come in, all read as the API server's own `Event`.

`AnyEntry` has the fields of every shape, so that a whole piece of a file is decoded in one call.
Bodies stay undecoded.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct, field

ABSENT = Raw()
FAILURES = "validation.policy.admission.k8s.io/validation_failure"
Time = Annotated[datetime, Meta(tz=True)]
_GKE_RESOURCE = re.compile(r"([^/]+)/v[^/]+/(?:namespaces/([^/]+)/(?=[^/]))?([^/]+)/?([^/]*).*")
_GKE_DRY_RUN = "command.gke.io/dryRun"
_GKE_TIMEOUT = 4  # DEADLINE_EXCEEDED


class _Fields(Struct, rename="camel", gc=False):
    pass


class User(_Fields):
    username: str = ""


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
    cluster_name: str = ""


class _GkeResource(_Fields):
    labels: _GkeLabels | None = None


class _AksProperties(_Fields):
    log: str = ""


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
    # A webhook's EventList, EKS's reply, and a batch from Azure.
    items: "list[AnyEntry] | None" = None
    events: "list[AnyEntry] | None" = None
    records: "list[AnyEntry] | None" = None
    # EKS and AKS, with the Event as text.
    message: Any = None
    log_stream_name: str = ""
    properties: _AksProperties | None = None
    log_s: str = field(default="", name="log_s")
    category: str = ""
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


LISTS = ("items", "events", "records")
EVENTS = msgspec.json.Decoder(Entry)  # a third quicker
DECODER = msgspec.json.Decoder(AnyEntry)
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)
# An Event names its object before its bodies, so that is still there when the rest is cut off.
_HEAD = re.compile(r'(.*?"objectRef":\s*\{[^{}]*\})', re.S)


def unwrapped(entry: AnyEntry) -> Iterator[Entry | None]:
    """The Events in an entry of another shape. None stands for one that cannot be read."""
    if (listed := entry.items or entry.events or entry.records) is not None:
        for item in listed:
            yield from [item] if item.verb else unwrapped(item)
    elif entry.proto_payload:
        if entry.proto_payload.method_name.startswith("io.k8s."):
            yield _from_gke(entry, entry.proto_payload)
    elif entry.row_verb:
        yield _from_row(entry)
    elif "audit" not in (entry.log_stream_name or entry.category or "audit"):
        pass  # another of the control plane's logs
    elif text := (entry.properties and entry.properties.log) or entry.log_s or entry.message:
        yield from_text(text, entry.timestamp) if isinstance(text, str) else None
    elif [] not in (entry.items, entry.events):
        yield None


def from_text(text: str, milliseconds: Raw = ABSENT) -> Entry | None:
    """One that a log service cut short comes without its bodies, if it is known when it was."""
    try:
        event = DECODER.decode(text)
    except UNREADABLE:
        if not ((head := _HEAD.match(text)) and bytes(milliseconds).isdigit()):
            return None
        try:
            event = DECODER.decode(head[1] + "}")
            event.received = datetime.fromtimestamp(int(bytes(milliseconds)) / 1000).astimezone()
        except (*UNREADABLE, ValueError, OverflowError, OSError):
            return None
    return event if event.verb else None


def annotations_with(raw: Raw, key: str) -> dict[str, str]:
    """All of an entry's annotations if one has this key, as few entries do. Otherwise none."""
    if key.rpartition("/")[2].encode() not in bytes(raw):
        return {}
    found = msgspec.json.decode(raw)
    if not (isinstance(found, dict) and found.get(key)):
        return {}
    return {name: value for name, value in found.items() if isinstance(value, str)}


def gke_cluster(entry: Entry) -> str:
    resource = entry.resource if isinstance(entry, AnyEntry) else None
    labels = resource.labels if isinstance(resource, _GkeResource) else None
    return labels.cluster_name if labels else ""


def _from_gke(entry: AnyEntry, payload: _GkePayload) -> Entry | None:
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
    return AnyEntry(
        audit_id=entry.insert_id,
        stage="ResponseComplete",
        verb=verb,
        uri="?dryRun=All" if annotations_with(entry.labels, _GKE_DRY_RUN) else "",
        user=User(who.principal_email or who.principal_subject),
        object_ref=ref,
        response_status=Status({0: 200, _GKE_TIMEOUT: 504}.get(code, 400)),
        request_object=payload.request,
        response_object=payload.response,
        received=time,
        annotations=entry.labels,
        resource=entry.resource,
    )


def _from_row(row: AnyEntry) -> Entry | None:
    def cell(raw: Raw) -> bytes:
        """Empty for any text that is no JSON, such as skipped-too-big-size-object."""
        if (text := bytes(raw)).startswith(b'"'):
            text = msgspec.json.decode(text).encode()
        return text if text.startswith((b"{", b"[")) else b""

    def decoded(raw: Raw, shape: Any) -> Any:
        return msgspec.json.decode(text, type=shape) if (text := cell(raw)) else None

    try:
        return Entry(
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

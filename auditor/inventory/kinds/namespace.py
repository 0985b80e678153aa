"""Namespaces, for what they add to their pods, and the label that names an owner."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from auditor.inventory.kinds import fields
from auditor.inventory.kinds.kind import (
    ApiObject,
    Context,
    Fields,
    Kind,
    Listing,
    Record,
    Unlisted,
)
from auditor.kube.selectors import Selector, from_labels
from auditor.kube.taints import Toleration
from auditor.util.errors import InputError

DEFAULT_TOLERATIONS = "scheduler.alpha.kubernetes.io/defaultTolerations"
_FIELDS = {key.lower(): key for key in ("key", "operator", "value", "effect", "tolerationSeconds")}


class Namespace(Record):
    name: str
    tolerations: tuple[Toleration, ...] | None  # None if the annotation cannot be read
    tolerations_as_read: bytes
    templated: bool = False  # a template decides some of its tolerations, which are left out
    labels: dict[str, str] | None = None
    node_selector: Selector = ()
    selector_needs_plugin: bool = False  # PodNodeSelector, which is off by default


class _Annotations(Fields):
    tolerations: Any = msgspec.field(default=None, name=DEFAULT_TOLERATIONS)
    selector: Any = msgspec.field(default=None, name="scheduler.alpha.kubernetes.io/node-selector")
    project_selector: Any = msgspec.field(default=None, name="openshift.io/node-selector")


def _read(obj: ApiObject, _: Context) -> Iterator[Namespace]:
    if not (obj.metadata and obj.metadata.name):
        return
    annotations = fields.decode(obj.metadata.annotations, _Annotations | None, "annotations")
    annotations = annotations or _Annotations()
    namespace = _with_tolerations(obj.metadata.name, fields.text(annotations.tolerations))
    by_plugin = _selector(fields.text(annotations.selector))
    namespace.node_selector = (*by_plugin, *_selector(fields.text(annotations.project_selector)))
    namespace.selector_needs_plugin = bool(by_plugin)
    with suppress(InputError):
        namespace.labels = fields.decode_labels(obj.metadata.labels)
    yield namespace


def _with_tolerations(name: str, annotation: str) -> Namespace:
    try:
        text = _in_usual_case(annotation or "null")
        templated = fields.literal_tolerations(text)
        literal = templated[1] if templated else text
        if fields.is_list_of_maps(literal):
            return Namespace(name, fields.decode_tolerations(literal), text, bool(templated))
    except msgspec.DecodeError:
        if fields.has_placeholder(annotation):
            return Namespace(name, (), b"null", templated=True)
    return Namespace(name, None, b"null")


def _in_usual_case(annotation: str) -> bytes:
    """The API server reads this annotation's keys in any case, and a null changes no field."""
    entries = msgspec.json.decode(annotation)
    for index, entry in enumerate(entries) if isinstance(entries, list) else ():
        if isinstance(entry, dict):
            given = (pair for pair in entry.items() if pair[1] is not None)
            entries[index] = {_FIELDS.get(key.casefold(), key): value for key, value in given}
    return msgspec.json.encode(entries)


def _selector(annotation: str) -> Selector:
    """`key=value` pairs. With anything else, the server refuses the namespace's pods."""
    pairs = [part.split("=") for part in annotation.split(",")]
    if fields.has_placeholder(annotation) or any(len(pair) != 2 for pair in pairs):
        return ()
    return from_labels({key.strip(): value.strip() for key, value in pairs})


# Injection says what a refusal leaves unjudged, since that depends on the config and the workloads.
KINDS = [Kind("", "Namespace", ApiObject, _read, Listing("v1", "namespaces", Unlisted("", "")))]

"""Namespaces, for the tolerations that they give their pods, and the label that names an owner."""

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
    Metadata,
    Record,
    Unlisted,
)
from auditor.kube.taints import Toleration
from auditor.util.errors import InputError

DEFAULT_TOLERATIONS = "scheduler.alpha.kubernetes.io/defaultTolerations"


class Namespace(Record):
    name: str
    tolerations: tuple[Toleration, ...] | None  # None if the annotation cannot be read
    tolerations_as_read: bytes
    templated: bool = False  # a template decides some of its tolerations, which are left out
    labels: dict[str, str] | None = None


class _Annotations(Fields):
    tolerations: Any = msgspec.field(default=None, name=DEFAULT_TOLERATIONS)


def _read(obj: ApiObject, _: Context) -> Iterator[Namespace]:
    for namespace in _with_tolerations(obj):
        with suppress(InputError):  # they only name its owner
            namespace.labels = fields.decode_labels((obj.metadata or Metadata()).labels)
        yield namespace


def _with_tolerations(obj: ApiObject) -> Iterator[Namespace]:
    if not (obj.metadata and obj.metadata.name):
        return
    annotations = fields.decode(obj.metadata.annotations, _Annotations | None, "annotations")
    text = fields.text((annotations or _Annotations()).tolerations).encode() or b"null"
    name = obj.metadata.name
    try:
        templated = fields.literal_tolerations(text)
        literal = templated[1] if templated else text
        if fields.is_list_of_maps(literal):
            yield Namespace(name, fields.decode_tolerations(literal), text, bool(templated))
            return
    except msgspec.DecodeError:
        if fields.has_placeholder(text.decode()):
            yield Namespace(name, (), b"null", templated=True)
            return
    yield Namespace(name, None, b"null")


# Injection says what a refusal leaves unjudged, since that depends on the config and the workloads.
KINDS = [Kind("", "Namespace", ApiObject, _read, Listing("v1", "namespaces", Unlisted("", "")))]

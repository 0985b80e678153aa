"""RuntimeClasses, for the tolerations and the node selector that they give their pods."""

from msgspec import Raw

from auditor.inventory.kinds import fields
from auditor.inventory.kinds.kind import (
    NULL,
    ApiObject,
    Context,
    Fields,
    Kind,
    Listing,
    Metadata,
    Record,
    Unlisted,
)
from auditor.kube.selectors import Selector, from_labels
from auditor.kube.taints import Toleration
from auditor.util.errors import InputError


class RuntimeClass(Record):
    name: str
    tolerations: tuple[Toleration, ...]
    node_selector: Selector
    tolerations_as_read: bytes
    node_selector_as_read: bytes
    templated: bool = False  # a template decides some of its tolerations, which are left out


class _Scheduling(Fields):
    tolerations: Raw = NULL
    node_selector: Raw = NULL


class _RuntimeClass(ApiObject):
    scheduling: _Scheduling | None = None


def _read(obj: _RuntimeClass, _: Context) -> list[RuntimeClass]:
    name, scheduling = (obj.metadata or Metadata()).required_name(), obj.scheduling or _Scheduling()
    tolerations, selector = bytes(scheduling.tolerations), bytes(scheduling.node_selector)
    templated = fields.literal_tolerations(tolerations)
    literal = templated[1] if templated else tolerations
    if not fields.is_list_of_maps(literal):
        raise InputError("scheduling.tolerations is not a list of maps")
    labels = fields.decode_labels(selector, "nodeSelector")
    decoded = fields.decode_tolerations(literal)
    return [
        RuntimeClass(name, decoded, from_labels(labels), tolerations, selector, bool(templated))
    ]


# Injection says what a refusal leaves unjudged, since that depends on the workloads.
_LISTING = Listing("node.k8s.io/v1", "runtimeclasses", Unlisted("", ""))
KINDS = [Kind("node.k8s.io", "RuntimeClass", _RuntimeClass, _read, _LISTING)]

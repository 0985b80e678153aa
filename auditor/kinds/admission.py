"""Validating admission policies, and their bindings."""

from typing import Any

from auditor.kinds import fields
from auditor.kinds.kind import ApiObject, Context, Kind, Listing, Metadata, Record, Unlisted

_GROUP = "admissionregistration.k8s.io"
_UNKNOWN = "cannot tell whether the admission mirror is on"
_UNLISTED = Unlisted(
    "admission-unknown", f"{_UNKNOWN}: no permission", f"{_UNKNOWN}: it needs Kubernetes 1.30"
)


class AdmissionObject(Record):
    """A policy or a binding."""

    kind: str
    name: str
    labels: dict[str, str]
    spec: Any

    def to_json(self) -> dict[str, Any]:
        metadata = {"name": self.name, "labels": self.labels}
        return {"kind": self.kind, "metadata": metadata, "spec": self.spec}


class _Object(ApiObject):
    spec: Any = None


def _read(obj: _Object, context: Context) -> list[AdmissionObject]:
    meta = obj.metadata or Metadata()
    labels = fields.decode_labels(meta.labels)
    return [AdmissionObject(context.kind, meta.name or "", labels, obj.spec)]


KINDS = [
    Kind(_GROUP, name, _Object, _read, Listing(f"{_GROUP}/v1", resource, _UNLISTED), audited=False)
    for name, resource in (
        ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
        ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
    )
]

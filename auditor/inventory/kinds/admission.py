"""Admission policies, and their bindings."""

from typing import Any

from auditor.inventory.kinds import fields
from auditor.inventory.kinds.kind import (
    ApiObject,
    Context,
    Kind,
    Listing,
    Metadata,
    Record,
    Unlisted,
)
from auditor.kube.refs import Ref

POOLS_ANNOTATION = "taint-auditor/pools"
DIGEST_ANNOTATION = "taint-auditor/config-digest"
CLUSTER_ANNOTATION = "taint-auditor/cluster"  # only from a config that has `clusters`
_GROUP = "admissionregistration.k8s.io"
_UNKNOWN = "cannot tell whether the admission policies are enforced"
_UNLISTED = Unlisted(
    "admission-unknown", f"{_UNKNOWN}: no permission", f"{_UNKNOWN}: it needs Kubernetes 1.30"
)


class AdmissionObject(Record):
    """A policy or a binding."""

    api_version: str
    kind: str
    name: str
    pools: list[str] | None  # those that it says it guards, or None if it does not say
    spec: Any
    cluster: str = ""
    config_digest: str = ""  # of the config that it was rendered from

    @property
    def ref(self) -> Ref:
        return Ref(_GROUP, self.kind, "", self.name)


class _Object(ApiObject):
    spec: Any = None


def _read(obj: _Object, context: Context) -> list[AdmissionObject]:
    meta = obj.metadata or Metadata()
    annotations = fields.decode_labels(meta.annotations, "annotations")
    listed, cluster = annotations.get(POOLS_ANNOTATION), annotations.get(CLUSTER_ANNOTATION, "")
    pools = None if listed is None else listed.split()
    about = context.api_version, context.kind, meta.name or "", pools, obj.spec
    return [AdmissionObject(*about, cluster, annotations.get(DIGEST_ANNOTATION, ""))]


def _kinds(verb: str, unlisted: Unlisted, *older: str) -> list[Kind[_Object]]:
    versions = tuple(f"{_GROUP}/{version}" for version in older)
    return [
        Kind(
            _GROUP,
            f"{verb}Admission{kind}",
            _Object,
            _read,
            Listing(f"{_GROUP}/v1", f"{verb}Admission{plural}".lower(), unlisted, versions),
            audited=False,
        )
        for kind, plural in (("Policy", "Policies"), ("PolicyBinding", "PolicyBindings"))
    ]


VALIDATING = _kinds("Validating", _UNLISTED)
# Whether a refusal matters depends on the config, so the subject `admission` says it.
MUTATING = _kinds("Mutating", Unlisted("", ""), "v1beta1", "v1alpha1")
KINDS = [*VALIDATING, *MUTATING]

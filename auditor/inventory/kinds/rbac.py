"""Roles, their bindings, and service accounts.

A fault in one fails no scan by itself: the record `BadRbac` names it for the access review.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, ClassVar

import msgspec
from msgspec import Raw

from auditor.inventory.kinds import fields
from auditor.inventory.kinds.kind import (
    NULL,
    ApiObject,
    Context,
    Defaults,
    Fields,
    Kind,
    Listing,
    Metadata,
    Record,
    Unlisted,
    group_of,
)
from auditor.kube import rbac
from auditor.kube.rbac import PolicyRule, SubjectKind
from auditor.kube.refs import Ref
from auditor.kube.selectors import Requirement, Selector, from_labels
from auditor.util.errors import InputError
from auditor.util.words import closest, suggest

# Bindings are listed first, so that a role made in between cannot look as if it were missing.
_NAMES = ("ClusterRoleBinding", "RoleBinding", "ClusterRole", "Role")
_PARTS = ("rules", "aggregationRule", "roleRef", "subjects")


class _Named(Record):
    kind: str
    namespace: str  # '' for a ClusterRole or a ClusterRoleBinding
    name: str

    @property
    def ref(self) -> Ref:
        return Ref(rbac.GROUP, self.kind, self.namespace, self.name)

    @property
    def from_cluster(self) -> bool:
        return bool(self.uid or self.resource_version)


class Role(_Named):
    rules: tuple[PolicyRule, ...]
    rules_as_read: bytes
    labels: dict[str, str]
    aggregates: tuple[Selector, ...]  # it gets the rules of the ClusterRoles that these select

    incidental: ClassVar[tuple[str, ...]] = (*Record.incidental, "rules_as_read")


class Binding(_Named):
    role: Ref
    subjects: tuple[Ref, ...]
    subjects_as_read: bytes

    incidental: ClassVar[tuple[str, ...]] = (*Record.incidental, "subjects_as_read")

    def evidence_paths(self) -> list[str]:
        return fields.list_paths("subjects", self.subjects)


class ServiceAccount(Record):
    namespace: str
    name: str


class BadRbac(Record):
    """An object, a list or a file whose RBAC is unknown."""

    problem: str
    about: Ref | None = None


class _Strict(Fields, forbid_unknown_fields=True):
    """A misspelt resourceNames would change what a rule allows."""


class _Rule(_Strict):
    verbs: frozenset[str]
    api_groups: frozenset[str | None] | None = None
    resources: frozenset[str] | None = None
    resource_names: frozenset[str] | None = None
    urls: list[str] | None = msgspec.field(default=None, name="nonResourceURLs")
    attribute_restrictions: None = None  # OpenShift exports it


class _Expression(_Strict):
    key: str
    operator: str
    values: tuple[str, ...] | None = None


class _Selector(_Strict):
    match_labels: dict[str, str] | None = None
    match_expressions: list[_Expression] | None = None


class _Aggregation(_Strict):
    cluster_role_selectors: list[_Selector]


class _RoleRef(_Strict):
    kind: str
    name: str
    api_group: str | None = None


class _Subject(_Strict):
    kind: SubjectKind
    name: str
    namespace: str | None = None
    api_group: str | None = None


class _Object(ApiObject):
    rules: Raw = NULL
    aggregation_rule: Raw = NULL
    role_ref: Raw = NULL
    subjects: Raw = NULL


def _rules(text: bytes) -> tuple[tuple[PolicyRule, ...], bytes]:
    found = []
    for index, written in enumerate(fields.decode(text, list[_Rule] | None, "rules") or ()):
        if not (written.verbs and (written.urls or (written.api_groups and written.resources))):
            raise InputError(f"rules[{index}] needs verbs, apiGroups and resources")
        groups = frozenset(name or "" for name in written.api_groups or ())
        resources, names = written.resources or frozenset(), written.resource_names or frozenset()
        found.append(PolicyRule(written.verbs, groups, resources, names))
    return tuple(found), text


def _cached_rules() -> Callable[[bytes], tuple[tuple[PolicyRule, ...], bytes]]:
    return cache(_rules)  # each namespace tends to have the same Roles


def _role(obj: _Object, meta: Metadata, ref: Ref, context: Context) -> Role:
    rules, text = context.shared(_cached_rules)(bytes(obj.rules))
    aggregation = fields.decode(obj.aggregation_rule, _Aggregation | None, "aggregationRule")
    selectors = tuple(map(_selector, aggregation.cluster_role_selectors if aggregation else ()))
    labels = {} if ref.namespace else fields.decode_labels(meta.labels)
    return Role(ref.kind, ref.namespace, ref.name, rules, text, labels, selectors)


def _selector(written: _Selector) -> Selector:
    found = [
        Requirement(e.key, e.operator, e.values or ()) for e in written.match_expressions or ()
    ]
    for requirement in found:
        if requirement.operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
            raise InputError(f"aggregationRule: unknown operator {requirement.operator!r}")
    return (*from_labels(written.match_labels or {}), *found)


def _binding(obj: _Object, _: Metadata, ref: Ref, __: Context) -> Binding:
    to = fields.decode(obj.role_ref, _RoleRef, "roleRef")
    kinds = ("ClusterRole", "Role") if ref.namespace else ("ClusterRole",)
    if to.kind not in kinds or to.api_group not in (None, "", rbac.GROUP) or not to.name:
        raise InputError(f"roleRef must name a {' or a '.join(kinds)} of {rbac.GROUP}")
    role = Ref(rbac.GROUP, to.kind, ref.namespace if to.kind == "Role" else "", to.name)
    listed = fields.decode(obj.subjects, list[_Subject] | None, "subjects") or ()
    subjects = tuple([_subject(subject, ref.namespace) for subject in listed])
    return Binding(ref.kind, ref.namespace, ref.name, role, subjects, bytes(obj.subjects))


def _subject(written: _Subject, namespace: str) -> Ref:
    if not written.name:
        raise InputError("a subject has no name")
    if written.kind != "ServiceAccount":
        return (rbac.user if written.kind == "User" else rbac.group)(written.name)
    if not (namespace := written.namespace or namespace):
        raise InputError(f"ServiceAccount {written.name} has no namespace")
    return rbac.account(namespace, written.name)


def _check_manifest(whole: dict[str, Any], namespace: str) -> None:
    if unknown := [key for key in whole if key not in _PARTS and closest(key, _PARTS, 0.8)]:
        raise InputError(f"unknown key {unknown[0]!r}. {suggest(unknown[0], _PARTS)}")
    if fields.has_placeholder([namespace, *map(whole.get, _PARTS)]):
        raise InputError("a template decides part of it")


def read_mistyped(obj: ApiObject, context: Context) -> Iterator[BadRbac]:
    """For an object of no known kind. Other API groups have a Role too."""
    group, meta = group_of(context.api_version), obj.metadata or Metadata()
    ref = Ref(rbac.GROUP, context.kind, meta.namespace or "", meta.name or "")
    # OpenShift stores its own as RBAC, so only their manifests say anything new.
    theirs = group == "authorization.openshift.io" and not meta.uid
    if context.kind in _NAMES and ("." not in group or group.startswith("rbac.auth") or theirs):
        yield BadRbac(f"only {rbac.GROUP}/v1 is read, and it has another apiVersion", ref)
    elif group.startswith("rbac.auth") and not context.kind.endswith("List"):
        yield BadRbac(f"there is no such kind. {suggest(context.kind, _NAMES)}", ref)


def read_kindless(text: bytes, file: str) -> list[BadRbac]:
    """For a document or an item that has no kind, or one that is not even spelt as a kind."""
    if b'"metadata"' not in text or not (b'"roleRef"' in text or b'"verbs"' in text):
        return []
    parts = msgspec.json.decode(text)
    if isinstance(parts, dict) and "metadata" in parts and parts.keys() & {"roleRef", "rules"}:
        return [BadRbac(f"{file}: a role or a binding has no kind, or a misspelt one")]
    return []


def _read(obj: _Object, context: Context) -> Iterator[Record]:
    meta, kind = obj.metadata or Metadata(), context.kind
    namespace = meta.namespace or context.shared(Defaults).namespace
    name = meta.name or meta.generate_name or ""
    ref = Ref(rbac.GROUP, kind, "" if kind.startswith("Cluster") else namespace, name)
    try:
        if not name:
            raise InputError("its metadata is malformed, or has no name")
        if not (meta.uid or meta.resource_version):
            _check_manifest(msgspec.json.decode(context.text()), ref.namespace)
        yield (_binding if kind.endswith("Binding") else _role)(obj, meta, ref, context)
    except InputError as error:
        yield BadRbac(str(error), ref)


def _read_account(obj: ApiObject, context: Context) -> Iterator[ServiceAccount]:
    if obj.metadata and obj.metadata.name:
        namespace = obj.metadata.namespace or context.shared(Defaults).namespace
        yield ServiceAccount(namespace, obj.metadata.name)


# The access review says what a refusal means, since that depends on the config.
_QUIET = Unlisted("", "")
RBAC: list[Kind[Any]] = [
    Kind(
        rbac.GROUP,
        name,
        _Object,
        _read,
        Listing(f"{rbac.GROUP}/v1", f"{name.lower()}s", _QUIET),
        audited=False,
        lost=BadRbac,
    )
    for name in _NAMES
]
_ACCOUNTS = Listing("v1", "serviceaccounts", _QUIET)
KINDS = [*RBAC, Kind("", "ServiceAccount", ApiObject, _read_account, _ACCOUNTS, audited=False)]

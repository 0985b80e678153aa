"""What access and enforcement depend on, in the form that a record keeps and a log follows."""

from collections.abc import Container, Iterator
from typing import Any

from msgspec import json

from auditor.admission.instances import PREFIX
from auditor.history.records.model import (
    BindingShape,
    NamespaceShape,
    ObjectShape,
    OnNode,
    PolicyShape,
    RoleShape,
    RuleShape,
    Topic,
)
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.admission import AdmissionObject
from auditor.inventory.kinds.kind import Record
from auditor.inventory.kinds.namespace import Namespace
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.kinds.rbac import Binding, Role
from auditor.kube import rbac
from auditor.kube.pod_security import ENFORCE
from auditor.kube.rbac import PolicyRule
from auditor.kube.refs import Ref

TOKEN, OWNER = "Token", "NodeOwner"  # the kinds of OnNode, which only a scan shows


def key_of(kind: str, namespace: str, name: str) -> str:
    return f"{kind}/{namespace}/{name}"


def parts_of(key: str) -> list[str]:
    return key.split("/", 2)


def topic_of(key: str) -> Topic:
    return "enforcement" if "Admission" in key.partition("/")[0] else "access"


def shape_of(record: Record) -> tuple[str, ObjectShape] | None:
    """With its key. None for an object that neither claim depends on."""
    match record:
        case Role():
            rules = tuple(map(_rule_shape, record.rules))
            return key_of(record.kind, record.namespace, record.name), RoleShape(rules)
        case Binding(role=role):
            subjects = tuple([(s.kind, s.namespace, s.name) for s in record.subjects])
            key = key_of(record.kind, record.namespace, record.name)
            return key, BindingShape(role.kind, role.name, subjects)
        case Namespace():
            level = (record.labels or {}).get(ENFORCE, "")
            return key_of("Namespace", "", record.name), NamespaceShape(level)
        case AdmissionObject() if record.name.startswith(PREFIX):
            spec = json.encode(record.spec, order="deterministic").decode()
            pools = None if record.pools is None else tuple(record.pools)
            return key_of(record.kind, "", record.name), PolicyShape(spec, pools)
    return None


def _rule_shape(rule: PolicyRule) -> RuleShape:
    parts = rule.verbs, rule.groups, rule.resources, rule.names
    return RuleShape(*(tuple(sorted(part)) for part in parts))


def objects_of(inventory: Inventory, inside: Container[str]) -> dict[str, ObjectShape]:
    """`inside` has the nodes whose pods a record keeps anyway."""
    kinds: tuple[type[Record], ...] = Role, Binding, Namespace, AdmissionObject
    records = (record for kind in kinds for record in inventory.of(kind))
    stored = (record for record in records if inventory.live or record.from_cluster)
    found = dict(filter(None, map(shape_of, stored)))
    return dict(sorted((found | dict(_on_nodes(inventory, inside))).items()))


def _on_nodes(inventory: Inventory, inside: Container[str]) -> Iterator[tuple[str, ObjectShape]]:
    """One node for each account that a binding names is enough to show an escape."""
    bound = {subject for binding in inventory.of(Binding) for subject in binding.subjects}
    groups = {rbac.accounts_in(subject) for subject in bound}
    accounts = {(subject.namespace, subject.name) for subject in bound}
    pods = [p for p in inventory.pods if bound and p.stored and p.node_name not in inside]
    hosts: dict[tuple[str, str], str] = {}
    for pod in (pod for pod in pods if pod.kind == "Pod" and not pod.static):
        account = pod.namespace, pod.service_account
        if account in accounts or pod.namespace in groups:
            hosts[account] = min(hosts.get(account, pod.node_name), pod.node_name)
    yield from ((key_of(TOKEN, *account), OnNode(node)) for account, node in hosts.items())
    nodes = set(hosts.values())
    owning = (pod for pod in pods if pod.node_name in nodes and _owns_its_node(pod))
    one_each = {(pod.namespace, pod.node_name): pod.name for pod in owning}
    for (namespace, node), name in one_each.items():
        yield key_of(OWNER, namespace, name), OnNode(node)


def _owns_its_node(pod: Pod) -> bool:
    return pod.state == "running" and bool(pod.known_runtime.owns_node_by)


def as_record(key: str, shape: ObjectShape) -> Record:
    """For the judge. It is not for an OnNode."""
    kind, namespace, name = parts_of(key)
    stored: dict[str, Any] = {"key": f"{key} {hash(shape)}", "uid": key}
    match shape:
        case RoleShape():
            rules = tuple(
                PolicyRule(*map(frozenset, (r.verbs, r.groups, r.resources, r.names)))
                for r in shape.rules
            )
            return Role(kind, namespace, name, rules, b"null", {}, (), **stored)
        case BindingShape():
            where = namespace if shape.role_kind == "Role" else ""
            role = Ref(rbac.GROUP, shape.role_kind, where, shape.role)
            subjects = tuple([Ref("", *subject) for subject in shape.subjects])
            return Binding(kind, namespace, name, role, subjects, b"null", **stored)
        case NamespaceShape():
            return Namespace(name, (), b"null", labels={ENFORCE: shape.pod_security}, **stored)
        case PolicyShape():
            pools = None if shape.pools is None else list(shape.pools)
            return AdmissionObject("", kind, name, pools, json.decode(shape.spec), **stored)
    raise ValueError(key)

"""What the admission policies said about a request."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Raw

from auditor.admission.instances import PREFIX
from auditor.auditlog.bodies import Meta, decoded, head_of
from auditor.auditlog.entries import Entry, ObjectRef
from auditor.auditlog.events import Objection
from auditor.kube.owners import controller_by_name
from auditor.kube.refs import WORKLOAD_KINDS, Ref

KINDS = {resource: kind for kind, (_, resource, _) in WORKLOAD_KINDS.items()}
KINDS |= {"pods": "Pod", "bindings": "Pod", "nodes": "Node"}
_RULE = re.compile(r"([a-z]+(?:-[a-z]+)+): ")
_NAME = r"(?:[a-z0-9]|\{value\})(?:[-\w.]|\{value\})*"
_POOL = re.compile(rf"(?<!every )\bpool ({_NAME})")
_OTHERS = re.compile(rf" Also pools: ({_NAME}(?:, {_NAME})*)$")
_SETTING = re.compile(r"to admission\.(controllers|schedulers)\b")


class _Failure(msgspec.Struct, rename="camel"):
    policy: str = ""
    message: str = ""
    validation_actions: list[str] = []


def objections(entry: Entry, ref: ObjectRef, failures: str) -> Iterator[Objection]:
    for each in decoded(Raw(failures), list[_Failure]) or ():
        if not each.policy.startswith(PREFIX):
            continue
        rule = _RULE.match(each.message)  # none if the policy itself failed
        first = _POOL.search(each.message.partition(" Fix: ")[0])
        others, setting = _OTHERS.search(each.message), _SETTING.search(each.message)
        pools = [first[1].rstrip(".")] if first and rule else []
        target, pod = _target(entry, ref)
        yield Objection(
            rule[1] if rule else each.policy,
            (*pools, *(others[1].split(", ") if others else ())),
            "break-glass"
            if each.policy.endswith("-break-glass")
            else "deny"
            if "Deny" in each.validation_actions
            else "warn",
            target,
            pod,
            "" if not setting else "controllers" if setting[1] == "controllers" else "schedulers",
        )


def _target(entry: Entry, ref: ObjectRef) -> tuple[Ref, str]:
    kind = KINDS.get(ref.resource, ref.resource)
    bodies = [entry.response_object, *[entry.request_object] * (entry.verb != "patch")]
    heads = (head_of(body) for body in bodies)
    meta = next((each.metadata for each in heads if each.is_a(kind)), None)
    named = meta or head_of(entry.request_object).metadata or Meta()
    # A generated name is new each time, so all that start alike count as one.
    name = f"{named.generate_name}*" if named.generate_name else ref.name or named.name
    own = Ref(ref.api_group, kind, ref.namespace * (kind != "Node"), name)
    if meta is None:
        return own, name * (kind == "Pod")
    owner = meta.owner(ref.namespace) if kind in ("Pod", "ReplicaSet", "Job") else None
    return controller_by_name(owner, meta.labels or {}) if owner else own, ""

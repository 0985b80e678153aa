"""What the admission policies said about a request."""

from collections.abc import Iterator, Mapping

import msgspec
from msgspec import Raw

from auditor.admission.instances import PREFIX
from auditor.admission.render import fact_key
from auditor.history.auditlog.bodies import Meta, decoded, head_of
from auditor.history.auditlog.entries import FAILURES, Entry, ObjectRef
from auditor.history.events import Objection
from auditor.kube.owners import controller_by_name
from auditor.kube.refs import WORKLOAD_KINDS, Ref
from auditor.policy.config.model import ANY, filed_pools, value_in
from auditor.report.upgrade import facts_in_message

KINDS = {resource: kind for kind, (_, resource, _) in WORKLOAD_KINDS.items()}
KINDS |= {"pods": "Pod", "bindings": "Pod", "nodes": "Node"}


class _Failure(msgspec.Struct, rename="camel"):
    policy: str = ""
    message: str = ""
    expression_index: int = 0
    validation_actions: list[str] = []


def objections(entry: Entry, ref: ObjectRef, annotations: Mapping[str, str]) -> Iterator[Objection]:
    for failure in decoded(Raw(annotations[FAILURES]), list[_Failure]) or ():
        if not failure.policy.startswith(PREFIX):
            continue
        keys = (fact_key(name, failure.expression_index) for name in ("rule", "pools", "setting"))
        # A policy that joins nodes runs several times, and the server joins its values by commas.
        rule, pools, setting = (
            annotations.get(f"{failure.policy}/{key}", "").replace(",", " ").split() for key in keys
        )
        if not rule:
            rule, pools, setting = facts_in_message(failure.message)
        denied = "Deny" in failure.validation_actions
        yield Objection(
            rule[0] if rule else failure.policy,  # the policy itself failed
            _filed(pools),
            "break-glass"
            if failure.policy.endswith("-break-glass")
            else "deny"
            if denied
            else "warn",
            *_target(entry, ref),
            "controllers" if "controllers" in setting else "schedulers" if setting else "",
        )


def _filed(pools: list[str]) -> tuple[str, ...]:
    families = [name for name in pools if ANY in name]
    offended: dict[str | None, str] = {
        name: next((f for f in families if value_in(f, name) is not None), "") for name in pools
    }
    return tuple(dict.fromkeys(filter(None, filed_pools(offended).values())))


def _target(entry: Entry, ref: ObjectRef) -> tuple[Ref, str]:
    kind = KINDS.get(ref.resource, ref.resource)
    bodies = [entry.response_object, *([entry.request_object] if entry.verb != "patch" else [])]
    heads = (head_of(body) for body in bodies)
    meta = next((head.metadata for head in heads if head.is_a(kind)), None)
    named = meta or head_of(entry.request_object).metadata or Meta()
    # A generated name is new each time, so all that start alike count as one.
    name = f"{named.generate_name}*" if named.generate_name else ref.name or named.name
    own = Ref(ref.api_group, kind, ref.namespace if kind != "Node" else "", name)
    if meta is None:
        return own, name if kind == "Pod" else ""
    owner = meta.owner(ref.namespace) if kind in ("Pod", "ReplicaSet", "Job") else None
    return controller_by_name(owner, meta.labels or {}) if owner else own, ""

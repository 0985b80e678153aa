"""The parts that several kinds have: labels, owners, taints, tolerations and affinity.

A value of the wrong type is kept as text and marked, so that the rules can report it.
"""

import json
from collections.abc import Callable, Mapping, Sized
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw

from auditor.inventory.kinds.kind import Fields, group_of
from auditor.kube.refs import WORKLOAD_KINDS, Ref
from auditor.kube.selectors import Requirement, Selector, Term
from auditor.kube.taints import Taint, Toleration
from auditor.util.errors import InputError
from auditor.util.words import PLACEHOLDER

_TOLERATION_TEXTS = ("key", "operator", "value", "effect")
decoder: Callable[[Any], msgspec.json.Decoder[Any]] = lru_cache(maxsize=256)(msgspec.json.Decoder)


class _Owner(Fields):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    controller: bool | None = None


class _Expression(Fields):
    key: str = ""
    operator: str = ""
    values: list[Any] | None = None


class _Term(Fields):
    match_expressions: list[_Expression] | None = None
    match_fields: list[_Expression] | None = None


class _Required(Fields):
    node_selector_terms: list[_Term | None] | None = None


class _NodeAffinity(Fields):
    required_during_scheduling_ignored_during_execution: _Required | None = None


class _Affinity(Fields):
    node_affinity: _NodeAffinity | None = None


class _Resources(Fields):
    requests: dict[str, Any] | None = None
    limits: dict[str, Any] | None = None


class _Container(Fields):
    resources: _Resources | None = None


UNREADABLE = Toleration(key="?", operator="")
_CONTAINERS = list[_Container | None] | None
_LABELS = dict[str, Any] | None
_MAPS = list[dict[str, Any] | None] | None
_OWNERS = list[_Owner] | None


def decode(raw: bytes | Raw, shape: Any, what: str) -> Any:
    """A field that was left raw. `what` names it in an error."""
    return decode_with(decoder(shape), raw, what)


def decode_with(made: msgspec.json.Decoder[Any], raw: bytes | Raw, what: str) -> Any:
    try:
        return made.decode(raw)
    except msgspec.ValidationError as error:
        raise InputError(f"{what}: {error}".replace("`$", f"`{what}")) from None


def _decode_whole(raw: bytes, shape: Any, what: str) -> Any:
    """The mirror and the fixes decode it again, with the parts that `shape` passes over."""
    decode(raw, Any, what)
    return decode(raw, shape, what)


def list_paths(path: str, items: Sized) -> list[str]:
    return [path, *(f"{path}[{index}]" for index in range(len(items)))]


def text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def labels(values: Mapping[str, Any] | None) -> dict[str, str]:
    return {k: v if type(v) is str else text(v) for k, v in (values or {}).items()}


def decode_labels(raw: bytes | Raw, what: str = "labels") -> dict[str, str]:
    return labels(decode(raw, _LABELS, what))


def decode_controller(raw: bytes, namespace: str) -> Ref | None:
    for owner in _decode_whole(raw, _OWNERS, "ownerReferences") or ():
        if owner.controller:
            group = group_of(owner.api_version or WORKLOAD_KINDS.get(owner.kind, ("",))[0])
            return Ref(group, owner.kind, namespace, owner.name)
    return None


def _mistyped(entry: Mapping[str, Any], keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(key for key in keys if not isinstance(entry.get(key), str | None))


def taint(entry: Mapping[str, Any]) -> Taint:
    key, value, effect = (text(entry.get(name)) for name in ("key", "value", "effect"))
    return Taint(key, value, effect, _mistyped(entry, ("key", "value", "effect")))


def decode_taints(raw: bytes) -> tuple[Taint, ...]:
    return tuple(taint(entry or {}) for entry in decode(raw, _MAPS, "taints") or ())


def toleration(entry: Mapping[str, Any]) -> Toleration:
    key, operator, value, effect = (text(entry.get(name)) for name in _TOLERATION_TEXTS)
    mistyped = _mistyped(entry, _TOLERATION_TEXTS)
    seconds = entry.get("tolerationSeconds")
    if isinstance(seconds, float) and seconds.is_integer():
        seconds = int(seconds)
    if seconds is not None and not (type(seconds) is int and -(2**63) <= seconds < 2**63):
        seconds, mistyped = None, (*mistyped, "tolerationSeconds")
    unknown = tuple(sorted(entry.keys() - {*_TOLERATION_TEXTS, "tolerationSeconds"}))
    return Toleration(key, operator or "Equal", value, effect, seconds, mistyped, unknown)


def decode_tolerations(raw: bytes) -> tuple[Toleration, ...]:
    """What is not a map keeps its place in the list, as an entry that tolerates nothing."""
    entries = msgspec.json.decode(raw)
    return tuple(
        toleration(entry or {}) if isinstance(entry, dict | None) else UNREADABLE
        for entry in (entries if isinstance(entries, list) else ())
    )


def has_placeholder(value: Any) -> bool:
    if isinstance(value, dict | list):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return any(map(has_placeholder, items))
    return isinstance(value, str) and PLACEHOLDER.search(value) is not None


def has_variable(text: str) -> bool:
    """For names and labels. No valid one has a dollar sign, so `$NAME` counts too."""
    return "$" in text or has_placeholder(text)


def literal_tolerations(raw: bytes) -> tuple[bytes, bytes] | None:
    """None unless a template decides some of the list. Otherwise two lists without those entries.

    In the first they keep their places, as entries that tolerate nothing.
    """
    if not ((b"${" in raw or b"{{" in raw) and has_placeholder(listed := msgspec.json.decode(raw))):
        return None
    entries = list(map(_without_templated_seconds, listed if isinstance(listed, list) else ()))
    in_place = ["templated" if has_placeholder(entry) else entry for entry in entries]
    literal = [entry for entry in entries if not has_placeholder(entry)]
    return msgspec.json.encode(in_place), msgspec.json.encode(literal)


def _without_templated_seconds(entry: Any) -> Any:
    """How long it lasts has no bearing on which taints it tolerates."""
    if isinstance(entry, dict) and has_placeholder(entry.get("tolerationSeconds")):
        return entry | {"tolerationSeconds": None}
    return entry


def is_list_of_maps(raw: bytes) -> bool:
    """Or null. A map is none, even an empty one: the API server refuses it."""
    try:
        decoder(_MAPS).decode(raw)
    except msgspec.ValidationError:
        return False
    return True


def resource_names(*container_lists: Raw) -> tuple[str, ...]:
    """What the containers request or limit, apart from plain names such as cpu."""
    names: set[str] = set()
    for raw in container_lists:
        for container in decode(raw, _CONTAINERS, "containers") or ():
            if container and container.resources:
                names.update(container.resources.requests or (), container.resources.limits or ())
    return tuple(sorted(name for name in names if "/" in name))


def _requirements(expressions: list[_Expression] | None) -> Selector:
    return tuple(
        Requirement(expression.key, expression.operator, tuple(map(text, expression.values or ())))
        for expression in expressions or ()
    )


def _required_terms(affinity: _Affinity | None) -> tuple[Term, ...] | None:
    node = affinity.node_affinity if affinity else None
    required = node.required_during_scheduling_ignored_during_execution if node else None
    if required is None:
        return None
    terms = (term or _Term() for term in required.node_selector_terms or ())
    return tuple(
        Term(_requirements(t.match_expressions), _requirements(t.match_fields)) for t in terms
    )


def decode_affinity(raw: bytes) -> tuple[tuple[Term, ...] | None, str]:
    """The required terms; or the node's name, if that is all they ask, as in a DaemonSet's pod."""
    match terms := _required_terms(_decode_whole(raw, _Affinity | None, "affinity")):
        case [Term(labels=(), fields=[Requirement("metadata.name", "In", [name])])]:
            return None, name
    return terms, ""

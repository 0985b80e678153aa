"""Labels, taints, tolerations and affinity, from decoded JSON.

A value of the wrong type is kept as text and marked, so that the rules can report it.
"""

import json
from collections.abc import Mapping
from typing import Any

from auditor.kinds import wire
from auditor.kube.selectors import Requirement, Selector, Term
from auditor.kube.taints import Taint, Toleration

_TOLERATION_TEXTS = ("key", "operator", "value", "effect")
Entries = list[dict[str, Any] | None] | None


def text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def labels(values: Mapping[str, Any] | None) -> dict[str, str]:
    return {key: v if type(v) is str else text(v) for key, v in (values or {}).items()}


def _mistyped(entry: Mapping[str, Any], keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(key for key in keys if not isinstance(entry.get(key), str | None))


def taint(entry: Mapping[str, Any]) -> Taint:
    key, value, effect = (text(entry.get(name)) for name in ("key", "value", "effect"))
    return Taint(key, value, effect, _mistyped(entry, ("key", "value", "effect")))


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


def requirements(expressions: list[wire.Expression] | None) -> Selector:
    return tuple(
        Requirement(each.key, each.operator, tuple(map(text, each.values or ())))
        for each in expressions or ()
    )


def required_terms(affinity: wire.Affinity | None) -> tuple[Term, ...] | None:
    node = affinity.node_affinity if affinity else None
    required = node.required_during_scheduling_ignored_during_execution if node else None
    if required is None:
        return None
    terms = (term or wire.Term() for term in required.node_selector_terms or ())
    return tuple(
        Term(requirements(t.match_expressions), requirements(t.match_fields)) for t in terms
    )


def pinned_node(terms: tuple[Term, ...] | None) -> str:
    """The node's name, if the affinity is the one that a DaemonSet gives each of its pods."""
    match terms:
        case [Term(labels=(), fields=[Requirement("metadata.name", "In", [name])])]:
            return name
    return ""

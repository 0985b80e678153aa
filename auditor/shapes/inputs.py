"""The JSON that Rego reads. Every field is always present: the engines disagree on absent ones."""

from collections.abc import Iterable
from typing import Any

from auditor.config.model import DEFAULT_POOL, Pool
from auditor.kinds.pod import Pod
from auditor.kube.selectors import Selector, describe
from auditor.kube.taints import EFFECTS, Taint, Toleration, as_int64
from auditor.text import globs
from auditor.text.words import closest

Json = dict[str, Any]
Labels = Iterable[tuple[str, str]]
_TOLERATION_FIELDS = ("key", "operator", "value", "effect", "tolerationSeconds")


def taint(each: Taint) -> Json:
    return {
        "key": each.key,
        "value": each.value,
        "effect": each.effect,
        "text": str(each),
        "number": as_int64(each.value),
        "lasting": each.lasting,
    }


def toleration(index: int, each: Toleration, resembles: Iterable[Taint] = ()) -> Json:
    return {
        "index": index,
        "key": each.key,
        "operator": each.operator,
        "value": each.value,
        "effect": each.effect,
        "seconds": each.seconds,
        "text": str(each),
        "number": as_int64(each.value),
        "resembles": [str(other) for other in resembles],
    }


def written_taint(each: Taint) -> Json:
    """A taint, with what validation needs to know about how it was written."""
    spelling = {"effect": closest(each.effect, EFFECTS)}
    return taint(each) | {"mistyped": each.mistyped, "closest": spelling}


def written_toleration(index: int, each: Toleration) -> Json:
    return toleration(index, each) | {
        "mistyped": each.mistyped,
        "unknown": [{"name": n, "closest": closest(n, _TOLERATION_FIELDS)} for n in each.unknown],
        "closest": {
            "effect": closest(each.effect, EFFECTS),
            "operator": closest(each.operator, ("Equal", "Exists")),
        },
    }


def selector(requirements: Selector) -> list[Json]:
    return [{"key": r.key, "operator": r.operator, "values": r.values} for r in requirements]


def pool(each: Pool) -> Json:
    any_namespace = not each.namespaces or "*" in each.namespaces
    any_account = not each.service_accounts or any(a[:2] == "*/" for a in each.service_accounts)
    return {
        "name": each.name,
        "nodeSelector": selector(each.node_selector),
        "selects": describe(each.node_selector),
        "taints": [taint(one) for one in each.taints],
        "podSelector": selector(each.pod_selector),
        "namespacePattern": globs.to_regex(*each.namespaces) if each.namespaces else "",
        "serviceAccountPattern": globs.to_regex(*each.service_accounts)
        if each.service_accounts
        else "",
        "anyIdentity": any_namespace and any_account,
        "confine": each.confine,
        "allowEmpty": each.allow_empty,
        "builtIn": each is DEFAULT_POOL,
    }


def node(labels: Labels, taints: Iterable[Taint] = ()) -> Json:
    return {"labels": dict(labels), "taints": [taint(each) for each in taints]}


def pod(each: Pod, labels: Labels, tolerations: list[Json]) -> Json:
    return {
        "labels": dict(labels),
        "namespace": each.namespace,
        "serviceAccount": each.service_account,
        "tolerations": tolerations,
        "state": each.state,
        "daemon": each.daemon,
        "mirror": each.static,
    }

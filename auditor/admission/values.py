"""What the definitions take from the config. Text enters CEL only through `literal`."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from auditor.config.exemptions import BLANKET_RULE, ENTRY_RULES, SYSTEM_NAMESPACE
from auditor.config.model import Config, Pool
from auditor.config.schema import Exemption
from auditor.inventory.owners import CRON_SUFFIX
from auditor.kube import selectors
from auditor.kube.selectors import Requirement, Selector
from auditor.text.globs import matches, to_regex
from auditor.text.words import some

CONTROLLER_MANAGER = "system:kube-controller-manager"
_CONTROLLERS = (
    CONTROLLER_MANAGER,
    *(
        f"system:serviceaccount:kube-system:{name}-controller"
        for name in (
            "cronjob",
            "daemon-set",
            "deployment",
            "job",
            "replicaset",
            "replication",
            "statefulset",
        )
    ),
)
_SYSTEM_EXEMPTION = Exemption(rules=(), reason="", namespace=SYSTEM_NAMESPACE, kind="DaemonSet")


def literal(value: Any) -> str:
    """JSON's strings, lists and maps are also CEL's."""
    return json.dumps(value, ensure_ascii=False)


def _meets(requirement: Requirement, labels: str) -> str:
    key = literal(requirement.key)
    test = f"{key} in {labels}"
    if requirement.values:
        test += f" && {labels}[{key}] in {literal(requirement.values)}"
    return f"({test})" if requirement.operator in ("In", "Exists") else f"!({test})"


def _selects(selector: Selector, labels: str) -> list[str]:
    return [_meets(requirement, f"variables.{labels}") for requirement in selector]


def _authorized(pool: Pool, labels: str, account: str) -> str:
    tests = _selects(pool.pod_selector, labels)
    if pool.namespaces:
        tests.append(f"request.namespace.matches({literal(to_regex(*pool.namespaces))})")
    if pool.service_accounts:
        pattern = literal(to_regex(*pool.service_accounts))
        tests.append(f"(request.namespace + '/' + variables.{account}).matches({pattern})")
    return " && ".join(tests)


def _requirements(selector: Selector) -> str:
    """Kubernetes requires the values of a map literal to have one type, unless each is dyn()."""
    maps = (
        ", ".join(f"{literal(key)}: dyn({literal(value)})" for key, value in each.to_json().items())
        for each in selector
    )
    return "[" + ", ".join(f"{{{each}}}" for each in maps) + "]"


def general_values(config: Config) -> dict[str, str]:
    joined = config.admission.pinning == "pool"
    return {
        "controllers": literal([*_CONTROLLERS, *config.admission.controllers]),
        "schedulers": literal(config.admission.schedulers),
        "blanket_rule_off": literal(not config.enabled(BLANKET_RULE)),
        "cron_suffix": literal(CRON_SUFFIX),
        "is_guarded_node": "== params.metadata.name" if joined else "!= ''",
        "guarded_node": "one of its nodes"
        if joined
        else "a node (pinning: cluster guards them all)",
        "pool_names": f" ({some((p.name for p in config.pools), 10)})" if config.pools else "",
    }


def pool_values(pool: Pool, config: Config) -> dict[str, str]:
    labels, expressions = selectors.split(pool.node_selector)
    others = (
        _authorized(other, "labels", "account") for other in config.pools if other is not pool
    )
    return {
        "pool": pool.name,
        "audience": pool.audience(),
        "taint_list": " ".join(map(str, pool.taints)),
        "taints": literal(
            [{"key": t.key, "value": t.value, "effect": t.effect} for t in pool.taints]
        ),
        "authorized": _authorized(pool, "labels", "account"),
        "was_authorized": _authorized(pool, "oldLabels", "oldAccount"),
        "authorized_elsewhere": " || ".join(others) or "false",
        "in_pool": " && ".join(_selects(pool.node_selector, "nodeLabels")),
        "was_in_pool": " && ".join(_selects(pool.node_selector, "oldNodeLabels")),
        "selector_labels": literal(labels),
        "selector_expressions": _requirements(expressions),
        "pool_selector": _requirements(pool.node_selector),
        "opposite": " or ".join(str(each.negated()) for each in pool.node_selector),
    }


class ExemptionValues:
    """Most rules and pools have the same exemptions, so each list is written out once."""

    def __init__(self, exemptions: Sequence[Exemption], config: Config) -> None:
        self._exemptions = exemptions
        self._system = (_SYSTEM_EXEMPTION,) * config.system_exemption
        self._patterns = cache(_patterns)

    def of(self, rule: str, pool: Pool | None) -> dict[str, str]:
        name = pool.name if pool else None
        own = self._lifting([rule], name)
        nodes = [e.name for e in own if e.kind == "Node" and matches("", e.service_account or "*")]
        return {
            "exemptions": self._patterns(self._system + own),
            "blanket_exemptions": self._patterns(self._lifting([BLANKET_RULE], None)),
            "entry_exemptions": self._patterns(self._system + self._lifting(ENTRY_RULES, name)),
            "node_exemptions": literal(list(map(to_regex, nodes))),
        }

    def _lifting(self, rules: Sequence[str], pool: str | None) -> tuple[Exemption, ...]:
        return tuple([e for e in self._exemptions if any(e.lifts(rule, pool) for rule in rules)])


def _patterns(exemptions: Iterable[Exemption]) -> str:
    """By namespace, so that a request is held only to those that could match. Globs are under *."""
    globs = defaultdict(list)
    for each in (each for each in exemptions if each.namespace):
        workload = f"{each.namespace}/{each.kind or '*'}/{each.name or '*'}"
        key = "*" if {"*", "?"} & set(each.namespace) else each.namespace
        globs[key].append(f"{workload} as {each.service_account or '*'}")
    return literal({key: to_regex(*found) for key, found in globs.items()})

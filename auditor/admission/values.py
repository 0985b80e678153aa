"""What the definitions take from the config. Text enters CEL only through `literal`."""

import json
from collections.abc import Sequence
from typing import Any

from auditor.config.model import Config, Pool
from auditor.config.schema import Exemption
from auditor.inventory.owners import CRON_SUFFIX
from auditor.kube import selectors
from auditor.kube.selectors import Requirement, Selector
from auditor.text.globs import to_regex
from auditor.text.words import some

_CONTROLLERS = (
    "system:kube-controller-manager",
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
_SYSTEM_EXEMPTION = Exemption(rules=(), reason="", namespace="kube-system", kind="DaemonSet")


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


def general_values(config: Config) -> dict[str, str]:
    joined = config.admission.pinning == "pool"
    return {
        "controllers": literal([*_CONTROLLERS, *config.admission.controllers]),
        "schedulers": literal(config.admission.schedulers),
        "cron_suffix": literal(CRON_SUFFIX),
        "is_guarded_node": "== params.metadata.name" if joined else "!= ''",
        "guarded_node": "one of its nodes"
        if joined
        else "a node (pinning: cluster guards them all)",
        "pool_names": f" ({some((p.name for p in config.pools), 10)})" if config.pools else "",
    }


def pool_values(pool: Pool, config: Config) -> dict[str, str]:
    labels, expressions = selectors.split(pool.node_selector)
    # Kubernetes requires the values of a map literal to have one type, unless each is dyn().
    dynamic = (
        ", ".join(f"{literal(key)}: dyn({literal(value)})" for key, value in each.to_json().items())
        for each in expressions
    )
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
        "selector_expressions": "[" + ", ".join(f"{{{each}}}" for each in dynamic) + "]",
    }


def exemption_values(
    rule: str, pool: Pool | None, exemptions: Sequence[Exemption], system: bool
) -> dict[str, str]:
    applying = [each for each in exemptions if each.lifts(rule, pool.name if pool else None)]
    for_pods = [*([_SYSTEM_EXEMPTION] if system else []), *(e for e in applying if e.namespace)]
    patterns = [
        {
            "ns": to_regex(each.namespace),
            "workload": to_regex(f"{each.kind or '*'}/{each.name or '*'}"),
            "account": to_regex(each.service_account or "*"),
        }
        for each in for_pods
    ]
    nodes = [to_regex(each.name) for each in applying if each.kind == "Node"]
    return {"exemptions": literal(patterns), "node_exemptions": literal(nodes)}

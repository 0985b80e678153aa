"""The config in force, in the form of a config file."""

import hashlib
from collections.abc import Iterable
from typing import Any

import msgspec

from auditor.kube import selectors
from auditor.kube.selectors import Selector
from auditor.kube.taints import TaintPattern
from auditor.policy.config.model import Config, Pool

Json = dict[str, Any]


def as_written(config: Config) -> Json:
    """With every default. It loads as a config that judges alike."""
    whole = {
        "version": 1,
        "pools": [_pool(pool, config) for pool in config.declared],
        "taints": {
            "open": _patterns(config.open_taints),
            "transient": _patterns(config.transient_taints),
        },
        "exemptions": list(map(_given, config.exemptions)),
        "rules": {name: _given(setting) for name, setting in config.rules.items()},
        "systemExemption": config.system_exemption,
        "admission": config.admission,
        "injection": config.injection,
    }
    whole |= _given({"podSecurity": config.pod_security, "ownerLabel": config.owner_label})
    whole |= _given({"draft": config.draft or None})
    found: Json = msgspec.json.decode(msgspec.json.encode(whole))
    return found


def digest(config: Config) -> str:
    """Reports and admission policies both carry it."""
    return digest_of_written(as_written(config))


def digest_of_written(written: Json) -> str:
    text = msgspec.json.encode(written, order="deterministic")
    return f"sha256:{hashlib.sha256(text).hexdigest()}"


def _pool(pool: Pool, config: Config) -> Json:
    nodes = (*pool.tenants, *pool.node_selector[bool(pool.for_each) :])
    found = _given(
        {
            "name": pool.name,
            "forEach": pool.for_each,
            "nodeSelector": _selector(nodes),
            "taints": list(map(str, pool.taints)),
            "podSelector": _selector(pool.pod_selector),
            "namespaces": pool.namespaces,
            "serviceAccounts": pool.service_accounts,
            "confine": pool.confine,
            "allowEmpty": pool.allow_empty,
            "severity": pool.severity,
            "admission": pool.admission,
            "agents": pool.agents,
        }
    )
    approvals = config.access.get(pool.name)
    return found if approvals is None else found | {"access": list(map(_given, approvals))}


def _selector(selector: Selector) -> Json:
    labels, rest = selectors.split(selector)
    return _given(
        {"matchLabels": labels, "matchExpressions": [requirement.to_json() for requirement in rest]}
    )


def _patterns(patterns: Iterable[TaintPattern]) -> list[str]:
    return [
        taint_pattern.key
        + (f"={taint_pattern.value}" if taint_pattern.value is not None else "")
        + (f":{taint_pattern.effect}" if taint_pattern.effect else "")
        for taint_pattern in patterns
    ]


def _given(section: object) -> Json:
    """A key that is empty may not be written."""
    fields = msgspec.to_builtins(section).items()
    return {key: value for key, value in fields if value or value is False}

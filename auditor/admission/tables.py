"""The pools and the exemptions, as the rows that the policies look through."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from auditor.kube import images
from auditor.kube.selectors import Selector
from auditor.kube.taints import Taint
from auditor.policy.config.exemptions import SYSTEM_NAMESPACE
from auditor.policy.config.model import ANY, OPAQUE, Config, Pool
from auditor.policy.config.schema import Exemption
from auditor.policy.rules.names import BLANKET_RULE, CONFINE_RULE, ENTRY_RULES, TAINT_RULE
from auditor.util.globs import is_glob, matches, to_regex

Row = dict[str, Any]
ExemptionTables = dict[str, list[Row]]
KEYS = {"exemptions": {"scope", "names", "rules", "pools"}, "nodeExemptions": {"names", "pools"}}
POD_RULES = (BLANKET_RULE, *ENTRY_RULES, CONFINE_RULE)
SYSTEM_EXEMPTION = Exemption(POD_RULES, "", namespace=SYSTEM_NAMESPACE, kind="DaemonSet")


def taint_row(taint: Taint) -> Row:
    return {"key": taint.key, "value": taint.value, "effect": taint.effect}


def pool_row(pool: Pool) -> Row:
    return {
        "name": pool.name,
        "family": pool.name if pool.for_each else "",
        "taints": list(map(taint_row, pool.taints)),
        "nodeSelector": _requirements(pool.node_selector),
        "podSelector": _requirements(pool.pod_selector),
        "namespaces": to_regex(*pool.namespaces) if pool.namespaces else "",
        "accounts": to_regex(*pool.service_accounts) if pool.service_accounts else "",
        "confine": bool(pool.confine),
        "audience": pool.audience(),
        "taintList": " ".join(map(str, pool.taints)),
        "outside": " or ".join(map(str, pool.ways_out)),
    }


def family_row(family: Pool) -> Row:
    patterns = [text.split(ANY) for text in dict.fromkeys(_naming_texts(family)) if ANY in text]
    return pool_row(family) | {"tenants": _requirements(family.tenants), "patterns": patterns}


def _naming_texts(family: Pool) -> Iterator[str]:
    """In the form of the `..._texts` snippets."""
    yield f"node {family.for_each}={ANY}"
    for taint in family.taints:
        yield f"taint {taint.key}" if ANY in taint.key else f"taint {taint.key}={taint.value}"
    yield from (f"namespace {namespace}" for namespace in family.namespaces)
    for namespace, account in (account.split("/") for account in family.service_accounts):
        yield from (f"namespace {namespace}", f"account {account}")
    for requirement in family.pod_selector:
        yield from (f"label {requirement.key}={value}" for value in requirement.values)


def _requirements(selector: Selector) -> list[Row]:
    return [{"key": r.key, "operator": r.operator, "values": r.values} for r in selector]


def exemption_tables(config: Config) -> ExemptionTables:
    """All their values are text, so that each table's CEL is JSON too."""
    system = [SYSTEM_EXEMPTION] if config.system_exemption else []
    return {
        "exemptions": exemption_rows([*system, *config.exemptions]),
        "nodeExemptions": node_exemption_rows(config.exemptions),
    }


def is_built_in(row: Row, config: Config) -> bool:
    (own,) = exemption_rows([SYSTEM_EXEMPTION])
    return config.system_exemption and own.items() <= row.items() and not row.get("images")


def exemption_rows(exemptions: Sequence[Exemption]) -> list[Row]:
    """One for those that differ only in names. `scope` spares a request most of the patterns."""
    names: dict[tuple[str, str, str, str, str], list[str]] = defaultdict(list)
    for exemption in exemptions:
        if exemption.namespace and (
            rules := " ".join(r for r in POD_RULES if r in exemption.rules)
        ):
            scope = "*" if is_glob(exemption.namespace) else exemption.namespace
            workload = f"{exemption.namespace}/{exemption.kind or '*'}/{exemption.name or '*'}"
            listed = (
                images.to_regex(*exemption.images) if exemption.images else ""
            )  # '' matches any
            spaces = to_regex(exemption.namespace) if listed and scope == "*" else ""
            key = scope, rules, _pools(exemption), spaces, listed
            names[key].append(f"{workload} as {exemption.service_account or '*'}")
    with_images = any(listed for *_, listed in names)
    return [
        {"scope": scope, "names": to_regex(*found), "rules": rules, "pools": pools}
        | ({"namespaces": spaces, "images": listed} if with_images else {})
        for (scope, rules, pools, spaces, listed), found in names.items()
    ]


def image_scopes(rows: Sequence[Row]) -> list[str]:
    """The namespaces in which an exemption has `images`. '*' stands for any glob."""
    return sorted({row["scope"] for row in rows if row.get("images")})


def node_exemption_rows(exemptions: Sequence[Exemption]) -> list[Row]:
    return [
        {"names": to_regex(exemption.name), "pools": _pools(exemption)}
        for exemption in exemptions
        if exemption.kind == "Node"
        and TAINT_RULE in exemption.rules
        and matches("", exemption.service_account or "*")
    ]


def covers(patterns: Sequence[str], pool: Pool) -> bool:
    """Whether a row with one of these as its `pools` holds in the pool, as the snippet has it."""
    names = [name.replace(ANY, OPAQUE) for name in (pool.name, pool.family)]
    try:
        return any(re.search(pattern, name) for pattern in patterns for name in names if name)
    except re.error:  # somebody has edited it
        return True


def _pools(exemption: Exemption) -> str:
    return to_regex(*(glob.replace(ANY, OPAQUE) for glob in exemption.pools or ("*",)))

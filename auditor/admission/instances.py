"""Which policies a config has, and the CEL of each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from auditor.admission import tables
from auditor.admission.definitions import (
    Definition,
    Validation,
    definitions,
    replace_variables,
    used_variables,
)
from auditor.admission.literals import literal, table
from auditor.admission.tables import ExemptionTables, Row
from auditor.admission.values import values_for
from auditor.kube.names import NAMESPACE_NAME, label_problem
from auditor.kube.selectors import Requirement, Selector
from auditor.policy.config.model import DEFAULT_POOL, Config, Pool
from auditor.policy.rules.names import BLANKET_RULE

PREFIX = "taint-auditor."
# Pools that may only warn have policies of their own, and so have the users of breakGlass.
Purpose = Literal["deny", "warn", "break-glass", "mark", "mutate"]


@dataclass(frozen=True)
class Instance:
    """A definition, for the pools that share a purpose."""

    definition: Definition
    name: str
    purpose: Purpose
    pinning: str
    pools: tuple[Pool, ...]
    conditions: dict[str, str]
    values: dict[str, str]
    tables: dict[str, list[Row]]

    @property
    def namespaces(self) -> Selector:
        """Those to which a policy about images is kept. A selector cannot hold a glob."""
        scopes = tables.image_scopes(self.tables["exemptions"])
        if self.definition.needs != "images" or label_problem(NAMESPACE_NAME, *scopes):
            return ()
        return (Requirement(NAMESPACE_NAME, "In", tuple(scopes)),)

    def fill(self, text: str) -> str:
        return self.definition.fill(text, self.values)

    def message(self, validation: Validation) -> str:
        """The server evaluates it for a request that passes, too."""
        ending = validation.with_images if tables.image_scopes(self.tables["exemptions"]) else ""
        parts = re.split(r"\{\{(.*?)\}\}", f"{self.definition.rule}: {validation.message}{ending}")
        text = " + ".join(
            f"string({self.fill(part)})" if index % 2 else literal(self.fill(part))
            for index, part in enumerate(parts)
            if part
        )
        if validation.pools:
            pools = f"variables.{validation.pools}"
            others = f"{pools}.map(q, !(p.name in [q.name, q.family]), string(q.name))"
            also = "size(names) == 0 ? '' : size(names) > 20 ? ' Many more pools object.' : "
            also += "' Also pools: ' + names.join(', ')"
            text = f"[{pools}[0]].map(p, {text} + [{others}].map(names, {also})[0])[0]"
        return f"{self.fill(validation.check)} ? '' : {text}"

    def facts(self, validation: Validation) -> dict[str, str]:
        """What its message says, as fields for the audit log. The server leaves out empty ones."""
        found = {"rule": literal(self.definition.rule)}
        if validation.pools:
            found["pools"] = f"variables.{validation.pools}.map(q, string(q.name)).join(' ')"
        if validation.helped_by == "ownerIfExempt":
            found["setting"] = "variables.onlyOwnerExempt ? 'controllers' : ''"
        elif validation.helped_by:
            found["setting"] = literal(validation.helped_by)
        check = self.fill(validation.check)
        return {key: f"{check} ? '' : string({value})" for key, value in found.items()}

    def variables(self, expressions: list[str]) -> dict[str, str]:
        """Those that the expressions need. A pool's row keeps only the fields that they mention."""
        families = bool(self.tables["families"])
        own = self.definition.variables_for(expressions, self.values, families=families)
        text = " ".join([*expressions, *own.values()])
        fields, used = {"name", "family", *re.findall(r"\.(\w+)", text)}, used_variables(text)
        found: dict[str, str] = {}
        for name, rows in self.tables.items():
            if name == "pools":
                rows = [{key: row[key] for key in row if key in fields} for row in rows]
            found |= table(name, rows) if name in used else {}
        return found | own

    def inlined(self, text: str) -> str:
        """An expression that brings its variables along, each as the item of a list of one."""

        def renamed(expression: str) -> str:
            return replace_variables(expression, lambda name: f"the_{name}")

        whole = renamed(filled := self.fill(text))
        for name, expression in reversed(self.variables([filled]).items()):
            whole = f"[dyn({renamed(expression)})].map(the_{name}, {whole})[0]"
        return whole


def instances(config: Config, exempt: ExemptionTables | None = None) -> Iterator[Instance]:
    """They depend on the config alone. `exempt` stands in for its exemptions."""
    shared, admission = exempt or tables.exemption_tables(config), config.admission
    listed = [row for row in shared["exemptions"] if not tables.is_built_in(row, config)]
    images = bool(tables.image_scopes(listed))
    accepted = any(BLANKET_RULE in row["rules"] for row in listed)
    # The built-in pool's policies must not replace those of a real config.
    prefix = PREFIX + (f"{DEFAULT_POOL.name}." if config.declared == (DEFAULT_POOL,) else "")
    for definition in (
        definition for definition in definitions() if config.enabled(definition.rule)
    ):
        for purpose, pools in _purposes(definition, config):
            pinning = "cluster" if purpose == "break-glass" else admission.pinning
            has = {
                "": True,
                "acceptedBlanket": accepted or not config.enabled(BLANKET_RULE),
                "confine": admission.confine and any(pool.confine for pool in pools),
                "confiningPool": any(pool.confine and pool.admission != "off" for pool in pools),
                "exemptions": bool(listed),
                "images": images,
                "podSelector": any(pool.pod_selector for pool in pools),
            }
            if not has[definition.needs] or pinning not in (definition.pinning or [pinning]):
                continue
            known = config.declared if definition.all_pools else pools
            values = values_for(config, known, pinning, images=images)
            values["rule"] = literal(definition.rule)
            conditions = _who(purpose, config) | definition.match_conditions
            own_name = purpose == "break-glass" or (purpose == "warn" and definition.per_pool)
            yield Instance(
                definition,
                f"{prefix}{definition.name}{f'-{purpose}' if own_name else ''}",
                purpose,
                pinning,
                pools,
                {name: definition.fill(text, values) for name, text in conditions.items()},
                values,
                shared | _pool_tables(known, pools),
            )


def _purposes(definition: Definition, config: Config) -> list[tuple[Purpose, tuple[Pool, ...]]]:
    guarded = tuple(pool for pool in config.declared if pool.admission != "off")
    denying = tuple(pool for pool in guarded if pool.admission == "deny")
    found: dict[Purpose, tuple[Pool, ...]]
    if definition.mutations:
        found = {"mark": guarded} if definition.pinning else {"mutate": config.declared}
    elif definition.per_pool:
        found = {"deny": denying, "warn": tuple(p for p in guarded if p.admission == "warn")}
    else:
        found = {"deny" if denying or not config.declared else "warn": guarded}
    # Their requests are audited without a join, by its twin for any node. That of images has none.
    audits = not definition.joins_nodes or definition.needs == "images"
    if definition.validations and _has_break_glass(config) and audits:
        found["break-glass"] = guarded
    return [
        (purpose, pools) for purpose, pools in found.items() if pools or not definition.per_pool
    ]


def _has_break_glass(config: Config) -> bool:
    return bool(config.admission.break_glass.users or config.admission.break_glass.groups)


def _who(purpose: Purpose, config: Config) -> dict[str, str]:
    if purpose == "break-glass":
        return {"break-glass": "<<from_break_glass>>"}
    if purpose in ("deny", "warn") and _has_break_glass(config):
        return {"not-break-glass": "!<<from_break_glass>>"}
    return {}


def _pool_tables(known: tuple[Pool, ...], guarded: tuple[Pool, ...]) -> dict[str, list[Row]]:
    confining = {pool.name for pool in guarded if pool.confine and pool.admission != "off"}
    plain = dict.fromkeys(t for pool in known if not pool.for_each for t in pool.taints)
    return {
        "pools": [tables.pool_row(p) | {"confine": p.name in confining} for p in known],
        "families": [
            tables.family_row(p) | {"confine": p.name in confining} for p in known if p.for_each
        ],
        "taints": list(map(tables.taint_row, plain)),
    }

"""How the installed policies differ from what the config renders today."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import msgspec
from msgspec import Struct, structs

from auditor.admission import tables
from auditor.admission.definitions import definitions
from auditor.admission.instances import PREFIX, Instance, instances
from auditor.admission.render import MUTATING_SINCE, Json, mutation, policy_and_bindings
from auditor.admission.tables import Row
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds import admission
from auditor.inventory.kinds.admission import AdmissionObject
from auditor.policy.config.model import Config, Pool

Enforcement = Literal["deny", "warn", "off", "drifted", "unknown"]
PolicyState = Literal["current", "warning", "changed", "missing", "extra"]


_POLICY, _BINDING = (kind.name for kind in admission.VALIDATING)
_SOUND = {"current", "warning"}


class _Variable(Struct):
    name: str
    expression: str


class _Spec(Struct):
    variables: list[_Variable] = []


@dataclass(frozen=True)
class Rendered:
    """The installed objects, beside one rendering."""

    states: dict[str, PolicyState]  # of each policy and binding, by Kind/name
    instances: dict[str, Instance]  # by the same

    def states_for(self, name: str) -> set[PolicyState]:
        """Those of the objects that should guard this pool or family, or should not be there."""
        return {
            state
            for key, state in self.states.items()
            if key not in self.instances or any(p.name == name for p in self.instances[key].pools)
        }


@dataclass(frozen=True)
class Drift:
    current: Rendered
    # With the exemptions and the pools that are installed, and the pools that the changes bear on.
    earlier: Rendered
    is_changed_for: Callable[[Pool], bool]
    installed: list[AdmissionObject]
    mutating_version: str | None  # in which the server has mutating policies
    mutates: bool  # those of --mutate are installed
    stored: bool  # they are a cluster's, and not manifests

    @property
    def states(self) -> dict[str, PolicyState]:
        return self.current.states

    def enforcement(self, pool: Pool) -> Enforcement:
        """A member's is that of its family."""
        name = pool.family or pool.name
        if not any(policy.pools is None or name in policy.pools for policy, _ in self.bound):
            return "off"
        if pool.admission == "off":
            return "off" if {*self.states.values()} <= _SOUND else "drifted"
        states = self.current.states_for(name)
        if not (states <= _SOUND or self.is_changed_for(pool)):
            states = self.earlier.states_for(name)
        if not states <= _SOUND:
            return "drifted"
        return "deny" if states == {"current"} and pool.admission == "deny" else "warn"

    @cached_property
    def bound(self) -> list[tuple[AdmissionObject, list[Json]]]:
        """The validating policies that have a binding, each with the specs of its bindings."""
        bindings = defaultdict(list)
        for found in self.installed:
            if found.kind == _BINDING and isinstance(found.spec, dict):
                bindings[str(found.spec.get("policyName"))].append(found.spec)
        policies = (found for found in self.installed if found.kind == _POLICY)
        return [(policy, bindings[policy.name]) for policy in policies if policy.name in bindings]


def _shown(inventory: Inventory, config: Config) -> list[AdmissionObject] | None:
    """The cluster's own policies and bindings, or else those in manifests. None if unknown."""
    objects = inventory.of(AdmissionObject)
    needed = [*admission.VALIDATING, *(admission.MUTATING if _is_marked(config) else ())]
    own = [found for found in objects if found.name.startswith(PREFIX)]
    if inventory.live:
        refused = any(kind.listing in inventory.forbidden for kind in needed)
        return own if inventory.has_listed(admission.VALIDATING) and not refused else None
    # A dump that has no object of a kind may have been made without that kind.
    if {kind.name for kind in needed} <= {found.kind for found in objects if found.from_cluster}:
        return [found for found in own if found.from_cluster]
    clusters = ("", config.scope.cluster if config.scope else "")
    return [found for found in own if not found.from_cluster and found.cluster in clusters] or None


def shows_stored_policies(inventory: Inventory, config: Config) -> bool:
    installed = _shown(inventory, config)
    return installed is not None and _are_stored(inventory, installed)


def _are_stored(inventory: Inventory, installed: Iterable[AdmissionObject]) -> bool:
    return inventory.live or all(found.from_cluster for found in installed)


def _is_marked(config: Config) -> bool:
    return config.admission.pinning == "marked"


def drift(inventory: Inventory, config: Config) -> Drift | None:
    """Specs are compared whole, so any edit shows."""
    if (installed := _shown(inventory, config)) is None:
        return None
    adding = tuple(f".{d.name}" for d in definitions() if d.mutations and not d.pinning)
    mutates = any(found.name.endswith(adding) for found in installed)
    exempt = tables.exemption_tables(config)
    earlier = current = _compared(installed, instances(config), mutates=mutates)
    changed: list[str] = []
    if installed and not {*current.states.values()} <= _SOUND:
        # Only if the installed objects are exactly this rendering are the other pools spared.
        then = {name: _table(installed, name, rows) for name, rows in exempt.items()}
        guarded = {name for policy in installed for name in policy.pools or ()}
        pools = [p for p in config.declared if p.name in guarded or p.admission == "off"]
        before = structs.replace(config, pools=tuple(pools))
        earlier = _compared(installed, instances(before, then), mutates=mutates)
        changed = [pools for name in exempt for pools in _differing(exempt[name], then[name])]
    served = [v for listing, v in inventory.listed.items() if "mutating" in listing.resource]
    served += (found.api_version for found in installed if found.kind.startswith("Mutating"))
    known = (version.rpartition("/")[2] for version in served)
    version = next((version for version in known if version in MUTATING_SINCE), None)
    stored = _are_stored(inventory, installed)
    is_changed_for = partial(tables.covers, changed)
    return Drift(current, earlier, is_changed_for, installed, version, mutates, stored)


def _compared(
    installed: Sequence[AdmissionObject], wanted: Iterable[Instance], *, mutates: bool
) -> Rendered:
    denying: dict[str, Json] = {}
    warning: dict[str, Json] = {}
    made_by: dict[str, Instance] = {}
    for policy in wanted:
        if policy.definition.validations:
            own = dict(_specs(policy_and_bindings(policy, enforce=True)))
            denying |= own
            warning |= _specs(policy_and_bindings(policy, enforce=False))
            made_by |= dict.fromkeys(own, policy)
        elif mutates or policy.purpose == "mark":
            denying |= _specs(mutation(policy, ""))
    states: dict[str, PolicyState] = dict.fromkeys(denying, "missing")
    for found in installed:  # Manifests may hold an object twice, and the worse copy counts.
        key, spec = f"{found.kind}/{found.name}", _without_defaults(found.spec)
        if key not in denying:
            states[key] = "extra"
        elif spec not in (denying[key], warning.get(key, denying[key])):
            states[key] = "changed"
        elif states[key] in ("missing", "current"):
            states[key] = "current" if spec == denying[key] else "warning"
    return Rendered(states, made_by)


def _table(installed: Sequence[AdmissionObject], name: str, default: list[Row]) -> list[Row]:
    """A table of exemptions as the installed policies have it, where it may be in several parts."""
    for found in installed:
        with suppress(msgspec.MsgspecError):
            variables = msgspec.convert(found.spec, _Spec).variables
            parts = [v.expression for v in variables if re.fullmatch(rf"{name}\d*", v.name)]
            decoded = (
                msgspec.json.decode(part, type=list[dict[str, str]]) for part in parts[:-1] or parts
            )
            rows = [row for part in decoded for row in part]
            if parts and all(row.keys() >= tables.KEYS[name] for row in rows):
                return rows
    return default


def _differing(one: Sequence[Row], other: Sequence[Row]) -> set[str]:
    """The `pools` of the rows that only one of them has."""
    ours, theirs = ({frozenset(p for p in row.items() if p[1]) for row in t} for t in (one, other))
    return {dict(row).get("pools", "") for row in ours ^ theirs}


def _specs(objects: Iterable[Json]) -> Iterator[tuple[str, Json]]:
    for obj in objects:
        yield f"{obj['kind']}/{obj['metadata']['name']}", _without_defaults(obj["spec"])


def _without_defaults(value: Any) -> Any:
    """The API server fills in absent selectors as empty ones."""
    if isinstance(value, dict):
        return {key: _without_defaults(item) for key, item in value.items() if item != {}}
    return value

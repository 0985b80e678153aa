"""How the installed policies differ from what the config renders today."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from auditor.admission.definitions import definitions
from auditor.admission.instances import PREFIX, instances
from auditor.admission.render import MUTATING_SINCE, Json, mutating, policy_and_bindings
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds import admission
from auditor.inventory.kinds.admission import AdmissionObject
from auditor.policy.config.model import Config, Pool

Enforcement = Literal["deny", "warn", "off", "drifted", "unknown"]
PolicyState = Literal["current", "warning", "changed", "missing", "extra"]


@dataclass(frozen=True)
class Drift:
    states: dict[str, PolicyState]  # of each policy and binding, by Kind/name
    pools: dict[str, tuple[Pool, ...]]  # those that each should guard
    installed: list[AdmissionObject]
    mutating_version: str | None  # in which the server has mutating policies
    mutates: bool  # those of --mutate are installed
    stored: bool  # they are a cluster's, and not manifests

    def enforcement(self, pool: Pool) -> Enforcement:
        """A member's is that of its family."""
        name = pool.family or pool.name
        policies = (
            stored for stored in self.installed if stored.kind == "ValidatingAdmissionPolicy"
        )
        if not any(policy.pools is None or name in policy.pools for policy in policies):
            return "off"
        states = {
            state
            for key, state in self.states.items()
            if key not in self.pools or any(pool.name == name for pool in self.pools[key])
        }
        if pool.admission == "off":
            return "off" if {*self.states.values()} <= {"current", "warning"} else "drifted"
        if not states <= {"current", "warning"}:
            return "drifted"
        return "deny" if states == {"current"} and pool.admission == "deny" else "warn"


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
    return [found for found in own if not found.from_cluster] or None


def _is_marked(config: Config) -> bool:
    return config.admission.pinning == "marked"


def drift(inventory: Inventory, config: Config, today: date) -> Drift | None:
    """Specs are compared whole, so any edit shows."""
    if (installed := _shown(inventory, config)) is None:
        return None
    have = {f"{stored.kind}/{stored.name}": _without_defaults(stored.spec) for stored in installed}
    denying: dict[str, Json] = {}
    warning: dict[str, Json] = {}
    pools: dict[str, tuple[Pool, ...]] = {}
    for policy in (one for one in instances(config, today) if one.definition.validations):
        own = dict(_specs(policy_and_bindings(policy, enforce=True)))
        denying |= own
        warning |= _specs(policy_and_bindings(policy, enforce=False))
        pools |= dict.fromkeys(own, policy.pools)
    denying |= _specs(mutating(config, today, "", "mark"))
    optional = dict(_specs(mutating(config, today, "", "mutate")))
    adding = tuple(f".{d.name}" for d in definitions() if d.mutations and not d.pinning)
    mutates = any(key.endswith(adding) for key in have)
    denying |= optional if mutates else {}

    def state(key: str) -> PolicyState:
        if key not in have or key not in denying:
            return "extra" if key in have else "missing"
        if have[key] == denying[key]:
            return "current"
        return "warning" if have[key] == warning.get(key) else "changed"

    served = [v for listing, v in inventory.listed.items() if "mutating" in listing.resource]
    served += (found.api_version for found in installed if found.kind.startswith("Mutating"))
    known = (version.rpartition("/")[2] for version in served)
    version = next((version for version in known if version in MUTATING_SINCE), None)
    stored = inventory.live or all(found.from_cluster for found in installed)
    states = {key: state(key) for key in have | denying}
    return Drift(states, pools, installed, version, mutates, stored)


def _specs(objects: Iterable[Json]) -> Iterator[tuple[str, Json]]:
    for obj in objects:
        yield f"{obj['kind']}/{obj['metadata']['name']}", _without_defaults(obj["spec"])


def _without_defaults(value: Any) -> Any:
    """The API server fills in absent selectors as empty ones."""
    if isinstance(value, dict):
        return {key: _without_defaults(item) for key, item in value.items() if item != {}}
    return value

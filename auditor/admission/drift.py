"""How the installed mirror differs from what the config renders today."""

from collections.abc import Sequence
from datetime import date
from typing import Any, Literal, NamedTuple

from auditor.admission.render import POOL_LABEL, PREFIX, Json, validating
from auditor.config.model import Config
from auditor.report.model import Enforcement


class Installed(NamedTuple):
    """A policy or a binding."""

    name: str
    pool: str | None  # None for one that serves every pool
    state: Literal["current", "warning", "changed", "missing", "extra"]


def drift(installed: list[Json], config: Config, today: date) -> list[Installed]:
    """Specs are compared whole, so any edit shows."""
    have = _by_name([each for each in installed if each["metadata"]["name"].startswith(PREFIX)])
    denying = _by_name(validating(config, today, enforce=True))
    warning = _by_name(validating(config, today, enforce=False))

    def compare(name: str, pool: str | None) -> Installed:
        if name not in have or name not in denying:
            return Installed(name, pool, "extra" if name in have else "missing")
        if have[name][1] == denying[name][1]:
            return Installed(name, pool, "current")
        return Installed(name, pool, "warning" if have[name][1] == warning[name][1] else "changed")

    return [compare(name, pool) for name, (pool, _) in (have | denying).items()]


def enforcement_of(pool: str, found: Sequence[Installed]) -> Enforcement:
    if all(each.state == "missing" for each in found if each.pool == pool):
        return "off"
    states = {each.state for each in found if each.pool in (pool, None)}
    return (
        "deny"
        if states == {"current"}
        else "warn"
        if states <= {"current", "warning"}
        else "drifted"
    )


def _by_name(objects: list[Json]) -> dict[str, tuple[str | None, Json]]:
    """Each object's pool and spec."""
    return {
        f"{each['kind']}/{each['metadata']['name']}": (
            (each["metadata"].get("labels") or {}).get(POOL_LABEL),
            _without_defaults(each["spec"]),
        )
        for each in objects
    }


def _without_defaults(value: Any) -> Any:
    """The API server fills in absent selectors as empty ones."""
    if isinstance(value, dict):
        return {key: _without_defaults(item) for key, item in value.items() if item != {}}
    return value

"""How one scan's config differs from the one before, in sentences."""

from collections.abc import Iterator
from typing import Any

from auditor.util.yamlout import inline

Json = dict[str, Any]


def config_changes(before: Json, after: Json) -> Iterator[tuple[str | None, str]]:
    """Each with the pool that it is about, if it is about one."""
    old, new = (
        {pool["name"]: pool for pool in config.get("pools", ())} for config in (before, after)
    )
    for name in old | new:
        if name in old and name in new:
            yield from ((name, key) for key in _keys(old[name], new[name], f" of pool {name}"))
        else:
            yield name, f"The config {'gained' if name in new else 'lost'} pool {name}"
    had, has = (list(map(inline, config.get("exemptions", ()))) for config in (before, after))
    yield from (
        (None, f"The config lost the exemption {entry}") for entry in had if entry not in has
    )
    yield from (
        (None, f"The config gained the exemption {entry}") for entry in has if entry not in had
    )
    rest, now = (
        {k: v for k, v in config.items() if k not in ("pools", "exemptions")}
        for config in (before, after)
    )
    yield from ((None, key) for key in _keys(rest, now))


def _keys(before: Json, after: Json, of: str = "", path: str = "") -> Iterator[str]:
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _keys(old, new, of, f"{path}{key}.")
        elif old != new:
            was, now = ("unset" if setting is None else inline(setting) for setting in (old, new))
            yield f"The config's {path}{key}{of} went from {was} to {now}"

"""How one scan's config differs from the one before, in sentences."""

from collections.abc import Iterator
from typing import Any

from auditor.util.yamlout import inline

Json = dict[str, Any]


def config_changes(before: Json, after: Json) -> Iterator[tuple[str | None, str]]:
    """Each with the pool that it is about, if it is about one."""
    old, new = ({pool["name"]: pool for pool in each.get("pools", ())} for each in (before, after))
    for name in old | new:
        if name in old and name in new:
            yield from ((name, each) for each in _keys(old[name], new[name], f" of pool {name}"))
        else:
            yield name, f"The config {'gained' if name in new else 'lost'} pool {name}"
    had, has = (list(map(inline, each.get("exemptions", ()))) for each in (before, after))
    yield from ((None, f"The config lost the exemption {each}") for each in had if each not in has)
    yield from (
        (None, f"The config gained the exemption {each}") for each in has if each not in had
    )
    rest, now = (
        {k: v for k, v in each.items() if k not in ("pools", "exemptions")}
        for each in (before, after)
    )
    yield from ((None, each) for each in _keys(rest, now))


def _keys(before: Json, after: Json, of: str = "", path: str = "") -> Iterator[str]:
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _keys(old, new, of, f"{path}{key}.")
        elif old != new:
            was, now = ("unset" if each is None else inline(each) for each in (old, new))
            yield f"The config's {path}{key}{of} went from {was} to {now}"

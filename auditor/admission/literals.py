"""Data as CEL. Text from the config enters a policy only through here."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

LONGEST_EXPRESSION = 100_000  # characters, in the API server


def literal(value: Any) -> str:
    """JSON is CEL, but Kubernetes wants the values of a map to have one type, or each be dyn()."""
    if isinstance(value, dict):
        mixed = not all(isinstance(item, str) for item in value.values())
        wrap = "dyn({})" if mixed else "{}"
        pairs = (f"{literal(key)}: {wrap.format(literal(item))}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def table(name: str, rows: Sequence[Any]) -> dict[str, str]:
    """Variables for a list, which is cut into parts where one expression cannot hold it."""
    parts = [f"[{', '.join(part)}]" for part in _parts(list(map(literal, rows)))]
    if len(parts) == 1:
        return {name: parts[0]}
    named = {f"{name}{number}": part for number, part in enumerate(parts, 1)}
    return named | {name: " + ".join(f"variables.{part}" for part in named)}


def _parts(rows: Sequence[str]) -> Iterator[Sequence[str]]:
    start = size = 0
    for index, row in enumerate(rows):
        if size and size + len(row) + 2 > LONGEST_EXPRESSION:
            yield rows[start:index]
            start, size = index, 0
        size += len(row) + 2
    yield rows[start:]

"""Flux's post-build substitution of `${variables}`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

_EXPRESSION = re.compile(r"\$\$|\$\{(#?)(\w+)((?:[^{}]|\{[^{}]*\})*)\}")


@dataclass(frozen=True)
class Variables:
    """A variable whose value is not known stays as it is written, and is judged as unknown."""

    values: Mapping[str, str | None]  # None for a secret one
    has_unseen: bool  # a source was not found, and may set any other

    def substituted(self, text: str) -> str:
        return _EXPRESSION.sub(self._expression, text)

    def _expression(self, match: re.Match[str]) -> str:
        if match[0] == "$$":
            return "$"
        value = self.values.get(match[2], None if self.has_unseen else "")
        if value is None:
            return match[0]
        found = str(len(value)) if match[1] else _applied(self.substituted(match[3]), value)
        return match[0] if found is None else found


def _applied(operation: str, value: str) -> str | None:
    if default := re.fullmatch(r"(?:=|:[-=?+])(.*)", operation, re.S):
        return value or default[1]
    if part := re.fullmatch(r":(\d+)(?::(\d+))?", operation):
        return value[int(part[1]) :][: int(part[2] or len(value))]
    if swap := re.fullmatch(r"/([/#%]?)((?:\\.|[^/])+)/?(.*)", operation, re.S):
        old = re.escape(swap[2].replace("\\/", "/"))
        pattern = {"#": f"^{old}", "%": f"{old}$"}.get(swap[1], old)
        return re.sub(pattern, lambda _: swap[3], value, count=int(swap[1] != "/"))
    if trim := re.fullmatch(r"(##?|%%?)(.+)", operation, re.S):
        return _trimmed(value, trim[1], trim[2])
    cases = {
        "": value,
        "^": value[:1].upper() + value[1:],
        "^^": value.upper(),
        ",": value[:1].lower() + value[1:],
        ",,": value.lower(),
    }
    return cases.get(operation)


def _trimmed(value: str, mark: str, glob: str) -> str:
    """Without the shortest start or end that matches, or with a doubled mark the longest."""
    lengths = range(len(value) + 1)
    for length in reversed(lengths) if len(mark) == 2 else lengths:
        cut = length if mark[0] == "#" else len(value) - length
        part, rest = (value[:cut], value[cut:])[:: 1 if mark[0] == "#" else -1]
        if fnmatchcase(part, glob):
            return rest
    return value

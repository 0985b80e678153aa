"""On which line of a JSON text a field stands."""

import re
from collections.abc import Sequence

import msgspec
from msgspec import Raw

from auditor.inventory.sources.json_stream import newlines

_COLON = re.compile(rb"\s*:\s*")
_PARTS = msgspec.json.Decoder(dict[str, Raw] | list[Raw])


class JsonLocator:
    """Decodes only the collections on the way to a path, each of them once."""

    def __init__(self, text: bytes, line: int) -> None:
        self._text, self._line = text, line
        self._parts: dict[str, Raw] | list[Raw] | None = None
        self._children: dict[str | int, JsonLocator | None] = {}

    def __call__(self, path: Sequence[str | int]) -> int:
        here = self
        for step in path:
            if step not in here._children:
                here._children[step] = here._child(step)
            if (child := here._children[step]) is None:
                break
            here = child
        return here._line

    def _child(self, step: str | int) -> "JsonLocator | None":
        if self._parts is None:
            try:
                self._parts = _PARTS.decode(self._text) if b"\n" in self._text else {}
            except (msgspec.DecodeError, UnicodeError):
                self._parts = {}
        text, parts = self._text, self._parts
        if isinstance(parts, dict) and isinstance(step, str) and step in parts:
            part, key = bytes(parts[step]), b'"%b"' % step.encode()
            start = text.find(key)
            while start >= 0 and not text.startswith(part, _value_after(text, start + len(key))):
                start = text.find(key, start + 1)  # that was a namesake further in
        elif isinstance(parts, list) and isinstance(step, int) and step < len(parts):
            part, start = b"[", 0
            for item in parts[: step + 1]:
                after, part = start + len(part), bytes(item)
                start = text.find(part, after)
        else:
            return None
        return JsonLocator(part, self._line + newlines(text[: max(start, 0)]))


def _value_after(text: bytes, key_end: int) -> int:
    colon = _COLON.match(text, key_end)
    return colon.end() if colon else len(text)

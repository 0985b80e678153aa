"""`tolerations` keys that stand in the wrong place of a manifest, or twice in the right one."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal

from auditor.util.yamltree import REPEATED

KEY = "tolerations"
_KEYS = re.compile(rb'"tolerations( \(repeated\))?"\s*:')


def decode_marking_repeats(text: bytes) -> Any:
    """JSON, with the same mark for a repeated `tolerations` that the YAML reader leaves."""

    def marked(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        repeated = sum(key == KEY for key, _ in pairs) > 1
        return dict(pairs) | ({KEY + REPEATED: True} if repeated else {})

    return json.loads(text, object_pairs_hook=marked)


def stray_tolerations(
    text: bytes, own_path: str, has_own: bool
) -> Iterator[tuple[Literal["misplaced", "repeated"], str]]:
    if len(_KEYS.findall(text)) <= has_own:
        return
    body = decode_marking_repeats(text)
    body.pop("status", None)
    for path, holder in _holders(body, ""):
        if path + KEY == own_path:
            if KEY + REPEATED in holder:
                yield "repeated", own_path
        elif holder[KEY] and isinstance(holder[KEY], list | dict):
            yield "misplaced", path + KEY


def _holders(value: Any, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(value, dict):
        if KEY in value:
            yield path, value
        for key, item in value.items():
            yield from _holders(item, f"{path}{key}.")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _holders(item, f"{path.removesuffix('.')}[{index}].")

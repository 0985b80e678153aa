"""What an API server would refuse for its size."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from auditor.admission.literals import LONGEST_EXPRESSION
from auditor.admission.render import Json
from auditor.errors import InputError

# `kubectl apply` keeps a copy of the object in an annotation, with <, > and & escaped.
_LARGEST_ANNOTATION = 256 * 1024 - 1024
_ADVICE = (
    "Join exemptions with a glob or by service account, and pools that follow a pattern into a "
    "family"
)


def check_limits(objects: Iterable[Json]) -> None:
    for each in objects:
        name = f"{each['kind']} {each['metadata']['name']}"
        if (longest := max(map(len, _texts(each)))) > LONGEST_EXPRESSION:
            raise InputError(
                f"{name} would have an expression of {longest:,} characters, and the API server's "
                f"limit is {LONGEST_EXPRESSION:,}. {_ADVICE}"
            )
        text = json.dumps(each, separators=(",", ":"))
        if (size := len(text) + 5 * sum(map(text.count, "<>&"))) > _LARGEST_ANNOTATION:
            raise InputError(
                f"{name} would take {size // 1024:,} KiB, and the limit for an object that kubectl "
                f"applies is 256 KiB. {_ADVICE}"
            )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)

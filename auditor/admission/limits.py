"""What an API server would refuse for its size."""

import json
from collections.abc import Iterable

from auditor.admission.literals import LONGEST_EXPRESSION
from auditor.admission.render import Json
from auditor.util.errors import InputError
from auditor.util.yamltree import strings_in

# `kubectl apply` keeps a copy of the object in an annotation, with <, > and & escaped.
_LARGEST_ANNOTATION = 256 * 1024 - 1024
_ADVICE = (
    "Combine exemptions with a glob or by service account, and declare similar pools as one family"
)


def check_limits(objects: Iterable[Json]) -> None:
    for obj in objects:
        name = f"{obj['kind']} {obj['metadata']['name']}"
        if (longest := max(map(len, strings_in(obj)))) > LONGEST_EXPRESSION:
            raise InputError(
                f"{name} would have an expression of {longest:,} characters, and the API server's "
                f"limit is {LONGEST_EXPRESSION:,}. {_ADVICE}"
            )
        text = json.dumps(obj, separators=(",", ":"))
        if (size := len(text) + 5 * sum(map(text.count, "<>&"))) > _LARGEST_ANNOTATION:
            raise InputError(
                f"{name} would take {size // 1024:,} KiB, and the limit for an object that kubectl "
                f"applies is 256 KiB. {_ADVICE}"
            )

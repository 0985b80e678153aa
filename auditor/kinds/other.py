"""Any kind without a module of its own."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from auditor.errors import InputError
from auditor.kinds import held_pods
from auditor.kinds.kind import NULL, ApiObject, Context, Kind, Record
from auditor.kinds.node_groups import unread

_HAS_TOLERATIONS = re.compile(rb'"tolerations"\s*:\s*\[\s*\{')


class _Other(ApiObject):
    spec: msgspec.Raw = NULL


def _read(obj: _Other, context: Context) -> Iterator[Record]:
    if context.kind:
        yield from held_pods.read(context)
        yield from unread.read(context)
    elif obj.metadata and obj.metadata.name:
        tolerates = _HAS_TOLERATIONS.search(context.text())
        spec: Any = msgspec.json.decode(obj.spec)
        if isinstance(spec, dict) and (tolerates or spec.get("nodeName") or spec.get("template")):
            raise InputError("it has no `kind`")


ANY_OTHER = Kind("", "", _Other, _read, audited=False)

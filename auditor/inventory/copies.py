"""Counting an object once, however often it was read."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from operator import attrgetter

from msgspec import structs

from auditor.inventory.kinds.kind import Record

_BLANKED_UID = re.compile(r"(?i)redact|hidden|mask|remov|[*<\[]|^[x0-]+$|^(uid|none|null)$")


def distinct(records: list[Record]) -> list[Record]:
    """Records of one type, each with a key of its own. The order of reading decides nothing."""
    if len(set(map(attrgetter("key"), records))) == len(records):
        return records
    by_key: dict[str, Record] = {}
    shared: dict[str, list[Record]] = {}
    for record in records:
        if (first := by_key.setdefault(record.key, record)) is not record:
            shared.setdefault(record.key, [first]).append(record)
    for key, copies in shared.items():
        by_key[key], *others = _that_count(sorted(copies, key=_place))
        for number, other in enumerate(others, 2):
            by_key[f"{key} {number}"] = structs.replace(other, key=f"{key} {number}")
    return list(by_key.values())


def _that_count(records: list[Record]) -> Iterator[Record]:
    """Of the copies of a stored object, the newest. Copies that cannot be ordered all count."""
    uid = records[0].uid
    by_object: dict[Hashable, list[Record]] = defaultdict(list)
    for record in records:
        name = tuple(getattr(record, field, "") for field in ("kind", "namespace", "name"))
        by_object[name if uid else record.origin and record.origin.line].append(record)
    ordered = uid and len(by_object) == 1 and not _BLANKED_UID.search(uid)
    for copies in by_object.values():
        newest = max(record.resource_version for record in copies)
        kept: list[Record] = []
        for record in copies:
            outdated = ordered and record.resource_version not in (0, newest)
            if not (outdated or any(_alike(record, other) for other in kept)):
                kept.append(record)
        yield from kept


def _place(record: Record) -> tuple[str, int, str]:
    origin = record.origin
    return origin.file if origin else "", (origin and origin.line) or 0, repr(record)


def _alike(one: Record, other: Record) -> bool:
    return structs.replace(one, **{name: getattr(other, name) for name in one.incidental}) == other

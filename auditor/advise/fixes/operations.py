"""Changes to JSON data, each with what it expects to find there."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from auditor.inventory.kinds.pod import Steps

END = "-"  # as the last step: after a list's last item


class Operation(Struct, frozen=True):
    """Both are JSON. With `seen` equal to `value` it only checks."""

    path: Steps
    seen: bytes | None  # None: nothing is there
    value: bytes | None  # None: remove it

    @classmethod
    def of(cls, path: Steps, seen: Any, value: Any) -> "Operation":
        return cls(path, *(None if x is None else msgspec.json.encode(x) for x in (seen, value)))


def at(data: Any, path: Steps) -> Any:
    for step in path:
        if isinstance(data, list):
            data = data[step] if isinstance(step, int) and step < len(data) else None
        else:
            data = data.get(step) if isinstance(data, dict) else None
    return data


def check(data: Any, path: Steps) -> Operation:
    """That the value is as it was, or that the first missing step to it is still missing."""
    size = next((n for n in range(1, len(path)) if at(data, path[:n]) is None), len(path))
    return Operation.of(path[:size], at(data, path), at(data, path))


def difference(before: Any, after: Any, path: Steps = ()) -> Iterator[Operation]:
    """In an order in which each index is still right when its turn comes."""
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in {**after, **before}:
            yield from difference(before.get(key), after.get(key), (*path, key))
    elif isinstance(before, list) and isinstance(after, list):
        yield from _in_list(before, after, path)
    else:
        yield Operation.of(path, before, after)


def _in_list(before: list[Any], after: list[Any], path: Steps) -> Iterator[Operation]:
    kept, removed = 0, []
    if path[-1] == "nodeSelectorTerms" and len(after) >= len(before):  # each is changed in place
        for kept, pair in enumerate(zip(before, after, strict=False), 1):
            yield from difference(*pair, (*path, kept - 1))
    else:
        for index, item in enumerate(before):
            if after[kept : kept + 1] == [item]:
                kept += 1
            else:
                removed.append(Operation.of((*path, index), item, None))
    yield from (Operation.of((*path, END), None, item) for item in after[kept:])
    yield from reversed(removed)


def apply(data: Any, operation: Operation) -> None:
    *above, last = operation.path
    holder = at(data, tuple(above))
    if operation.value is None:
        del holder[last]
    elif last == END:
        holder.append(msgspec.json.decode(operation.value))
    else:
        holder[last] = msgspec.json.decode(operation.value)


def json_patch(operations: Iterable[Operation], prefix: Steps) -> list[dict[str, Any]]:
    """The API server takes a test for null to mean that a key is missing."""
    patch = []
    for operation in operations:
        steps = (str(s).replace("~", "~0").replace("/", "~1") for s in (*prefix, *operation.path))
        path = "/" + "/".join(steps)
        if operation.path[-1] != END:
            seen = msgspec.json.decode(operation.seen or b"null")
            patch.append({"op": "test", "path": path, "value": _as_stored(seen)})
        if operation.value != operation.seen:
            verb = "remove" if operation.value is None else "replace" if operation.seen else "add"
            value = {"value": msgspec.json.decode(operation.value)} if operation.value else {}
            patch.append({"op": verb, "path": path, **value})
    return patch


def _as_stored(value: Any) -> Any:
    """A manifest may spell out empty fields, which the server drops. A label may be empty."""
    if isinstance(value, list):
        return list(map(_as_stored, value))
    if not isinstance(value, dict):
        return value
    empty: tuple[Any, ...] = (None, [], "") if value.keys() & {"key", "operator"} else (None, [])
    return {key: _as_stored(item) for key, item in value.items() if item not in empty}


def excerpt(operations: Iterable[Operation], side: str) -> dict[str, Any]:
    """What is `seen`, or is the new `value`, in the shape of the data around it."""
    found: dict[Any, Any] = {}
    for number, operation in enumerate(operations):
        if (text := getattr(operation, side)) is not None:
            holder = found
            for step in operation.path[:-1]:
                holder = holder.setdefault(step, {})
            holder[1000 + number if operation.path[-1] == END else operation.path[-1]] = (
                msgspec.json.decode(text)
            )
    return {key: _with_lists(value) for key, value in found.items()}


def _with_lists(value: Any) -> Any:
    if not (isinstance(value, dict) and value):
        return value
    if isinstance(next(iter(value)), int):
        return [_with_lists(value[index]) for index in sorted(value)]
    return {key: _with_lists(item) for key, item in value.items()}

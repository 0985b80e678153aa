"""From a change to a rendered pod spec, to changes in the base, patch or values that wrote it."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import structs

from auditor.advise.fixes.operations import END, Operation, at
from auditor.advise.rewrite.changes import Change
from auditor.advise.rewrite.manifest import Manifest
from auditor.advise.rewrite.splices import Unsafe
from auditor.inventory.kinds.pod import Steps
from auditor.kube.refs import Origin
from auditor.util.yamltree import steps

_IN_TEMPLATE = "a chart's template, or a file that was fetched, writes it"
_PARAMETER = re.compile(r"(.*\[)(\d+)]")


class Written(NamedTuple):
    manifest: Manifest
    operation: Operation  # its path starts with a document's index


def as_written(change: Change, manifest_of: Callable[[str], Manifest]) -> list[Written]:
    writers = {steps(path): writer for path, writer in change.origin.writers.items()}
    operations = change.plan(None)
    removed = [writers[o.path] for o in operations if o.path in writers]
    nearest = [writer for writer in (*removed, *writers.values()) if writer.steps]
    found: list[Written] = []
    for operation in operations:
        if writer := writers.get(operation.path):
            if not writer.steps:
                raise Unsafe(_IN_TEMPLATE)
            manifest = manifest_of(writer.file)
            if at(manifest.documents, (writer.steps[0], "kind")) == "Secret":
                raise Unsafe("it is in a Secret, whose other lines a diff would show")
            found += (Written(manifest, own) for own in _without(manifest.documents, writer))
            continue
        pod_spec = next((path[:-2] for path in writers), ())
        places = [
            (manifest, path)
            for writer in nearest
            for manifest in [manifest_of(writer.file)]
            for path in _beside(manifest.documents, writer.steps, pod_spec, operation)
        ]
        if change.origin.is_editable:
            base = manifest_of(change.origin.file)
            places.append((base, (*base.steps_to(change.target), *operation.path)))
        found.append(_in_first(places, operation))
    return found


def in_order(operations: Sequence[Operation]) -> list[Operation]:
    """So that each index is still right when its turn comes: removals last, and from the end."""
    removals = dict.fromkeys(operation for operation in operations if operation.value is None)
    return [
        *(operation for operation in operations if operation.value is not None),
        *sorted(removals, key=lambda o: [str(step).zfill(9) for step in o.path], reverse=True),
    ]


def _without(documents: list[Any], writer: Origin) -> Iterator[Operation]:
    """A toleration is an entry of a list, an operation of a JSON patch, or some Helm parameters."""
    path = writer.steps
    if at(documents, path) is None:
        raise Unsafe("it is inside a string that is not written as a | block")
    entries = at(documents, path[:-2])
    name = at(documents, (*path[:-1], "name")) if path[-1] == "value" else None
    if not (parameter := _PARAMETER.match(str(name))):
        yield _removal(documents, path)
        return
    for index in reversed(range(len(entries))):
        other = _PARAMETER.match(str(at(entries[index], ("name",))))
        if other and other[1] == parameter[1] and int(other[2]) > int(parameter[2]):
            raise Unsafe("the Helm parameters after it would have to be renumbered")
        if other and other[0] == parameter[0]:
            yield Operation.of((*path[:-2], index), entries[index], None)


def _removal(documents: list[Any], path: Steps) -> Operation:
    """An operation goes with its value, and an inline patch with its last operation."""
    if path[-1] == "value":
        path = path[:-1]
        if path[-2] == "patch" and len(at(documents, path[:-1])) == 1:
            path = path[:-2]
    return Operation.of(path, at(documents, path), None)


def _beside(
    documents: list[Any], toleration: Steps, pod_spec: Steps, operation: Operation
) -> Iterator[Steps]:
    """Where the patch or the values that have a toleration would have this part of the pod spec."""
    if operation.path[-1] == END and operation.path[:-2] == pod_spec:
        yield from [(*toleration[:-1], END)] if isinstance(toleration[-1], int) else []
    elif "value" not in toleration[-2:]:
        if operation.seen:  # No chart has to read a key that its values do not have.
            yield *toleration[:-2], *operation.path[len(pod_spec) :]
    elif operation.seen:
        patch = toleration[: -2 if toleration[-1] == "value" else -3]
        wanted = [str(step).replace("~", "~0").replace("/", "~1") for step in operation.path]
        for index, other in enumerate(at(documents, patch) or ()):
            pointer = str(at(other, ("path",))).split("/")[1:]
            if pointer and pointer == wanted[: len(pointer)]:
                yield *patch, index, "value", *operation.path[len(pointer) :]


def _in_first(places: list[tuple[Manifest, Steps]], operation: Operation) -> Written:
    seen = msgspec.json.decode(operation.seen or b"null")
    for manifest, path in places:
        holder = at(manifest.documents, path[:-1])
        if isinstance(holder, dict | list) and at(manifest.documents, path) == seen:
            if operation.value is None:
                return Written(manifest, _removal(manifest.documents, path))
            return Written(manifest, structs.replace(operation, path=path))
    part = next(step for step in reversed(operation.path) if step != END and isinstance(step, str))
    raise Unsafe(f"the file that would have to change its {part} is not known")

"""One file that is being changed, in memory."""

import difflib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from auditor.advise.fixes.operations import END, Operation, apply, at
from auditor.advise.rewrite import spans
from auditor.advise.rewrite.spans import Span
from auditor.advise.rewrite.splices import Splice, Splicer, Unsafe, spliced
from auditor.inventory.sources.members import is_archive
from auditor.util import yamltree
from auditor.util.errors import InputError
from auditor.util.words import printable

_MARK = "\ufeff"
# These keep a byte order mark in the text, so that it is written again as it was.
_MARKED = {b"\xef\xbb": "utf-8", b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}
_HEADER = re.compile(r"(?:\s*(?:#.*|---)\n)*")
_GENERATED = re.compile(
    r"(?i)do not (edit|modify)|@generated|auto-?generated|generated (by|file|from|with)"
    r"|(is|was) generated"
)


@dataclass(frozen=True)
class ManifestObject:
    kind: str
    name: str
    line: int  # any of its own


@dataclass(frozen=True)
class _Object:
    around: tuple[Span, ...]  # from its document down to itself
    data: dict[str, Any]


class Manifest:
    """Changes are staged against one state of the text, and then committed together."""

    def __init__(self, name: str) -> None:
        self.name, self.path = name, Path(name).resolve()
        self.original = self.path.read_bytes() if os.path.isfile(name) else None  # noqa: PTH113
        if self.original is None or is_archive(self.original):
            raise Unsafe("it is in an archive")
        self._codec = _MARKED.get(self.original[:2]) or json.detect_encoding(self.original)
        self._before = self.original.decode(self._codec, errors="surrogateescape")
        self._mark = _MARK if self._before.startswith(_MARK) else ""
        self._text = self._before.removeprefix(_MARK)
        self._staged: list[Splice] = []
        header = _HEADER.match(self._text)
        if (header and _GENERATED.search(header[0])) or "\n# Source: " in "\n" + self._text:
            raise Unsafe("the file is generated: change what it is made from")
        if not self.path.stat().st_mode & 0o222:
            raise Unsafe("the file is read-only")

    @property
    def data(self) -> bytes:
        return (self._mark + self._text).encode(self._codec, errors="surrogateescape")

    def stage(self, target: ManifestObject, plan: Callable[[Any], Sequence[Operation]]) -> None:
        """`plan` gets the object's data."""
        found = self._find(target)
        if target.kind == "Pod" and at(found.data, ("metadata", "ownerReferences")):
            raise Unsafe("it is a copy of a pod that its owner made")
        operations = plan(found.data)
        expected = json.loads(json.dumps(found.data))
        for operation in operations:
            there = None if operation.path[-1] == END else at(expected, operation.path)
            if there != msgspec.json.decode(operation.seen or b"null"):
                raise Unsafe("the file does not spell it as it was read")
            apply(expected, operation)
        self._staged += self._splicer.splices(found.around, operations)
        for operation in operations:
            apply(found.data, operation)

    def commit(self) -> None:
        """The new text must read as exactly the data that was meant."""
        staged, self._staged = self._staged, []
        if not staged:
            return
        text, expected = spliced(self._text, staged), self._data
        for cached in ("_data", "_objects", "_splicer"):
            vars(self).pop(cached, None)
        if _read(text) != expected:
            raise Unsafe("the way in which it is written could not be kept")
        self._text = text

    @property
    def is_text_to_git(self) -> bool:
        return b"\0" not in self.data

    def diff(self) -> str:
        name = printable(os.path.relpath(self.path))
        sides = (re.findall(r".*\n|.+", t) for t in (self._before, self._mark + self._text))
        lines = difflib.unified_diff(next(sides), next(sides), f"a/{name}", f"b/{name}")
        return "".join(
            line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
            for line in lines
        )

    def _find(self, target: ManifestObject) -> _Object:
        found = [
            affected
            for affected in self._objects.get(target.kind, ())
            if affected.around[-1].line <= target.line <= affected.around[-1].last_line
        ]
        if len(found) > 1:
            found = [
                affected
                for affected in found
                if at(affected.data, ("metadata", "name")) == target.name
            ]
        if len(found) != 1:
            raise Unsafe("its place in the file cannot be told, as with an alias or inside text")
        return found[0]

    @cached_property
    def _data(self) -> list[Any]:
        return _read(self._text)

    @cached_property
    def _splicer(self) -> Splicer:
        return Splicer(self._text)

    @cached_property
    def _objects(self) -> dict[str, list[_Object]]:
        found: dict[str, list[_Object]] = {}
        for data, span in zip(self._data, spans.documents(self._text), strict=True):
            for affected in _objects_in(data, (span,)):
                found.setdefault(affected.data["kind"], []).append(affected)
        return found


def _read(text: str) -> list[Any]:
    """With a copy for each alias."""
    try:
        documents = yamltree.documents(text.encode(errors="surrogateescape"))
        return [json.loads(json.dumps(d)) for d in documents if isinstance(d, dict | list)]
    except InputError as error:
        raise Unsafe(f"it cannot be edited as YAML: {error}") from None


def _objects_in(data: Any, around: tuple[Span, ...]) -> Iterator[_Object]:
    if around[-1].is_map and isinstance(data.get("kind"), str):
        yield _Object(around, data)
    for entry in around[-1].entries:
        inner = at(data, (entry.step,))
        if entry.value.entries and isinstance(inner, dict if entry.value.is_map else list):
            yield from _objects_in(inner, (*around, entry.value))

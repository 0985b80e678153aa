"""One file that is being changed, in memory."""

import difflib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from auditor.advise.fixes.operations import END, Operation, apply, at
from auditor.advise.rewrite import spans
from auditor.advise.rewrite.spans import Span
from auditor.advise.rewrite.splices import Splice, Splicer, Unsafe, spliced
from auditor.inventory.kinds.pod import Steps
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
    steps: Steps  # the same way, from its document's index
    data: Any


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

    @property
    def documents(self) -> list[Any]:
        """With the YAML that a | block holds in place of its text."""
        return self._parsed[0]

    def steps_to(self, target: ManifestObject) -> Steps:
        return self._find(target).steps

    def stage(self, target: ManifestObject, plan: Callable[[Any], Sequence[Operation]]) -> None:
        """`plan` gets the object's data."""
        found = self._find(target)
        if target.kind == "Pod" and at(found.data, ("metadata", "ownerReferences")):
            raise Unsafe("it is a copy of a pod that its owner made")
        self._stage(found, plan(found.data))

    def stage_in_document(self, index: int, operations: Sequence[Operation]) -> None:
        data, document = (side[index] for side in self._parsed)
        self._stage(_Object((document,), (index,), data), operations)

    def _stage(self, found: _Object, operations: Sequence[Operation]) -> None:
        expected = json.loads(json.dumps(found.data))
        for operation in operations:
            there = None if operation.path[-1] == END else at(expected, operation.path)
            if there != msgspec.json.decode(operation.seen or b"null"):
                raise Unsafe("the text in the file differs from the value that was read")
            apply(expected, operation)
        self._staged += self._splicer.splices(found.around, operations)
        for operation in operations:
            apply(found.data, operation)

    def commit(self) -> None:
        """The new text must read as exactly the data that was meant."""
        staged, self._staged = self._staged, []
        if not staged:
            return
        text, expected = spliced(self._text, staged), self.documents
        for cached in ("_parsed", "_objects", "_splicer"):
            vars(self).pop(cached, None)
        if _parse(text)[0] != expected:
            raise Unsafe("the edit could not keep the file's formatting")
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
            raise Unsafe(
                "its position in the file is unclear, for example because it is a YAML alias or "
                "inside a string"
            )
        return found[0]

    @cached_property
    def _parsed(self) -> tuple[list[Any], list[Span]]:
        return _parse(self._text)

    @cached_property
    def _splicer(self) -> Splicer:
        return Splicer(self._text)

    @cached_property
    def _objects(self) -> dict[str, list[_Object]]:
        found: dict[str, list[_Object]] = {}
        for index, (data, span) in enumerate(zip(*self._parsed, strict=True)):
            for affected in _objects_in(data, (span,), (index,)):
                found.setdefault(affected.data["kind"], []).append(affected)
        return found


def _parse(text: str) -> tuple[list[Any], list[Span]]:
    """The data has a copy for each alias."""
    try:
        documents = yamltree.documents(text.encode(errors="surrogateescape"))
        data = [json.loads(json.dumps(d)) for d in documents if isinstance(d, dict | list)]
    except InputError as error:
        raise Unsafe(f"it cannot be edited as YAML: {error}") from None
    found = spans.documents(text)
    for pair in zip(data, found, strict=True):
        _open_blocks(text, *pair)
    return data, found


def _open_blocks(text: str, data: Any, span: Span) -> None:
    """A patch, or a chart's values, may be the text of a | block."""
    for entry in {entry.step: entry for entry in span.entries}.values():
        inner, block = at(data, (entry.step,)), entry.value
        if block.style != "|" or block.shared or not isinstance(inner, str):
            _open_blocks(text, inner, block)
            continue
        start = text.find("\n", block.start) + 1
        with suppress(Unsafe, ValueError):  # it is other text, or several documents
            (data[entry.step],), (entry.value,) = _parse(text[start : block.end])
            spans.shift(entry.value, start, block.line)
            entry.value.is_text = True


def _objects_in(data: Any, around: tuple[Span, ...], steps: Steps) -> Iterator[_Object]:
    if around[-1].is_map and isinstance(data.get("kind"), str):
        yield _Object(around, steps, data)
    for entry in around[-1].entries:
        inner, span = at(data, (entry.step,)), entry.value
        if span.entries and not span.is_text and isinstance(inner, dict if span.is_map else list):
            yield from _objects_in(inner, (*around, span), (*steps, entry.step))

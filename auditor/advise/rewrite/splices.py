"""Operations on data, as the smallest changes to its text."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent
from typing import Any, NamedTuple

from auditor.advise.fixes.operations import END, Operation
from auditor.advise.rewrite.spans import Entry, Span
from auditor.util import yamlout

_COMMA = re.compile(r"(\s*,([ \t]*+(?!#))?)?")
_REST_OF_LINE = re.compile(r"[ \t]*(#[^\r\n]*)?(\r?\n|\Z)")
_COMMENT_LINE = re.compile(r"^[ \t]*#.*\n", re.M)
_INDENTED_LIST = re.compile(r"^( *)\w[^\n#]*:\r?\n\1 +- ", re.M)
_New = tuple[str | int, Any]  # a key or END, and its value


class Unsafe(Exception):
    """Its text says why a change is left to a person."""


class Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """What is put in at one place stays in the order given."""
    parts, done = [], 0
    for splice in sorted(splices, key=lambda other: other[:2]):
        parts += [text[done : splice.start], splice.text]
        done = max(done, splice.end)
    return "".join([*parts, text[done:]])


class Splicer:
    """New text takes its line ends, indentation and style from the text around it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._indents_lists = bool(_INDENTED_LIST.search(text))

    def splices(self, around: Sequence[Span], operations: Iterable[Operation]) -> list[Splice]:
        """`around` leads from the document to the object at which the paths start."""
        found: list[Splice] = []
        removed: dict[Span, list[Entry]] = defaultdict(list)
        added: dict[Span, list[_New]] = defaultdict(list)
        is_json = around[-1].flow and self._text[around[-1].entries[0].start] == '"'
        for operation in operations:
            holder, value = _holder(around, operation), json.loads(operation.value or b"null")
            entry = None if operation.path[-1] == END else holder.entry(operation.path[-1])
            if entry is None and operation.seen:
                raise Unsafe("the value comes from a YAML merge key (<<)")
            if entry is None:
                added[holder].append((operation.path[-1], value))
                continue
            _check(entry.value.walk())
            if operation.value is None:
                removed[holder].append(entry)
            else:
                found.append(self._replace(entry.value, value, is_json))
        for holder in sorted({*removed, *added}, key=lambda span: -span.start):  # inner ones first
            gone, new = removed[holder], added[holder]
            found += (
                self._in_flow(holder, gone, new, is_json)
                if holder.flow
                else self._in_block(holder, gone, new)
            )
        return found

    def _replace(self, span: Span, value: Any, is_json: bool) -> Splice:
        if span.style in ("|", ">"):
            raise Unsafe("it is in a block of text")
        text = json.dumps(value) if is_json or span.style == '"' else yamlout.inline(value)
        if isinstance(value, str) and span.style == "'":
            text = "'" + value.replace("'", "''") + "'"
        return Splice(span.start, span.end, (" " if span.start == span.end else "") + text)

    def _in_block(self, holder: Span, gone: list[Entry], new: list[_New]) -> Iterator[Splice]:
        first, last = holder.entries[0], holder.entries[-1]
        line = self._line_start(first.start)
        margin, empty = " " * (first.start - line), "{}" if holder.is_map else "[]"
        if len(gone) == len(holder.entries) and not new:
            if holder.opening:
                yield Splice(holder.opening, holder.opening, f" {empty}")
            else:  # it is a whole document
                yield Splice(line, line, margin + empty + self._newline(self._line_end(line)))
        yield from (self._cut(entry.start, entry.value.end) for entry in gone)
        ends_line = self._text[last.value.end - 1] == "\n"  # as a block of text does
        end = last.value.end if ends_line else self._line_end(last.value.end)
        for step, value in new:
            lines = yamlout.block({step: value} if holder.is_map else [value], self._indents_lists)
            if last.value.flow and not holder.is_map:
                lines = f"- {yamlout.inline(value)}\n"
            if self._text[end - 1] != "\n":  # the file has no line end after its last line
                lines = "\n" + lines.removesuffix("\n")
            yield Splice(end, end, indent(lines, margin).replace("\n", self._newline(end)))

    def _in_flow(
        self, holder: Span, gone: list[Entry], new: list[_New], is_json: bool
    ) -> Iterator[Splice]:
        text, entries = self._text, holder.entries
        kept = [entry for entry in entries if entry not in gone]
        margin = text[self._line_start(entries[-1].start) : entries[-1].start] if entries else ""
        between = f",{self._newline(holder.end)}{margin}" if margin.isspace() else ", "
        texts = [_flow_entry(step, value, is_json) for step, value in new]
        if not kept and "#" not in text[holder.start : holder.end]:
            inside = max(text.find("{" if holder.is_map else "[", holder.start) + 1, 1)
            room = (entries[0].start, entries[-1].value.end) if entries and new else None
            yield Splice(*(room or (inside, holder.end - 1)), between.join(texts))
            return
        if not kept and new:
            raise Unsafe("there is a comment between its brackets")
        for entry in gone:
            yield self._cut(entry.start, self._past_comma(entry), whole_lines_only=True)
        if kept:
            end = kept[-1].value.end
            yield Splice(end, end, "".join(between + text for text in texts))
            if entries[-1] in gone and self._past_comma(entries[-1]) == entries[-1].value.end:
                yield Splice(end, self._past_comma(kept[-1]))

    def _cut(self, start: int, end: int, *, whole_lines_only: bool = False) -> Splice:
        """A comment at the end of a line goes with that line. One on its own line stays."""
        text, line = self._text, self._line_start(start)
        first_on_line = not text[line:start].strip()
        rest = _REST_OF_LINE.match(text, end - (text[end - 1] == "\n"))
        comments = "".join(_COMMENT_LINE.findall(text, start, end))
        if first_on_line and rest:
            return Splice(line, rest.end(), comments)
        if comments:
            raise Unsafe("a comment would be lost")
        return Splice(start if whole_lines_only else len(text[:start].rstrip(" ")), end)

    def _past_comma(self, entry: Entry) -> int:
        comma = _COMMA.match(self._text, entry.value.end)
        return comma.end() if comma else entry.value.end

    def _newline(self, index: int) -> str:
        """That of the line before."""
        return "\r\n" if self._text.endswith("\r\n", 0, self._line_start(index)) else "\n"

    def _line_start(self, index: int) -> int:
        return self._text.rfind("\n", 0, index) + 1

    def _line_end(self, index: int) -> int:
        return self._text.find("\n", index) + 1 or len(self._text)


def _flow_entry(step: str | int, value: Any, is_json: bool) -> str:
    holder = [value] if step == END else {step: value}
    return (json.dumps(holder) if is_json else yamlout.inline(holder))[1:-1]


def _holder(around: Sequence[Span], operation: Operation) -> Span:
    _check(around)
    holder = around[-1]
    for step in operation.path[:-1]:
        if (entry := holder.entry(step)) is None:
            raise Unsafe("the value comes from a YAML merge key (<<)")
        _check([holder := entry.value])
    return holder


def _check(spans: Iterable[Span]) -> None:
    for span in spans:
        if span.is_alias or span.shared:
            raise Unsafe(f"the alias *{span.anchor} would be changed too")

"""Where each value of a YAML or JSON text starts and ends."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

_TO_DASH = re.compile(r"(?:\s|#[^\r\n]*|[&!]\S*)*")
_TO_COLON = re.compile(r"\s*:?")
_PROPERTIES = re.compile(r"(?:\s*[&!]\S*)*")


@dataclass(eq=False)
class Span:
    start: int
    end: int
    line: int
    last_line: int
    anchor: str = ""
    is_alias: bool = False
    shared: bool = False  # an alias names it
    style: str = ""  # of a scalar: its quote, | or >
    flow: bool = False  # a collection in brackets or braces
    is_map: bool = False
    is_text: bool = False  # it is YAML inside a | block
    entries: list["Entry"] = field(default_factory=list)
    opening: int = 0  # just after its key's colon or its dash, and after any anchor

    def walk(self) -> Iterator["Span"]:
        yield self
        for entry in self.entries:
            yield from entry.value.walk()

    def entry(self, step: str | int) -> "Entry | None":
        """Of a repeated key, the last counts."""
        return next((entry for entry in reversed(self.entries) if entry.step == step), None)


@dataclass(eq=False)
class Entry:
    step: str | int
    start: int  # of its key or its dash
    value: Span


def shift(span: Span, characters: int, lines: int) -> None:
    """Moves the spans of a block's text to where that block is. A document has no opening."""
    for own in span.walk():
        own.start, own.end = own.start + characters, own.end + characters
        own.line, own.last_line = own.line + lines, own.last_line + lines
        own.opening += characters if own.opening else 0
        for entry in own.entries:
            entry.start += characters


def documents(text: str) -> list[Span]:
    """Those that are a list or a map."""
    parser, found = _Parser(text), []
    while event := parser.next():
        if isinstance(event, yaml.CollectionStartEvent):
            found.append(parser.span(event))
    return found


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._anchors: dict[str, Span] = {}
        self.next: Any = yaml.CSafeLoader(text).get_event

    def span(self, event: Any) -> Span:
        start, end = event.start_mark, event.end_mark
        span = Span(start.index, end.index, start.line + 1, end.line + 1)
        if isinstance(event, yaml.AliasEvent):
            span.anchor = str(event.anchor)
            span.is_alias = self._anchors[span.anchor].shared = True
            return span
        if event.anchor:
            span.anchor, self._anchors[event.anchor] = event.anchor, span
        if isinstance(event, yaml.ScalarEvent):
            span.style = event.style or ""
        else:
            span.flow, span.is_map = event.flow_style, isinstance(event, yaml.MappingStartEvent)
            self._fill(span)
        return span

    def _fill(self, span: Span) -> None:
        span.end = span.start
        while type(event := self.next()) not in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
            step: str | int = len(span.entries)
            if span.is_map:
                key, step = self.span(event), getattr(event, "value", "")
                start, opening, event = key.start, self._past(_TO_COLON, key.end), self.next()
            elif span.flow:
                start = opening = event.start_mark.index
            else:
                start = self._past(_TO_DASH, span.end)
                opening = start + 1
            value = self.span(event)
            value.opening = self._past(_PROPERTIES, opening)
            span.entries.append(Entry(step, start, value))
            span.end, span.last_line = value.end, value.last_line
        if span.flow:
            span.end, span.last_line = event.end_mark.index, event.end_mark.line + 1

    def _past(self, pattern: re.Pattern[str], start: int) -> int:
        match = pattern.match(self._text, start)
        return match.end() if match else start

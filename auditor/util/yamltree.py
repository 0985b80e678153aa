"""YAML as Kubernetes reads it, with line numbers.

Built on libyaml's event stream, which is several times faster than PyYAML's loader, can skip
subtrees that nobody reads, and lets depth and alias expansion be bounded.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from auditor.util.errors import InputError

REPEATED = " (repeated)"
BLOCK = " (block)"  # after a key in a path: the first line of its text, if that is a | block
MAX_DEPTH = 200
MAX_ALIAS_EXPANSION = 50_000_000  # in characters, counting at least 10 for each value

# Kubernetes reads YAML 1.1, in which these plain words are not strings.
_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("null ~ ", None))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0x[0-9a-fA-F]{1,16}|0o?[0-7]{1,21}|0b[01]{1,64}|0|[1-9][0-9]{0,18})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")
_NUMBER_START = frozenset("0123456789+-.")
_CAUSES = {
    rb"[\[,] *[^\s'\",]*\{value}": "in a list on one line, quote each text that has {value}",
    rb"^```": "remove the Markdown fence",
    rb"^ *\t": "indent with spaces, not tabs",
    rb"\xc2\xa0": "there is a non-breaking space on or just above this line",
    rb"^\s*//": "neither JSON nor YAML has // comments",
}


class Map(dict[str, Any]):
    __slots__ = ("line", "lines")
    line: int
    lines: dict[str, int]


class Seq(list[Any]):
    __slots__ = ("line", "lines")
    line: int
    lines: dict[int, int]


def documents(
    data: bytes,
    *,
    skip: Callable[[Map], frozenset[str]] = lambda _: frozenset(),
    watch: frozenset[str] = frozenset(),
    strict: bool = False,
) -> Iterator[Any]:
    """Each non-empty document.

    Once a map has its `kind` or `metadata`, `skip` names the keys below it whose collections are
    passed over, and stand as whether they had content.

    A repeated key is an error at the top of a document, and with `strict` anywhere. Otherwise the
    last counts, and one in `watch` leaves a mark: itself, followed by REPEATED. As in kubectl, a
    merge key repeats the keys before it; with `strict`, as in the YAML standard, it does not.
    """
    try:
        yield from _Builder(data, skip, watch, strict).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"line {line}: invalid YAML: {error.problem}{_hint(data, line)}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise InputError(f"line {line}: {error.reason}; save it as UTF-8 text") from None


def _hint(data: bytes, line: int) -> str:
    """A likely cause near the line, which is not quoted since it may hold a secret."""
    nearby = b"\n".join(data.split(b"\n", line)[max(0, line - 3) : line])
    causes = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, nearby, re.M))
    return next((f" ({cause})" for cause in causes), "")


def line_of(tree: Any, path: Sequence[str | int]) -> int:
    """The line of the deepest part of `path` that exists."""
    line: int = getattr(tree, "line", 1)
    for step in path:
        if step not in getattr(tree, "lines", ()):
            break
        line, tree = tree.lines[step], tree.get(str(step)) if isinstance(tree, Map) else tree[step]
    return line


@lru_cache(maxsize=1024)
def steps(path: str) -> tuple[str | int, ...]:
    """`a.b[2]` as `("a", "b", 2)`."""
    return tuple(
        int(index) if index else key for index, key in re.findall(r"\[(\d+)]|([^.\[\]]+)", path)
    )


def strings_in(value: Any) -> Iterator[str]:
    """The text among a tree's values. Keys are left out."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def plain_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in _NUMBER_START:
        digits = text.replace("_", "")
        if _INTEGER.fullmatch(digits):
            unsigned = digits.lstrip("+-")
            return int(digits, 8 if unsigned.isdigit() and unsigned[0] == "0" else 0)
        if _FLOAT.fullmatch(digits):
            return float(digits)
    return text


def _end_of(event: Any) -> int:
    return int(event.end_mark.index)


def _line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _fail(event: Any, problem: str) -> InputError:
    return InputError(f"line {_line_of(event)}: {problem}")


class _Builder:
    def __init__(
        self,
        data: bytes,
        skip: Callable[[Map], frozenset[str]],
        watch: frozenset[str],
        strict: bool,
    ) -> None:
        self._next: Any = yaml.CSafeLoader(data).get_event
        self._choose_skip = skip
        self._skip = skip(Map())
        self._watch = watch
        self._strict = strict
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._expanded = 0
        self._end = 0  # where the last collection ended

    def documents(self) -> Iterator[Any]:
        while event := self._next():
            if type(event) is yaml.DocumentStartEvent:
                self._anchors.clear()
                if (document := self._value(self._next(), 0)) is not None:
                    yield document

    def _value(self, event: Any, depth: int) -> Any:
        kind: Any = type(event)
        if kind is AliasEvent:
            return self._alias(event)
        expanded = self._expanded
        if kind is ScalarEvent:
            plain = event.implicit[0] or (event.tag or "").endswith((":int", ":bool", ":null"))
            value = plain_scalar(event.value) if plain else event.value
        elif depth > MAX_DEPTH:
            raise _fail(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        else:
            value = self._map(depth) if kind is MappingStartEvent else self._seq(depth)
            value.line = event.start_mark.line + 1
        if event.anchor:
            end = _end_of(event) if kind is ScalarEvent else self._end
            size = max(10, end - event.start_mark.index) + self._expanded - expanded
            self._anchors[event.anchor] = value, size
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _fail(event, "a value starts with *, and is not the alias of an anchor: quote it")
        value, size = self._anchors[event.anchor]
        self._expanded += size
        if self._expanded > MAX_ALIAS_EXPANSION:
            raise _fail(
                event, f"aliases expand past the limit of {MAX_ALIAS_EXPANSION:,} characters"
            )
        return value

    def _seq(self, depth: int) -> Seq:
        result = Seq()
        result.lines = {}
        while type(event := self._next()) is not SequenceEndEvent:
            result.lines[len(result)] = event.start_mark.line + 1
            result.append(self._value(event, depth + 1))
        self._end = _end_of(event)
        return result

    def _map(self, depth: int) -> Map:
        result = Map()
        result.lines = {}
        skip = self._skip
        written: set[str] = set()
        while type(key_event := self._next()) is not MappingEndEvent:
            key = self._key(key_event, depth)
            event = self._next()
            if key == "<<":
                value = self._value(event, depth + 1)
                self._merge(result, value, key_event, written)
                continue
            if key in written and (self._strict or depth == 0):
                # A config's keys are known. In any other file, a key may be a part of a secret.
                which = f"the key {key!r}" if self._strict else "a key"
                hint = "; is a '---' missing between two documents?" if depth == 0 else ""
                raise _fail(key_event, f"{which} appears twice{hint}")
            line = result.lines[key] = key_event.start_mark.line + 1
            if key in written and key in self._watch:
                result[key + REPEATED], result.lines[key + REPEATED] = True, line
            written.add(key)
            if (
                key in self._skip
                and isinstance(event, yaml.CollectionStartEvent)
                and not event.anchor
            ):
                result[key] = self._pass_over(depth + 1)
            else:
                result[key] = self._value(event, depth + 1)
                if key == "kind" or key == "metadata":
                    self._skip = skip | self._choose_skip(result)
                elif type(event) is ScalarEvent and event.style == "|":
                    result.lines[key + BLOCK] = _line_of(event) + 1
        self._skip, self._end = skip, _end_of(key_event)
        return result

    def _merge(self, result: Map, value: Any, key_event: Any, written: set[str]) -> None:
        others = value if isinstance(value, Seq) else [value]
        if not all(isinstance(other, Map) for other in others):
            raise _fail(key_event, "<< can only merge mappings")
        for other in others if self._strict else reversed(others):
            for key in [key for key in other if not (self._strict and key in result)]:
                if key in written and key in self._watch:
                    result[key + REPEATED], result.lines[key + REPEATED] = True, other.lines[key]
                result[key], result.lines[key] = other[key], other.lines[key]

    def _key(self, event: Any, depth: int) -> str:
        if type(event) is ScalarEvent and not event.anchor:
            return str(event.value)
        key = self._value(event, depth + 1)
        if isinstance(key, Map | Seq):
            raise _fail(event, "a key must be text")
        return str(key)

    def _pass_over(self, depth: int) -> bool:
        """Consume a collection, building only the parts that an alias could name."""
        next_event, level, filled = self._next, 1, False
        while True:
            event = next_event()
            kind = type(event)
            if kind is MappingEndEvent or kind is SequenceEndEvent:
                level -= 1
                if not level:
                    return filled
            elif event.anchor or (kind is not ScalarEvent and depth + level > MAX_DEPTH):
                self._value(event, depth + level)
            elif kind is not ScalarEvent:
                level += 1
            filled = True

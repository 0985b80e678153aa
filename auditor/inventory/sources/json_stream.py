"""JSON, read a piece at a time.

msgspec cannot stream. But when a value is followed by more text, its error says where that starts,
and so where the value ends.
"""

import json
import re
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import msgspec
from msgspec import Raw

from auditor.inventory.kinds.fields import decoder
from auditor.util.errors import InputError

PIECE = 2**18  # small enough to stay in the processor's cache
TOO_DEEP = "nested deeper than the limit for JSON"

_SPACE = re.compile(rb"[ \t\r\n]*")
_BETWEEN_VALUES = re.compile(rb"[ \t\r\n,]*")
_BOUNDARY = re.compile(rb'\}\s*+,?\s*+\{\s*+"[^"]{0,99}"')
_AT_BYTE = re.compile(r"(.*) \(byte (\d+)\)")
_TRAILING = "JSON is malformed: trailing characters"
_LONGEST_TOKEN = 16  # an error this near the end of a piece may only mean that more is to come


class BrokenJson(InputError):
    """Text that is not JSON."""


class CutJson(BrokenJson):
    def __init__(self) -> None:
        super().__init__("invalid JSON: the file is cut short")


def newlines(data: bytes) -> int:
    return len(data) - len(data.replace(b"\n", b""))  # up to ten times as fast as `count`


# A line number, as a function: in a file, lines are counted only when one is asked for.
Line = Callable[[], int]


def known(line: int) -> Line:
    return lambda: line


class Batch:
    """Whole values in a row, decoded as `shape` in one call. All are None if one does not fit.

    With `commas` they stand in brackets.
    """

    def __init__(self, data: bytes, line: Line, shape: Any, *, commas: bool = False) -> None:
        self._data, self._line, self._commas = data, line, commas
        try:
            self.values = self._decode(shape)
        except (msgspec.DecodeError, UnicodeError):
            self.values = [None] * len(self.texts)

    @cached_property
    def texts(self) -> list[bytes]:
        return list(map(bytes, self._decode(Raw)))

    def line(self, index: int) -> int:
        """The first of that value."""
        return self._lines[index]

    @cached_property
    def _lines(self) -> list[int]:
        found, end, line = [], int(self._commas), self._line()
        for text in self.texts:
            start = _skip(_BETWEEN_VALUES, self._data, end)
            line += self._data.count(b"\n", end, start)
            found.append(line)
            end, line = start + len(text), line + newlines(text)
        return found

    def _decode(self, shape: Any) -> list[Any]:
        if self._commas:
            values: list[Any] = decoder(list[shape]).decode(self._data)
            return values
        return decoder(shape).decode_lines(self._data)


class JsonStream:
    def __init__(
        self, pieces: Iterable[bytes], line: int = 1, check: Callable[[int], object] = int
    ) -> None:
        """`check` is told how much of one value has been read, and may refuse more."""
        self._pieces, self._check = iter(pieces), check
        self._window = b""
        self._at = 0
        self._line = line  # of the window's start
        self._offset = 0  # likewise
        self._line_at: Callable[[int], int] | None = None

    def move(self, pieces: Iterable[bytes], offset: int, line_at: Callable[[int], int]) -> None:
        """Go on with pieces that start at this offset of a file, which can tell any one's line."""
        self._pieces, self._window, self._at = iter(pieces), b"", 0
        self._offset, self._line_at = offset, line_at

    @property
    def offset(self) -> int:
        return self._offset + self._at

    @property
    def line(self) -> int:
        return self.here()()

    def here(self) -> Line:
        if self._line_at:
            return partial(self._line_at, self.offset)
        return known(self._line + newlines(self._window[: self._at]))

    def peek(self, size: int = 1) -> bytes:
        """The next bytes after any white space. Empty at the end."""
        while True:
            self._at = _skip(_SPACE, self._window, self._at)
            if self._at + size <= len(self._window) or not self._read_more():
                return self._window[self._at : self._at + size]

    def accept(self, mark: bytes) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def expect(self, mark: bytes, problem: str) -> None:
        if not self.accept(mark):
            if not self.peek():
                raise CutJson
            raise BrokenJson(f"line {self.line}: JSON is malformed: {problem}")

    def rest(self) -> bytes:
        return b"".join([self._window[self._at :], *self._pieces])

    def value(self) -> bytes:
        """The next value's text, however long it is."""
        self.peek()
        while True:
            end, problem = self._scan(self._at)
            if end < len(self._window) - _LONGEST_TOKEN or not self._read_more():
                break
        if "truncated" in problem:
            raise CutJson
        text, self._at = self._window[self._at : end], end
        if problem:
            raise BrokenJson(f"line {self.line}: {problem}")
        return text

    def batch(self, shape: Any, *, commas: bool) -> Batch | None:
        """The values that end within the next piece. None if the first one does not."""
        self.peek()
        self._restart(b"")
        if len(self._window) < PIECE:
            self._read_more()
        window, ends = self._window, self._ends(commas)
        if (first := next(ends, None)) is None:
            return None
        # The last place that looks like the end of the first value is probably the end of one too.
        # If all before it decodes, that was right: a cut inside a value leaves it unbalanced.
        if boundary := _BOUNDARY.match(window, window.rfind(b"}", 0, first)):
            with suppress(msgspec.DecodeError):
                return self._batch_to(window.rfind(boundary[0]) + 1, shape, commas)
        return self._batch_to(max(ends, default=first), shape, commas)

    def enter_list(self, keys: Container[str] = ("items",)) -> bytes | None:
        """Go to the list or null under one of these keys, if the next value is an object with one.

        Returns the object so far, with a stand-in for that key: only its closing brace is missing.
        """
        self.peek()
        start, before_key = self._at, b"{"
        while self.accept(before_key) and self.peek() == b'"':
            head_end, key = self._at, json.loads(self.value().decode(errors="replace"))
            if not self.accept(b":"):
                break
            if key in keys and self.peek() in (b"[", b"n"):
                return self._window[start:head_end] + b'"":[]'
            self.value()
            before_key = b","
        self._at = start
        return None

    def leave_list(self, head: bytes) -> bytes:
        """After its items, the list without them."""
        self._restart(head)
        return self.value()

    def _restart(self, prefix: bytes) -> None:
        """Forget all that has been read, and go on as if `prefix` came next."""
        if not self._line_at:
            self._line = self.line - newlines(prefix)
        self._offset = self.offset - len(prefix)
        self._window, self._at = prefix + self._window[self._at :], 0

    def _read_more(self) -> bool:
        """At least double the window, so that a long value is scanned only a few times."""
        parts, wanted = [self._window], len(self._window)
        self._check(wanted - self._at)
        for piece in self._pieces:
            parts.append(piece)
            if (wanted := wanted - len(piece)) < 0:
                break
        self._window = b"".join(parts)
        return len(parts) > 1

    def _scan(self, start: int) -> tuple[int, str]:
        """Where the value that starts here ends; or where it goes wrong, and how."""
        try:
            decoder(Raw).decode(memoryview(self._window)[start:])
        except msgspec.DecodeError as error:
            if not (at := _AT_BYTE.match(str(error))):
                return len(self._window), str(error)
            end = start + int(at[2])
            return (end - 1, "") if at[1] == _TRAILING else (end, at[1])
        return len(self._window), ""

    def _ends(self, commas: bool) -> Iterator[int]:
        start, window = 0, self._window
        while True:
            end, problem = self._scan(start)
            if problem or (end == len(window) and window[start : start + 1] != b"{"):
                return  # a number may go on in the next piece
            yield end
            if commas and window[end : end + 1] != b",":
                return
            start = _skip(_SPACE, window, end + commas)

    def _batch_to(self, end: int, shape: Any, commas: bool) -> Batch:
        values = memoryview(self._window)[:end]
        data = b"".join((b"[", values, b"]")) if commas else bytes(values)
        batch = Batch(data, self.here(), shape, commas=commas)
        self._at = end
        return batch


def _skip(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    match = pattern.match(data, start)
    return match.end() if match else start

"""The entries in a log's files, read a piece at a time."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec import Raw

from auditor.history.auditlog.entries import EVENTS, LISTS, UNREADABLE, Entry, entries_in
from auditor.inventory.sources import members
from auditor.inventory.sources.json_stream import PIECE, JsonStream
from auditor.inventory.sources.stream import LimitError
from auditor.util.encoding import utf8_pieces
from auditor.util.errors import InputError

Entries = Sequence[Entry | None]  # None stands for one that cannot be read
Count = Callable[[int], object]  # is told of the bytes that are read
LONGEST_ENTRY = 32 * 2**20  # no object can be a tenth as large
PART_BYTES = 32 * 2**20
# Larger ones are mapped and unmapped by the allocator, which costs more than it saves.
_PIECE = 2**16
# An array, an indented object, or a list on one line, which may be the whole file.
_DOCUMENT = re.compile(
    rb'\s*(\[\s*[]{"]|\{\s*\n|\{\s*"(%b)"|\{\s*"kind":\s*"EventList")'
    % "|".join((*LISTS, "messageType")).encode()
)


class Part(NamedTuple):
    """A file, or those of its lines that begin in a range of bytes."""

    name: str
    path: Path | None  # None for stdin
    size: int = 0
    start: int | None = None
    is_named: bool = True  # on the command line, and not only found in a folder

    @property
    def regular(self) -> bool:
        return self.path is not None and self.path.is_file()


def parts_of(paths: Sequence[str]) -> list[Part]:
    found: dict[Path | None, str] = {}
    for given in paths:
        if given == "-":
            found[None] = "stdin"
        elif (path := Path(given)).is_dir():
            listed = members.folder_members(path, partial(_is_hidden, path))
            if not (shown := [file for file in listed if not _is_hidden(path, file.name)]):
                raise InputError(f"{given}: the folder holds no log")
            for file in shown:
                if not file.path:
                    raise InputError(f"{file.name}: it is not a regular file, or is a broken link")
                found[file.path.resolve()] = file.name
        elif path.exists():
            found[path.resolve() if path.is_file() else path] = given
        else:
            raise InputError(f"{given}: no such file or folder")
    parts = (
        part for file in sorted(found, key=found.__getitem__) for part in _split(found[file], file)
    )
    return [part._replace(is_named=not part.path or part.name in paths) for part in parts]


def _is_hidden(folder: Path, name: str) -> bool:
    return any(part.startswith(".") for part in Path(name).parts[len(folder.parts) :])


def _split(name: str, path: Path | None) -> list[Part]:
    size = path.stat().st_size if path and path.is_file() else 0
    if path and size > PART_BYTES:
        with suppress(OSError), path.open("rb") as file:
            if (head := file.read(PIECE)).startswith(b'{"') and not _DOCUMENT.match(head):
                starts = range(0, size, PART_BYTES)
                return [Part(name, path, min(PART_BYTES, size - start), start) for start in starts]
    return [Part(name, path, size)]


def logs_in(
    part: Part, count: Count, digest: Callable[[bytes], object]
) -> Iterator[tuple[str, Iterator[Entries]]]:
    """The part, or each file in an archive. Each must be read before the next is asked for.

    `digest` gets the bytes of a pipe, which cannot be read again.
    """
    if part.path and part.start is not None:
        yield part.name, map(_decoded, _counted(_range(part.path, part.start, part.size), count))
        return
    whole = members.named_member(part.path, part.name)

    def digested() -> Generator[bytes, None, None]:
        for piece in whole.pieces():
            digest(piece)
            yield piece

    for member in members.unpacked(
        whole if part.regular else replace(whole, pieces=digested), bool
    ):
        pieces = _counted(member.pieces(), count)
        head = next(pieces, b"")
        yield member.name, _entries(utf8_pieces(chain([head], pieces), head))


def _check_length(size: int) -> None:
    if size > LONGEST_ENTRY:
        raise LimitError(f"an entry is larger than the limit of {LONGEST_ENTRY >> 20} MiB")


def _range(path: Path, start: int, size: int) -> Iterator[bytes]:
    """In pieces of whole lines."""
    with path.open("rb") as file:

        def rest_of_line() -> bytes:
            _check_length(len(rest := file.readline(LONGEST_ENTRY + 1)))
            return rest

        file.seek(max(start - 1, 0))
        if start:
            rest_of_line()
        while (left := start + size - file.tell()) > 0 and (piece := file.read(min(left, _PIECE))):
            yield piece if piece.endswith(b"\n") else piece + rest_of_line()


def _counted(pieces: Iterable[bytes], count: Count) -> Iterator[bytes]:
    for piece in pieces:
        count(len(piece))
        yield piece


def _entries(pieces: Iterator[bytes]) -> Iterator[Entries]:
    first = next(pieces, b"")
    if _DOCUMENT.match(first):
        stream = JsonStream(chain([first], pieces), check=_check_length)
        while stream.peek():
            yield from _values(stream, commas=False)
    else:
        yield from _lines(chain([first], pieces))


def _lines(pieces: Iterable[bytes]) -> Iterator[Entries]:
    begun = bytearray()
    for piece in chain(pieces, [b"\n"]):
        end = piece.rfind(b"\n") + 1
        if end:
            text = b"".join((begun, memoryview(piece)[:end]))
            begun.clear()
            yield _decoded(text)
        begun += memoryview(piece)[end:]
        _check_length(len(begun))


def _decoded(lines: bytes) -> Entries:
    with suppress(*UNREADABLE):
        return EVENTS.decode_lines(lines)
    stripped = filter(None, map(bytes.strip, lines.split(b"\n")))
    return [entry for line in stripped for entry in entries_in(line)]


def _values(stream: JsonStream, *, commas: bool) -> Iterator[Entries]:
    """At least one value. A long list is read item by item."""
    if not commas and stream.peek() == b"[":
        yield from _items(stream)
    elif batch := stream.batch(Raw, commas=commas):
        yield [entry for text in batch.values for entry in entries_in(bytes(text))]
    elif (head := stream.enter_list(LISTS)) is not None:
        yield from _items(stream)
        stream.leave_list(head)
    else:
        yield list(entries_in(stream.value()))


def _items(stream: JsonStream) -> Iterator[Entries]:
    if not stream.accept(b"["):
        stream.value()  # null
    elif not stream.accept(b"]"):
        yield from _values(stream, commas=True)
        while stream.accept(b","):
            yield from _values(stream, commas=True)
        stream.expect(b"]", "expected ',' or ']'")

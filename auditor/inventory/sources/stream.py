"""One file's bytes, read once from front to back."""

from collections.abc import Iterator
from itertools import chain
from typing import IO

from auditor.inventory.sources.json_stream import PIECE
from auditor.util.errors import InputError

MAX_FILE_BYTES = 4 * 2**30
REMEMBERED = 16 * 2**20


class ReadError(InputError):
    """A file's bytes cannot be had, whatever they would have held."""


class LimitError(ReadError):
    """Past a stated limit. It ends the scan even inside a folder."""


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise LimitError(f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB for one file")


class Stream:
    """It remembers a small file, which can so be read again in another way."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self.head = next(pieces, b"")
        self._size = len(self.head)
        self._remembered = [self.head]

    def __iter__(self) -> Iterator[bytes]:
        return chain([self.head], iter(self._next, b""))

    def whole(self) -> bytes:
        """All of a file of which little has been read so far."""
        parts = self._remembered
        for piece in self._pieces:
            self._size += len(piece)
            check_size(self._size)
            parts.append(piece)
        self._remembered = [b"".join(parts)]
        return self._remembered[0]

    def again(self) -> bytes | None:
        """All of it, unless it is too large to have been remembered."""
        while self._remembered and self._next():
            pass
        return b"".join(self._remembered) if self._remembered else None

    def _next(self) -> bytes:
        if piece := next(self._pieces, b""):
            self._size += len(piece)
            check_size(self._size)
            self._remembered.append(piece)
            if self._size > REMEMBERED:
                self._remembered.clear()
        return piece


def pieces_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(PIECE), b"")

"""Reading the items of a long list in a JSON file on several cores.

The file is cut where items seem to start. If a part starts with an item, and all of it reads as
items, the next part starts with one too. From the first part that does not, the file is read on as
any other. So the result, or the error, is the same as from a pipe.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from itertools import pairwise
from operator import attrgetter
from typing import IO, Any, NamedTuple

import msgspec
from msgspec import Raw, structs

from auditor.inventory.kinds.kind import Fields, Record
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.sources.json_stream import PIECE, JsonStream, newlines
from auditor.inventory.sources.objects import ObjectReader, Parent
from auditor.inventory.sources.stream import ReadError
from auditor.util import parallel
from auditor.util.errors import InputError

PART = 2**23
SMALLEST_FILE = 4 * PART
_ITEMS_BEFORE = 50  # a shorter list is not worth it
_MOST_TRIES = 4  # each may read the rest of the file in vain
_WHO_AND_WHERE = attrgetter(
    "name", "node_name", "key", "uid", "resource_version", "pinned_to", "labels", "as_read"
)
_BETWEEN_MAPS = re.compile(rb"\}\s*,\s*(?=\{)")


class _Item(Fields):
    metadata: dict[str, Raw]


class _Part(NamedTuple):
    records: list[Record]
    kinds: Counter[str]
    audited: bool

    def __reduce__(self) -> tuple[Any, ...]:
        """A replica is pickled as its differences from the pod before it, which is quicker."""
        rows: list[Record | tuple[Any, ...]] = [*self.records]
        for place, (last, record) in enumerate(pairwise(self.records), 1):
            is_pod = type(last) is Pod and type(record) is Pod
            if is_pod and _replica(last, row := _WHO_AND_WHERE(record)) == record:
                rows[place] = row
        return _unpickled, (rows, *self[1:])


def _replica(pod: Record, own: tuple[Any, ...]) -> Record:
    name, node, key, uid, version, pinned_to, labels, as_read = own
    return structs.replace(
        pod,
        name=name,
        node_name=node,
        key=key,
        uid=uid,
        resource_version=version,
        pinned_to=pinned_to,
        labels=labels,
        as_read=as_read,
    )


def _unpickled(rows: list[Any], *rest: Any) -> _Part:
    for place, row in enumerate(rows):
        if type(row) is tuple:
            rows[place] = _replica(rows[place - 1], row)
    return _Part(rows, *rest)


class LargeFile:
    def __init__(self, file: IO[bytes], reader: ObjectReader) -> None:
        self._file, self._reader = file.fileno(), reader
        self._size = os.fstat(self._file).st_size
        self._counted = 0, 1  # an offset, and its line
        self.stream = self._stream(0, self._size)
        self._tries = 0
        self._not_before = 0

    def read_ahead(self, stream: JsonStream, parent: Parent, items_before: int) -> None:
        """Read as many of the next items as can be, and move the stream past them."""
        if stream is not self.stream or parent.waiting or items_before < _ITEMS_BEFORE:
            return
        if self._tries == _MOST_TRIES or not self._not_before <= stream.offset < self._size - PART:
            return
        self._tries += 1
        self._reader.progress(f"Reading {self._reader.file}: {self._size // 10**6:,} MB")
        offset = stream.offset
        cuts = {*filter(None, map(self._item_after, range(offset + PART, self._size, PART)))}
        spans = list(pairwise([offset, *sorted(cuts)]))
        parts = parallel.results_of(lambda n: self._part(*spans[n], parent), len(spans))
        for number, (_, end) in enumerate(spans):
            if not (part := parts.pop(number, None)):
                break
            self._reader.records += part.records
            self._reader.kinds += part.kinds
            self._reader.audited |= part.audited
            offset = end
        self._not_before = offset + 2 * PART
        stream.move(self._pieces(offset, self._size), offset, self._line_at)

    def _part(self, start: int, end: int, parent: Parent) -> _Part | None:
        """None if anything about it is unusual."""
        reader, own = ObjectReader(self._reader.file, self._reader.shared), copy(parent)
        with suppress(InputError, RecursionError):
            reader.read_items(self._stream(start, end), own)
            if not (own.waiting or own.plain != parent.plain or reader.missing):
                return _Part(reader.records, reader.kinds, reader.audited)
        return None

    def _stream(self, start: int, end: int) -> JsonStream:
        (stream := JsonStream(())).move(self._pieces(start, end), start, self._line_at)
        return stream

    def _line_at(self, offset: int) -> int:
        last, line = self._counted
        between = sum(map(newlines, self._pieces(*sorted((last, offset)))))
        self._counted = offset, line + (between if offset > last else -between)
        return self._counted[1]

    def _item_after(self, offset: int) -> int | None:
        data = b"".join(self._pieces(offset, offset + PIECE))
        for between in _BETWEEN_MAPS.finditer(data):
            with suppress(InputError, RecursionError, UnicodeError, msgspec.DecodeError):
                msgspec.json.decode(JsonStream([data[between.end() :]]).value(), type=_Item)
                return offset + between.end()
        return None

    def _pieces(self, start: int, end: int) -> Iterator[bytes]:
        try:
            while start < end and (piece := os.pread(self._file, min(PIECE, end - start), start)):
                start += len(piece)
                yield piece
        except OSError as error:
            raise ReadError(error.strerror) from None

"""A large JSON list of stored objects, decoded in one pass, a piece at a time.

A piece is cut where an item seems to end. If the piece then decodes, the cut was right: it starts
at an item, and a cut inside a string or a nested list would leave it unbalanced.
"""

import mmap
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import msgspec

from auditor.errors import InputError
from auditor.inventory.inventory import Progress
from auditor.kinds import wire
from auditor.kube.refs import Origin
from auditor.sources.objects import Contents
from auditor.sources.slim import Slimmer, is_audited
from auditor.text.encoding import Data

PIECE = 2**18  # small enough to stay in the processor's cache
_CUTS_TRIED = 20
_HEAD = re.compile(rb'\s*\{[^\[]{0,4096}"items"\s*:\s*\[')
_CUT = re.compile(
    rb'(?<=\})\s*,(?=\s*\{\s*(?:"(?:apiVersion|kind)":\s*"[^"]*",\s*){0,2}"metadata")'
)
_PAGE = msgspec.json.Decoder(wire.Page)


def read_large_list(data: Data, file: str, slimmer: Slimmer, progress: Progress) -> Contents | None:
    """None for a small file, and for anything unusual. The general reader then has its turn."""
    head = _HEAD.match(data)
    if head is None or len(data) < 2 * PIECE:
        return None
    contents, origin = Contents(file), Origin(file)
    try:
        for page in _pages(data, head.end()):
            implied = (page.kind or "").removesuffix("List")
            if not page.items or (page.metadata and page.metadata.more):
                return None
            for item in page.items:
                kind = item.kind or implied
                entry = is_audited(kind, item.api_version or page.api_version) and slimmer.entry(
                    kind, item
                )
                if not entry or not entry.stored:
                    return None  # another kind, or a manifest, which needs line numbers
                entry.record.origin = origin
                contents.entries.append(entry)
            contents.kinds[page.kind or "List"] = 1
            progress(f"Reading {file}: {len(contents.entries):,} objects")
    except (msgspec.DecodeError, UnicodeError, RecursionError, InputError):
        return None
    return contents


def _pages(data: Data, start: int) -> Iterator[wire.Page]:
    head = data[:start]
    while piece := _next_piece(data, head, start):
        page, start = piece
        yield page
        if isinstance(data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            data.madvise(mmap.MADV_DONTNEED)  # the records are copies: let the file's pages go
    yield _PAGE.decode(head + data[start:])


def _next_piece(data: Data, head: bytes, start: int) -> tuple[wire.Page, int] | None:
    for cut in islice(_CUT.finditer(data, start + PIECE), _CUTS_TRIED):
        with suppress(msgspec.DecodeError), memoryview(data) as view:
            return _PAGE.decode(b"".join([head, view[start : cut.start()], b"]}"])), cut.end()
    return None

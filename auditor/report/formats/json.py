"""The report itself."""

from collections.abc import Iterator
from itertools import chain

import msgspec
from msgspec import Raw

from auditor.report.model import Report
from auditor.report.sharing import packed

_PIECE = 2**16
_PARTS = msgspec.json.Decoder(dict[str, Raw] | list[Raw] | str)


def render(report: Report) -> str:
    return b"".join(pieces(report)).decode()


def pieces(report: Report) -> Iterator[bytes]:
    """The indented text of a large report is never in memory whole."""
    return chain(_indented(Raw(msgspec.json.encode(packed(report))), b"\n"), [b"\n"])


def _indented(text: Raw, margin: bytes) -> Iterator[bytes]:
    if len(text) <= _PIECE or isinstance(parts := _PARTS.decode(text), str):
        yield msgspec.json.format(text, indent=2).replace(b"\n", margin)
        return
    start, end = (b"{", b"}") if isinstance(parts, dict) else (b"[", b"]")
    inner = margin + b"  "
    for key, part in parts.items() if isinstance(parts, dict) else enumerate(parts):
        yield start + inner + (msgspec.json.encode(key) + b": " if isinstance(key, str) else b"")
        yield from _indented(part, inner)
        start = b","
    yield margin + end

"""Bytes as users save them, as UTF-8."""

import codecs
import json
from collections.abc import Iterable, Iterator

from auditor.util.errors import InputError


def as_utf8(data: bytes, errors: str = "strict") -> bytes:
    return b"".join(utf8_pieces([data], data, errors))


def utf8_pieces(pieces: Iterable[bytes], head: bytes, errors: str = "strict") -> Iterator[bytes]:
    """`head` is the start of the first piece."""
    encoding = json.detect_encoding(head[:4])
    try:
        decoded = codecs.iterdecode(pieces, encoding, errors)
        yield from pieces if encoding == "utf-8" else map(str.encode, decoded)
    except UnicodeError:
        raise InputError(f"is not valid text: it starts as {encoding.upper()} does") from None

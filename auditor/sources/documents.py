"""Splitting a file into JSON documents, whether it is written as JSON or as YAML."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import msgspec
from msgspec import Raw

from auditor.errors import InputError
from auditor.kinds import wire
from auditor.text import yamltree
from auditor.text.encoding import Data

Locate = Callable[[Sequence[str | int]], int]
_LISTING = msgspec.json.Decoder(wire.Listing | list[Raw])
_JSON_START = re.compile(rb'\s*(\{\s*("|\}|\Z)|\[\s*([{"\]]|\Z))')
_LARGEST_FLOW_YAML = 16 * 2**20


class BrokenJson(InputError):
    def __init__(self, error: Exception, data: Data) -> None:
        self.truncated = "truncated" in str(error)
        if isinstance(error, RecursionError):
            message = "nested deeper than the limit for JSON"
        elif self.truncated:
            message = "invalid JSON: the file is cut short"
        elif at := re.search(r" \(byte (\d+)\)", str(error)):
            line = data[: int(at[1])].count(b"\n") + 1
            message = f"line {line}: {str(error)[: at.start()]}"
        else:
            message = f"invalid JSON: {error}"
        super().__init__(message)


@dataclass(frozen=True)
class Document:
    raw: Data | Raw
    listing: wire.Listing | list[Raw] | None  # None if it does not have the shape of either
    locate: Locate
    cheap_lines: bool  # in JSON, finding a line takes a second and much slower parse


def _listing(raw: Data | Raw) -> wire.Listing | list[Raw] | None:
    try:
        listing: wire.Listing | list[Raw] = _LISTING.decode(raw)
    except msgspec.ValidationError:
        return None
    return listing


def starts_as_json(data: Data) -> bool:
    return _JSON_START.match(data) is not None


def json_documents(data: Data) -> list[Document]:
    """One JSON value, or several in a row."""
    try:
        try:
            if (listing := _listing(data)) is not None:
                return [Document(data, listing, _json_locator(data, None), False)]
        except msgspec.DecodeError as error:
            if "trailing characters" not in str(error):
                raise
        values = msgspec.json.Decoder(Raw).decode_lines(data)
        return [Document(raw, _listing(raw), _json_locator(data, raw), False) for raw in values]
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BrokenJson(error, data) from None


def yaml_documents(data: Data) -> Iterator[Document]:
    for tree in yamltree.documents(bytes(data), skip=wire.UNREAD):
        try:
            raw = msgspec.json.encode(tree)
            listing = _listing(raw)
        except RecursionError:
            raise InputError("aliases nest deeper than the limit") from None
        if isinstance(listing, wire.Listing) and listing.items and not listing.kind:
            raise InputError("the list has no `kind` after its items, so the file is cut short")
        yield Document(raw, listing, partial(yamltree.line_of, tree), True)


def could_be_flow_yaml(data: Data, error: BrokenJson) -> bool:
    """Whether text that starts as JSON and is not may be YAML, such as JSON joined by `---`."""
    return not error.truncated and len(data) <= _LARGEST_FLOW_YAML


def _json_locator(data: Data, raw: Raw | None) -> Locate:
    @cache
    def parsed() -> tuple[int, Any]:
        text = bytes(data if raw is None else raw)
        lines_before = data[: data.find(text, 0)].count(b"\n")
        try:
            return lines_before, next(yamltree.documents(text, skip=wire.UNREAD), None)
        except InputError:  # the rare JSON that is not YAML: point at its start
            return lines_before, None

    return lambda path: parsed()[0] + yamltree.line_of(parsed()[1], path)

"""Reading one file's text, as JSON or as YAML."""

import io
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from auditor.inventory.inventory import SAVE_AGAIN
from auditor.inventory.kinds.from_yaml import yaml_documents
from auditor.inventory.sources import helm, large_yaml
from auditor.inventory.sources.json_stream import TOO_DEEP, BrokenJson, CutJson, JsonStream
from auditor.inventory.sources.large_json import LargeFile
from auditor.inventory.sources.logs import LOG_START, cut_logs
from auditor.inventory.sources.objects import ObjectReader
from auditor.inventory.sources.stream import Stream, pieces_of
from auditor.kube.refs import WORKLOAD_KINDS
from auditor.util.encoding import as_utf8, utf8_pieces
from auditor.util.errors import InputError
from auditor.util.yamltree import REPEATED

_JSON_START = re.compile(rb'\s*(\{\s*("|\}|\Z)|\[\s*([{"\]]|\Z))')
TEXT_AMONG_OBJECTS = (
    f"a line of text, such as an error message, is mixed in with its objects: {SAVE_AGAIN}"
)


def read_content(
    stream: Stream, new_reader: Callable[[], ObjectReader], large: Path | None = None
) -> ObjectReader:
    """`large` is the file with the same bytes, if it is worth reading on several cores."""
    pieces = utf8_pieces(stream, stream.head)
    head = next(pieces, b"")
    try:
        if not _JSON_START.match(head):
            return _read_text(as_utf8(stream.whole()), new_reader)
        if not (large and head is stream.head):  # or it is in another encoding
            return _read_json(JsonStream(chain([head], pieces)), new_reader())
        with large.open("rb") as file:
            parts = LargeFile(file, reader := new_reader())
            try:
                reader.read_ahead = parts.read_ahead
                return _read_json(parts.stream, reader)
            finally:
                reader.read_ahead = None  # a cycle would keep its caches
    except CutJson:
        raise
    except BrokenJson:
        reader = new_reader()
        if documents := _flow_yaml(stream, reader):
            return _read_yaml(documents, reader)
        raise
    except RecursionError:
        raise InputError(TOO_DEEP) from None


def _read_text(data: bytes, new_reader: Callable[[], ObjectReader]) -> ObjectReader:
    if pieces := large_yaml.as_json(data):
        with suppress(InputError, RecursionError):
            reader = _read_json(JsonStream(pieces), new_reader())
            # A manifest, or anything else that has to be pointed at, needs its line in the YAML.
            if not (reader.missing or any(r.origin and r.origin.line for r in reader.records)):
                return reader
    data = _without_logs(data, reader := new_reader())
    if _JSON_START.match(data):
        return _read_json(JsonStream([data]), reader)
    return _read_yaml(_documents(data, reader), reader)


def _flow_yaml(stream: Stream, reader: ObjectReader) -> list[Any]:
    """A small file that starts as JSON and is YAML, such as JSON joined by `---`."""
    data = stream.again() or b""
    try:
        return list(_documents(_without_logs(as_utf8(data), reader), reader))
    except InputError:
        return []


def _documents(data: bytes, reader: ObjectReader) -> Iterable[Any]:
    reader.chart_files = helm.sources_in(data)
    return yaml_documents(data)


def _read_json(stream: JsonStream, reader: ObjectReader) -> ObjectReader:
    reader.read(stream, until=LOG_START)
    if stream.peek():  # only the whole rest shows where a log truly ends
        rest = _without_logs(stream.rest(), reader)
        reader.read(JsonStream(pieces_of(io.BytesIO(rest)), stream.line))
    return reader


def _read_yaml(documents: Iterable[Any], reader: ObjectReader) -> ObjectReader:
    has_text = False
    for document in documents:
        reader.yaml = document
        has_text = has_text or _has_text(document)
        items = document.get("items") if isinstance(document, dict) else None
        if items and isinstance(items, list) and not document.get("kind"):
            raise InputError("the list has no `kind` after its items, so the file is cut short")
        try:
            text = msgspec.json.encode(document)
        except RecursionError:
            raise InputError("aliases nest deeper than the limit") from None
        reader.read(JsonStream([text]))
    if has_text and reader.kinds:
        reader.missing.append(TEXT_AMONG_OBJECTS)
    return reader


def _has_text(document: Any) -> bool:
    """With `2>&1`, a message becomes a document of its own or, if it has a colon, a key."""
    if not isinstance(document, dict):
        return isinstance(document, str) and "apiVersion" not in document
    kind = document.get("kind") if "apiVersion" in document else None
    if not kind and len(document) > 1:
        return False
    if any(" " in key and not key.endswith(REPEATED) for key in document):
        return True
    # Other kinds have a sentence at their top, as an Event has its `message`.
    has_none = not kind or str(kind).endswith("List") or kind in ("Node", "Pod", *WORKLOAD_KINDS)
    texts = (value for value in document.values() if isinstance(value, str))
    return has_none and any(" " in text and "apiVersion" not in text for text in texts)


def _without_logs(data: bytes, reader: ObjectReader) -> bytes:
    while cut := cut_logs(data):
        reader.kinds["logs"] += 1
        reader.missing += filter(None, [cut.problem])
        data = cut.data
    return data

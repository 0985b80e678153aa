"""Finding the objects in a stream of JSON, and handing each to its kind."""

import gzip
import io
import marshal
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from sys import intern
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from auditor.errors import InputError
from auditor.inventory.inventory import Progress, silent
from auditor.kinds import registry
from auditor.kinds.fields import decoder
from auditor.kinds.kind import ApiObject, Fields, Kind, Locate, Record, group_of
from auditor.kube.refs import Origin
from auditor.sources.json_stream import Batch, JsonStream
from auditor.sources.line_numbers import JsonLocator
from auditor.text.yamltree import line_of, steps

T = TypeVar("T")
Path = tuple[str | int, ...]
Shared = dict[Callable[[], Any], Any]  # what the kinds cache while one inventory is read


class _Header(Fields):
    """Any JSON object at all."""

    api_version: Any = None
    kind: Any = None
    items: Raw = Raw()


class ListMetadata(Fields):
    next_page: str | None = msgspec.field(default=None, name="continue")


class _Paging(Fields):
    metadata: ListMetadata | None = None


class _Parent:
    """The list that an object stands in, which implies its kind and version."""

    def __init__(self, path: Path | None, header: ApiObject, *, ended: bool) -> None:
        self.path = path  # to its items; None for the top of a file
        self.kind = (header.kind or "").removesuffix("List")
        self.api_version = header.api_version or ""
        self.lacks_kind = not ended and header.kind is None
        self.lacks_version = not ended and header.api_version is None
        self.waiting: _Waiting | None = None

    def path_to(self, index: int) -> Path:
        return () if self.path is None else (*self.path, index)


class _Waiting:
    """Items whose kind is given only after them. They wait compressed."""

    def __init__(self) -> None:
        self._packed = io.BytesIO()
        self._writer = gzip.GzipFile(fileobj=self._packed, mode="wb", compresslevel=1)
        self._count = 0

    def add(self, index: int, text: bytes, line: int) -> None:
        marshal.dump((index, text, line), self._writer)
        self._count += 1

    def __iter__(self) -> Iterator[tuple[int, bytes, int]]:
        self._writer.close()
        self._packed.seek(0)
        reader = gzip.GzipFile(fileobj=self._packed, mode="rb")
        return (marshal.load(reader) for _ in range(self._count))


class _Object(Struct, gc=False):
    """One value of a batch: the Context that its kind gets."""

    reader: "ObjectReader"
    parent: _Parent
    batch: Batch
    offset: int  # of the batch in its list
    index: int = 0  # in the batch
    kind: str = ""
    api_version: str = ""

    @property
    def file(self) -> str:
        return self.reader.file

    def text(self) -> bytes:
        return self.batch.texts[self.index][0]

    def locator(self) -> Locate:
        if self.reader.yaml is None:
            return JsonLocator(*self.batch.texts[self.index])
        return partial(_yaml_line, self.reader.yaml, self.parent.path_to(self.offset + self.index))

    def shared(self, factory: Callable[[], T]) -> T:
        shared = self.reader.shared
        found: T = shared[factory] if factory in shared else shared.setdefault(factory, factory())
        return found

    def embedded(self, text: bytes | Raw) -> list[Record]:
        return read_records(bytes(text), self.reader.shared)


def read_records(text: bytes, shared: Shared) -> list[Record]:
    """The records of an object or a list that is in no file."""
    reader = ObjectReader("", shared)
    reader.read(JsonStream([text]))
    return reader.records


class ObjectReader:
    """Gathers what one file holds."""

    def __init__(self, file: str, shared: Shared, progress: Progress = silent) -> None:
        self.file, self.shared = file, shared
        self.yaml: Any = None  # the document that the JSON was made from, which knows its lines
        self.records: list[Record] = []
        self.audited = False  # whether any object gave a record
        self.kinds: Counter[str] = Counter()  # of its documents and lists
        self.missing: list[str] = []  # signs that objects are missing
        self._progress = progress
        self._whole_file = Origin(file) if file else None
        self._find = cache(registry.find)
        self._likely: type[ApiObject] = ApiObject  # an object tends to be like the one before

    def read(self, stream: JsonStream, until: bytes = b"") -> None:
        """Every value up to the end, or up to the text `until`."""
        top = _Parent(None, ApiObject(), ended=True)
        while stream.peek(len(until) or 1) not in (b"", until):
            self._some(stream, top, 0)

    def _items(self, stream: JsonStream, parent: _Parent) -> None:
        if not stream.accept(b"["):
            stream.value()  # null
        elif not stream.accept(b"]"):
            done = self._some(stream, parent, 0)
            while stream.accept(b","):
                done += self._some(stream, parent, done)
            stream.expect(b"]", "expected ',' or ']'")

    def _some(self, stream: JsonStream, parent: _Parent, offset: int) -> int:
        """Read at least one value, and say how many."""
        batch = stream.batch(self._likely, commas=parent.path is not None)
        if batch is None:
            if self._list(stream, parent, offset):
                return 1
            line = stream.line
            batch = Batch(stream.value(), line, self._likely)
        self._batch(batch, parent, offset)
        self._progress(f"Reading {self.file}: {len(self.records):,} objects")
        return len(batch.values)

    def _list(self, stream: JsonStream, parent: _Parent, index: int) -> bool:
        """Read the next value if it has items, or is an array at the top of the file."""
        if parent.path is None and stream.peek() == b"[":
            self._items(stream, _Parent((), ApiObject(), ended=True))
            return True
        line = stream.line
        if (head := stream.enter_list()) is None:
            return False
        begun = _Parent((*parent.path_to(index), "items"), _header(head + b"}"), ended=False)
        self._items(stream, begun)
        header = _header(text := stream.leave_list(head))
        if header.items:
            raise InputError("the key 'items' appears twice")
        ended = _Parent(begun.path, header, ended=True)
        for number, item, item_line in begun.waiting or ():
            self._batch(Batch(item, item_line, self._likely), ended, number)
        if _is_one_page(text) and self._may_hold_audited(ended):
            self.missing.append("it is one page of a longer list")
        if header.kind and header.kind.endswith("List"):
            self.kinds[header.kind] += 1
        else:  # having items does not stop it from being a pod
            self._batch(Batch(text, line, self._likely), parent, index)
        return True

    def _may_hold_audited(self, parent: _Parent) -> bool:
        return not parent.kind or self._find(parent.kind, parent.api_version).audited

    def _batch(self, batch: Batch, parent: _Parent, offset: int) -> None:
        obj = _Object(self, parent, batch, offset)
        for obj.index, fields in enumerate(batch.values):
            header = fields or _header(obj.text())
            is_array = fields is None and obj.text().startswith(b"[")
            if (header.items or is_array) and self._nested(obj):
                continue
            if (parent.lacks_kind and not header.kind) or (
                parent.lacks_version and not header.api_version
            ):
                parent.waiting = parent.waiting or _Waiting()
                parent.waiting.add(offset + obj.index, *batch.texts[obj.index])
                continue
            obj.kind = header.kind or parent.kind
            obj.api_version = header.api_version or parent.api_version
            if parent.path is None and obj.kind:
                self.kinds[obj.kind] += 1
            try:
                self._object(obj, self._find(obj.kind, obj.api_version), fields)
            except (InputError, UnicodeError, msgspec.DecodeError) as error:
                line = f"line {obj.locator()(())}: " if self.file else ""
                raise InputError(f"{line}{_describe(obj)}: {error}") from None

    def _nested(self, obj: _Object) -> bool:
        text, line = obj.batch.texts[obj.index]
        return self._list(JsonStream([text], line), obj.parent, obj.offset + obj.index)

    def _object(self, obj: _Object, kind: Kind[Any], fields: Any) -> None:
        if not kind.audited:
            self._check_other(obj)
        if type(fields) is not kind.fields:
            self._likely = kind.fields
            try:
                fields = decoder(kind.fields).decode(obj.text())
            except msgspec.ValidationError:
                if kind.audited:
                    raise
                fields = kind.fields()
        for record in kind.read(fields, obj):
            if meta := fields.metadata:
                record.uid = str(meta.uid or "")
                version = str(meta.resource_version)
                if len(version) <= 20 and version.isdecimal():
                    record.resource_version = int(version)
            if record.origin is not None:
                pass  # its kind knows better
            elif self.yaml is None and (record.uid or record.from_cluster):
                record.origin = self._whole_file
            elif self.file:
                record.origin = _origin(obj, record)
            self.records.append(record)
            self.audited = True

    def _check_other(self, obj: _Object) -> None:
        if obj.kind.endswith("List"):
            listed = _Parent(None, ApiObject(obj.api_version, obj.kind), ended=True)
            if self._may_hold_audited(listed):
                raise InputError("`items` is missing, or is not a list")
        elif obj.kind == "Status" and not group_of(obj.api_version):
            self.missing.append("it holds an error reply from the API server")


def _origin(obj: _Object, record: Record) -> Origin:
    locate = obj.locator()
    lines = {intern(path): locate(steps(path)) for path in record.evidence_paths()}
    return Origin(obj.file, locate(()), lines)


def _yaml_line(document: Any, start: Path, path: Sequence[str | int]) -> int:
    return line_of(document, (*start, *path))


def _header(text: bytes) -> ApiObject:
    """The kind and version of any JSON value, even if they are not strings."""
    try:
        found = decoder(_Header).decode(text)
    except (msgspec.ValidationError, UnicodeError):
        return ApiObject()
    version, kind = (str(each) if each else None for each in (found.api_version, found.kind))
    return ApiObject(version, kind, items=found.items)


def _is_one_page(text: bytes) -> bool:
    try:
        metadata = decoder(_Paging).decode(text).metadata
    except (msgspec.ValidationError, UnicodeError):
        return False
    return bool(metadata and metadata.next_page)


def _describe(obj: _Object) -> str:
    name = re.search(rb'"name"\s*:\s*"([^"]{1,253})"', obj.text())
    return (obj.kind or "object") + (f" {name[1].decode(errors='replace')}" if name else "")

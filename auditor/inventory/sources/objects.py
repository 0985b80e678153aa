"""Finding the objects in a stream of JSON, and handing each to its kind."""

import gzip
import io
import marshal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from sys import intern
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct, structs

from auditor.inventory.inventory import SAVE_AGAIN, Progress, silent
from auditor.inventory.kinds import rbac, registry
from auditor.inventory.kinds.fields import decoder
from auditor.inventory.kinds.kind import ApiObject, Fields, Kind, Locate, Metadata, Record, group_of
from auditor.inventory.kinds.managers import manager_in
from auditor.inventory.kinds.node_groups import terraform
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.sources import shapes, wrappers
from auditor.inventory.sources.helm import Sources
from auditor.inventory.sources.json_stream import Batch, JsonStream, known
from auditor.inventory.sources.line_numbers import JsonLocator
from auditor.inventory.sources.wrappers import Embedded, Path, Unread
from auditor.kube.refs import Origin
from auditor.util.errors import InputError
from auditor.util.yamltree import line_of, steps

T = TypeVar("T")
_NO_METADATA = Metadata()
Shared = dict[Callable[[], Any], Any]  # what the kinds cache while one inventory is read


class _Header(Fields):
    """Any JSON object at all."""

    api_version: Any = None
    kind: Any = None
    items: Raw = Raw()


class ListMetadata(Fields):
    next_page: str | None = msgspec.field(default=None, name="continue")
    python_next_page: str | None = msgspec.field(default=None, name="_continue")


class _Paging(Fields):
    metadata: ListMetadata | None = None


class Parent:
    """The list that an object stands in, which implies its kind and version."""

    def __init__(self, path: Path | None, header: ApiObject, *, ended: bool) -> None:
        self.path = path  # to its items; None for the top of a file
        kind = header.kind or ""
        typed = kind.endswith("List") and kind != "ResourceList"  # kpt's holds any kind
        self.kind = kind.removesuffix("List") if typed else ""
        self.plain = False  # whether it is typed, and an item was spelled as the API spells it
        self.api_version = (header.api_version or "") if self.kind else ""
        self.lacks_kind = not ended and header.kind is None
        self.lacks_version = not ended and None in (header.api_version, header.kind)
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
    parent: Parent
    batch: Batch
    offset: int  # of the batch in its list
    index: int = 0  # in the batch
    kind: str = ""
    api_version: str = ""

    @property
    def file(self) -> str:
        return self.reader.file

    def text(self) -> bytes:
        return self.batch.texts[self.index]

    def locator(self) -> Locate:
        reader = self.reader
        if reader.wrapper is None and reader.yaml is None:
            return JsonLocator(self.text(), self.batch.line(self.index))
        outer = reader.wrapper or partial(line_of, reader.yaml)
        return partial(_line_under, outer, self.parent.path_to(self.offset + self.index))

    def shared(self, factory: Callable[[], T]) -> T:
        shared = self.reader.shared
        found: T = shared[factory] if factory in shared else shared.setdefault(factory, factory())
        return found

    def embedded(self, text: bytes | Raw) -> list[Record]:
        return read_records(bytes(text), self.reader.shared)


class _Holder(_Object, gc=False):
    """Its kind does not see the objects in it, which have gone to their own kinds."""

    held: Sequence[Path] = ()

    def text(self) -> bytes:
        return wrappers.without(super().text(), self.held)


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
        self.wrapper: Locate | None = None  # the lines of the embedded object that is being read
        self.records: list[Record] = []
        self.audited = False  # whether any object gave a record
        self.kinds: Counter[str] = Counter()  # of its documents and lists
        self.missing: list[str] = []  # signs that objects are missing
        self.chart_files: Sources = []
        # It may read the items that come next in a list, given how many came before.
        self.read_ahead: Callable[[JsonStream, Parent, int], None] | None = None
        self._causes: set[str] = set()
        self.progress = progress
        self._whole_file = Origin(file) if file else None
        self._find = cache(registry.find)
        self._likely: type[ApiObject] = ApiObject  # an object tends to be like the one before

    def read(self, stream: JsonStream, until: bytes = b"") -> None:
        """Every value up to the end, or up to the text `until`."""
        top = Parent(None, ApiObject(), ended=True)
        while stream.peek(len(until) or 1) not in (b"", until):
            self._some(stream, top, 0)

    def read_items(self, stream: JsonStream, parent: Parent) -> None:
        """Some items from the middle of a list, each with its comma."""
        while stream.peek():
            self._some(stream, parent, 0)
            stream.expect(b",", "expected ','")

    def _items(self, stream: JsonStream, parent: Parent) -> None:
        if not stream.accept(b"["):
            stream.value()  # null
        elif not stream.accept(b"]"):
            done = self._some(stream, parent, 0)
            while stream.accept(b","):
                if self.read_ahead:
                    self.read_ahead(stream, parent, done)
                done += self._some(stream, parent, done)
            stream.expect(b"]", "expected ',' or ']'")

    def _some(self, stream: JsonStream, parent: Parent, offset: int) -> int:
        """Read at least one value, and say how many."""
        batch = stream.batch(self._likely, commas=parent.path is not None)
        if batch is None:
            if self._list(stream, parent, offset):
                return 1
            line = stream.here()
            batch = Batch(stream.value(), line, self._likely)
        self._batch(batch, parent, offset)
        self.progress(f"Reading {self.file}: {len(self.records):,} objects")
        return len(batch.values)

    def _list(self, stream: JsonStream, parent: Parent, index: int) -> bool:
        """Read the next value if it has items, or is an array at the top of the file."""
        if parent.path is None and stream.peek() == b"[":
            self._items(stream, Parent((), ApiObject(), ended=True))
            return True
        line = stream.here()
        if (head := stream.enter_list()) is None:
            return False
        begun = Parent((*parent.path_to(index), "items"), _header(head + b"}"), ended=False)
        self._items(stream, begun)
        header = _header(text := stream.leave_list(head))
        if header.items:
            raise InputError("the key 'items' appears twice")
        ended = Parent(begun.path, header, ended=True)
        for number, item, item_line in begun.waiting or ():
            self._batch(Batch(item, known(item_line), self._likely), ended, number)
        if _is_one_page(text):
            if self._may_hold_audited(ended):
                self.missing.append(wrappers.ONE_PAGE)
            elif self.file and (lost := self._find(ended.kind, ended.api_version).lost):
                self.records.append(lost(f"{self.file}: {wrappers.ONE_PAGE}"))
        if header.kind and header.kind.endswith("List"):
            self.kinds[header.kind] += 1
        else:  # having items does not stop it from being a pod
            self._batch(Batch(text, line, self._likely), parent, index)
        return True

    def _may_hold_audited(self, parent: Parent) -> bool:
        return not parent.kind or self._find(parent.kind, parent.api_version).audited

    def _batch(self, batch: Batch, parent: Parent, offset: int) -> None:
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
                parent.waiting.add(offset + obj.index, obj.text(), batch.line(obj.index))
                continue
            obj.kind = header.kind or parent.kind
            obj.api_version = header.api_version or parent.api_version
            kind = self._find(obj.kind, obj.api_version)
            try:
                if kind.name and (header.api_version or parent.plain):
                    self._object(obj, kind, fields)
                else:
                    self._unusual(obj, kind, fields)
            except (InputError, UnicodeError, msgspec.DecodeError) as error:
                line = f"line {obj.locator()(())}: " if self.file else ""
                raise InputError(f"{line}{_describe(obj)}: {error}") from None

    def _nested(self, obj: _Object) -> bool:
        text, line = obj.text(), obj.batch.line(obj.index)
        return self._list(JsonStream([text], line), obj.parent, obj.offset + obj.index)

    def _unusual(self, obj: _Object, kind: Kind[Any], fields: Any) -> None:
        """Read the objects that it holds, and then what is left of it, if it is one itself."""
        if not self.file:
            self._object(obj, kind, fields)
            return
        contents = wrappers.inspect(
            obj.text(), obj.kind, obj.api_version, file=self.file, has_reader=bool(kind.name)
        )
        inside = contents.found
        if not (contents.is_object or kind.name):
            self.records += rbac.read_kindless(obj.text(), self.file)
            if shapes.is_from_terraform(obj.text()):
                self.records += terraform.read(obj.text(), self.file)
                self.audited = True
                # It has noted the resources that only resemble objects.
                inside = (own for own in contents.found if isinstance(own, Embedded))
        locate, held = None, []
        for found in inside:
            locate = locate or obj.locator()
            if isinstance(found, Embedded):
                self._embedded(found, locate)
                if not found.beside_settings:
                    held.append(found.path)
            else:
                self._unread(found, locate)
        obj.parent.plain = contents.is_object and bool(obj.parent.kind)
        if contents.is_object:
            if held:
                obj = _Holder(*structs.astuple(obj))
                obj.held = held
            self._object(obj, kind, fields)

    def _embedded(self, found: Embedded, locate: Locate) -> None:
        outer, before = self.wrapper, len(self.records)
        self.wrapper = partial(_line_under, locate, found.path)
        try:
            self.read(JsonStream([found.text]))
        except InputError as error:
            self.missing.append(str(error))
        finally:
            self.wrapper = outer
        # A deleted pod still ran where it ran. Anything else that is gone could pass for a guard.
        if found.deleted and not all(isinstance(record, Pod) for record in self.records[before:]):
            kind = _header(found.text).kind or "object"
            cause = f"a {kind} was deleted, and is judged as it last was: {SAVE_AGAIN}"
            self._unread(Unread(found.path, cause), locate)

    def _unread(self, found: Unread, locate: Locate) -> None:
        if found.cause not in self._causes:
            self._causes.add(found.cause)
            self.missing.append(f"line {locate(found.path)}: {found.cause}")

    def _object(self, obj: _Object, kind: Kind[Any], fields: Any) -> None:
        if obj.parent.path is None and obj.kind:
            self.kinds[obj.kind] += 1
        if not kind.audited:
            self._check_other(obj)
        if type(fields) is not kind.fields:
            self._likely = kind.fields
            try:
                fields = kind.decode(obj.text())
            except msgspec.ValidationError:
                if kind.audited:
                    raise
                fields = kind.fields()
        meta = fields.metadata or _NO_METADATA
        uid = str(meta.uid or "")
        key = uid or f"{self.file} {obj.kind} {meta.namespace}/{meta.name}"
        for record in kind.read(fields, obj):
            record.key, record.uid = key, uid
            if fields.metadata:
                if record.may_be_managed:
                    record.manager = manager_in(meta.labels, meta.annotations)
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
            listed = Parent(None, ApiObject(obj.api_version, obj.kind), ended=True)
            if self._may_hold_audited(listed):
                raise InputError("`items` is missing, or is not a list")
        elif obj.kind == "Status" and not group_of(obj.api_version):
            self.missing.append(f"it holds an error reply from the API server: {SAVE_AGAIN}")


def _origin(obj: _Object, record: Record) -> Origin:
    locate = obj.locator()
    lines = {intern(path): locate(steps(path)) for path in record.evidence_paths()}
    return Origin(obj.file, locate(()), lines)


def _line_under(locate: Locate, start: Path, path: Sequence[str | int]) -> int:
    return locate((*start, *path))


def _header(text: bytes) -> ApiObject:
    """The kind and version of any JSON value, even if they are not strings."""
    try:
        found = decoder(_Header).decode(text)
    except (msgspec.DecodeError, UnicodeError):
        return ApiObject()
    version, kind = (str(value) if value else None for value in (found.api_version, found.kind))
    return ApiObject(version, kind, items=found.items)


def _is_one_page(text: bytes) -> bool:
    try:
        metadata = decoder(_Paging).decode(text).metadata
    except (msgspec.DecodeError, UnicodeError):
        return False
    return bool(metadata and (metadata.next_page or metadata.python_next_page))


def _describe(obj: _Object) -> str:
    name = shapes.name_of(shapes.parts_of(obj.text()))
    return f"{obj.kind or 'object'} {name[:253]}".rstrip()

"""Finding the objects in a document, and keeping those that the rules can judge."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec
from msgspec import UNSET, Raw

from auditor.errors import InputError
from auditor.inventory.inventory import Entry
from auditor.kinds import node_groups, wire
from auditor.kinds.node import Node
from auditor.kinds.node_groups.definition import Definition
from auditor.kinds.pod import Pod
from auditor.kube.refs import Origin
from auditor.sources.documents import Document, json_documents
from auditor.sources.slim import Slimmer, group_of, is_audited
from auditor.text.yamltree import steps

Path = tuple[str | int, ...]
_ITEM = msgspec.json.Decoder(wire.Item)
_HEADER = msgspec.json.Decoder(wire.Header)
_HAS_TOLERATIONS = re.compile(rb'"tolerations"\s*:\s*\[\s*\{')


@dataclass
class Contents:
    """What one file, or one page from the API, turned out to hold."""

    file: str
    entries: list[Entry] = field(default_factory=list)
    template_sources: list[Definition] = field(default_factory=list)
    kinds: Counter[str] = field(default_factory=Counter)  # of its documents
    unaudited: set[str] = field(default_factory=set)  # other kinds that carry tolerations
    missing: list[str] = field(default_factory=list)  # signs that objects are missing


class ObjectReader:
    def __init__(self, slimmer: Slimmer, file: str) -> None:
        self.contents = Contents(file)
        self._slimmer = slimmer
        self._whole_file = Origin(file) if file else None

    def read(self, document: Document) -> None:
        for raw, path, kind, version in self._items(document):
            try:
                self._object(raw, document, path, kind, version)
            except (InputError, UnicodeError, msgspec.DecodeError) as error:
                line = f"line {document.locate(path)}: " if document.cheap_lines else ""
                raise InputError(f"{line}{_describe(raw, kind)}: {error}") from None
            except RecursionError:
                raise InputError("nested deeper than the limit for JSON") from None

    def _items(self, document: Document) -> Iterator[tuple[Raw, Path, str, str]]:
        """Each object with its path, and the kind and version that its list implies."""
        listing = document.listing
        if isinstance(listing, list):
            yield from ((raw, (index,), "", "") for index, raw in enumerate(listing))
            return
        if listing and listing.kind:
            self.contents.kinds[listing.kind] += 1
        if listing is None or listing.items is UNSET:
            yield Raw(document.raw), (), "", ""
            return
        kind, version = (listing.kind or "").removesuffix("List"), listing.api_version or ""
        if listing.metadata and listing.metadata.more and (not kind or is_audited(kind, version)):
            self.contents.missing.append("it is one page of a longer list")
        for index, raw in enumerate(listing.items or ()):
            yield raw, ("items", index), kind, version

    def _object(self, raw: Raw, document: Document, path: Path, kind: str, version: str) -> None:
        try:
            item = _ITEM.decode(raw)
        except msgspec.ValidationError:
            header = _header(raw)
            kind, version = str(header.kind or kind), str(header.api_version or version)
            if is_audited(kind, version):
                raise
            item = wire.Item()
        kind, version = item.kind or kind, item.api_version or version
        if is_audited(kind, version):
            if entry := self._slimmer.entry(kind, item):
                entry.record.origin = self._origin(entry, document, path)
                self.contents.entries.append(entry)
        elif not kind and item.metadata and item.metadata.name and item.spec:
            if _HAS_TOLERATIONS.search(raw) or item.spec.node_name or item.spec.template:
                raise InputError("it has no `kind`")
        elif kind:
            self._other(raw, document, path, kind, version)

    def _other(self, raw: Raw, document: Document, path: Path, kind: str, version: str) -> None:
        group = group_of(version)
        if (group, kind) in node_groups.KINDS:
            body, file = msgspec.json.decode(raw), self.contents.file
            source = Definition(group, kind, body, file, lambda at: document.locate((*path, *at)))
            self.contents.template_sources.append(source)
        elif kind.endswith("List") and (not kind[:-4] or is_audited(kind[:-4], version)):
            (inner,) = json_documents(bytes(raw))
            if not isinstance(inner.listing, wire.Listing) or inner.listing.items is UNSET:
                raise InputError("`items` is missing, or is not a list")
            locate = lambda at: document.locate((*path, *at))  # noqa: E731
            self.read(Document(raw, inner.listing, locate, document.cheap_lines))
        elif (group, kind) == ("", "Status"):
            self.contents.missing.append("it holds an error reply from the API server")
        elif _HAS_TOLERATIONS.search(raw):
            self.contents.unaudited.add(kind)

    def _origin(self, entry: Entry, document: Document, path: Path) -> Origin | None:
        record = entry.record
        if self._whole_file is None or (entry.stored and not document.cheap_lines):
            return self._whole_file
        lines = {at: document.locate((*path, *steps(at))) for at in _evidence_paths(record)}
        return Origin(self.contents.file, document.locate(path), lines)


def _evidence_paths(record: Pod | Node) -> list[str]:
    if isinstance(record, Node):
        entries, length = "spec.taints", len(record.taints)
        others = ["metadata.labels"]
    else:
        prefix = record.path_prefix
        entries, length = f"{prefix}spec.tolerations", len(record.placement.tolerations)
        others = [f"{prefix}spec.nodeName", f"{prefix}spec.nodeSelector"]
    return [entries, *others, *(f"{entries}[{index}]" for index in range(length))]


def _header(raw: Raw) -> wire.Header:
    try:
        return _HEADER.decode(raw)
    except (msgspec.DecodeError, UnicodeError):
        return wire.Header()


def _describe(raw: Raw, kind: str) -> str:
    name = re.search(rb'"name"\s*:\s*"([^"]{1,253})"', raw)
    label = f" {name[1].decode(errors='replace')}" if name else ""
    return f"{_header(raw).kind or kind or 'object'}{label}"

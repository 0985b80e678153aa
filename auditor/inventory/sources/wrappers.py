"""Whole objects inside something else: a watch event, a Table, or another tool's output."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
from msgspec import Raw

from auditor.inventory.inventory import SAVE_AGAIN
from auditor.inventory.kinds.kind import group_of
from auditor.inventory.sources import file_names, shapes
from auditor.inventory.sources.shapes import Parts, decoded, parts_of, word
from auditor.util import yamltree
from auditor.util.errors import InputError
from auditor.util.words import PLACEHOLDER

Path = tuple[str | int, ...]

ONE_PAGE = "it is one page of a longer list"
_FAILED = f"it holds the result of a command that failed: correct the cause, and {SAVE_AGAIN}"
_NO_KIND = f"an object has no `kind`, and was not read: add it, or {SAVE_AGAIN}"
_ENCRYPTED = "an encrypted object places pods: scan the output of `sops -d`, or --exclude it"

_PLACES_PODS = re.compile(rb'"(containers|tolerations|taints)"')
_OWN_KIND = re.compile(rb'\s*\{[^{\[]*?"kind"')
_MAY_HOLD_OBJECTS = re.compile(rb'[mM]etadata|"spec"|node_?[nN]ame|nodeRegistration|"(items|rows)"')
_MAY_HAVE_FAILED = re.compile(rb'(?i)"(rc|\w{3,8}code|exit_?status)"')
_QUOTING_KEY = re.compile(
    r"annotations|env|examples?|managedFields|openAPIV3Schema|(any)?[pP]attern"
    r"|patch(es)?([A-Z]\w*)?|lastApplied\w*"
)
_DATA = re.compile(r"(\s|#.*|---)*+([\[{]|- |[\w./-]+:\s)")
_DOCUMENT = re.compile(r'(\s|#.*|---)*+(\[\s*)?(\{\s*"|(- )?(apiVersion|kind|items|metadata):)')
_NAMES_A_KIND = re.compile(r"""\bkind["']?\s*:""")
_WATCH_TYPES = ("ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR")


@dataclass(frozen=True)
class Embedded:
    path: Path
    text: bytes
    deleted: bool = False
    beside_settings: bool = False  # in a string that holds more than objects


@dataclass(frozen=True)
class Unread:
    path: Path
    cause: str  # with a next step


Found = Embedded | Unread


@dataclass(frozen=True)
class Contents:
    is_object: bool  # whether the value itself is for its kind to read
    found: Iterable[Found] = ()


_PLAIN, _BYSTANDER = Contents(True), Contents(False)


@dataclass(frozen=True)
class _Place:
    path: Path = ()
    name: str = ""  # of the nearest object around it, for one that has none of its own
    namespace: str = ""
    in_object: bool = False  # where pod templates are that kind's to judge
    deleted: bool = False
    beside_settings: bool = False

    def at(self, step: str | int) -> "_Place":
        return replace(self, path=(*self.path, step))


def inspect(text: bytes, kind: str, api_version: str, *, file: str, has_reader: bool) -> Contents:
    """Look at a document, or a list's item, that is not plainly an object of a known kind."""
    if shapes.only_quotes(kind, api_version):
        return _PLAIN
    group = group_of(api_version)
    if not has_reader and (problem := shapes.type_problem(kind, group)):
        if api_version or "spec" in parts_of(text):
            return _unread(problem)
    elif kind == "PartialObjectMetadata":
        return _unread(f"it holds only the objects' metadata: {SAVE_AGAIN}")
    elif kind == "Table" and group in ("meta.k8s.io", ""):
        return Contents(False, _table(parts_of(text)))
    elif kind.startswith("ENC["):  # SOPS, which leaves the keys readable
        return _unread(_ENCRYPTED) if _PLACES_PODS.search(text) else _BYSTANDER
    elif kind and api_version and not has_reader and _is_flat(text):
        return _PLAIN
    parts = parts_of(text)
    named = shapes.name_of(parts)
    if not kind or not (api_version or named or "spec" in parts or kind.endswith("List")):
        if file_names.is_values(file):
            return _BYSTANDER
        return Contents(False, _untyped(Raw(text), parts, _Place()))
    if "api_version" in parts or (has_reader and shapes.is_snake_case(parts)):
        converted = {"kind": kind} | shapes.camel_case(msgspec.json.decode(text))
        return Contents(False, [Embedded((), msgspec.json.encode(converted))])
    if has_reader:
        return _PLAIN
    place = _Place((), named, shapes.namespace_of(parts), in_object=True)
    body = {key: part for key, part in parts.items() if key not in ("metadata", "status")}
    return Contents(True, _fields(body if named else parts, place))


def without(text: bytes, paths: Sequence[Path]) -> bytes:
    """The JSON with null at these paths, or in place of a string that one leads into."""
    below: dict[str | int, list[Path]] = defaultdict(list)
    for path in filter(None, paths):
        below[path[0]].append(path[1:])
    parts: Any = parts_of(text) or decoded(text, list[Raw])
    if not (parts and all(paths)):
        return b"null"
    for step, rest in below.items():
        parts[step] = Raw(without(bytes(parts[step]), rest))
    return msgspec.json.encode(parts)


def _is_flat(text: bytes) -> bool:
    """Whether an object shows at a glance that it holds no other, as most Services do."""
    if b"ontainers" in text or b"/hostname" in text:  # a pod or a node, perhaps without its kind
        return False
    return text.count(b"kind") <= bool(_OWN_KIND.match(text))


def _unread(cause: str) -> Contents:
    return Contents(False, [Unread((), cause)])


def _table(parts: Parts) -> Iterator[Found]:
    if word(parts_of(parts.get("metadata")), "continue"):
        yield Unread((), ONE_PAGE)
    for index, row in enumerate(decoded(parts.get("rows"), list[Raw]) or ()):
        if parts_of(held := parts_of(row).get("object")):
            yield Embedded(("rows", index, "object"), bytes(held or b""))
        else:
            yield Unread(("rows", index), f"it is a Table without whole objects: {SAVE_AGAIN}")


def _search(text: Raw, place: _Place) -> Iterator[Found]:
    if not (
        _MAY_HOLD_OBJECTS.search(text) or (not place.in_object and _MAY_HAVE_FAILED.search(text))
    ):
        return
    parts = parts_of(text)
    if shapes.is_object(parts):
        completed = _completed(text, parts, place)
        yield Embedded(place.path, completed, place.deleted, place.beside_settings)
    elif not shapes.only_quotes(word(parts, "kind"), shapes.version_of(parts)):
        yield from _untyped(text, parts, place)


def _untyped(text: Raw, parts: Parts, place: _Place) -> Iterator[Found]:
    if not parts:
        in_lines = [] if place.in_object else list(_in_lines(text, place))
        yield from in_lines
        if any(isinstance(line, Embedded) for line in in_lines):
            return
        for index, item in enumerate(decoded(text, list[Raw]) or ()):
            yield from _search(item, place.at(index))
        yield from _in_text(decoded(text, str) or "", place)
    elif (event := word(parts, "type")) in _WATCH_TYPES and "object" in parts:
        if event == "ERROR":
            yield Unread(place.path, f"the watch failed, so events are missing: {SAVE_AGAIN}")
        elif event != "BOOKMARK":
            yield Embedded((*place.path, "object"), bytes(parts["object"]), event == "DELETED")
    elif _lost_its_kind(parts, place):
        yield Unread(place.path, _NO_KIND)
    elif not shapes.is_notebook_or_log(parts):
        if not place.in_object and shapes.is_failed_command(parts):
            yield Unread(place.path, _FAILED)
        yield from _fields(_without_copies(parts), place)


def _without_copies(parts: Parts) -> Parts:
    """Ansible gives `stdout` a second time, as `stdout_lines`."""
    copies = {f"{key}_lines" for key in parts if f"{key}_lines" in parts and word(parts, key)}
    return {key: part for key, part in parts.items() if key not in copies}


def _in_lines(text: Raw, place: _Place) -> Iterator[Found]:
    """A file that was split into a list of its lines."""
    lines = [line.removesuffix("\n") for line in decoded(text, list[str]) or ()]
    if len(lines) > 1 and not any("\n" in line for line in lines):
        yield from _in_text("\n".join(lines), place)


def _lost_its_kind(parts: Parts, place: _Place) -> bool:
    if place.in_object and not shapes.is_more_than_a_template(parts):
        return False
    key = place.path[-1] if place.path else 0
    is_field = isinstance(key, str) and key not in ("object", shapes.name_of(parts))
    return shapes.lost_its_kind(parts, stands_alone=not is_field)


def _fields(parts: Parts, place: _Place) -> Iterator[Found]:
    if "operation" in parts:  # an admission request
        place = replace(place, namespace=word(parts, "namespace") or place.namespace)
    for key, part in parts.items():
        if key == "oldObject":
            if not parts_of(parts.get("object")):
                yield from _search(part, replace(place.at(key), deleted=True))
        elif not _QUOTING_KEY.fullmatch(key):
            yield from _search(part, place.at(key))
        elif not place.in_object:  # it may be a map by name or by namespace
            yield from (found for found in _search(part, place.at(key)) if _is_called(found, key))


def _is_called(found: Found, key: str) -> bool:
    parts = parts_of(found.text) if isinstance(found, Embedded) else {}
    return key in (shapes.name_of(parts), shapes.namespace_of(parts))


def _in_text(text: str, place: _Place) -> Iterator[Found]:
    """A string that is a whole file, as a command's output is. A script that holds one is not."""
    if not (_DATA.match(text) and (_NAMES_A_KIND.search(text) or "metadata" in text)):
        return
    try:
        documents: list[Any] = list(yamltree.documents(text.encode()))
    except InputError:
        documents = _json_lines(text)
        is_file = _DOCUMENT.match(text) and _NAMES_A_KIND.search(text)
        if is_file and not (documents or PLACEHOLDER.search(text)):
            yield Unread(
                place.path,
                "a string holds objects that cannot be parsed: save them to a file of their "
                "own, and scan that",
            )
    texts = [Raw(msgspec.json.encode(document)) for document in documents]
    if not all(shapes.is_object(parts_of(text)) for text in texts):
        place = replace(place, beside_settings=True)
    for index, encoded in enumerate(texts):
        yield from _search(encoded, place.at(index))


def _json_lines(text: str) -> list[Any]:
    try:
        return msgspec.json.Decoder().decode_lines(text)
    except msgspec.DecodeError:
        return []


def _completed(text: Raw, parts: Parts, place: _Place) -> bytes:
    """With the name and namespace that it would get from the object around it."""
    lacking = {}
    if "spec" in parts and not shapes.name_of(parts):
        lacking["name"] = place.name or "unnamed"
    if place.namespace and not shapes.namespace_of(parts):
        lacking["namespace"] = place.namespace
    if not lacking:
        return bytes(text)
    return msgspec.json.encode(
        {**parts, "metadata": {**parts_of(parts.get("metadata")), **lacking}}
    )

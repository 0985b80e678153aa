"""An object that describes future nodes, and forgiving ways to look into it."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any, ClassVar, Self

import msgspec
from msgspec import structs

from auditor.inventory.kinds import fields
from auditor.inventory.kinds.kind import (
    ApiObject,
    Context,
    Defaults,
    Kind,
    Listing,
    Locate,
    Metadata,
    Record,
)
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.kube.names import CONTROL_PLANE
from auditor.kube.refs import Origin, Ref
from auditor.kube.taints import Taint
from auditor.util.words import PLACEHOLDER
from auditor.util.yamltree import steps


class Unresolved(Exception):
    """A part of a template whose value cannot be told from the file."""


def _shown(value: Any) -> str:
    """A value may be a script with secrets, so only the name of a variable is given."""
    if not isinstance(value, str):
        return "a value of another type"
    variable = re.search(r"\$\{\w+", value)
    return f"{variable[0]}}}" if variable else "a template" if PLACEHOLDER.search(value) else "text"


class Definition(Record):
    """It is kept whole until all input is read, since it may refer to others."""

    group: str
    kind: str
    body: Any
    file: str
    locate: Locate
    read: "Reader"
    default_namespace: str

    incidental: ClassVar[tuple[str, ...]] = (*Record.incidental, "locate")

    @classmethod
    def resolve(cls, records: list[Self]) -> Iterator[NodeTemplate]:
        others = Definitions(records)
        for record in records:
            try:
                templates = list(record.read(record, others))
            except Unresolved as error:
                unknown = str(error)
                templates = [
                    NodeTemplate(record.ref, record.ref.name, "spec", {}, (), unknown=unknown)
                ]
            for template in templates:
                yield structs.replace(
                    template, key=record.key, uid=record.uid, manager=record.manager
                )

    @property
    def name(self) -> str:
        return str(self.ref)

    @property
    def ref(self) -> Ref:
        name = self.text("metadata.name") or PurePosixPath(self.file).name
        namespaced = self.group.endswith(("cluster.x-k8s.io", "machine.openshift.io"))
        namespace = self.text("metadata.namespace") or self.default_namespace
        return Ref(self.group, self.kind, namespace if namespaced else "", name)

    def get(self, path: str) -> Any:
        """The value at the path, or None. A placeholder on the way there is Unresolved."""
        value = self.body
        for step in steps(path):
            if isinstance(value, str) and PLACEHOLDER.search(value):
                raise Unresolved(f"{path} depends on {_shown(value)}")
            if isinstance(step, int):
                value = value[step] if isinstance(value, list) and step < len(value) else None
            else:
                value = value.get(step) if isinstance(value, dict) else None
        return value

    def text(self, path: str) -> str:
        try:
            return fields.text(self.get(path))
        except Unresolved:
            return ""

    def each(self, path: str) -> Iterator[str]:
        """The path of each item in a list."""
        items = self.get(path)
        if not isinstance(items, list | None):
            raise Unresolved(f"{path} is {_shown(items)}, not a list")
        return (f"{path}[{index}]" for index in range(len(items or ())))

    def texts(self, path: str) -> tuple[str, ...]:
        return tuple(map(self.text, self.each(path)))

    def named(self, path: str, name: str) -> str:
        """The path of the value of the last `{name, value}` item with this name, or ''."""
        found = [item for item in self.each(path) if self.get(f"{item}.name") == name]
        return f"{found[-1]}.value" if found else ""

    def labels(self, path: str) -> dict[str, str]:
        value = self.get(path)
        if not isinstance(value, dict | None):
            raise Unresolved(f"{path} is {_shown(value)}, not a mapping")
        return fields.labels(value)

    def taints(self, path: str) -> tuple[Taint, ...]:
        entries = [self.get(item) for item in self.each(path)]
        if not all(isinstance(entry, dict) for entry in entries):
            raise Unresolved(f"{path} has an entry that is not a mapping")
        return tuple(map(fields.taint, entries))

    def template(
        self, group: str, path: str, build: Callable[[NodeTemplate], None]
    ) -> NodeTemplate:
        """A template that `build` fills in as far as the file allows."""
        template = NodeTemplate(self.ref, group, path, {}, ())
        try:
            build(template)
        except Unresolved as error:
            template.unknown = str(error)
        marked = any(taint.key == CONTROL_PLANE and taint.hard for taint in template.taints)
        if template.control_plane and template.uncertain and not marked:
            template.unknown = template.uncertain[0].why
        for taint in template.taints:
            if PLACEHOLDER.search(str(taint)):
                template.unknown = f"its taints depend on {_shown(str(taint))}"
        if self.origin and self.origin.file != self.file:  # a chart rendered it
            return structs.replace(template, origin=self.origin)
        if self.file:
            line = self.locate(steps(template.path))
            origin = structs.replace(self.origin or Origin(self.file), line=line)
            return structs.replace(template, origin=origin)
        return template


class Definitions:
    """All that the input has, for following references."""

    def __init__(self, definitions: Iterable[Definition]) -> None:
        self._all = list(definitions)
        self._indexes: dict[Callable[[Definition], object], dict[object, list[Definition]]] = {}

    def where(self, key: Callable[[Definition], object], value: object) -> list[Definition]:
        if key not in self._indexes:
            index = self._indexes[key] = {}
            for definition in self._all:
                index.setdefault(key(definition), []).append(definition)
        return self._indexes[key].get(value, [])


Reader = Callable[[Definition, Definitions], Iterable[NodeTemplate]]


class _Metadata(Metadata):
    name: Any = None  # these files are often not checked by any API server
    namespace: Any = None


class _Object(ApiObject):
    metadata: _Metadata | None = None


def node_group_kind(
    group: str, name: str, reader: Reader, listing: Listing | None = None, *, audited: bool = True
) -> Kind[_Object]:
    def read(_: _Object, context: Context) -> list[Definition]:
        body = msgspec.json.decode(context.text())
        namespace = context.shared(Defaults).namespace
        return [Definition(group, name, body, context.file, context.locator(), reader, namespace)]

    return Kind(group, name, _Object, read, listing, audited)

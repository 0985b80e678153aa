"""What a kind's module provides: the fields to decode, its record, and how to list it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

from msgspec import Raw, Struct, ValidationError, json

from auditor.kube.refs import Origin
from auditor.util.errors import InputError

NULL = Raw(b"null")
Locate = Callable[[Sequence[str | int]], int]  # the line of the deepest part of a path that exists


class Fields(Struct, rename="camel", gc=False):
    """A part of the API's JSON. Only the fields that a subclass names are decoded."""


class Metadata(Fields):
    name: str | None = None
    generate_name: str | None = None
    namespace: str | None = None
    uid: str | int | None = None
    resource_version: str | int | None = None
    labels: Raw = NULL
    annotations: Raw = NULL

    def required_name(self) -> str:
        if name := self.name or self.generate_name:
            return name
        raise InputError("it has no metadata.name")


class ApiObject(Fields):
    """What is decoded of every object. A kind adds its own fields, each with a default."""

    api_version: str | None = None
    kind: str | None = None
    metadata: Metadata | None = None
    items: Raw = Raw()  # only a list has any


class Record(Struct, kw_only=True, gc=False):
    """What is kept of an object. The reader fills in these fields."""

    # Names its object in an inventory: the uid, or for a manifest its file, kind and name.
    key: str = ""
    uid: str = ""
    resource_version: int = 0  # 0 if it has none that can be compared
    origin: Origin | None = None
    manager: str = ""  # the release or application that deploys it

    # Two copies of a stored object may differ in these, and still count as one.
    incidental: ClassVar[tuple[str, ...]] = ("origin", "resource_version", "manager")

    @property
    def from_cluster(self) -> bool:
        """Whether it is not a manifest, so that nobody will edit its file."""
        return bool(self.uid)

    @property
    def may_be_managed(self) -> bool:
        return True

    def evidence_paths(self) -> Iterable[str]:
        """The paths in its object that a finding can point at."""
        return ()

    @classmethod
    def resolve(cls, records: list[Self]) -> Iterable["Record"]:
        """What the inventory keeps of these, once all input is read."""
        return records


T = TypeVar("T")
F = TypeVar("F", bound=ApiObject)


@dataclass
class Defaults:
    """What a manifest leaves to whoever applies it. Get it with `Context.shared`."""

    given_namespace: str | None = None

    @property
    def namespace(self) -> str:
        return self.given_namespace or "default"


class Context(Protocol):
    """What a kind can ask about the object that it is reading."""

    kind: str  # its own, or the one that its list implies
    api_version: str

    @property
    def file(self) -> str:
        """'' for a live cluster."""

    def text(self) -> bytes:
        """All of its JSON, which no record may keep."""

    def locator(self) -> Locate: ...

    def shared(self, factory: Callable[[], T]) -> T:
        """The one result of `factory` for this inventory: a place for caches."""

    def embedded(self, text: bytes | Raw) -> list[Record]:
        """The records of an object that this one holds."""


@dataclass(frozen=True)
class Unlisted:
    """The note for resources that could not be listed. Those that share one are named together."""

    code: str
    forbidden: str  # the message, in which {resources} is filled in
    not_served: str = ""  # by default, a server without the resource has none of its objects
    unjudged: str | None = None  # as in a Note
    if_node_label: str = ""  # no note unless a node has this label
    label_has_name: bool = False  # its value is the name of the object that made the node


@dataclass(frozen=True, eq=False)
class Listing:
    api_version: str
    resource: str
    unlisted: Unlisted | None  # None if it is required: without it the scan is incomplete
    older: tuple[str, ...] = ()  # API versions to try where the server lacks that one

    def path(self, api_version: str) -> str:
        return f"/{'apis' if '/' in api_version else 'api'}/{api_version}/{self.resource}"


@dataclass(frozen=True)
class Kind(Generic[F]):
    group: str
    name: str
    fields: type[F]
    read: Callable[[F, Context], Iterable[Record]]
    listing: Listing | None = None  # None if only files hold it
    audited: bool = True  # whether losing such an object from a file could hide a finding
    # For a kind that matters only to some configs: a record that says why some of it was lost.
    lost: Callable[[str], Record] | None = None
    looser_fields: type[F] | None = None  # for an object that does not fit `fields`

    def decode(self, text: bytes | Raw) -> F:
        try:
            return json.decode(text, type=self.fields)
        except (ValidationError, UnicodeDecodeError):
            if self.looser_fields is None:
                raise
            return json.decode(text, type=self.looser_fields)

    def matches(self, group: str, name: str) -> bool:
        """Groups without a dot are Kubernetes' own, and kinds have moved between them."""
        same_group = group == self.group if "." in self.group else "." not in group
        return same_group and name == self.name


Kinds = Sequence[Kind[Any]]


def group_of(api_version: str) -> str:
    group = api_version.rpartition("/")[0]
    return "apps" if group == "extensions" else group

"""An object that is deployed, with the files that may have written it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from auditor.inventory.kinds import fields
from auditor.inventory.kinds.kind import group_of
from auditor.inventory.sources.deployed.repository import File, NotRendered

Json = dict[str, Any]


def get(value: Any, path: str) -> Any:
    """None if a step of the dotted path is missing, or is no mapping."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: Any, path: str) -> str:
    return fields.text(get(value, path))


def mapping(value: Any, path: str) -> Json:
    found = get(value, path)
    return found if isinstance(found, dict) else {}


def items(value: Any, path: str) -> list[Any]:
    found = get(value, path)
    if not isinstance(found, list | None):
        raise NotRendered(f"its {path} is not a list")
    return found or []


def merged(base: Any, over: Any) -> Any:
    """Mappings are merged, and anything else is replaced."""
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: merged(base.get(key), value) for key, value in over.items()}


def objects_in(documents: Iterable[Any]) -> Iterator[Json]:
    for document in documents:
        if text(document, "kind").endswith("List") and isinstance(document.get("items"), list):
            yield from objects_in(document["items"])
        elif text(document, "kind"):
            yield document


class Writer(NamedTuple):
    """A file that may give objects their tolerations: a manifest, a patch, or values."""

    file: File
    target: Any = None  # the kind and name that a patch is for, if it does not say so itself


@dataclass(frozen=True, eq=False)
class Deployed:
    body: Json
    file: File | None = None  # its manifest or its template
    writers: tuple[Writer, ...] = ()  # the last to be applied comes first
    default_namespace: str = ""
    inputs: tuple["Deployed", ...] = ()  # what deploys it, and the ConfigMaps with its values
    is_templated: bool = False  # its file is a chart's template

    @property
    def kind(self) -> str:
        return text(self.body, "kind")

    @property
    def group(self) -> str:
        return group_of(text(self.body, "apiVersion"))

    @property
    def name(self) -> str:
        return text(self.body, "metadata.name")

    @property
    def namespace(self) -> str:
        return text(self.body, "metadata.namespace") or self.default_namespace

    @property
    def spec(self) -> Json:
        return mapping(self.body, "spec")

    @property
    def revision(self) -> str:
        """That of the Git repository from which it was fetched, or ''."""
        source = self.file.repository.fetched if self.file else None
        return source[1] if source else ""

    def lineage(self) -> Iterator["Deployed"]:
        yield self
        for source in self.inputs:
            yield from source.lineage()

    @property
    def folder(self) -> File:
        """That of its own file, or else of the file that deploys it."""
        return next(source.file.parent for source in self.lineage() if source.file)

    def document(self) -> Json | None:
        """What it was made from, in its file. An overlay may have lengthened its name."""
        try:
            documents = self.file.documents() if self.file and not self.is_templated else ()
        except NotRendered:
            return None
        return max(
            (
                found
                for found in objects_in(documents)
                if found["kind"] == self.kind and text(found, "metadata.name") in self.name
            ),
            key=lambda found: (
                len(text(found, "metadata.name")),
                text(found, "metadata.namespace") == self.namespace,
            ),
            default=None,
        )

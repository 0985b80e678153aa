"""Finding pod templates, and bare parts of pod specs, anywhere in an object."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from auditor.errors import InputError
from auditor.kinds.from_yaml import yaml_documents
from auditor.kinds.kind import Locate
from auditor.kube.resources import is_extended_resource
from auditor.text.yamltree import BLOCK, line_of

Step = str | int
_TOLERATIONS = re.compile(r"\w*[tT]olerations")
_PATCHES_TOLERATIONS = re.compile(r"/\w*[tT]olerations(/(-|\d+))?")
_YAML_WITH_TOLERATIONS = re.compile(r"""[tT]olerations(["']?\s*:|(/(-|\d+))?["']?\s*(,|$))""", re.M)
# Below these, a `tolerations` key is a pattern to match or a record of the past.
_PASSED_OVER = frozenset({"status", "annotations", "managedFields", "validate", "preconditions"})


@dataclass(frozen=True)
class Place:
    path: str
    steps: tuple[Step, ...]
    locate: Locate
    in_text: bool = False  # inside YAML that the object holds as a string

    def at(self, step: Step) -> "Place":
        path = f"{self.path}[{step}]" if isinstance(step, int) else f"{self.path}.{step}"
        return replace(self, path=path.lstrip("."), steps=(*self.steps, step))

    def line(self, *below: Step) -> int:
        return self.locate((*self.steps, *below))


@dataclass(frozen=True)
class Part:
    """A pod spec, or a map with something that would go into one."""

    spec: dict[str, Any]
    place: Place
    tolerations: Any
    tolerations_place: Place
    template: dict[str, Any] | None = None  # the map with `metadata` and `spec`, if it is whole


@dataclass(frozen=True)
class Unreadable:
    """Text that mentions tolerations, and is not YAML."""

    place: Place


def parts(value: Any, place: Place, *, templates: bool) -> Iterator[Part | Unreadable]:
    """Without `templates`, even what looks like a whole template is only a part."""
    if isinstance(value, dict):
        yield from _in_map(value, place, templates)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from parts(item, place.at(index), templates=templates)
    elif isinstance(value, str) and _YAML_WITH_TOLERATIONS.search(value) and ":" in value:
        documents = _parsed(value, place)
        if documents is None:
            yield Unreadable(place)
        for document, inside in documents or ():
            if not isinstance(document, str):
                yield from parts(document, inside, templates=False)


def _in_map(value: dict[str, Any], place: Place, templates: bool) -> Iterator[Part | Unreadable]:
    nested = bool(place.steps) and not place.in_text
    spec = value.get("spec")
    if nested and templates and isinstance(spec, dict) and isinstance(spec.get("containers"), list):
        inside = place.at("spec")
        yield Part(spec, inside, spec.get("tolerations"), inside.at("tolerations"), value)
        return
    keys = [key for key in value if _TOLERATIONS.fullmatch(key) and value[key]]
    for key in keys:
        held, inside = value[key], place.at(key)
        if isinstance(held, str) and (documents := _parsed(held, inside)):
            held, inside = documents[0]
        if not isinstance(held, bool):
            yield Part(value, place, held, inside)
    if not keys and (value.get("runtimeClassName") or _asks_for_devices(value)):
        yield Part(value, place, None, place.at("tolerations"))
    target = value.get("path")
    if isinstance(target, str) and value.get("value") and value.get("op") in ("add", "replace"):
        held = value["value"]  # a JSON patch, of the list or of one entry
        if any(found.end() == len(target) for found in _PATCHES_TOLERATIONS.finditer(target)):
            yield Part({}, place, [held] if isinstance(held, dict) else held, place.at("value"))
    for key, item in value.items():
        if key not in keys and key not in _PASSED_OVER:
            yield from parts(item, place.at(key), templates=templates)


def _asks_for_devices(value: dict[str, Any]) -> bool:
    resources = value.get("resources")
    amounts = map(resources.get, ("requests", "limits")) if isinstance(resources, dict) else ()
    return any(isinstance(each, dict) and any(map(is_extended_resource, each)) for each in amounts)


def _parsed(text: str, place: Place) -> list[tuple[Any, Place]] | None:
    try:
        documents = list(yaml_documents(text.encode()))
    except InputError:
        return None
    # Only a | block keeps its lines. Other text is pointed at by its key.
    line, last = place.line(), place.steps[-1] if place.steps else ""
    first = place.locate((*place.steps[:-1], f"{last}{BLOCK}"))
    shift: Callable[[int], int] = (lambda n: first + n - 1) if first > line else lambda _: line
    return [
        (each, Place(place.path, (), partial(_shifted, shift, each), in_text=True))
        for each in documents
    ]


def _shifted(shift: Callable[[int], int], document: Any, steps: Any) -> int:
    return shift(line_of(document, steps))

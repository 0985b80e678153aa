"""Finding pod templates, and bare parts of pod specs, anywhere in an object."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from auditor.inventory.kinds import held_text, other_forms
from auditor.inventory.kinds.kind import Locate
from auditor.kube.resources import is_extended_resource
from auditor.util.yamltree import BLOCK, line_of

Step = str | int
_TOLERATIONS = re.compile(r"\w*[tT]olerations")
_WORTH_PARSING = re.compile(r"[tT]oleration|TOLERATION|nodeName")
_NAMESPACE_KEYS = ("namespace", "targetNamespace", "releaseNamespace", "namespaceOverride")
_NAMESPACE_IN_TEXT = re.compile(rf"\b({'|'.join(_NAMESPACE_KEYS)})\W?:")
_LABELS = ("labels", "matchLabels", "nodeSelector", "podLabels")
_OF_A_POD = frozenset({"containers", "tolerations", "nodeSelector", "affinity", "podTemplate"})
# Below these, a `tolerations` key is a pattern to match or a record of the past.
_PASSED_OVER = frozenset(
    {"status", "annotations", "managedFields", "validate", "preconditions", "openAPIV3Schema"}
)


@dataclass(frozen=True)
class Place:
    path: str
    steps: tuple[Step, ...]
    locate: Locate
    in_text: bool = False  # inside YAML that the object holds as a string
    namespaces: tuple[
        str, ...
    ] = ()  # those that keys beside it or above it name; '' for an unknown one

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
    """Tolerations that a template decides, or that are set in another form than a list."""

    place: Place
    templated: bool = False


@dataclass(frozen=True)
class NodeName:
    """A nodeName outside a whole pod template."""

    place: Place
    value: str  # '' if it comes from elsewhere
    in_pod: bool  # whether it stands among the fields of a pod, or is patched into one


Found = Part | Unreadable | NodeName


def parts(value: Any, place: Place, *, templates: bool) -> Iterator[Found]:
    """Without `templates`, even what looks like a whole template is only a part."""
    if isinstance(value, dict):
        yield from _in_map(value, _with_namespaces(value, place), templates)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from parts(item, place.at(index), templates=templates)
    elif isinstance(value, str) and _WORTH_PARSING.search(value):
        yield from _in_text(value, place)


def _in_text(text: str, place: Place) -> Iterator[Found]:
    held = held_text.parse(text)
    found: list[Found] = [Unreadable(place, templated=True)] if held and held.doubtful else []
    if held and not held.whole and _NAMESPACE_IN_TEXT.search(text):
        place = replace(place, namespaces=(*place.namespaces, ""))
    data = [pair for pair in _placed(held, place) if isinstance(pair[0], dict | list)]
    for document, inside in data:
        found += parts(document, inside, templates=False)
    if not (found or (held and held.whole and data)) and other_forms.in_text(text):
        found.append(Unreadable(place))
    yield from found


def _in_map(value: dict[str, Any], place: Place, templates: bool) -> Iterator[Found]:
    nested = bool(place.steps) and not place.in_text
    spec = value.get("spec")
    if nested and templates and isinstance(spec, dict) and isinstance(spec.get("containers"), list):
        inside = place.at("spec")
        yield Part(spec, inside, spec.get("tolerations"), inside.at("tolerations"), value)
        if other_forms.in_containers(spec["containers"]):
            yield Unreadable(inside.at("containers"))
        return
    keys = [key for key in value if _TOLERATIONS.fullmatch(key) and value[key]]
    for key in keys:
        yield from _list(value, key, place)
    if not keys and (value.get("runtimeClassName") or _asks_for_devices(value)):
        yield Part(value, place, None, place.at("tolerations"))
    if other_forms.is_whole_patch(value):
        held = value["value"]
        yield Part({}, place, [held] if isinstance(held, dict) else held, place.at("value"))
    elif other_forms.in_map(value):
        yield Unreadable(place)
    yield from _node_name(value, place)
    labels = bool(place.steps) and place.steps[-1] in _LABELS
    for key, item in value.items():
        if key not in keys and key not in _PASSED_OVER:
            below = list(parts(item, place.at(key), templates=templates))
            yield from below
            if not (below or labels) and other_forms.is_setting(key, item):
                yield Unreadable(place.at(key))


def _list(value: dict[str, Any], key: str, place: Place) -> Iterator[Found]:
    listed, inside = value[key], place.at(key)
    if isinstance(listed, str) and (held := held_text.parse(listed)) and held.documents:
        if held.templated:
            yield Unreadable(inside, templated=True)
        listed, inside = _placed(held, inside)[0]
    if not isinstance(listed, bool):
        yield Part(value, place, listed, inside)


def _node_name(value: dict[str, Any], place: Place) -> Iterator[NodeName]:
    if (name := value.get("nodeName")) and isinstance(name, str):
        in_pod = not _OF_A_POD.isdisjoint((*value, *place.steps))
        yield NodeName(place.at("nodeName"), name, in_pod)
    elif value.get("op") in ("add", "replace") and str(value.get("path")).endswith("spec/nodeName"):
        if (name := value.get("value")) or "valueFrom" in value:
            yield NodeName(place, name if isinstance(name, str) else "", in_pod=True)
    elif any(path.endswith("spec.nodeName") for path in other_forms.field_paths(value)):
        yield NodeName(place, "", in_pod=True)


def _with_namespaces(value: dict[str, Any], place: Place) -> Place:
    named = [value.get(key) for key in _NAMESPACE_KEYS]
    if (place.steps or place.in_text) and isinstance(metadata := value.get("metadata"), dict):
        named.append(metadata.get("namespace"))
    names = [name for name in named if name and isinstance(name, str)]
    return replace(place, namespaces=(*place.namespaces, *names)) if names else place


def _asks_for_devices(value: dict[str, Any]) -> bool:
    resources = value.get("resources")
    amounts = map(resources.get, ("requests", "limits")) if isinstance(resources, dict) else ()
    return any(
        isinstance(amount, dict) and any(map(is_extended_resource, amount)) for amount in amounts
    )


def _placed(held: held_text.HeldText | None, place: Place) -> list[tuple[Any, Place]]:
    # Only a | block keeps its lines. Other text is pointed at by its key.
    line, last = place.line(), place.steps[-1] if place.steps else ""
    first = place.locate((*place.steps[:-1], f"{last}{BLOCK}"))
    shift: Callable[[int], int] = (lambda n: first + n - 1) if first > line else lambda _: line
    return [
        (
            document,
            replace(place, steps=(), locate=partial(_shifted, shift, document), in_text=True),
        )
        for document in (held.documents if held else ())
    ]


def _shifted(shift: Callable[[int], int], document: Any, steps: Any) -> int:
    return shift(line_of(document, steps))

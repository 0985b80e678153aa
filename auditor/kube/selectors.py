"""Label selectors and node selector terms."""

import re
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from auditor.kube import names
from auditor.util.errors import InputError

_OPPOSITE = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}


def _integer(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,19}", text) else None


class Requirement(Struct, frozen=True, cache_hash=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        values = f" ({', '.join(self.values)})" if self.values else ""
        return f"{self.key} {self.operator}{values}"

    def holds(self, value: str | None) -> bool:
        """Whether a label with this value, or None for no label, meets the requirement."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and len(self.values) == 1:
                have, bound = _integer(value), _integer(self.values[0])
                if have is not None and bound is not None:
                    return have > bound if self.operator == "Gt" else have < bound
        return False

    def negated(self) -> "Requirement":
        return Requirement(self.key, _OPPOSITE[self.operator], self.values)

    def to_json(self) -> dict[str, object]:
        values = {"values": list(self.values)} if self.values else {}
        return {"key": self.key, "operator": self.operator, **values}


Selector = tuple[Requirement, ...]


class Term(Struct, frozen=True, cache_hash=True):
    """One alternative of a required node affinity."""

    labels: Selector = ()
    fields: Selector = ()

    def to_json(self) -> dict[str, object]:
        parts = {"matchExpressions": self.labels, "matchFields": self.fields}
        return {
            key: [requirement.to_json() for requirement in part]
            for key, part in parts.items()
            if part
        }


def is_satisfiable(selector: Selector) -> bool:
    """For a label selector: whether any labels at all could meet it."""
    values = [None, "<other>", *(value for requirement in selector for value in requirement.values)]
    return all(
        any(
            all(requirement.holds(value) for requirement in selector if requirement.key == key)
            for value in values
        )
        for key in {requirement.key for requirement in selector}
    )


def selects(selector: Iterable[Requirement], labels: Mapping[str, str]) -> bool:
    return all(requirement.holds(labels.get(requirement.key)) for requirement in selector)


def values_to_try(selector: Selector) -> list[str | None]:
    """If any value of a label, or its absence, meets all these requirements, one of these does."""
    named = [value for requirement in selector for value in requirement.values]
    numbers = [number for number in map(_integer, named) if number is not None]
    beside = [str(near) for number in numbers for near in (number + 1, number - 1) if near >= 0]
    unnamed = "any"
    while unnamed in named:
        unnamed += "-other"
    return [*named, unnamed, *beside, None]


def from_labels(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


def split(selector: Selector) -> tuple[dict[str, str], Selector]:
    """The requirements that plain labels can express, and the rest."""
    labels: dict[str, str] = {}
    rest = []
    for requirement in selector:
        if (
            requirement.operator == "In"
            and len(requirement.values) == 1
            and requirement.key not in labels
        ):
            labels[requirement.key] = requirement.values[0]
        else:
            rest.append(requirement)
    return labels, tuple(rest)


def describe(selector: Selector) -> str:
    return ", ".join(map(str, selector))


def parse(text: str) -> Selector:
    """Read the syntax of `kubectl --selector`."""
    selector = []
    for part in map(str.strip, re.split(r",(?![^(]*\))", text)):
        if match := re.fullmatch(r"(\S+)\s+(in|notin)\s*\((.*)\)", part):
            values = tuple(value.strip() for value in match[3].split(","))
            requirement = Requirement(match[1], "In" if match[2] == "in" else "NotIn", values)
        elif match := re.fullmatch(r"(.*?)\s*(!=|==?)\s*(.*)", part):
            requirement = Requirement(match[1], "NotIn" if match[2] == "!=" else "In", (match[3],))
        else:
            requirement = Requirement(
                part.removeprefix("!"), "DoesNotExist" if part[:1] == "!" else "Exists"
            )
        if problem := names.label_problem(requirement.key, *requirement.values):
            raise InputError(f"selector {text!r}: {problem}")
        selector.append(requirement)
    return tuple(selector)


def in_all(selectors: Sequence[Selector]) -> Selector:
    """The requirements that each of them has."""
    first = selectors[0] if selectors else ()
    return tuple(wanted for wanted in first if all(wanted in other for other in selectors))

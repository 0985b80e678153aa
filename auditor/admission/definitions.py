"""The policy definitions in policies/admission, and filling them in."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, Literal

import msgspec
from msgspec import Struct

from auditor.kube.selectors import Selector
from auditor.rules.catalog import POLICIES
from auditor.text import yamltree

_FOLDER = POLICIES / "admission"
_PLACEHOLDER = re.compile(r"<<(\w+)>>")
# A string, to be passed over, or a use of a variable.
VARIABLE = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\bvariables\.(\w+)""")


class Validation(Struct):
    expression: str
    message: str


class Definition(Struct, rename="camel", forbid_unknown_fields=True):
    name: str
    operations: list[str]
    resources: list[str]
    rule: str = ""
    per_pool: bool = True
    joins_nodes: Literal["never", "byPinning", "always"] = "never"
    on_relabel: bool = False  # runs only when a pod's authorizing labels change
    warn_only: bool = False
    only_confining: bool = False
    only_with_accepted_blanket: bool = False
    object_selector: Selector = ()
    match_conditions: dict[str, str] = {}
    variables: dict[str, str] = {}
    validations: list[Validation] = []
    mutations: list[str] = []


class _Shared(Struct):
    snippets: dict[str, str]
    variables: dict[str, str]


def _load(name: str, kind: Any) -> Any:
    return msgspec.convert(
        next(yamltree.documents((_FOLDER / name).read_bytes(), strict=True)), kind
    )


@cache
def _shared() -> _Shared:
    shared: _Shared = _load("_shared.yaml", _Shared)
    return shared


@cache
def definitions() -> list[Definition]:
    names = sorted(path.name for path in _FOLDER.glob("[!_]*.yaml"))
    return [definition for name in names for definition in _load(name, list[Definition])]


def fill(text: str, values: Mapping[str, str]) -> str:
    """Expand snippets, and insert each value as it is: a value is never expanded again."""

    def replace(match: re.Match[str]) -> str:
        snippet = _shared().snippets.get(match[1])
        return values[match[1]] if snippet is None else fill(snippet, values)

    return _PLACEHOLDER.sub(replace, text)


def used_variables(expression: str) -> list[str]:
    return list(filter(None, VARIABLE.findall(expression)))


def variables_for(
    definition: Definition, expressions: Iterable[str], values: Mapping[str, str]
) -> dict[str, str]:
    """The filled-in variables that the expressions need, each after those that it needs."""
    available = _shared().variables | definition.variables
    needed: dict[str, str] = {}

    def visit(expression: str) -> None:
        for name in used_variables(expression):
            if name not in needed:
                visit(filled := fill(available[name], values))
                needed[name] = filled

    for expression in expressions:
        visit(expression)
    return needed

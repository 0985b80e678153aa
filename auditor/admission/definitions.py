"""The policy definitions in policies/admission, and filling them in."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any, Literal

import msgspec
from msgspec import Struct

from auditor.kube.selectors import Selector
from auditor.policy.rules.catalog import POLICIES
from auditor.util import yamltree

_FOLDER = POLICIES / "admission"
_PLACEHOLDER = re.compile(r"<<(\w+)>>")
_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# A string, to be passed over, or a use of a variable, as it is written or as it is rendered.
_VARIABLE = re.compile(_STRING + r"|\b(?:variables|dyn\(variables\))\.(\w+)")
Need = Literal[
    "", "acceptedBlanket", "confine", "confiningPool", "exemptions", "images", "podSelector"
]


class Validation(Struct, rename="camel", forbid_unknown_fields=True):
    message: str  # CEL stands between {{ and }}. There, `p` is the first of `pools`.
    pools: str = ""  # the variable with the pools that the request offends, which must be empty
    expression: str = ""  # in place of that, where no pool is concerned
    with_images: str = ""  # ends the message, where some exemption has `images`
    # The list under `admission` that lacks the user. ownerIfExempt: controllers, if that helps.
    helped_by: Literal["", "controllers", "schedulers", "ownerIfExempt"] = ""

    @property
    def check(self) -> str:
        return self.expression or f"size(variables.{self.pools}) == 0"


class Definition(Struct, rename="camel", forbid_unknown_fields=True):
    name: str
    operations: list[str]
    resources: list[str]
    rule: str = ""
    per_pool: bool = True  # it follows each pool's `admission`
    all_pools: bool = False  # it must also know the pools that it does not guard
    pinning: list[str] = []  # the only modes that have it
    needs: Need = ""  # what the config must have for it to be rendered
    joins_nodes: bool = False
    selects: Literal["", "pinned", "relabelled"] = ""  # the requests that the join is kept to
    warn_only: bool = False
    object_selector: Selector = ()
    match_conditions: dict[str, str] = {}
    snippets: dict[str, str] = {}
    variables: dict[str, str] = {}
    validations: list[Validation] = []
    mutations: list[str] = []

    def fill(self, text: str, values: Mapping[str, str]) -> str:
        """Expand snippets, and insert each value as it is: a value is never expanded again."""

        def replace(match: re.Match[str]) -> str:
            snippet = self.snippets.get(match[1]) or _shared().snippets.get(match[1])
            return values[match[1]] if snippet is None else self.fill(snippet, values)

        return _PLACEHOLDER.sub(replace, text)

    def variables_for(
        self, expressions: Iterable[str], values: Mapping[str, str], *, families: bool
    ) -> dict[str, str]:
        """The filled-in variables that the expressions need, each after those that it needs.

        A name that no file defines is a table from the config, and is left to the caller.
        """
        of_families = _shared().family_variables
        available = _shared().variables | self.variables
        available |= of_families if families else dict.fromkeys(of_families, "[]")
        needed: dict[str, str] = {}

        def visit(expression: str) -> None:
            for name in used_variables(expression):
                if name in available and name not in needed:
                    visit(filled := self.fill(available[name], values))
                    needed[name] = filled

        for expression in expressions:
            visit(expression)
        return needed


class _Shared(Struct, rename="camel"):
    snippets: dict[str, str]
    family_variables: dict[str, str]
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


@lru_cache(maxsize=1024)
def used_variables(expression: str) -> tuple[str, ...]:
    return tuple(filter(None, _VARIABLE.findall(expression)))


def replace_variables(expression: str, written: Callable[[str], str]) -> str:
    """Each use of a variable becomes what `written` makes of its name. Strings stay as they are."""
    return _VARIABLE.sub(lambda use: written(use[1]) if use[1] else use[0], expression)

"""Checking a config's keys and types, with messages that name the place and the cause."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from auditor.policy.config.schema import ConfigFile
from auditor.util.errors import InputError
from auditor.util.words import suggest
from auditor.util.yamltree import line_of, steps

T = TypeVar("T")
Path = tuple[str | int, ...]
_TYPE_WORDS = {
    "str": "text",
    "array": "a list",
    "object": "a mapping",
    "bool": "true or false",
    "int": "a number",
    "float": "a number",
    "null": "nothing",
    "date": "a date such as 2027-06-30",
}


class Mistake(Exception):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(problem)
        self.path = path

    def as_error(self, tree: Any) -> InputError:
        place = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in self.path)
        parts = [f"line {line_of(tree, self.path)}", place[1:], str(self)]
        return InputError(": ".join(filter(None, parts)))


def convert(tree: Any) -> ConfigFile:
    pools = tree.get("pools") if isinstance(tree, dict) else None
    for pool in pools if isinstance(pools, list) else ():
        if isinstance(pool, dict) and pool.get("admission") is False:
            pool["admission"] = "off"  # which YAML reads as false
    return checked(tree, ConfigFile)


def checked(tree: Any, kind: type[T]) -> T:
    _check(tree, inspect.type_info(kind), ())
    return _convert(tree, kind, ())


def _convert(value: Any, kind: type[T], path: Path) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        raise Mistake((*path, *steps(place.rstrip("`"))), _reword(problem)) from None


def _check(value: Any, kind: inspect.Type, path: Path) -> None:
    """Find the mistakes for which there is better advice than the converter's."""
    match kind:
        case inspect.Metadata():
            _check(value, kind.type, path)
        case inspect.UnionType() if value is not None:
            for option in kind.types:
                _check(value, option, path)
        case inspect.StructType() if isinstance(value, dict):
            fields = {field.encode_name: field.type for field in kind.fields}
            for key, item in value.items():
                if key not in fields:
                    raise Mistake((*path, key), f"unknown key {key!r}. {suggest(key, fields)}")
                _check(item, fields[key], (*path, key))
        case inspect.DictType() if isinstance(value, dict):
            for key, item in value.items():
                _check(item, kind.value_type, (*path, key))
                # The converter's own message would leave out the key.
                _convert(item, getattr(kind.value_type, "cls", str), (*path, key))
        case inspect.VarTupleType() if isinstance(value, list):
            for index, item in enumerate(value):
                _check(item, kind.item_type, (*path, index))
        case inspect.LiteralType() if value not in kind.values:
            choices = [str(value) for value in kind.values]
            if value in choices:
                raise Mistake(path, f"write {value} without quotes")
            raise Mistake(path, f"{value!r} is not allowed. {suggest(str(value), choices)}")
        case inspect.StrType() if value == {"value": None}:
            raise Mistake(path, 'YAML reads {value} as a mapping: quote it, as in "{value}"')
        case inspect.VarTupleType() if isinstance(value, str):
            raise Mistake(path, f"expected a list, as in [{value!r}]")
        case inspect.StrType() if isinstance(value, bool | int | float):
            raise Mistake(path, f"YAML reads this as {str(value).lower()}, not as text: quote it")


def _reword(problem: str) -> str:
    if "of length >= 1" in problem:
        return "must not be empty"
    if "date" in problem and "Invalid" in problem:
        return f"expected {_TYPE_WORDS['date']}"
    problem = re.sub(r"Object missing required field `(\w+)`", r"the key '\1' is required", problem)
    problem = re.sub(
        r"`([\w |]+)`",
        lambda m: " or ".join(_TYPE_WORDS.get(word, word) for word in m[1].split(" | ")),
        problem.replace(" | null", ""),
    )
    return problem[0].lower() + problem[1:]

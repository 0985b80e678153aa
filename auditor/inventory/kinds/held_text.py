"""YAML that an object holds as text, which may be a template."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from auditor.inventory.kinds.from_yaml import yaml_documents
from auditor.util import yamltree
from auditor.util.errors import InputError

_ACTION = re.compile(r"\{\{(?:(?!\{\{).)*?\}\}|\{%(?:(?!\{%).)*?%\}", re.S)
_VARIABLE = re.compile(r"\$\{[^{}\n]*\}")
_PRINTS_NOTHING = re.compile(
    r"\{\{-?\s*(/\*|(if|else|end|range|with|define)\b|\$\w+\s*:?=)|\{%(?!-?\s*include\b)"
)
# Each stands in for an action while the text is parsed. They are private-use characters.
_OUTPUT, _CONTROL = "\ue000", "\ue001"
_ONLY_ACTIONS = re.compile(f"(?=.*[{_OUTPUT}{_CONTROL}])[\\s{_OUTPUT}{_CONTROL}]*")
_LIST_KEY = re.compile(r"""( *(?:- +)*)["']?\w*[tT]olerations["']?:(\s|$)""")


@dataclass(frozen=True)
class HeldText:
    documents: list[Any]  # in which a templated value is `{{ }}`
    templated: bool = False
    whole: bool = True  # if not, each is one list of tolerations, cut out of its surroundings
    doubtful: bool = False  # a template may add to a list of tolerations, or leave a part out


def parse(text: str) -> HeldText | None:
    """None if it is neither YAML nor a template of it."""
    with suppress(InputError):
        return HeldText(list(yaml_documents(text.encode(errors="replace"))))
    masked = _VARIABLE.sub(_OUTPUT, _ACTION.sub(_mask, text))
    if masked == text:
        return None
    lines = masked.split("\n")
    lists = list(_lists(lines))
    doubtful = any(_is_doubtful(lines[start + 1 : end]) for start, end, _ in lists)
    lines = ["" if _ONLY_ACTIONS.fullmatch(line) else line for line in lines]
    with suppress(InputError):
        return HeldText(_documents(lines), templated=True, doubtful=doubtful)
    if not (lists and _ACTION.search(text)):
        return None
    documents = []
    for start, end, indent in lists:
        key = " " * indent + lines[start][indent:]
        try:
            documents += _documents(["\n" * start + key, *lines[start + 1 : end]])
        except InputError:
            doubtful = True
    return HeldText(documents, templated=True, whole=False, doubtful=doubtful)


def _mask(action: re.Match[str]) -> str:
    mask = _CONTROL if _PRINTS_NOTHING.match(action[0]) else _OUTPUT
    return mask + "\n" * action[0].count("\n")


def _lists(lines: list[str]) -> Iterator[tuple[int, int, int]]:
    """For each key of a list of tolerations: its line, the line after its value, and its indent."""
    end = 0
    for start, line in enumerate(lines):
        if start >= end and (key := _LIST_KEY.match(line)):
            indent, end = len(key[1]), start + 1
            while end < len(lines) and _continues(lines[end], indent):
                end += 1
            yield start, end, indent


def _continues(line: str, indent: int) -> bool:
    rest = line.lstrip()
    if not rest or rest.startswith("#") or _ONLY_ACTIONS.fullmatch(line):
        return True
    depth = len(line) - len(rest)
    return depth > indent or (depth == indent and rest.split()[0] == "-")


def _is_doubtful(lines: list[str]) -> bool:
    """An `end` after the last entry changes no entry."""
    body = "\n".join(lines).rstrip(f" \t\r\n{_CONTROL}")
    return any(map(_ONLY_ACTIONS.fullmatch, body.split("\n")))


def _documents(lines: list[str]) -> list[Any]:
    """Strictly, since the two branches of an `if` repeat a key and either may count."""
    data = "\n".join(lines).encode(errors="replace")
    return list(map(_unmasked, yamltree.documents(data, strict=True)))


def _unmasked(value: Any) -> Any:
    """Collections are changed in place, so that they keep their lines."""
    if isinstance(value, str):
        return value.replace(_OUTPUT, "{{ }}").replace(_CONTROL, "{{ }}")
    if isinstance(value, list):
        value[:] = map(_unmasked, value)
    elif isinstance(value, dict):
        for key in list(value):
            value[_unmasked(key)] = _unmasked(value.pop(key))
    return value

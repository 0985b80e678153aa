"""Globs with `*` and `?`, as regular expressions that Python, Rego and CEL read alike."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Generic, TypeVar

T = TypeVar("T")


def is_glob(text: str) -> bool:
    """Whether it can match more than one text."""
    return "*" in text or "?" in text


def to_regex(*globs: str) -> str:
    """An anchored expression that matches any of the globs."""

    def translate(match: re.Match[str]) -> str:
        return {"*": ".*", "?": "."}.get(match[0][0], "\\" + match[0])

    alternatives = (re.sub(r"\*+|[?.\\+^$|()\[\]{}]", translate, glob) for glob in globs)
    return f"^({'|'.join(alternatives)})$"


@lru_cache(maxsize=4096)
def _matcher(globs: tuple[str, ...]) -> Callable[[str], object]:
    if globs and not any(map(is_glob, globs)):
        return frozenset(globs).__contains__
    return re.compile(to_regex(*globs)).fullmatch


def matches(text: str, *globs: str) -> bool:
    return bool(_matcher(globs)(text))


class Index(Generic[T]):
    """Values that are filed under globs. Most globs are plain names, which are looked up."""

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self._plain: dict[str, list[T]] = defaultdict(list)
        self._others: dict[str, list[T]] = defaultdict(list)
        for glob, value in entries:
            (self._others if is_glob(glob) else self._plain)[glob].append(value)

    def matching(self, text: str) -> Iterator[T]:
        yield from self._plain.get(text, ())
        for glob, values in self._others.items():
            if matches(text, glob):
                yield from values

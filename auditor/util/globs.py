"""Globs with `*` and `?`, as regular expressions that Python, Rego and CEL read alike."""

import re
from functools import lru_cache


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
def _compiled(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(to_regex(*globs))


def matches(text: str, *globs: str) -> bool:
    return _compiled(globs).fullmatch(text) is not None

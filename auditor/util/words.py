"""Small pieces of wording that messages share."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice

# Text that a templating tool has yet to replace.
PLACEHOLDER = re.compile(r"\$\{[^}]*\}|\{\{.*?\}\}")


def printable(text: str) -> str:
    """Spell out control and direction characters, so that they cannot act on a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Iterable[str], limit: int = 3, total: int = 0) -> str:
    """The first few names, and how many are left out. `total` spares making all of them."""
    listed = list(islice(names, limit if total else None))
    more = (total or len(listed)) - limit
    return ", ".join(listed[:limit]) + (f" and {more:,} more" if more > 0 else "")


def one_of(names: Sequence[str], limit: int = 5) -> str:
    rest = [f"{len(names) - limit:,} others"] if len(names) > limit + 1 else names[limit:]
    return " or ".join([*names[:limit], *rest])


def closest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    """The choice that `word` most likely misspells, or ''."""
    by_lower = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else ""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the likely choice, or else lists them."""
    listed = list(choices)
    if match := closest(word, listed):
        return f"Did you mean {match!r}?"
    return f"Choose from: {some(listed, 20)}." if listed else "There is none to choose from."

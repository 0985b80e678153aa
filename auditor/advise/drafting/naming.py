"""Names for pools and families, such that no tenant's pool can get the name of another."""

import re
from collections import Counter

from auditor.advise.drafting.labels import EMPTY_WORDS, short_name
from auditor.advise.drafting.reservations import Reservation
from auditor.policy.config.model import ANY

_APART = "own"  # starts a pool's name that would otherwise start like a family's


class Names:
    """A family has its first word to itself. So name every family before any pool."""

    def __init__(self) -> None:
        self._first_words = {_APART}
        self._taken: set[str] = set()
        self._tries: Counter[str] = Counter()

    def family(self, label: str) -> str:
        first, dash, rest = _slug(short_name(label)).partition("-")
        return f"{self._unused(first, '', self._first_words)}{dash}{rest}-{ANY}"

    def pool(self, found: Reservation) -> str:
        taint = found.taints[0]
        word = short_name(taint.key) if taint.value.lower() in EMPTY_WORDS else taint.value
        name = "control-plane" if found.control_plane else _slug(word)
        if name.partition("-")[0] in self._first_words:
            name = f"{_APART}-{name}"
        return self._unused(name, "-", self._taken)

    def _unused(self, base: str, separator: str, taken: set[str]) -> str:
        name = base
        while name in taken:
            self._tries[base] += 1
            name = f"{base}{separator}{self._tries[base] + 1}"
        taken.add(name)
        return name


def _slug(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower())[:50].strip("-") or "pool"

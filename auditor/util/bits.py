"""Sets of places in a list, as integers with one bit for each place."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
_ONE = re.compile("1")


def of(places: Iterable[int]) -> int:
    return sum(1 << place for place in places)


def chosen(items: Sequence[T], bits: int) -> list[T]:
    return [items[bit.start()] for bit in _ONE.finditer(f"{bits:b}"[::-1])]

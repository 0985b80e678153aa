"""One taint of a node or a node template, as a file has it."""

import re
from collections.abc import Iterator
from functools import cache

from msgspec import structs

from auditor.inputs import facts
from auditor.inputs.facts import Facts, TaintFacts
from auditor.inventory.inventory import Inventory
from auditor.kinds.node import Node
from auditor.kinds.node_template import NodeTemplate
from auditor.kube.taints import EFFECTS, Taint
from auditor.subjects._base import Ask, Scan, Subject
from auditor.text.words import closest


class Input(Facts, frozen=True):
    taint: TaintFacts
    earlier: tuple[TaintFacts, ...]  # those before it in the list
    mistyped: tuple[str, ...]  # fields with a value of the wrong type
    closest_effect: str


def _input(taints: tuple[Taint, ...]) -> Input:
    *earlier, last = facts.taints(taints)
    return Input(last, tuple(earlier), taints[-1].mistyped, closest(last.effect, EFFECTS))


def _timeless(taint: Taint) -> Taint:
    """A transient taint's value is often a timestamp, and any timestamp is as valid as another."""
    stamped = not taint.lasting and re.fullmatch("[0-9]{10}", taint.value)
    return structs.replace(taint, value="0") if stamped else taint


def _holders(inventory: Inventory) -> list[Node | NodeTemplate]:
    known = (template for template in inventory.node_templates if not template.unknown)
    return [] if inventory.live else [*known, *inventory.nodes]


def _questions(scan: Scan) -> Iterator[Ask]:
    make = cache(_input)
    for holder in _holders(scan.inventory):
        taints = tuple(map(_timeless, holder.taints))
        yield from (Ask(make(taints[: index + 1]), [[holder]]) for index in range(len(taints)))


SUBJECT = Subject(
    needs="files with taints",
    questions=_questions,
    vacuous=lambda inventory: bool(_holders(inventory)),
)

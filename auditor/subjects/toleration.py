"""One toleration as a file has it, or one mistake in where and how the list stands."""

from collections.abc import Iterator
from functools import cache

from msgspec import structs

from auditor.inputs import facts
from auditor.inputs.facts import Facts, Labels, TolerationFacts
from auditor.kinds.fields import UNREADABLE
from auditor.kinds.pod import Mistake
from auditor.kube.taints import EFFECTS, Toleration
from auditor.subjects._base import Ask, Scan, Subject
from auditor.text.words import closest

_FIELDS = ("key", "operator", "value", "effect", "tolerationSeconds")


class Input(Facts, frozen=True):
    toleration: TolerationFacts
    mistyped: tuple[str, ...]  # fields with a value of the wrong type
    unknown: Labels  # fields that Kubernetes does not have, each with the closest that it has
    closest_effect: str
    closest_operator: str
    stored: bool
    mistake: Mistake | None = None  # in the list as a whole; the toleration is then a blank one


def _input(index: int, each: Toleration, stored: bool) -> Input:
    return Input(
        facts.toleration(index, each),
        each.mistyped,
        Labels({name: closest(name, _FIELDS) for name in each.unknown}),
        closest(each.effect, EFFECTS),
        closest(each.operator, ("Equal", "Exists")),
        stored,
    )


def _questions(scan: Scan) -> Iterator[Ask]:
    make = cache(_input)
    for group in () if scan.inventory.live else scan.groups.pods:
        pod = group.traits
        if pod.state not in ("finished", "rejected"):
            for index, each in enumerate(pod.placement.tolerations):
                if each != UNREADABLE and not each.injected_by:
                    yield Ask(make(index, each, pod.stored), group.alike)
            for mistake in pod.placement.mistakes:
                blank = make(0, Toleration(operator="Exists"), pod.stored)
                yield Ask(structs.replace(blank, mistake=mistake), group.alike)


SUBJECT = Subject(
    needs="files with tolerations",
    questions=_questions,
    vacuous=lambda inventory: not inventory.live and bool(inventory.pods),
    part="workloads",
)

"""Taints and tolerations as files have them, which no API server may have checked yet."""

import re
from collections.abc import Iterator
from functools import cache

from msgspec import structs

from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.fields import UNREADABLE
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.inventory.kinds.pod import Mistake
from auditor.kube.taints import EFFECTS, Taint, Toleration
from auditor.scan.inputs import facts
from auditor.scan.inputs.facts import Facts, Labels, TaintFacts, TolerationFacts
from auditor.scan.subjects.situation import Situation
from auditor.scan.subjects.subject import Question, Subject
from auditor.util.words import closest

_TOLERATION_FIELDS = ("key", "operator", "value", "effect", "tolerationSeconds")


class _WrittenTaint(Facts, frozen=True):
    taint: TaintFacts
    earlier: tuple[TaintFacts, ...]  # those before it in the list
    mistyped: tuple[str, ...]  # fields with a value of the wrong type
    closest_effect: str


def _last_taint(taints: tuple[Taint, ...]) -> _WrittenTaint:
    *earlier, last = facts.taints(taints)
    return _WrittenTaint(last, tuple(earlier), taints[-1].mistyped, closest(last.effect, EFFECTS))


def _timeless(taint: Taint) -> Taint:
    """A transient taint's value is often a timestamp, and any timestamp is as valid as another."""
    stamped = not taint.lasting and re.fullmatch("[0-9]{10}", taint.value)
    return structs.replace(taint, value="0") if stamped else taint


def _with_taints(inventory: Inventory) -> list[Node | NodeTemplate]:
    known = (template for template in inventory.node_templates if not template.unknown)
    return [] if inventory.live else [*known, *inventory.nodes]


def _taints(situation: Situation) -> Iterator[Question]:
    last_taint = cache(_last_taint)
    for node in _with_taints(situation.inventory):
        taints = tuple(map(_timeless, node.taints))
        for index in range(len(taints)):
            yield Question(last_taint(taints[: index + 1]), [node])


class _WrittenToleration(Facts, frozen=True):
    toleration: TolerationFacts
    mistyped: tuple[str, ...]  # fields with a value of the wrong type
    unknown: Labels  # fields that Kubernetes does not have, each with the closest that it has
    closest_effect: str
    closest_operator: str
    stored: bool
    mistake: Mistake | None = None  # in the list as a whole; the toleration is then a blank one


def _written(index: int, toleration: Toleration, stored: bool) -> _WrittenToleration:
    return _WrittenToleration(
        facts.toleration(index, toleration),
        toleration.mistyped,
        Labels({name: closest(name, _TOLERATION_FIELDS) for name in toleration.unknown}),
        closest(toleration.effect, EFFECTS),
        closest(toleration.operator, ("Equal", "Exists")),
        stored,
    )


def _tolerations(situation: Situation) -> Iterator[Question]:
    written = cache(_written)
    for group in () if situation.inventory.live else situation.groups.pods:
        pod = group.traits
        if pod.state not in ("finished", "rejected"):
            for index, toleration in enumerate(pod.placement.tolerations):
                if toleration != UNREADABLE and not toleration.injected_by:
                    yield Question(written(index, toleration, pod.stored), group.replicas)
            for mistake in pod.placement.mistakes:
                blank = written(0, Toleration(operator="Exists"), pod.stored)
                yield Question(structs.replace(blank, mistake=mistake), group.replicas)


SUBJECTS = [
    Subject(
        "taint",
        _WrittenTaint,
        _taints,
        needs="files with taints",
        vacuous=lambda inventory: bool(_with_taints(inventory)),
    ),
    Subject(
        "toleration",
        _WrittenToleration,
        _tolerations,
        needs="files with tolerations",
        vacuous=lambda inventory: not inventory.live and bool(inventory.pods),
        part="workloads",
    ),
]

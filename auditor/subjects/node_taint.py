"""A lasting taint of a node, with what the config says about it."""

from collections import defaultdict
from collections.abc import Iterator

from auditor.inputs import facts
from auditor.inputs.facts import Facts, TaintFacts
from auditor.subjects._base import Ask, Scan, Subject


class Input(Facts, frozen=True):
    taint: TaintFacts
    declared: bool
    open: bool
    key_declared_by: str  # a pool that has its key with another value, or ''


def _questions(scan: Scan) -> Iterator[Ask]:
    declared = {str(taint) for pool in scan.config.pools for taint in pool.taints}
    by_key: dict[str, dict[str, str]] = defaultdict(dict)
    for pool in scan.config.pools:
        for taint in pool.taints:
            by_key[taint.key].setdefault(taint.value, pool.name)
    for group in scan.groups.nodes:
        for taint in (each for each in group.traits.taints if not each.problem()):
            values = by_key[taint.key]
            other = "" if taint.value in values else next(iter(values.values()), "")
            open_ = any(each.matches(taint) for each in scan.config.open_taints)
            yield Ask(
                Input(facts.taints([taint])[0], str(taint) in declared, open_, other), group.alike
            )


SUBJECT = Subject(
    needs="nodes with taints", questions=_questions, vacuous=lambda inventory: bool(inventory.nodes)
)

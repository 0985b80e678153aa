"""Keeping a join short. The server runs it once for each node that a binding selects."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from auditor.admission.instances import Instance
from auditor.admission.values import PINNED_MARK, RELABELLED_MARK
from auditor.kube.selectors import Requirement, Selector
from auditor.policy.config.model import ANY, Pool


class Join(NamedTuple):
    objects: Selector  # on the policy
    bindings: list[tuple[Selector, Selector]]  # each one's objects and nodes


def join_of(policy: Instance) -> Join:
    definition, marked = policy.definition, policy.pinning == "marked"
    if definition.selects != "relabelled":
        mark = (Requirement(PINNED_MARK, "Exists"),) if marked and bool(definition.selects) else ()
        return Join(definition.object_selector + mark, [((), n) for n in _covering(policy.pools)])
    pools = [pool for pool in policy.pools if pool.pod_selector]
    labels = (Requirement(RELABELLED_MARK, "In", ("odd",)),) if marked else pools[0].pod_selector
    if marked or all(pool.pod_selector == labels == _for_any(labels) for pool in pools):
        # An objectSelector matches if the old or the new object does. With a selector on the policy
        # and a negated requirement on a binding, both match only when that label flips.
        return Join(labels, [((r.negated(),), n) for r in labels for n in _covering(pools)])
    return Join((), [(_for_any(pool.pod_selector), pool.selects) for pool in pools])


def _for_any(selector: Selector) -> Selector:
    """What the pods of every tenant have."""
    return tuple(
        Requirement(requirement.key, "Exists")
        if any(ANY in value for value in requirement.values)
        else requirement
        for requirement in selector
    )


def _covering(pools: Sequence[Pool]) -> list[Selector]:
    """Selectors for all the pools' nodes: one for those that differ only in their values."""
    alike: dict[tuple[tuple[str, str], ...], list[Selector]] = defaultdict(list)
    for selector in (pool.selects for pool in pools):
        alike[tuple((requirement.key, requirement.operator) for requirement in selector)].append(
            selector
        )
    return [
        tuple(filter(None, map(_widest, zip(*selectors, strict=True))))
        for selectors in alike.values()
    ]


def _widest(requirements: Sequence[Requirement]) -> Requirement | None:
    first, sets = requirements[0], [set(requirement.values) for requirement in requirements]
    values = set.union(*sets) if first.operator == "In" else set.intersection(*sets)
    if first.operator == "NotIn" and not values:
        return None
    return Requirement(first.key, first.operator, tuple(sorted(values)))

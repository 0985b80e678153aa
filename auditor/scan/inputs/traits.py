"""All that the built-in rules can learn about a pod or a node, for any pool.

Objects with equal traits form a group. An input is made from traits and never from an object, so it
cannot hold anything in which a group's members differ.
"""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from auditor.inventory.kinds.pod import Placement, PodState
from auditor.kube.selectors import Requirement, Selector
from auditor.kube.taints import Taint
from auditor.policy.config.exemptions import Allowance
from auditor.scan.inputs.details import Details
from auditor.scan.inputs.facts import Labels

_OTHER = "<other>"  # stands for every value that no selector mentions, and is not a valid one


class NodeTraits(Struct, frozen=True, cache_hash=True, gc=False):
    labels: Labels  # those that a pool selects by
    taints: tuple[Taint, ...]  # the lasting ones
    unlabelled_in: tuple[str, ...]  # names of pools whose taints it has, without their label
    details: Details


class PodTraits(Struct, frozen=True, cache_hash=True, gc=False):
    labels: Labels  # those that a pool selects by
    namespace_listed_by: frozenset[str]  # names of pools
    account_listed_by: frozenset[str]
    unknown_to: frozenset[str]
    bare: bool
    allowance: Allowance
    placement: Placement
    state: PodState
    stored: bool
    daemon: bool
    static: bool
    sets_node_name: bool
    tied: bool
    tied_to: NodeTraits | None
    node: NodeTraits | None
    details: Details


class Mentioned:
    """The label keys and values that some selectors mention. They cannot tell others apart."""

    def __init__(self, selectors: Iterable[Selector]) -> None:
        self._values: dict[str, set[str]] = {}
        for requirement in (requirement for selector in selectors for requirement in selector):
            self._values.setdefault(requirement.key, set()).update(requirement.values)

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(self._values)

    @property
    def values(self) -> set[str]:
        return set().union(*self._values.values())

    def labels(self, labels: Mapping[str, str]) -> Labels:
        found = Labels()
        for key in self._values if len(self._values) < len(labels) else labels:
            if key in labels and key in self._values:
                found[key] = labels[key] if labels[key] in self._values[key] else _OTHER
        return found

    def requirements(self, selector: Selector) -> Selector:
        return tuple(
            Requirement(
                requirement.key,
                requirement.operator,
                tuple(
                    sorted(
                        {
                            v if v in self._values[requirement.key] else _OTHER
                            for v in requirement.values
                        }
                    )
                ),
            )
            for requirement in selector
            if requirement.key in self._values
        )

"""Which nodes a pod may use: taints, nodeSelector, required node affinity and nodeName.

Resources, volumes, ports, topology spread and inter-pod affinity are ignored, so "may use"
errs toward yes. A set of nodes is an integer with one bit per node, which makes the cost follow
the number of distinct placements and label values, not pods times nodes.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial, reduce
from operator import and_, or_

from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Placement, Pod
from auditor.kube.selectors import Requirement, Term
from auditor.kube.taints import Taint, Toleration
from auditor.util import bits

NodeSet = int
IGNORES = "Resources, volumes, ports, topology spread and inter-pod affinity are not considered."
_CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


def taints_of(node: Node) -> tuple[Taint, ...]:
    """The node's taints as the scheduler sees them: a cordon acts as one."""
    return (*node.taints, _CORDON) if node.cordoned and _CORDON not in node.taints else node.taints


class _TaintIndex:
    """The taints of one effect. Bit `row * width + node` stands for a node's `row`th taint."""

    def __init__(self, taints_by_node: Sequence[Iterable[Taint]]) -> None:
        self._width = len(taints_by_node)
        self._all = 0
        self._bits: dict[str, dict[str, int]] = {}  # by key, then by value
        for node, taints in enumerate(taints_by_node):
            for row, taint in enumerate(taints):
                bit = 1 << (row * self._width + node)
                values = self._bits.setdefault(taint.key, {})
                values[taint.value] = values.get(taint.value, 0) | bit
                self._all |= bit
        self._tolerated = cache(partial(_tolerated, self._bits))

    def repelled(self, tolerations: Iterable[Toleration], effect: str) -> NodeSet:
        left, nodes = self._all, 0
        for toleration in tolerations:
            left &= ~self._tolerated(toleration, effect)
        while left:
            nodes |= left & ((1 << self._width) - 1)
            left >>= self._width
        return nodes


def _tolerated(by_key: dict[str, dict[str, int]], toleration: Toleration, effect: str) -> int:
    found = 0
    for key in [toleration.key] if toleration.key else by_key:
        values = by_key.get(key, {})
        for value in [toleration.value] if toleration.operator == "Equal" else values:
            if not toleration.differs(Taint(key, value, effect)):
                found |= values.get(value, 0)
    return found


def _index_taints(nodes: Sequence[Node], lasting_only: bool, effect: str) -> _TaintIndex:
    def counts(taint: Taint) -> bool:
        return taint.effect == effect and (not lasting_only or taint.lasting)

    return _TaintIndex([filter(counts, taints_of(node)) for node in nodes])


def _index_label(nodes: Sequence[Node], key: str) -> dict[str | None, NodeSet]:
    values: dict[str | None, NodeSet] = defaultdict(int)
    for index, node in enumerate(nodes):
        values[node.labels.get(key)] |= 1 << index
    return values


class Scheduler:
    def __init__(self, nodes: Sequence[Node], *, lasting_only: bool = False) -> None:
        """With `lasting_only`, cordons and other transient taints keep nobody out."""
        self.nodes = nodes
        self.everywhere: NodeSet = (1 << len(nodes)) - 1
        self._names: dict[str, NodeSet] = defaultdict(int)
        for index, node in enumerate(nodes):
            self._names[node.name] |= 1 << index
        # No cache wraps a method: that cycle would keep the nodes alive while gc is off.
        self._taints = cache(partial(_index_taints, nodes, lasting_only))
        self._values = cache(partial(_index_label, nodes))
        self._repelled: dict[tuple[tuple[Toleration, ...], str], NodeSet] = {}
        self._met: dict[Requirement, NodeSet] = {}

    def allowed(self, pod: Pod) -> NodeSet:
        """Where this pod, or its replacement, could run."""
        placement = pod.placement
        if pod.static:
            return self.named([pod.node_name])
        wanted = self.wanted(placement)
        if pod.pinned_to:
            wanted &= self.named([pod.pinned_to])
        if pod.state == "manifest" and pod.node_name:  # skips the scheduler, not the kubelet
            wanted &= self.named([pod.node_name])
            return wanted & ~self.repelled(placement.tolerations, "NoExecute")
        return wanted & ~self.barred(placement.tolerations)

    def wanted(self, placement: Placement) -> NodeSet:
        """The nodes that meet the nodeSelector and the required affinity."""
        selected = self.selected(placement.node_selector)
        if placement.affinity is None:
            return selected
        return selected & reduce(or_, map(self.in_term, placement.affinity), 0)

    def barred(self, tolerations: tuple[Toleration, ...]) -> NodeSet:
        return self.repelled(tolerations, "NoSchedule") | self.repelled(tolerations, "NoExecute")

    def selected(self, selector: Iterable[Requirement]) -> NodeSet:
        return reduce(and_, map(self._meeting, selector), self.everywhere)

    def in_term(self, term: Term) -> NodeSet:
        nodes = self.selected(term.labels) if term.labels or term.fields else 0
        for field in term.fields:
            if field.key != "metadata.name" or field.operator not in ("In", "NotIn"):
                return 0
            named = self.named(field.values)
            nodes &= named if field.operator == "In" else ~named
        return nodes

    def named(self, names: Iterable[str]) -> NodeSet:
        return reduce(or_, (self._names.get(name, 0) for name in names), 0)

    def members(self, nodes: NodeSet) -> list[Node]:
        return bits.chosen(self.nodes, nodes)

    def repelled(self, tolerations: tuple[Toleration, ...], effect: str) -> NodeSet:
        """The nodes with a taint of this effect that is not tolerated."""
        key = tolerations, effect
        if (nodes := self._repelled.get(key)) is None:
            nodes = self._repelled[key] = self._taints(effect).repelled(tolerations, effect)
        return nodes

    def _meeting(self, requirement: Requirement) -> NodeSet:
        if (nodes := self._met.get(requirement)) is None:
            values = self._values(requirement.key)
            candidates = requirement.values if requirement.operator == "In" else values
            meeting = (values.get(value, 0) for value in candidates if requirement.holds(value))
            nodes = self._met[requirement] = reduce(or_, meeting, 0)
        return nodes

"""Which nodes a pod may use: taints, nodeSelector, required node affinity and nodeName.

Resources, volumes, ports, topology spread and inter-pod affinity are ignored, so "may use"
errs toward yes. A set of nodes is an integer with one bit per node, which makes the cost follow
the number of distinct placements and label values, not pods times nodes.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from operator import and_, or_

from auditor.kinds.node import Node
from auditor.kinds.pod import Placement, Pod
from auditor.kube.selectors import Requirement, Term
from auditor.kube.taints import Taint, Toleration, tolerates

NodeSet = int
IGNORES = "Resources, volumes, ports, topology spread and inter-pod affinity are not considered."
_CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


def taints_of(node: Node) -> tuple[Taint, ...]:
    """The node's taints as the scheduler sees them: a cordon acts as one."""
    return (*node.taints, _CORDON) if node.cordoned and _CORDON not in node.taints else node.taints


class Scheduler:
    def __init__(self, nodes: Sequence[Node], *, lasting_only: bool = False) -> None:
        """With `lasting_only`, cordons and other transient taints keep nobody out."""
        self.nodes = nodes
        self.everywhere: NodeSet = (1 << len(nodes)) - 1
        self._names: dict[str, NodeSet] = defaultdict(int)
        self._taints: dict[Taint, NodeSet] = defaultdict(int)
        for index, node in enumerate(nodes):
            self._names[node.name] |= 1 << index
            for taint in taints_of(node):
                if taint.lasting or not lasting_only:
                    self._taints[taint] |= 1 << index
        self._values = cache(self._index_label)
        self._meeting = cache(self._find_meeting)
        self.repelled = cache(self._find_repelled)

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
        return [self.nodes[index] for index, bit in enumerate(f"{nodes:b}"[::-1]) if bit == "1"]

    def _find_repelled(self, tolerations: tuple[Toleration, ...], effect: str) -> NodeSet:
        """The nodes with a taint of this effect that is not tolerated."""
        nodes = 0
        for taint, tainted in self._taints.items():
            if taint.effect == effect and not tolerates(tolerations, [taint]):
                nodes |= tainted
        return nodes

    def _index_label(self, key: str) -> dict[str | None, NodeSet]:
        values: dict[str | None, NodeSet] = defaultdict(int)
        for index, node in enumerate(self.nodes):
            values[node.labels.get(key)] |= 1 << index
        return values

    def _find_meeting(self, requirement: Requirement) -> NodeSet:
        values = self._values(requirement.key)
        candidates = requirement.values if requirement.operator == "In" else values
        return reduce(or_, (values.get(v, 0) for v in candidates if requirement.holds(v)), 0)

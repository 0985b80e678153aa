"""What the rules can see of a pod or a node, when they ask about some pools.

Objects that look the same through a lens get the same verdict, so only one of them is evaluated.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cache

from auditor.config.model import Pool
from auditor.kinds.node import Node
from auditor.kinds.pod import Placement, Pod
from auditor.kube.selectors import Selector
from auditor.kube.taints import Taint, Toleration
from auditor.shapes import inputs
from auditor.shapes.inputs import Json

LabelView = tuple[tuple[str, str], ...]
Tolerations = tuple[tuple[int, Toleration], ...]
_OTHER = "<other>"  # stands for every value that no selector mentions, and is not a valid one


class _LabelLens:
    def __init__(self, selectors: Iterable[Selector]) -> None:
        self._mentioned: dict[str, set[str]] = {}
        for requirement in (each for selector in selectors for each in selector):
            self._mentioned.setdefault(requirement.key, set()).update(requirement.values)

    def __call__(self, labels: Mapping[str, str]) -> LabelView:
        return tuple(
            [
                (key, labels[key] if labels[key] in values else _OTHER)
                for key, values in self._mentioned.items()
                if key in labels
            ]
        )


class Lens:
    def __init__(
        self, pools: Sequence[Pool], taints: Sequence[Taint] = (), in_use: Sequence[Taint] = ()
    ) -> None:
        """`taints` matter besides the pools'. A match for one of `in_use` is never a typo."""
        self.pools = pools
        self.pod_labels = _LabelLens(pool.pod_selector for pool in pools)
        self.node_labels = _LabelLens(pool.node_selector for pool in pools)
        self._pool_taints = [taint for pool in pools for taint in pool.taints]
        self._keys = {taint.key for taint in (*self._pool_taints, *taints)}
        self._in_use = in_use
        self.identity = cache(self._find_identity)
        self._tolerations = cache(self._find_tolerations)
        self._resembles = cache(self._find_resembles)

    def pod_key(self, pod: Pod) -> Hashable:
        return (
            self.pod_labels(pod.labels),
            self.identity(pod.namespace, pod.service_account),
            self._tolerations(pod.placement),
            pod.state,
            pod.daemon,
            pod.static,
        )

    def pod_input(self, pod: Pod) -> Json:
        tolerations = [
            inputs.toleration(index, each, self._resembles(each))
            for index, each in self._tolerations(pod.placement)
        ]
        return inputs.pod(pod, self.pod_labels(pod.labels), tolerations)

    def node_key(self, node: Node) -> tuple[LabelView, tuple[Taint, ...]]:
        taints = tuple([taint for taint in node.taints if taint.key in self._keys])
        return self.node_labels(node.labels), taints

    def node_input(self, node: Node) -> Json:
        return inputs.node(*self.node_key(node))

    def _find_identity(self, namespace: str, service_account: str) -> int:
        """Which of the pools' namespace and account patterns match, as bits."""
        answers = (
            a for pool in self.pools for a in pool.admits_identity(namespace, service_account)
        )
        return sum(answer << bit for bit, answer in enumerate(answers))

    def _find_tolerations(self, placement: Placement) -> Tolerations:
        return tuple(
            [
                (index, each)
                for index, each in enumerate(placement.tolerations)
                if not each.key or each.key in self._keys or self._resembles(each)
            ]
        )

    def _find_resembles(self, toleration: Toleration) -> list[Taint]:
        """The pools' taints that this toleration misses by a typo, a value left out, or effect."""
        near = [
            taint
            for taint in self._pool_taints
            if toleration.differs(taint)
            and _close(toleration.key, taint.key)
            and ("" in (toleration.value, taint.value) or _close(toleration.value, taint.value))
        ]
        return near if near and all(map(toleration.differs, self._in_use)) else []


def _close(one: str, other: str) -> bool:
    """Equal but for case, or for one letter added, dropped, changed or moved."""
    one, other = one.lower(), other.lower()
    longest = max(len(one), len(other))
    if one == other or longest < 3 or abs(len(one) - len(other)) > 1 or len({*one} ^ {*other}) > 2:
        return one == other
    return (
        longest - sum(b.size for b in SequenceMatcher(None, one, other).get_matching_blocks()) <= 1
    )

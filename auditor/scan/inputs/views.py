"""What a question about some pools shows of a pod or a node. Less makes more questions equal."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache, reduce
from operator import or_

from msgspec import structs

from auditor.inventory.kinds.pod import Placement
from auditor.kube.selectors import Selector
from auditor.kube.taints import Taint, Toleration
from auditor.policy.config.model import Pool
from auditor.scan.inputs import facts
from auditor.scan.inputs.facts import Labels, NodeFacts, PodFacts, TolerationFacts
from auditor.scan.inputs.groups import PodGroup
from auditor.scan.inputs.traits import Mentioned, NodeTraits, PodTraits
from auditor.util import bits

_ANY_VALUE = "<any>"  # not a valid one
_Placed = tuple[tuple[TolerationFacts, ...], Labels, tuple[Selector, ...]]


class Views:
    def __init__(self, in_use: Iterable[Taint]) -> None:
        """A toleration for a taint that is `in_use` is never a typo for another."""
        self._typos = _Typos(in_use)
        self._views: dict[tuple[tuple[Pool, ...], tuple[Taint, ...]], View] = {}

    def of(self, pools: tuple[Pool, ...] = (), taints: tuple[Taint, ...] = ()) -> "View":
        """`taints` are relevant besides the pools'."""
        if (view := self._views.get((pools, taints))) is None:
            view = self._views[pools, taints] = View(pools, taints, self._typos)
        return view

    def by_pool(
        self, pools: Sequence[Pool], groups: Sequence[PodGroup]
    ) -> Iterator[tuple[Pool, PodFacts, int]]:
        """For each pool, what it sees of the groups, and the places of those that look so to it.

        A pod that has none of a pool's values looks the same to all pools that go by the same keys.
        So it is looked at once, and not once for each of 500 tenants.
        """
        traits, everyone = [group.traits for group in groups], range(len(groups))
        keys = frozenset(taint.key for pool in pools for taint in pool.taints)
        with_value = _places_by(self._values_of(pod, keys) for pod in traits)
        naming = [_places_by(names) for names in zip(*map(_pool_names, traits), strict=True)]
        looks_by_keys: dict[Hashable, dict[PodFacts, int]] = defaultdict(lambda: defaultdict(int))
        for pool in pools:
            view = self.of((pool,))
            looks = looks_by_keys[view.keys]
            apart = reduce(
                or_, (with_value[value] for value in view.values), with_value[_ANY_VALUE]
            )
            rest = ((1 << len(groups)) - 1) & ~apart
            for place in bits.chosen(everyone, rest & ~reduce(or_, looks.values(), 0)):
                looks[view.look(traits[place])] |= 1 << place
            parts = [look & rest for look in looks.values()]
            for named in filter(None, (places[pool.name] for places in naming)):
                parts = [half for part in parts for half in (part & named, part & ~named) if half]
            parts += (1 << place for place in bits.chosen(everyone, apart))
            seen: dict[PodFacts, int] = defaultdict(int)
            for part in filter(None, parts):
                seen[view.pod(traits[part.bit_length() - 1])] |= part
            yield from ((pool, pod, places) for pod, places in seen.items())

    def _values_of(self, pod: PodTraits, taint_keys: frozenset[str]) -> frozenset[str]:
        """Only _ANY_VALUE if a toleration of it may be a typo."""
        placement = pod.placement
        doubtful = (
            toleration
            for toleration in placement.tolerations
            if not self._typos.is_meant(toleration)
        )
        if any(_close(toleration.key, key) for toleration in doubtful for key in taint_keys):
            return frozenset([_ANY_VALUE])
        in_terms = (requirement for term in placement.affinity or () for requirement in term.labels)
        return frozenset(
            {
                *pod.labels.values(),
                *(pod.tied_to.labels.values() if pod.tied_to else ()),
                *(toleration.value for toleration in placement.tolerations),
                *(
                    value
                    for requirement in (*placement.node_selector, *in_terms)
                    for value in requirement.values
                ),
            }
        )


def _pool_names(pod: PodTraits) -> tuple[frozenset[str], ...]:
    """Each of its traits that names pools."""
    unlabelled = frozenset(pod.tied_to.unlabelled_in if pod.tied_to else ())
    listed = pod.namespace_listed_by, pod.account_listed_by
    return *listed, pod.allowance.pools, pod.unknown_to, unlabelled


def _places_by(texts: Iterable[frozenset[str]]) -> dict[str, int]:
    """For each text, the places of the sets that have it."""
    by_set = defaultdict(list)
    for place, own in enumerate(texts):
        by_set[own].append(place)
    found: dict[str, int] = defaultdict(int)
    for own, places in by_set.items():
        together = bits.of(places) if own else 0
        for text in own:
            found[text] |= together
    return found


class View:
    def __init__(self, pools: Sequence[Pool], taints: Sequence[Taint], typos: "_Typos") -> None:
        self.pools = tuple(map(facts.pool, pools))
        self._pools = pools
        self._pod_labels = Mentioned(pool.pod_selector for pool in pools)
        self._node_labels = Mentioned(pool.node_selector for pool in pools)
        self._pool_taints = [taint for pool in pools for taint in pool.taints]
        self._values: dict[str, set[str]] = {}
        for taint in (*self._pool_taints, *taints):
            self._values.setdefault(taint.key, set()).add(taint.value)
        self._typos = typos
        self._placements: dict[Placement, _Placed] = {}
        self._nodes: dict[NodeTraits, NodeFacts] = {}

    @property
    def keys(self) -> Hashable:
        return self._pod_labels.keys, self._node_labels.keys, frozenset(self._values)

    @property
    def values(self) -> set[str]:
        return self._pod_labels.values.union(self._node_labels.values, *self._values.values())

    def pod(self, pod: PodTraits) -> PodFacts:
        placed = self._placements.get(pod.placement)
        if placed is None:
            placed = self._placements[pod.placement] = self._place(pod.placement)
        pools = self._pools
        return PodFacts(
            self._pod_labels.labels(pod.labels),
            *placed,
            tuple([p.name for p in pools if not p.namespaces or p.name in pod.namespace_listed_by]),
            tuple(
                [p.name for p in pools if not p.service_accounts or p.name in pod.account_listed_by]
            ),
            tuple([p.name for p in pools if p.name in pod.allowance.pools]),
            tuple([p.name for p in pools if p.name in pod.unknown_to]),
            pod.allowance.blanket,
            pod.bare,
            pod.placement.templated,
            pod.state,
            pod.daemon,
            pod.static,
            pod.sets_node_name,
            pod.tied,
            self.node_labels(pod.tied_to) if pod.tied_to else None,
            **dict(pod.details),  # type: ignore[arg-type]
        )

    def look(self, pod: PodTraits) -> PodFacts:
        """What it shows of the pod, apart from the names of pools."""
        seen = self.pod(pod)
        return structs.replace(
            seen,
            tied_to=seen.tied_to and structs.replace(seen.tied_to, unlabelled_in=()),
            namespace_allowed_by=(),
            account_allowed_by=(),
            exempted_into=(),
            unknown_to=(),
        )

    def node(self, node: NodeTraits) -> NodeFacts:
        if (found := self._nodes.get(node)) is None:
            taints = facts.taints(taint for taint in node.taints if taint.key in self._values)
            found = self._nodes[node] = self.node_labels(node, taints)
        return found

    def node_labels(self, node: NodeTraits, taints: tuple[facts.TaintFacts, ...] = ()) -> NodeFacts:
        labels = self._node_labels.labels(node.labels)
        unlabelled = tuple([pool.name for pool in self._pools if pool.name in node.unlabelled_in])
        return NodeFacts(labels, taints, unlabelled, **dict(node.details))  # type: ignore[arg-type]

    def _place(self, placement: Placement) -> _Placed:
        tolerations = []
        for index, toleration in enumerate(placement.tolerations):
            resembles = self._typos.near(toleration, self._pool_taints)
            if resembles or self._is_relevant(toleration):
                tolerations.append(facts.toleration(index, toleration, resembles))
        selector = {
            requirement.key: requirement.values[0] for requirement in placement.node_selector
        }
        terms = [self._node_labels.requirements(term.labels) for term in placement.affinity or ()]
        return tuple(tolerations), self._node_labels.labels(selector), tuple(dict.fromkeys(terms))

    def _is_relevant(self, toleration: Toleration) -> bool:
        """False only if it names another key, or plainly another value."""
        values = self._values.get(toleration.key, ())
        return (
            not toleration.key
            or toleration.value in values
            or bool(values and toleration.operator != "Equal")
        )


class _Typos:
    def __init__(self, in_use: Iterable[Taint]) -> None:
        self._in_use: dict[str, set[Taint]] = {}
        for taint in in_use:
            self._in_use.setdefault(taint.key, set()).add(taint)
        self._meant: dict[Toleration, bool] = {}

    def is_meant(self, toleration: Toleration) -> bool:
        if (meant := self._meant.get(toleration)) is None:
            others = self._in_use.get(toleration.key, ())
            meant = not toleration.key or not all(map(toleration.differs, others))
            self._meant[toleration] = meant
        return meant

    def near(self, toleration: Toleration, taints: Sequence[Taint]) -> list[Taint]:
        """The taints that this toleration misses by a typo, a value left out, or its effect."""
        return [
            taint
            for taint in (() if self.is_meant(toleration) else taints)
            if _close(toleration.key, taint.key)
            and ("" in (toleration.value, taint.value) or _close(toleration.value, taint.value))
        ]


@lru_cache(maxsize=4096)
def _close(one: str, other: str) -> bool:
    """Equal but for case, or for one letter added, dropped, changed or moved."""
    one, other = one.lower(), other.lower()
    longest = max(len(one), len(other))
    if one == other or longest < 3 or abs(len(one) - len(other)) > 1 or len({*one} ^ {*other}) > 2:
        return one == other
    return (
        longest - sum(b.size for b in SequenceMatcher(None, one, other).get_matching_blocks()) <= 1
    )

"""Sorting an inventory's pods and nodes into groups that no built-in rule can tell apart."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial, reduce
from itertools import chain, groupby
from operator import attrgetter, or_

from msgspec import Struct, structs

from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.scheduling import NodeSet, Scheduler
from auditor.kube.taints import Taint
from auditor.policy.config.exemptions import Exemptions
from auditor.policy.config.model import Config, Pool
from auditor.policy.rules.names import LABEL_RULE
from auditor.scan.inputs.details import WantedDetails
from auditor.scan.inputs.facts import Labels
from auditor.scan.inputs.pool_index import PoolIndex
from auditor.scan.inputs.traits import Mentioned, NodeTraits, PodTraits
from auditor.util import bits

_NOWHERE = (None,)
# Replicas tend to stand next to each other. They have these in common, or else count as two sets.
_LIKENESS = attrgetter(
    *("as_read.labels", "workload", "owner", "namespace", "embedded", "service_account"),
    *("images", "placement", "kind", "state", "stored", "static"),
)
_NONE: frozenset[str] = frozenset()


class Replicas(Struct, frozen=True, gc=False):
    """Pods of one workload that no rule and no exemption can tell apart, by name."""

    key: str  # that of its first pod. A part of these pods keeps the key of the whole
    pods: Sequence[Pod]

    @property
    def first(self) -> Pod:
        return self.pods[0]


@dataclass(frozen=True, eq=False)
class NodeGroup:
    traits: NodeTraits
    members: Sequence[Node]
    nodes: NodeSet


@dataclass(frozen=True, eq=False)
class PodGroup:
    traits: PodTraits
    replicas: Sequence[Replicas]


@dataclass(frozen=True)
class SomeGroups:
    """The replicas of some groups. Each pool is asked about all pods, so these are not listed."""

    groups: "Groups"
    places: int  # in `Groups.pods`, with one bit for each

    def __iter__(self) -> Iterator[Replicas]:
        chosen = bits.chosen(self.groups.pods, self.places)
        return chain.from_iterable(group.replicas for group in chosen)

    def among(self, places: int) -> "SomeGroups":
        return SomeGroups(self.groups, self.places & places)

    def exempted(self) -> list[Pod]:
        """One of each set of its pods that an exemption lets into a pool, and cannot tell apart."""
        return [pod for pod, places in self.groups.exempted if places & self.places]


class Groups:
    def __init__(
        self, inventory: Inventory, config: Config, exemptions: Exemptions, wanted: WantedDetails
    ) -> None:
        self.scheduler = Scheduler(inventory.nodes, lasting_only=True)
        self.members: dict[Pool, NodeSet] = {
            pool: self.scheduler.selected(pool.node_selector) for pool in config.pools
        }
        self._named = {pool.name: pool for pool in config.pools}
        self.nodes = _group_nodes(inventory.nodes, config, exemptions, wanted)
        self._pools = {
            group.traits: tuple(pool for pool, nodes in self.members.items() if nodes & group.nodes)
            for group in self.nodes
        }
        self.unlabelled: dict[str, NodeSet] = defaultdict(int)  # by the pool's name
        for group in self.nodes:
            for name in group.traits.unlabelled_in:
                self.unlabelled[name] |= group.nodes
        self.index = PoolIndex(config.pools)
        self.pods = _group_pods(
            inventory.pods, self.nodes, config.pools, self.index, exemptions, wanted
        )
        self._outside: dict[Hashable, NodeSet] = {}

    def barred(self, pod: Pod, let_into: frozenset[str]) -> NodeSet:
        """The nodes of the pools that neither authorize it nor are among those it is let into."""
        key = let_into, authorizing = let_into, frozenset(self.index.authorizing(pod))
        if key not in self._outside:
            others = (p for p in self.members if p.name not in let_into and p not in authorizing)
            self._outside[key] = reduce(or_, map(self.members.__getitem__, others), 0)
        return self._outside[key]

    def nodes_of(self, pool: Pool) -> NodeSet:
        """For a family, which has no nodes of its own, those of its members."""
        return self.scheduler.selected(pool.selects) if pool.for_each else self.members[pool]

    def pools_of(self, node: NodeTraits | None) -> tuple[Pool, ...]:
        return self._pools[node] if node else ()

    def hosting(self, group: PodGroup) -> tuple[Pool, ...]:
        """The pools that these pods count as inside."""
        node, pod = group.traits.node, group.replicas[0].first
        if not (node and node.unlabelled_in):
            return self.pools_of(node)
        # Pools may share their taints. The node is then taken for that of a pool that lets them in.
        possible = [self._named[name] for name in node.unlabelled_in]
        exempted = group.traits.allowance.pools
        welcoming = [pool for pool in possible if pool.authorizes(pod) or pool.name in exempted]
        return (*self.pools_of(node), *(welcoming or possible))

    @property
    def replicas(self) -> Iterator[Replicas]:
        return chain.from_iterable(group.replicas for group in self.pods)

    @cached_property
    def exempted(self) -> list[tuple[Pod, int]]:
        """A pod of each set that exemptions treat alike, and the places of the set's groups."""
        found: dict[Hashable, tuple[Pod, list[int]]] = {}
        for place, group in enumerate(self.pods):
            for replicas in group.replicas if group.traits.allowance.pools else ():
                pod = replicas.first
                key = pod.workload, pod.controller, pod.namespace, pod.service_account
                found.setdefault((key, pod.images, pod.static), (pod, []))[1].append(place)
        return [(pod, bits.of(set(places))) for pod, places in found.values()]

    def anywhere(self, replicas: Replicas) -> NodeSet:
        """Where any of the pods could run."""
        first = replicas.first
        if first.pinned_to and first.state != "manifest" and not first.static:
            free = self.scheduler.allowed(structs.replace(first, pinned_to=""))
            return free & self.scheduler.named(pod.pinned_to for pod in replicas.pods)
        return reduce(or_, (allowed for allowed, _ in self.reach(replicas)), 0)

    def reach(self, replicas: Replicas) -> Iterator[tuple[NodeSet, Replicas]]:
        """Where the pods could run. Only those that name a node can differ."""
        first = replicas.first
        if not (first.pinned_to or first.static or (first.state == "manifest" and first.node_name)):
            yield self.scheduler.allowed(first), replicas
            return
        by_name = defaultdict(list)
        for pod in replicas.pods:
            by_name[pod.pinned_to, pod.node_name].append(pod)
        for pods in by_name.values():
            yield self.scheduler.allowed(pods[0]), Replicas(replicas.key, pods)


def _group_nodes(
    nodes: Sequence[Node], config: Config, exemptions: Exemptions, wanted: WantedDetails
) -> list[NodeGroup]:
    mentioned = Mentioned(pool.node_selector for pool in config.pools)
    declaring: dict[Taint, list[Pool]] = defaultdict(list)
    for pool in config.pools if config.enabled(LABEL_RULE) else ():
        for taint in pool.taints:
            declaring[taint].append(pool)
    unlabelled_in = cache(partial(_unlabelled_in, declaring))
    positions: dict[NodeTraits, list[int]] = defaultdict(list)
    for position, node in enumerate(nodes):
        lasting = tuple([taint for taint in node.taints if taint.lasting])
        labels = mentioned.labels(node.labels)
        # By an exemption, the config says that the node is not the pool's.
        names = [
            name
            for name in unlabelled_in(labels, lasting)
            if not exemptions.match([LABEL_RULE], name, node)
        ]
        traits = NodeTraits(labels, lasting, tuple(names), wanted.of_node(node))
        positions[traits].append(position)
    return [
        NodeGroup(traits, [nodes[n] for n in own], bits.of(own))
        for traits, own in positions.items()
    ]


def _unlabelled_in(
    declaring: Mapping[Taint, Sequence[Pool]], labels: Labels, taints: tuple[Taint, ...]
) -> list[str]:
    """The pools for which node-missing-label would report such a node."""
    pools = dict.fromkeys(pool for taint in taints for pool in declaring.get(taint, ()))
    declared = {taint for pool in pools if pool.has(labels) for taint in pool.taints}
    return [
        pool.name
        for pool in pools
        if {*pool.taints} <= {*taints} and not declared.issuperset(pool.taints)
    ]


def _group_pods(
    pods: Sequence[Pod],
    nodes: Sequence[NodeGroup],
    pools: Sequence[Pool],
    index: PoolIndex,
    exemptions: Exemptions,
    wanted: WantedDetails,
) -> list[PodGroup]:
    # Dumps of two clusters can each have a node of one name: a pod is then held to both.
    named: dict[str, dict[NodeTraits, None]] = defaultdict(dict)
    for group in nodes:
        for node in group.members:
            named[node.name][group.traits] = None
    mentioned = Mentioned(pool.pod_selector for pool in pools)
    by_account = [pool for pool in pools if pool.service_accounts]

    listing: dict[Hashable, frozenset[str]] = {}

    def listed_by(pod: Pod, account: str | None) -> frozenset[str]:
        """The pools that list its namespace or, if one is given, its account."""
        if (found := listing.get(key := (pod.namespace, pod.embedded, account))) is None:
            if account is None:
                found = frozenset(p.name for p in index.admitting_namespace(pod) if p.namespaces)
            else:
                found = frozenset(p.name for p in by_account if p.admits_account(pod))
            listing[key] = found
        return found

    def traits_of(pod: Pod, host: NodeTraits | None, tied_to: NodeTraits | None) -> PodTraits:
        return PodTraits(
            labels=mentioned.labels(pod.labels),
            namespace_listed_by=listed_by(pod, None),
            account_listed_by=listed_by(pod, pod.service_account) if by_account else _NONE,
            unknown_to=frozenset(p.name for p in pools if p.depends_on_unknown(pod))
            if pod.embedded
            else _NONE,
            bare=pod.bare,
            allowance=exemptions.allowance(pod),
            placement=pod.placement,
            state=pod.state,
            stored=pod.stored,
            daemon=pod.daemon,
            static=pod.static,
            sets_node_name=pod.state == "manifest" and bool(pod.node_name),
            tied=bool(tie_of(pod)),
            tied_to=tied_to if tie_of(pod) else None,
            node=host,
            details=wanted.of_pod(pod),
        )

    # Traits are found once for each set of replicas, which is several times quicker.
    sets: dict[Hashable, dict[Hashable, list[Pod]]] = defaultdict(dict)
    groups: dict[PodTraits, list[list[Pod]]] = defaultdict(list)
    for (_, *likeness), neighbours in groupby(pods, _LIKENESS):
        first = (run := list(neighbours))[0]
        labels = first.labels if "labels" in wanted.pod else mentioned.labels(first.labels)
        shared = frozenset(labels.items()), *likeness
        of_pods = sets[shared] if first.kind == "Pod" else None
        for pod in run:
            lists = sets[shared, pod.controller] if of_pods is None else of_pods
            pin, name = pod.pinned_to, pod.node_name
            for host in named.get(name, _NOWHERE):
                tied_to = next(iter(named.get(pin, _NOWHERE))) if pin and pin != name else host
                if (alike := lists.get(key := (host, tied_to, not pin, not name))) is None:
                    groups[traits_of(pod, host, tied_to)].append(lists.setdefault(key, [pod]))
                else:
                    alike.append(pod)

    def as_replicas(alike: list[Pod], host: NodeTraits | None) -> Replicas:
        alike.sort(key=attrgetter("name", "key"))
        key, hosts = alike[0].key, named.get(alike[0].node_name, ())
        if host and len(hosts) > 1:
            key = f"{key} on node {list(hosts).index(host) + 1} of that name"
        return Replicas(key, alike)

    return [
        PodGroup(traits, [as_replicas(alike, traits.node) for alike in own])
        for traits, own in groups.items()
    ]


def tie_of(pod: Pod) -> str:
    """The node for which a DaemonSet made this pod, or ''."""
    return pod.pinned_to or pod.node_name if pod.daemon and pod.kind == "Pod" else ""

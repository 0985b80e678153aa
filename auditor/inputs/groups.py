"""Sorting an inventory's pods and nodes into groups that no built-in rule can tell apart."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter

from auditor.config.exemptions import Exemptions
from auditor.config.model import Config, Pool
from auditor.inputs.details import WantedDetails
from auditor.inputs.traits import Mentioned, NodeTraits, PodTraits
from auditor.inventory.inventory import Inventory
from auditor.inventory.scheduling import NodeSet, Scheduler
from auditor.kinds.node import Node
from auditor.kinds.pod import Pod

_NOWHERE = (None,)
_NONE: frozenset[str] = frozenset()


@dataclass(eq=False)
class NodeGroup:
    traits: NodeTraits
    alike: list[list[Node]]  # one node in each, since an exemption can name any
    nodes: NodeSet = 0


@dataclass(eq=False)
class PodGroup:
    traits: PodTraits
    alike: list[list[Pod]]  # in each, by name, pods of a workload that no exemption tells apart


class Groups:
    def __init__(
        self, inventory: Inventory, config: Config, exemptions: Exemptions, wanted: WantedDetails
    ) -> None:
        self.scheduler = Scheduler(inventory.nodes, lasting_only=True)
        self.members: dict[Pool, NodeSet] = {
            pool: self.scheduler.selected(pool.node_selector) for pool in config.pools
        }
        self.nodes = _group_nodes(inventory.nodes, config.pools, wanted)
        self._pools = {
            group.traits: tuple(pool for pool, nodes in self.members.items() if nodes & group.nodes)
            for group in self.nodes
        }
        self.pods = _group_pods(inventory.pods, self.nodes, config.pools, exemptions, wanted)

    def nodes_of(self, pool: Pool) -> NodeSet:
        """For a family, which has no nodes of its own, those of its members."""
        return self.scheduler.selected(pool.selects) if pool.for_each else self.members[pool]

    def pools_of(self, node: NodeTraits | None) -> tuple[Pool, ...]:
        return self._pools[node] if node else ()

    def reach(self, alike: Sequence[Pod]) -> Iterator[tuple[NodeSet, Sequence[Pod]]]:
        """Where the pods could run. Only those that name a node can differ."""
        first = alike[0]
        if not (first.pinned_to or first.static or (first.state == "manifest" and first.node_name)):
            yield self.scheduler.allowed(first), alike
            return
        by_name = defaultdict(list)
        for pod in alike:
            by_name[pod.pinned_to, pod.node_name].append(pod)
        yield from ((self.scheduler.allowed(pods[0]), pods) for pods in by_name.values())


def _group_nodes(
    nodes: Sequence[Node], pools: Sequence[Pool], wanted: WantedDetails
) -> list[NodeGroup]:
    mentioned = Mentioned(pool.node_selector for pool in pools)
    groups: dict[NodeTraits, NodeGroup] = {}
    for index, node in enumerate(nodes):
        lasting = tuple([taint for taint in node.taints if taint.lasting])
        traits = NodeTraits(mentioned.labels(node.labels), lasting, wanted.of_node(node))
        group = groups.get(traits) or groups.setdefault(traits, NodeGroup(traits, []))
        group.alike.append([node])
        group.nodes |= 1 << index
    return list(groups.values())


def _group_pods(
    pods: Sequence[Pod],
    nodes: Sequence[NodeGroup],
    pools: Sequence[Pool],
    exemptions: Exemptions,
    wanted: WantedDetails,
) -> list[PodGroup]:
    # Dumps of two clusters can each have a node of one name: a pod is then held to both.
    named: dict[str, dict[NodeTraits, None]] = defaultdict(dict)
    for each in nodes:
        for node in chain.from_iterable(each.alike):
            named[node.name][each.traits] = None
    mentioned = Mentioned(pool.pod_selector for pool in pools)
    by_namespace = [pool for pool in pools if pool.namespaces]
    by_account = [pool for pool in pools if pool.service_accounts]

    listing: dict[Hashable, frozenset[str]] = {}

    def listed_by(pod: Pod, account: str | None) -> frozenset[str]:
        """The pools that list its namespace or, if one is given, its account."""
        if (found := listing.get(key := (pod.namespace, pod.held, account))) is None:
            if account is None:
                found = frozenset(p.name for p in by_namespace if p.admits_namespace(pod))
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
            if pod.held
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

    # Traits are found once for each list of alike pods, which is several times quicker.
    label_keys: dict[int, Hashable] = {}  # replicas share one dict of labels
    distinct: dict[Hashable, Hashable] = {}
    lists: dict[Hashable, list[Pod]] = {}
    groups: dict[PodTraits, PodGroup] = {}
    for pod in pods:
        if (labels := label_keys.get(id(pod.labels))) is None:
            labels = frozenset(mentioned.labels(pod.labels).items()), wanted.of_labels(pod)
            labels = label_keys[id(pod.labels)] = distinct.setdefault(labels, labels)
        pin, name = pod.pinned_to, pod.node_name
        for host in named.get(name, _NOWHERE):
            tied_to = next(iter(named.get(pin, _NOWHERE))) if pin and pin != name else host
            key = (
                pod.workload,
                pod.owner if pod.kind == "Pod" else pod.controller,
                labels,
                pod.namespace,
                pod.held,
                pod.service_account,
                pod.images,
                pod.placement,
                host,
                tied_to,
                pod.kind,
                pod.state,
                pod.stored,
                pod.static,
                not pin,
                not name,
            )
            if (alike := lists.get(key)) is None:
                traits = traits_of(pod, host, tied_to)
                group = groups.get(traits) or groups.setdefault(traits, PodGroup(traits, []))
                group.alike.append(lists.setdefault(key, [pod]))
            else:
                alike.append(pod)
    for alike in lists.values():
        alike.sort(key=attrgetter("name"))
    return list(groups.values())


def tie_of(pod: Pod) -> str:
    """The node for which a DaemonSet made this pod, or ''."""
    return pod.pinned_to or pod.node_name if pod.daemon and pod.kind == "Pod" else ""

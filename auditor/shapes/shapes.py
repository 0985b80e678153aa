"""Grouping pods and nodes that no built-in rule can tell apart."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache

from auditor.config.model import Config, Pool
from auditor.inventory.inventory import Inventory
from auditor.inventory.scheduling import NodeSet, Scheduler
from auditor.kinds.node import Node
from auditor.kinds.pod import Pod
from auditor.kube.taints import Taint
from auditor.shapes.lens import Lens


@dataclass
class PodShape:
    pods: list[Pod]
    node: Node | None  # one of their nodes, all of which look alike


class Shapes:
    def __init__(self, inventory: Inventory, config: Config) -> None:
        self.pools = config.pools
        self.scheduler = Scheduler(inventory.nodes, lasting_only=True)
        self.members: dict[Pool, NodeSet] = {
            pool: self.scheduler.selected(pool.node_selector) for pool in config.pools
        }
        declared = (taint for pool in config.pools for taint in pool.taints)
        carried = (taint for node in inventory.nodes for taint in node.taints if taint.lasting)
        in_use = tuple(dict.fromkeys([*declared, *carried]))

        @cache
        def lens(pools: tuple[Pool, ...], taints: tuple[Taint, ...] = ()) -> Lens:
            return Lens(pools, taints, in_use)

        self.lens = lens
        self.widest = lens(config.pools, in_use)
        self.nodes = self._group_nodes(inventory.nodes)
        self.pods = self._group_pods(inventory.pods)

    def _group_nodes(self, nodes: Sequence[Node]) -> list[list[Node]]:
        groups = defaultdict(list)
        for node in nodes:
            groups[self.widest.node_key(node)].append(node)
        return list(groups.values())

    def _group_pods(self, pods: Sequence[Pod]) -> list[PodShape]:
        # Dumps of two clusters can each have a node of one name: a pod is then held to both.
        groups_named: dict[str, dict[int, None]] = defaultdict(dict)
        for number, group in enumerate(self.nodes):
            for node in group:
                groups_named[node.name][number] = None
        nowhere = {-1: None}
        identity, pod_labels = self.widest.identity, self.widest.pod_labels
        labels_seen: dict[int, Hashable] = {}  # replicas share one dict
        shapes: dict[Hashable, PodShape] = {}
        for pod in pods:
            labels = labels_seen.get(id(pod.labels))
            if labels is None:
                labels = labels_seen[id(pod.labels)] = pod_labels(pod.labels)
            who = identity(pod.namespace, pod.service_account)
            pinned = pod.pinned_to or (pod.state == "manifest" and pod.node_name)
            kind = pod.state, pod.stored, pod.daemon, pod.static, not pinned
            for number in groups_named.get(pod.node_name, nowhere):
                key = labels, who, pod.placement, kind, number
                shape = shapes.get(key)
                if shape is None:
                    shape = shapes[key] = PodShape(
                        [], self.nodes[number][0] if number >= 0 else None
                    )
                shape.pods.append(pod)
        return list(shapes.values())

    def reach(self, shape: PodShape) -> list[tuple[NodeSet, list[Pod]]]:
        """Where the shape's pods could run. Only pods tied to a node by name can differ."""
        first = shape.pods[0]
        if not (first.pinned_to or first.static or (first.state == "manifest" and first.node_name)):
            return [(self.scheduler.allowed(first), shape.pods)]
        by_name = defaultdict(list)
        for pod in shape.pods:
            by_name[pod.pinned_to, pod.node_name].append(pod)
        return [(self.scheduler.allowed(pods[0]), pods) for pods in by_name.values()]

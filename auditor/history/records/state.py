"""A cluster as a scan saw it, and as the difference from the scan before."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from msgspec import json

from auditor.admission.drift import shows_stored_policies
from auditor.history.records.model import (
    OWN_NODE,
    NodeShape,
    ObjectShape,
    Pods,
    PodShape,
    StateChange,
    Tolerated,
    Topic,
    Watched,
)
from auditor.history.records.objects import objects_of
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.images import UNREAD, Images
from auditor.inventory.kinds.node import Node, NodeAsRead
from auditor.inventory.kinds.pod import AsRead, Placement, Pod
from auditor.inventory.kinds.runtime import Runtime
from auditor.kube.selectors import selects
from auditor.kube.taints import Taint, Toleration
from auditor.policy.config.model import Config, Pool
from auditor.scan.access.doubts import doubts_about, was_read
from auditor.scan.access.roles import Roles

_NO_POWERS = Runtime((), (), (), meets_baseline=True)  # only the scans judge a pod by those
PodKey = tuple[str, str]  # namespace and name


@dataclass
class Snapshot:
    nodes: dict[str, NodeShape] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    pods: dict[PodKey, tuple[PodShape, str]] = field(default_factory=dict)  # each with its node
    objects: dict[str, ObjectShape] = field(default_factory=dict)
    topics: tuple[Topic, ...] = ()
    minor_version: int = 0

    def after(self, change: StateChange) -> "Snapshot":
        nodes = {name: shape for name, shape in (self.nodes | change.nodes).items() if shape}
        counts = {name: n for name, n in (self.counts | change.counts).items() if n}
        pods = dict(self.pods)
        for namespace, names in change.gone.items():
            for name in names:
                pods.pop((namespace, name), None)
        for pod in change.pods:
            for name, node in pod.nodes.items():
                pods[pod.shape.namespace, name] = pod.shape, node
        objects = self.objects
        if change.objects:
            objects = {key: shape for key, shape in (objects | change.objects).items() if shape}
        return Snapshot(nodes, counts, pods, objects, change.topics, change.minor_version)

    def since(self, before: "Snapshot", base: str) -> StateChange:
        alike: dict[PodShape, dict[str, str]] = defaultdict(dict)
        for key, (shape, node) in sorted(self.pods.items(), key=lambda pair: pair[0]):
            if before.pods.get(key) != (shape, node):
                alike[shape][key[1]] = node
        gone = defaultdict(list)
        for namespace, name in sorted(before.pods.keys() - self.pods.keys()):
            gone[namespace].append(name)
        return StateChange(
            base,
            nodes={
                name: self.nodes.get(name)
                for name in before.nodes | self.nodes
                if self.nodes.get(name) != before.nodes.get(name)
            },
            counts={
                name: self.counts.get(name, 0)
                for name in sorted(before.counts | self.counts)
                if self.counts.get(name) != before.counts.get(name)
            },
            pods=tuple(Pods(*pair) for pair in alike.items()),
            gone=dict(gone),
            objects={
                key: self.objects.get(key)
                for key in before.objects | self.objects
                if self.objects.get(key) != before.objects.get(key)
            },
            topics=self.topics,
            minor_version=self.minor_version,
        )


@dataclass(frozen=True)
class Observed:
    """What a record needs of an inventory, which is let go before the reports are written."""

    state: Snapshot | None  # None unless the input had a cluster's nodes and pods
    listing: tuple[datetime, datetime] | None = None
    watched: Watched | None = None


def state_of(inventory: Inventory, config: Config) -> Snapshot | None:
    stored = [pod for pod in inventory.pods if pod.kind == "Pod" and pod.stored]
    if not inventory.nodes or not (stored or inventory.live):
        return None
    nodes = {node.name: node_shape(node) for node in inventory.nodes}
    watched = {"", *(name for name, node in nodes.items() if hosting(config, node))}
    keys = selected_labels(config)
    return Snapshot(
        nodes,
        Counter(pod.node_name for pod in stored if pod.node_name),
        {
            (pod.namespace, pod.name): (pod_shape(pod, keys), pod.node_name)
            for pod in stored
            if pod.node_name in watched
        },
        objects_of(inventory, watched),
        tuple(_topics(inventory, config)),
        inventory.least_minor_version,
    )


def _topics(inventory: Inventory, config: Config) -> Iterator[Topic]:
    roles = Roles(inventory)
    if was_read(roles) and not any(doubt.hides for doubt in doubts_about(roles)):
        yield "access"
    if shows_stored_policies(inventory, config):
        yield "enforcement"


def pools_of(config: Config, labels: dict[str, str]) -> set[str]:
    """The names of the pools that a node is in."""
    return {
        pool.member(labels[pool.for_each]).name if pool.for_each else pool.name
        for pool in config.declared
        if selects(pool.selects, labels)
    }


def hosting(config: Config, node: NodeShape | None) -> set[str]:
    """The pools that its pods may count as inside: by its labels, or else by its taints."""
    if node is None:
        return set()
    return pools_of(config, dict(node.labels)) or {
        name
        for taint in map(Taint.parse, node.taints)
        for pool in config.declared
        for name in _guarded_by(taint, pool)
    }


def _guarded_by(taint: Taint, pool: Pool) -> list[str]:
    if pool.for_each:
        return [
            pool.member(value).name for value in pool.values_in(taint.key, taint.value) if value
        ]
    return [pool.name] if taint in pool.taints else []


def selected_labels(config: Config) -> set[str]:
    return {requirement.key for pool in config.declared for requirement in pool.pod_selector}


def node_shape(node: Node) -> NodeShape:
    taints = sorted(str(taint) for taint in node.taints if taint.lasting)
    return NodeShape(tuple(sorted(node.labels.items())), tuple(taints))


def pod_shape(pod: Pod, labels: Container[str]) -> PodShape:
    placement = pod.placement
    return PodShape(
        pod.namespace,
        pod.workload,
        pod.owner,
        tuple(sorted([pair for pair in pod.labels.items() if pair[0] in labels])),
        pod.service_account,
        tuple(
            [
                Tolerated(t.key, t.operator, t.value, t.effect, t.seconds)
                for t in placement.tolerations
            ]
        ),
        placement.node_selector,
        placement.affinity,
        OWN_NODE if pod.pinned_to and pod.pinned_to == pod.node_name else pod.pinned_to,
        pod.images.all,
        pod.static,
        pod.state if pod.state in ("finished", "rejected") else "",
        pod.known_runtime.host_access,
    )


def as_node(key: str, name: str, shape: NodeShape) -> Node:
    taints = tuple(map(Taint.parse, shape.taints))
    return Node(name, dict(shape.labels), taints, NodeAsRead(b"null", b"null"), key=key)


def as_pod(key: str, shape: PodShape, node: str) -> Pod:
    """For Rego, and not for the mirror, which needs the text that a shape does not keep."""
    tolerations = tuple(
        Toleration(t.key, t.operator, t.value, t.effect, t.seconds) for t in shape.tolerations
    )
    return Pod(
        "Pod",
        shape.namespace,
        shape.workload.name,
        shape.workload,
        dict(shape.labels),
        shape.service_account,
        Placement(tolerations, shape.node_selector, shape.affinity),
        node,
        shape.ended or ("running" if node else "pending"),
        AsRead(json.encode(dict(shape.labels)), b"null", b"null", b"null", b"null", None, None),
        Images(shape.images) if shape.images else UNREAD,
        node if shape.pinned_to == OWN_NODE else shape.pinned_to,
        shape.static,
        stored=True,
        owner=shape.owner,
        runtime=_NO_POWERS,
        key=key,
    )

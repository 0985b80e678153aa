"""The questions for the built-in rules. A rule's METADATA names the subject that it answers."""

import re
from collections.abc import Hashable, Sequence
from datetime import date
from functools import cache, partial

from msgspec import structs

from auditor.config.model import Config, Pool
from auditor.config.schema import Exemption
from auditor.inventory.inventory import Inventory
from auditor.inventory.scheduling import NodeSet
from auditor.kinds.node import Node
from auditor.kinds.node_template import NodeTemplate
from auditor.kube import names
from auditor.kube.refs import Ref
from auditor.shapes import inputs
from auditor.shapes.lens import LabelView
from auditor.shapes.shapes import PodShape, Shapes
from auditor.shapes.sheet import Sheet
from auditor.shapes.templates import ask_about_templates

# What each subject needs in the input, to say why a rule was not evaluated.
NEEDS = {
    "pod": "pods or workloads",
    "pod-pool": "pods or workloads, and a pool",
    "pod-node-pool": "pods, and a pool with nodes",
    "pod-node": "pods and their nodes",
    "pod-reach": "nodes, and pods authorized for a pool with confine",
    "node-pool": "a pool with nodes",
    "node": "nodes",
    "pool": "nodes, and a pool",
    "pool-with-nodes": "a pool with nodes",
    "control-plane": "control-plane nodes or templates",
    "control-plane-template": "control-plane templates",
    "template-pool": "node templates of a pool",
    "toleration": "files with tolerations",
    "taint": "files with taints",
    "exemption": "exemptions",
    "admission": "a live scan that may list admission policies",
}
# Subjects whose answers are vacuous for a pool without nodes.
ABOUT_POOL_NODES = ("pod-node-pool", "node-pool")


def ask_all(inventory: Inventory, config: Config, shapes: Shapes) -> Sheet:
    sheet = Sheet()
    asker = _Asker(sheet, shapes, config)
    for shape in shapes.pods:
        asker.about_pod(shape)
        if not inventory.live:
            asker.about_tolerations(shape)
    for nodes in shapes.nodes:
        asker.about_nodes(nodes)
    alone = all(node.control_plane for node in inventory.nodes)
    for node in inventory.nodes:
        if node.control_plane:
            _ask_about_control_plane(sheet, node, alone)
    for template in inventory.node_templates:
        if template.control_plane and not template.unknown:
            _ask_about_control_plane(sheet, template, template.alone)
    ask_about_templates(sheet, inventory.node_templates, config.pools)
    if not inventory.live:
        holders: list[Node | NodeTemplate] = [t for t in inventory.node_templates if not t.unknown]
        for holder in holders + list(inventory.nodes):
            for index in range(len(holder.taints)):
                _ask_about_taint(sheet, holder, index)
    if inventory.nodes:
        for pool in config.pools:
            _ask_about_pool(sheet, pool, shapes.members[pool].bit_count())
    return sheet


class _Asker:
    def __init__(self, sheet: Sheet, shapes: Shapes, config: Config) -> None:
        self._ask = sheet.ask
        self._shapes = shapes
        self._reports_intruders = config.enabled("unauthorized-pod")
        self._pool = {pool: inputs.pool(pool) for pool in shapes.pools}
        self._node_views = cache(self._find_node_views)

    def about_pod(self, shape: PodShape) -> None:
        pod, lens = shape.pods[0], self._shapes.lens(())
        self._ask("pod", lens.pod_key(pod), shape.pods, lambda: {"pod": lens.pod_input(pod)})
        for pool in self._shapes.pools:
            self._about_pod_and_pool(shape, pool)
        if shape.node:
            self._about_pod_on_node(shape, shape.node)
        if self._shapes.nodes and any(p.confine and p.authorizes(pod) for p in self._shapes.pools):
            self._about_reach(shape)

    def _about_pod_and_pool(self, shape: PodShape, pool: Pool) -> None:
        pod, node, lens = shape.pods[0], shape.node, self._shapes.lens((pool,))
        key = lens.pod_key(pod)

        def both() -> inputs.Json:
            return {"pod": lens.pod_input(pod), "pool": self._pool[pool]}

        self._ask("pod-pool", key, shape.pods, both, pool)
        if node:
            key = key, lens.node_key(node)
            self._ask(
                "pod-node-pool",
                key,
                shape.pods,
                lambda: both() | {"node": lens.node_input(node)},
                pool,
            )

    def _about_pod_on_node(self, shape: PodShape, node: Node) -> None:
        pod = shape.pods[0]
        pools = tuple(
            p for p in self._shapes.pools if self._reports_intruders and p.has(node.labels)
        )
        lens = self._shapes.lens(pools, tuple(taint for taint in node.taints if taint.lasting))
        self._ask(
            "pod-node",
            (pools, lens.pod_key(pod), lens.node_key(node)),
            shape.pods,
            lambda: {
                "pod": lens.pod_input(pod),
                "node": lens.node_input(node),
                "pools": [self._pool[pool] for pool in pools],
            },
        )

    def _about_reach(self, shape: PodShape) -> None:
        pod = shape.pods[0]
        pools = tuple(pool for pool in self._shapes.pools if pool.authorizes(pod))
        lens = self._shapes.lens(pools)
        here = lens.node_labels(shape.node.labels) if shape.node else None

        def build(views: Sequence[LabelView]) -> inputs.Json:
            return {
                "pod": lens.pod_input(pod),
                "node": None if here is None else inputs.node(here),
                "reachable": [inputs.node(view) for view in views],
                "pools": [self._pool[pool] for pool in pools],
            }

        for allowed, pods in self._shapes.reach(shape):
            views = tuple(
                view for view, nodes in self._node_views(pools).items() if nodes & allowed
            )
            self._ask(
                "pod-reach", (pools, lens.pod_key(pod), here, views), pods, partial(build, views)
            )

    def _find_node_views(self, pools: tuple[Pool, ...]) -> dict[LabelView, NodeSet]:
        views: dict[LabelView, NodeSet] = {}
        for index, node in enumerate(self._shapes.scheduler.nodes):
            view = self._shapes.lens(pools).node_labels(node.labels)
            views[view] = views.get(view, 0) | 1 << index
        return views

    def about_tolerations(self, shape: PodShape) -> None:
        def build(index: int, stored: bool) -> inputs.Json:
            return {
                "toleration": inputs.written_toleration(index, tolerations[index]),
                "stored": stored,
            }

        first = shape.pods[0]
        tolerations = () if first.terminated else first.placement.tolerations
        for index, toleration in enumerate(tolerations):
            key = index, toleration, first.stored
            self._ask("toleration", key, shape.pods, partial(build, index, first.stored))

    def about_nodes(self, nodes: list[Node]) -> None:
        node, pools = nodes[0], self._shapes.pools

        def build(seen_by: tuple[Pool, ...], **more: object) -> inputs.Json:
            return {"node": self._shapes.lens(seen_by).node_input(node), **more}

        key: Hashable
        for pool in pools:
            key = self._shapes.lens((pool,)).node_key(node)
            self._ask("node-pool", key, nodes, partial(build, (pool,), pool=self._pool[pool]), pool)
        if pools:
            key = self._shapes.lens(pools).node_key(node)
            self._ask("node", key, nodes, partial(build, pools, pools=list(self._pool.values())))


def _ask_about_control_plane(sheet: Sheet, holder: Node | NodeTemplate, alone: bool) -> None:
    node = inputs.node((), holder.taints)
    sheet.ask(
        "control-plane", (holder.taints, alone), [holder], lambda: {"node": node, "alone": alone}
    )
    if isinstance(holder, NodeTemplate):
        facts = {"node": node, "customTaints": holder.custom_taints}
        sheet.ask(
            "control-plane-template", (holder.taints, holder.custom_taints), [holder], lambda: facts
        )


def _ask_about_taint(sheet: Sheet, holder: Node | NodeTemplate, index: int) -> None:
    # A transient taint's value is often a timestamp, and any timestamp is as valid as another.
    taints = tuple(
        structs.replace(taint, value="0")
        if not taint.lasting and re.fullmatch("[0-9]{10}", taint.value)
        else taint
        for taint in holder.taints[: index + 1]
    )
    sheet.ask(
        "taint",
        taints,
        [holder],
        lambda: {
            "taint": inputs.written_taint(taints[-1]),
            "earlier": list(map(inputs.taint, taints[:-1])),
        },
    )


def _ask_about_pool(sheet: Sheet, pool: Pool, size: int) -> None:
    settable = sorted({each.key for each in pool.node_selector if names.kubelet_may_set(each.key)})
    facts = {"pool": inputs.pool(pool), "nodes": size, "kubeletLabels": settable}
    for subject in ("pool", "pool-with-nodes") if size else ("pool",):
        sheet.ask(subject, (), [Ref("", "Pool", "", pool.name)], lambda: facts, pool)


def ask_about_exemptions(
    exemptions: Sequence[Exemption], used: Sequence[bool], today: date, saw_everything: bool
) -> Sheet:
    sheet = Sheet()
    for index, exemption in enumerate(exemptions):
        facts = {
            "path": f"exemptions[{index}]",
            "expires": str(exemption.expires),
            "expired": exemption.expired(today),
            "used": used[index],
            "sawEverything": saw_everything,
        }
        sheet.ask("exemption", index, [Ref("", "Exemption", "", exemption.target)], facts.copy)
    return sheet

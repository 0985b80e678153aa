"""Pods and pod templates: alone, with a pool, with their node, and with the nodes in reach."""

from collections.abc import Iterable, Iterator
from functools import cache

from auditor.admission.simulator.requests import Request, Requests
from auditor.inventory.kinds import Target
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.scheduling import NodeSet
from auditor.policy.config.model import Pool
from auditor.scan.inputs.facts import Facts, NodeFacts, PodFacts, PoolFacts
from auditor.scan.inputs.groups import SomeGroups
from auditor.scan.subjects import pod_doubts
from auditor.scan.subjects.situation import Situation
from auditor.scan.subjects.subject import Question, Subject


class _Alone(Facts, frozen=True):
    pod: PodFacts


def _alone(situation: Situation) -> Iterator[Question]:
    view = situation.views.of()
    for group in situation.groups.pods:
        yield Question(_Alone(view.pod(group.traits)), group.replicas)


class _WithPool(Facts, frozen=True):
    pod: PodFacts
    pool: PoolFacts


def _with_pools(situation: Situation) -> Iterator[Question]:
    views = situation.views
    for pool, pod, places in views.by_pool(situation.config.pools, situation.groups.pods):
        about = SomeGroups(situation.groups, places)
        yield Question(_WithPool(pod, views.of((pool,)).pools[0]), about, pool)


class _OnNode(Facts, frozen=True):
    pod: PodFacts
    node: NodeFacts
    pools: tuple[PoolFacts, ...]  # those that report this node's intruders


def _on_nodes(situation: Situation) -> Iterator[Question]:
    reported = any(map(situation.config.enabled, situation.claiming("pod-node-pool")))
    for group in situation.groups.pods:
        if node := group.traits.node:
            pools = situation.groups.pools_of(node) if reported else ()
            view = situation.views.of(pools, node.taints)
            facts = _OnNode(view.pod(group.traits), view.node(node), view.pools)
            yield Question(facts, group.replicas)


class _InPool(Facts, frozen=True):
    pod: PodFacts
    node: NodeFacts
    pool: PoolFacts


def _in_pools(situation: Situation) -> Iterator[Question]:
    """A pod on a pool's node, or a manifest whose nodeName is one."""
    for group in situation.groups.pods:
        if node := group.traits.node:
            for pool in situation.groups.hosting(group):
                view = situation.views.of((pool,))
                facts = _InPool(view.pod(group.traits), view.node(node), view.pools[0])
                yield Question(facts, group.replicas, pool)


def _pools_with_nodes(situation: Situation) -> Iterable[Pool]:
    """Also one whose nodes run nothing was judged, if the input shows where pods run."""
    placed = any(group.traits.node for group in situation.groups.pods)
    return (pool for pool, nodes in situation.groups.members.items() if nodes and placed)


class _WithReach(Facts, frozen=True):
    pod: PodFacts
    node: NodeFacts | None  # where it runs
    reachable: tuple[NodeFacts, ...]
    pools: tuple[PoolFacts, ...]  # all that authorize it


def _with_reach(situation: Situation) -> Iterator[Question]:
    """A pod that a confining pool authorizes, with the kinds of node that it could use."""
    groups, views = situation.groups, situation.views
    confines = any(pool.confine for pool in situation.config.pools)

    @cache
    def reachable(pools: tuple[Pool, ...], allowed: NodeSet) -> tuple[NodeFacts, ...]:
        view, found = views.of(pools), (group for group in groups.nodes if group.nodes & allowed)
        return tuple(dict.fromkeys(view.node_labels(group.traits) for group in found))

    for group in groups.pods if groups.nodes and confines else ():
        example = group.replicas[0].first
        pools = tuple(pool for pool in groups.index.authorizing(example) if not pool.for_each)
        if example.bare or not any(pool.confine for pool in pools):
            continue
        view = views.of(pools)
        pod = view.pod(group.traits)
        here = view.node_labels(group.traits.node) if group.traits.node else None
        for replicas in group.replicas:
            for allowed, part in groups.reach(replicas):
                yield Question(_WithReach(pod, here, reachable(pools, allowed), view.pools), [part])


def creation(requests: Requests, target: Target) -> Iterator[Request]:
    if isinstance(target, Pod) and not target.terminated:
        yield requests.believed(target)


def _pinning(requests: Requests, target: Target) -> Iterator[Request]:
    if isinstance(target, Pod) and target.node_name and target.state != "rejected":
        yield (requests.believed(target) if target.kind == "Pod" else requests.pod_of(target))


SUBJECTS = [
    Subject(
        "pod",
        _Alone,
        _alone,
        needs="pods or workloads",
        follows="pods",
        part="workloads",
        doubts=pod_doubts.unreadable,
        requests=creation,
    ),
    Subject(
        "pod-pool",
        _WithPool,
        _with_pools,
        needs="pods or workloads, and a pool",
        follows="pods",
        per_pool=True,
        part="workloads",
        doubts=pod_doubts.unknown_authorization,
        requests=creation,
        standing=True,
    ),
    Subject("pod-node", _OnNode, _on_nodes, needs="pods and their nodes", follows="pods on nodes"),
    Subject(
        "pod-node-pool",
        _InPool,
        _in_pools,
        needs="pods, and a pool with nodes",
        follows="pods on nodes",
        per_pool=True,
        also_judged=_pools_with_nodes,
        doubts=pod_doubts.unknown_node_names,
        requests=_pinning,
    ),
    Subject(
        "pod-reach",
        _WithReach,
        _with_reach,
        needs="nodes, and pods authorized for a pool with confine",
        follows="pods",
        part="workloads",
        doubts=pod_doubts.unknown_confinement,
    ),
]

"""Nodes: with their pools, taint by taint, and as a control plane."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from auditor.admission.simulator.requests import Request, Requests
from auditor.inventory.coverage import Note
from auditor.inventory.kinds import Target
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.scan.inputs import facts
from auditor.scan.inputs.facts import Facts, NodeFacts, NodeInPool, PoolFacts, TaintFacts
from auditor.scan.subjects.situation import Situation
from auditor.scan.subjects.subject import Question, Subject
from auditor.util.words import some

_TIME_TO_BE_LABELLED = timedelta(minutes=10)


class _WithPools(Facts, frozen=True):
    node: NodeFacts
    pools: tuple[PoolFacts, ...]  # those that select it, or declare one of its taints
    new: bool  # it joined the cluster at most ten minutes ago


def _with_pools(situation: Situation) -> Iterator[Question]:
    pools, moment = situation.config.pools, situation.inventory.moment
    declaring = defaultdict(list)
    for pool in pools:
        for taint in pool.taints:
            declaring[str(taint)].append(pool.name)

    def is_new(node: Node) -> bool:
        return bool(moment and node.created and abs(moment - node.created) <= _TIME_TO_BE_LABELLED)

    for group in situation.groups.nodes if pools else ():
        names = [pool.name for pool in situation.groups.pools_of(group.traits)]
        names += (name for taint in group.traits.taints for name in declaring[str(taint)])
        view = situation.views.of(tuple(situation.groups.index.named(names)))
        for new in (False, True):
            if nodes := [node for node in group.members if is_new(node) == new]:
                yield Question(_WithPools(view.node(group.traits), view.pools, new), nodes)


def _unjudged_tenants(situation: Situation) -> Iterator[Note]:
    """A family leaves a tenant to the pool that has its taints, which may select fewer nodes."""
    plain = [pool for pool in situation.config.declared if not pool.for_each]
    for family in (pool for pool in situation.config.declared if pool.for_each):
        strays = defaultdict(list)
        for node in situation.inventory.nodes:
            value = node.labels.get(family.for_each)
            if value is not None and not family.takes(value):
                member = family.member(value)
                heirs = [p for p in plain if {*member.taints} <= {*p.taints}]
                if heirs and member.has(node.labels) and not any(p.has(node.labels) for p in heirs):
                    strays[heirs[0].name, value].append(node.name)
        for (pool, value), names in sorted(strays.items()):
            message = (
                f"{family.name} leaves {family.for_each}={value} to pool {pool}, which does not "
                f"select {some(names)}. Label them into it, or remove that label"
            )
            rules = situation.claiming("node-pool", "pod-node-pool")
            yield Note(
                "tenant-node-unjudged", message, unjudged="workloads", pools=(pool,), rules=rules
            )


def _in_pools(situation: Situation) -> Iterator[Question]:
    for group in situation.groups.nodes:
        for pool in situation.groups.pools_of(group.traits):
            view = situation.views.of((pool,))
            yield Question(NodeInPool(view.node(group.traits), view.pools[0]), group.members, pool)


def _changes(requests: Requests, target: Target) -> Iterator[Request]:
    if isinstance(target, Node):
        yield from (requests.registering(target), requests.untainting(target))


class _LastingTaint(Facts, frozen=True):
    taint: TaintFacts
    declared: bool
    open: bool
    key_declared_by: str  # a pool that has its key with another value, or ''


def _lasting_taints(situation: Situation) -> Iterator[Question]:
    config = situation.config
    declared = {str(taint) for pool in config.pools for taint in pool.taints}
    by_key: dict[str, dict[str, str]] = defaultdict(dict)
    for pool in config.pools:
        for taint in pool.taints:
            by_key[taint.key].setdefault(taint.value, pool.name)
    for group in situation.groups.nodes:
        for taint in (taint for taint in group.traits.taints if not taint.problem()):
            values = by_key[taint.key]
            other = "" if taint.value in values else next(iter(values.values()), "")
            is_open = any(pattern.matches(taint) for pattern in config.open_taints)
            asked = _LastingTaint(facts.taints([taint])[0], str(taint) in declared, is_open, other)
            yield Question(asked, group.members)


class _ControlPlane(Facts, frozen=True):
    taints: tuple[TaintFacts, ...]
    alone: bool  # the cluster has no other nodes


def _control_planes(situation: Situation) -> Iterator[Question]:
    nodes = [node for node in situation.inventory.nodes if node.control_plane]
    alone = len(nodes) == len(situation.inventory.nodes)
    for node in nodes:
        yield Question(_ControlPlane(facts.taints(node.taints), alone), [node])
    for template in _control_plane_templates(situation):
        yield Question(_ControlPlane(facts.taints(template.taints), template.alone), [template])


class _ControlPlaneTemplate(Facts, frozen=True):
    taints: tuple[TaintFacts, ...]
    custom_taints: bool  # they replace kubeadm's default


def _kubeadm_defaults(situation: Situation) -> Iterator[Question]:
    for template in _control_plane_templates(situation):
        asked = _ControlPlaneTemplate(facts.taints(template.taints), template.custom_taints)
        yield Question(asked, [template])


def _control_plane_templates(situation: Situation) -> Iterator[NodeTemplate]:
    templates = situation.inventory.node_templates
    return (template for template in templates if template.control_plane and not template.unknown)


SUBJECTS = [
    Subject("node", _WithPools, _with_pools, "nodes", follows="nodes", doubts=_unjudged_tenants),
    Subject(
        "node-pool",
        NodeInPool,
        _in_pools,
        needs="a pool with nodes",
        follows="nodes",
        per_pool=True,
        requests=_changes,
    ),
    Subject(
        "node-taint",
        _LastingTaint,
        _lasting_taints,
        needs="nodes with taints",
        follows="nodes",
        vacuous=lambda inventory: bool(inventory.nodes),
    ),
    Subject(
        "control-plane",
        _ControlPlane,
        _control_planes,
        needs="control-plane nodes or templates",
        part="nodeTemplates",
    ),
    Subject(
        "control-plane-template",
        _ControlPlaneTemplate,
        _kubeadm_defaults,
        needs="control-plane templates",
        part="nodeTemplates",
    ),
]

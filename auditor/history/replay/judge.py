"""Asking the judge about the intervals of a replay."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import cache

from msgspec import structs

from auditor.admission.controllers import believes_owner
from auditor.history.records.model import OWN_NODE, NodeShape, PodShape
from auditor.history.records.state import as_node, as_pod
from auditor.history.replay.timeline import BrokenRule, Interval
from auditor.inventory.inventory import Inventory
from auditor.kube.refs import Ref
from auditor.policy.config.model import filed_pools
from auditor.policy.rules.catalog import Rule, builtin
from auditor.scan.judge import Judge
from auditor.scan.judgement import Judgement
from auditor.scan.subjects import subject_of
from auditor.scan.subjects.situation import Occurrence
from auditor.util.errors import IncompleteError

NodeVersion = tuple[str, NodeShape | None]  # a node as it was at some time
_Placed = tuple[PodShape, NodeVersion]


def followed_rules(*following: str) -> frozenset[Rule]:
    """Those that bear on a claim, and that a log with these objects lets a replay judge."""
    claiming = (rule for rule in builtin().rules if rule.claim)
    return frozenset(rule for rule in claiming if subject_of(rule).follows in following)


def judge_intervals(
    judge: Judge,
    intervals: Sequence[Interval],
    nodes: Iterable[NodeVersion],
    today: date,
    controllers: Sequence[str],
) -> None:
    """Fill in what each interval breaks. `nodes` are the present ones."""
    of_nodes = {str(n): s for n, s in enumerate(intervals) if not s.pod}
    records = [as_node(key, s.node, s.node_shape) for key, s in of_nodes.items() if s.node_shape]
    for key, broken in _ask(
        judge, Inventory(nodes=records), today, followed_rules("nodes")
    ).items():
        of_nodes[key].broken = broken

    known = judge.config.admission
    admission = structs.replace(known, controllers=(*known.controllers, *controllers))
    believed = cache(lambda user: believes_owner(user, admission))
    of_pods = [
        (interval, (interval.pod, (interval.node, interval.node_shape)))
        for interval in intervals
        if interval.pod
    ]
    doubted = [
        (interval, user, (shape, version))
        for interval, (_, version) in of_pods
        for user, shape in _without_doubted_owner(interval, believed)
    ]
    placed = [*(pair for _, pair in of_pods), *(pair for _, _, pair in doubted)]
    answers = _judge_pods(judge, placed, nodes, today)
    for interval, pair in of_pods:
        interval.broken = answers[pair]
    for interval, user, pair in doubted:
        if _effects(answers[pair]) - _effects(interval.broken):
            interval.unproven_by = user


def _without_doubted_owner(
    interval: Interval, believed: Callable[[str], bool]
) -> Iterator[tuple[str, PodShape]]:
    """If no controller wrote an owner reference: who did, and the pod without that owner."""
    pod, life = interval.pod, interval.life
    if not (pod and life and (pod.owner or pod.static)):
        return
    user = life.creator.user
    if user and not (believed(user) or (pod.static and user == f"system:node:{interval.node}")):
        bare = Ref("", "Pod", pod.namespace, life.name)
        yield user, structs.replace(pod, workload=bare, owner=None, static=False)
    elif pod.owner and (user := life.owner_creator) and not believed(user):
        yield user, structs.replace(pod, workload=pod.owner)


def _judge_pods(
    judge: Judge, placed: Sequence[_Placed], nodes: Iterable[NodeVersion], today: date
) -> dict[_Placed, tuple[BrokenRule, ...]]:
    """Where a pod could go is judged by the present nodes and the pods' own together."""
    keys = {pair: str(number) for number, pair in enumerate(dict.fromkeys(placed))}
    if not keys:
        return {}
    names: dict[NodeVersion, str] = {}
    taken = set()
    for version in dict.fromkeys([*nodes, *(version for _, version in keys)]):
        # An earlier version of a node gets a name of its own.
        names[version] = f"{version[0]} {len(names)}" if version[0] in taken else version[0]
        taken.add(version[0])
    pods = []
    for (shape, version), key in keys.items():
        if version[0] and shape.pinned_to == version[0]:
            shape = structs.replace(shape, pinned_to=OWN_NODE)
        pods.append(as_pod(key, shape, names[version]))
    listed = [as_node(name, name, shape) for (_, shape), name in names.items() if shape]
    rules = followed_rules("pods", "pods on nodes")
    found = _ask(judge, Inventory(nodes=listed, pods=pods), today, rules)
    return {pair: found.get(key, ()) for pair, key in keys.items()}


def _ask(
    judge: Judge, inventory: Inventory, today: date, rules: frozenset[Rule]
) -> dict[str, tuple[BrokenRule, ...]]:
    """By the key of each object."""
    if not (inventory.nodes or inventory.pods):
        return {}
    judgement = judge.judge(inventory, today, {rule.subject for rule in rules})
    if judgement.failure:
        raise IncompleteError(judgement.failure)
    by_object: dict[str, list[Occurrence]] = defaultdict(list)
    for found in judgement.answers.occurrences:
        for record in found.objects if found.rule in rules else ():
            if not isinstance(record, Ref):
                by_object[record.key].append(found)
    return {key: tuple(_broken(own, judgement)) for key, own in by_object.items()}


def _broken(occurrences: Sequence[Occurrence], judgement: Judgement) -> Iterator[BrokenRule]:
    offended: dict[tuple[Rule, bool], dict[str | None, str]] = defaultdict(dict)
    for found in occurrences:
        pool = found.violation.pool
        family = judgement.pools[pool].family if pool else ""
        offended[found.rule, not found.exemption][pool] = family
    filed = {key: filed_pools(pools) for key, pools in offended.items()}
    for found in occurrences:
        yield BrokenRule(
            found.rule,
            filed[found.rule, not found.exemption][found.violation.pool],
            found.severity,
            found.exemption.reason if found.exemption else None,
            tuple(judgement.verdicts_from(found).items()),
        )


def _effects(broken: Iterable[BrokenRule]) -> set[tuple[str, str]]:
    return {effect for breach in broken for effect in breach.verdicts}

"""Holding Rego's violations to the admission policies, object by object."""

import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from auditor.config.exemptions import ref_of
from auditor.findings.occurrences import Occurrence
from auditor.kinds.node import Node
from auditor.kinds.pod import Pod
from auditor.kube.owners import controller_by_name
from auditor.kube.refs import WORKLOAD_KINDS, Ref
from auditor.mirror.requests import Request, Requests
from auditor.mirror.server import Server
from auditor.report.model import CrossCheck, Disagreement
from auditor.subjects import Mirror, Scan

SAMPLE = 300  # a scan with no more pods than this, or nodes, checks them all
_TOLERATION_RULES = ("blanket-toleration", "unauthorized-toleration")
_T = TypeVar("_T")


def cross_check(
    scan: Scan,
    occurrences: Sequence[Occurrence],
    mirrors: Sequence[Mirror],
    server: Server,
    requests: Requests,
) -> tuple[CrossCheck, set[int]]:
    """Also the ids of the pods and templates that were refused for their tolerations."""
    chosen = {id(each): each for each in _chosen(scan, occurrences)}
    expected: dict[tuple[int, str], set[str | None]] = defaultdict(set)
    mirrored = {mirror.rule for mirror in mirrors}
    for each in occurrences:
        # Refusing a static pod would only hide it, so the policies must not.
        if each.rule in mirrored and not each.exemption and not (each.pods and each.pods[0].static):
            for identity in chosen.keys() & map(id, each.targets):
                expected[identity, each.rule].add(each.violation.pool)

    families: dict[str | None, str] = {pool.name: pool.family for pool in scan.config.pools}
    undecided: dict[int, set[str | None]] = defaultdict(set)
    for pool, pod, _ in scan.undecided:
        undecided[id(pod)].add(pool.name)
    compared, refused = 0, set()
    differing: dict[tuple[str, str, bool], list[Ref]] = defaultdict(list)
    for target in chosen.values():
        open_ = undecided.get(id(target), ())
        for request, rules in _requests(target, mirrors, requests):
            reviews = list(server.review(request, rules))
            compared += len(reviews)
            cel = _whole(
                (each.rule, name, family)
                for each in reviews
                for name, family in each.objections.items()
                if name not in open_ and family not in open_
            )
            rego = _whole(
                (rule, name, families.get(name, ""))
                for rule in rules
                for name in expected.get((id(target), rule), ())
                if families.get(name) not in open_
            )
            if any(rule in _TOLERATION_RULES for rule, _ in cel):
                refused.add(id(target))
            for rule, name in cel ^ rego:
                differing[rule, name or "", (rule, name) in cel].append(ref_of(target))
    disagreements = [
        Disagreement(rule, pool or None, not cel, cel, str(min(refs)), len(refs))
        for (rule, pool, cel), refs in sorted(differing.items())
    ]
    return CrossCheck(compared, disagreements), refused


def _whole(found: Iterable[tuple[str, str | None, str]]) -> set[tuple[str, str | None]]:
    """Each rule with each pool. A family stands for its members, which CEL cannot list."""
    triples = list(found)
    pairs = {(rule, name) for rule, name, _ in triples}
    return {(r, name) for r, name, family in triples if name == family or (r, family) not in pairs}


def _requests(
    target: Pod | Node, mirrors: Sequence[Mirror], requests: Requests
) -> Iterable[tuple[Request, list[str]]]:
    found: dict[int, tuple[Request, list[str]]] = {}
    for mirror in mirrors:
        for request in mirror.requests(requests, target):
            found.setdefault(id(request), (request, []))[1].append(mirror.rule)
    return found.values()


def _chosen(scan: Scan, occurrences: Sequence[Occurrence]) -> Iterator[Pod | Node]:
    """One object for each finding, group and placement, and a sample. Never by input order."""
    nodes, groups = scan.inventory.nodes, scan.groups
    yield from _sample(nodes)
    yield from (group.alike[0][0] for group in groups.nodes)
    yield from (target for each in occurrences if isinstance(target := each.targets[0], Node))

    picks: dict[Hashable, Pod] = {}

    def offer(key: Hashable, pod: Pod) -> None:
        held = picks.setdefault(key, pod)
        if held is not pod and pod.name <= held.name and _order(pod) < _order(held):
            picks[key] = pod

    for each in (each for each in occurrences if each.pods):
        offer((each.rule, each.violation.pool, each.ref, not each.exemption), each.pods[0])
    for group in groups.pods:
        for alike in group.alike:
            offer(group, alike[0])
    # By their text, so that a mistake in reading one cannot make it look like another.
    for pod in scan.inventory.pods:
        raw = pod.as_read
        offer((raw.tolerations, raw.node_selector, not pod.pinned_to and raw.affinity), pod)
    everyone = scan.inventory.pods
    firsts = (alike[0] for group in groups.pods for alike in group.alike)
    sample = everyone if len(everyone) <= SAMPLE else _sample(sorted(firsts, key=_order))
    for pod in (*picks.values(), *sample):
        if _names_its_workload(pod) or not any(
            map(scan.exemptions.concern, {pod.namespace, pod.workload.namespace})
        ):
            yield pod


def _order(pod: Pod) -> tuple[str, ...]:
    return pod.name, pod.namespace, pod.kind, pod.node_name


def _sample(ordered: Sequence[_T]) -> Sequence[_T]:
    return random.Random(0).sample(ordered, min(SAMPLE, len(ordered)))


def _names_its_workload(pod: Pod) -> bool:
    """Whether the object alone shows the names by which a scan would exempt it.

    A scan can follow a pod's Job to that Job's owner, and admission cannot. So the two may rightly
    differ for such a pod, and `blockedByEnforcement` says what admission would do.
    """
    if pod.held:
        return pod.workload.kind not in WORKLOAD_KINDS and pod.workload.namespace == pod.namespace
    own = pod.kind != "Pod"
    if pod.static or not (own or pod.owner):
        return True
    if pod.owner and pod.owner.kind in WORKLOAD_KINDS and not pod.owner.is_workload:
        return False  # admission goes by kind, and takes a namesake for the built-in one
    direct = pod.owner
    if own or not direct:
        group = WORKLOAD_KINDS[pod.kind][0].rpartition("/")[0]
        direct = Ref(group, pod.kind, pod.namespace, pod.name)
    by_name = controller_by_name(direct, pod.labels)
    return by_name == pod.workload or (own and by_name == direct)

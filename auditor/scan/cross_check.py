"""Holding Rego's violations to the admission policies, object by object."""

import random
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import TypeVar

from msgspec.structs import replace

from auditor.admission.definitions import definitions
from auditor.admission.simulator.requests import Request, Requests
from auditor.admission.simulator.server import Evaluation
from auditor.admission.values import refused_blanket_effects
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.kube.owners import controller_by_name
from auditor.kube.refs import WORKLOAD_KINDS, Ref
from auditor.policy.config.exemptions import ref_of
from auditor.policy.config.model import filed_pools
from auditor.policy.rules.catalog import Rule
from auditor.policy.rules.names import BLANKET_RULE
from auditor.report.model import CrossCheck, Disagreement
from auditor.scan.subjects import subject_of
from auditor.scan.subjects.pods import creation
from auditor.scan.subjects.situation import Occurrence, Situation

SAMPLE = 300  # a scan with no more pods than this, or nodes, checks them all
_T = TypeVar("_T")
_Offended = dict[str | None, str]  # pools, each with its family or ''


def cross_check(
    situation: Situation,
    review: Callable[[Request, list[str]], Sequence[Evaluation]],
    requests: Requests,
) -> tuple[CrossCheck, set[str]]:
    """Also gives the keys of the pods and templates that were refused for their tolerations."""
    config = situation.config
    in_policies = {definition.rule for definition in definitions()}
    rules = [r for r in situation.rules if r.name in in_policies and config.enabled(r.name)]
    on_creation = {rule.name for rule in rules if subject_of(rule).requests is creation}
    chosen = {(type(target), target.key): target for target in _chosen(situation)}
    families: dict[str | None, str] = {pool.name: pool.family for pool in config.pools}
    expected: dict[tuple[type, str, str], _Offended] = defaultdict(dict)

    def is_labelled(found: Occurrence) -> bool:
        """Admission knows a pool's nodes by their labels alone."""
        groups, pool = situation.groups, situation.pools[found.violation.pool or ""]
        return bool(groups.members[pool] & groups.scheduler.named([found.pods[0].node_name]))

    effects = refused_blanket_effects([replace(pool, admission="deny") for pool in config.declared])

    def opens_nothing(found: Occurrence) -> bool:
        """Such a blanket toleration is a finding, and is not refused."""
        own = [found.pods[0].placement.tolerations[n] for n in found.remedy.drop_tolerations]
        return all(toleration.effect not in effects for toleration in own)

    for found in situation.answers.occurrences:
        if found.rule.name == BLANKET_RULE and opens_nothing(found):
            continue
        # Refusing a static pod would only hide it, so the policies must not.
        if found.rule in rules and not (found.exemption or (found.pods and found.pods[0].static)):
            pool = found.violation.pool
            if found.pods and found.rule.subject == "pod-node-pool" and not is_labelled(found):
                continue
            for target in found.objects:
                if not isinstance(target, Ref) and (key := (type(target), target.key)) in chosen:
                    expected[*key, found.rule.name][pool] = families.get(pool, "")
    undecided: dict[str, set[str | None]] = defaultdict(set)
    for open_pool, _, replicas in situation.answers.undecided():
        for pod in replicas.pods:
            undecided[pod.key].add(open_pool.name)
    compared, refused = 0, set()
    differing: dict[tuple[str, str, bool], list[Ref]] = defaultdict(list)
    for key, target in chosen.items():
        for request, names in _requests(target, rules, requests):
            reviews = review(request, names)
            compared += len(reviews)
            for name in names:
                objections = (r.objections.items() for r in reviews if r.rule == name)
                by_cel = {pool: family for pairs in objections for pool, family in pairs}
                cel = _filed(by_cel, undecided.get(target.key, ()))
                rego = _filed(expected.get((*key, name), {}), undecided.get(target.key, ()))
                if cel and name in on_creation:
                    refused.add(target.key)
                for pool in cel ^ rego:
                    differing[name, pool or "", pool in cel].append(ref_of(target))
    disagreements = [
        Disagreement(rule, pool or None, not cel, cel, str(min(refs)), len(refs))
        for (rule, pool, cel), refs in sorted(differing.items())
    ]
    return CrossCheck(compared, disagreements), refused


def _filed(offended: _Offended, undecided: Container[str | None]) -> set[str | None]:
    """A family stands for its members, which CEL cannot list."""
    decided = {p: f for p, f in offended.items() if p not in undecided and f not in undecided}
    return set(filed_pools(decided).values())


def _requests(
    target: Pod | Node, rules: Iterable[Rule], requests: Requests
) -> list[tuple[Request, list[str]]]:
    """Each request once, with the rules that it is to be reviewed for."""
    found: list[tuple[Request, list[str]]] = []
    for rule in rules:
        making = subject_of(rule).requests
        for request in making(requests, target) if making else ():
            if found and found[-1][0] is request:
                found[-1][1].append(rule.name)
            else:
                found.append((request, [rule.name]))
    return found


def _chosen(situation: Situation) -> Iterator[Pod | Node]:
    """One object for each finding, group and placement, and a sample. Never by input order."""
    everyone, groups = situation.inventory.pods, situation.groups
    occurrences = situation.answers.occurrences
    yield from _sample(situation.inventory.nodes)
    yield from (group.members[0] for group in groups.nodes)
    yield from (found.about for found in occurrences if isinstance(found.about, Node))
    picks: dict[Hashable, Pod] = {}

    def offer(key: Hashable, pod: Pod) -> None:
        held = picks.setdefault(key, pod)
        if held is not pod and pod.name <= held.name and _order(pod) < _order(held):
            picks[key] = pod

    for found in (found for found in occurrences if found.pods):
        offer((found.rule, found.violation.pool, found.ref, not found.exemption), found.pods[0])
    for group in groups.pods:
        for replicas in group.replicas:
            offer(group, replicas.first)
    # By their text, so that a mistake in reading one cannot make it look like another.
    by_text = defaultdict(list)
    for pod in everyone:
        raw = pod.as_read
        by_text[raw.tolerations, raw.node_selector, not pod.pinned_to and raw.affinity].append(pod)
    for text, alike in by_text.items():
        name = min(map(attrgetter("name"), alike))
        picks[text] = min((pod for pod in alike if pod.name == name), key=_order)
    firsts = (replicas.first for replicas in groups.replicas)
    sample = everyone if len(everyone) <= SAMPLE else _sample(sorted(firsts, key=_order))
    for pod in (*picks.values(), *sample):
        if _names_its_workload(pod) or not any(
            map(situation.exemptions.concern, {pod.namespace, pod.workload.namespace})
        ):
            yield pod


def _order(pod: Pod) -> tuple[str, ...]:
    return pod.name, pod.namespace, pod.kind, pod.node_name, pod.key


def _sample(ordered: Sequence[_T]) -> Sequence[_T]:
    return random.Random(0).sample(ordered, min(SAMPLE, len(ordered)))


def _names_its_workload(pod: Pod) -> bool:
    """Whether the object alone shows the names by which a scan would exempt it.

    A scan can follow a pod's Job to that Job's owner, and admission cannot. So the two may rightly
    differ for such a pod, and `blockedByEnforcement` says what admission would do.
    """
    if pod.embedded:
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

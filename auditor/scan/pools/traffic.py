"""For each pool: who is inside, who could get in, and who could leave."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple

from auditor.inventory.scheduling import NodeSet
from auditor.kube.refs import Ref
from auditor.policy.config.model import Pool
from auditor.policy.engines.base import Standing
from auditor.report.model import WorkloadStanding
from auditor.scan.inputs.groups import Replicas, tie_of
from auditor.scan.subjects.situation import Occurrence, Situation


class Presence(NamedTuple):
    route: str | None = None
    pods: int = 0


Workloads = dict[tuple[Ref, WorkloadStanding], Presence]


@dataclass(frozen=True)
class Traffic:
    inside: Mapping[tuple[Ref, WorkloadStanding], Presence]
    entering: Mapping[tuple[Ref, WorkloadStanding], Presence]
    leaving: Set[Ref]
    standings: Mapping[str, WorkloadStanding]  # of the replicas on its nodes, by their key
    intruders: Mapping[str, int]  # how many pods, by node
    untainted: Set[str]  # names of nodes
    uninvited: Set[str]  # the keys of the replicas that could get in, and are not let in
    unseen: Set[Ref]  # DaemonSets that might get in, were their affinity known


def trace(situation: Situation) -> dict[Pool, Traffic]:
    tracer = _Tracer(situation)
    return {pool: tracer.traffic(pool) for pool in situation.shown_pools}


class _Tracer:
    def __init__(self, situation: Situation) -> None:
        groups, answers = situation.groups, situation.answers
        self._groups, self._answers = groups, answers
        # What the rules that bear on a claim have found, by subject and pool.
        self._found: dict[tuple[str, str | None], list[Occurrence]] = defaultdict(list)
        for occurrence in (*answers.occurrences, *answers.unreported):
            if occurrence.rule.claim:
                self._found[occurrence.rule.subject, occurrence.violation.pool].append(occurrence)
        self._with_template = {r.first.workload for r in groups.replicas if r.first.kind != "Pod"}
        self._reach: dict[str, NodeSet] = {}  # by the key of replicas
        self._placed: dict[Pool, set[str]] = defaultdict(set)
        # These hold the places of groups.
        self._by_reach: dict[NodeSet, int] = defaultdict(int)
        self._by_host: dict[Pool, int] = defaultdict(int)
        shared: dict[NodeSet, NodeSet] = {}
        for place, group in enumerate(groups.pods):
            for replicas in group.replicas:
                nodes = 0 if replicas.first.terminated else groups.anywhere(replicas)
                self._reach[replicas.key] = shared.setdefault(nodes, nodes)
                self._by_reach[nodes] |= 1 << place
            for pool in groups.hosting(group) if group.traits.state != "manifest" else ():
                self._placed[pool].update(replicas.key for replicas in group.replicas)
                self._by_host[pool] |= 1 << place

    def traffic(self, pool: Pool) -> Traffic:
        members = self._groups.members[pool]
        intruding = {found.key: found for found in self._found["pod-node-pool", pool.name]}
        refused = {found.key for found in self._found["pod-pool", pool.name] if not found.exemption}
        untainted = {found.ref.name for found in self._found["node-pool", pool.name]}
        inside: Workloads = {}
        entering: Workloads = {}
        standings: dict[str, WorkloadStanding] = {}
        intruders = Counter[str]()
        leaving, uninvited, unseen = set(), set(), set()
        for standing, replicas, fits_next in self._near(pool):
            pod, nodes = replicas.first, self._reach[replicas.key]
            placed = replicas.key in self._placed[pool]
            if placed:
                found = intruding.get(replicas.key)
                own = standings[replicas.key] = _standing_inside(standing, found)
                if found and not found.exemption:
                    intruders.update(pod.node_name for pod in replicas.pods)
                # A finished pod is shown only as evidence of an intrusion.
                if not pod.terminated or (found and not found.exemption):
                    route = found.violation.route if found else None
                    _add(inside, (pod.workload, own), route, len(replicas.pods))
            if standing.authorized:
                if (placed or nodes & members) and nodes & ~members:
                    leaving.add(pod.workload)
            # Only a DaemonSet's template shows where its pods may go.
            elif nodes & members or (
                fits_next and not (tie_of(pod) and pod.workload in self._with_template)
            ):
                exempt = standing.let_in and replicas.key not in refused
                _add(
                    entering, (pod.workload, "exempt" if exempt else "unauthorized"), standing.route
                )
                if not standing.let_in:
                    uninvited.add(replicas.key)
                    if tie_of(pod) and not nodes & members:
                        unseen.add(pod.workload)
        return Traffic(
            inside, entering, leaving, standings, intruders, untainted, uninvited, unseen
        )

    def _near(self, pool: Pool) -> Iterator[tuple[Standing, Replicas, bool]]:
        """Those that are on its nodes or could be, each with whether it fits only a future one."""
        members = self._groups.members[pool]
        reaching = (places for nodes, places in self._by_reach.items() if nodes & members)
        near, placed = reduce(or_, reaching, self._by_host[pool]), self._placed[pool]
        # A pool that has scaled to zero is open to whatever fits its next node.
        scaled_to_zero = pool.allow_empty and not members and bool(self._groups.nodes)
        for standing, about in self._answers.standings.get(pool, ()):
            if self._answers.finished and not standing.undecided:
                fits_next = standing.fits and scaled_to_zero
                for replicas in about if fits_next else about.among(near):
                    if fits_next or replicas.key in placed or self._reach[replicas.key] & members:
                        yield standing, replicas, fits_next


def _standing_inside(standing: Standing, found: Occurrence | None) -> WorkloadStanding:
    if found:
        return "exempt" if found.exemption else "unauthorized"
    if standing.authorized:
        return "authorized"
    return "exempt" if standing.let_in else "unauthorized"  # its kubelet rejected it


def _add(
    workloads: Workloads, key: tuple[Ref, WorkloadStanding], route: str | None, pods: int = 0
) -> None:
    if (before := workloads.get(key)) is None:
        workloads[key] = Presence(route or None, pods)
    elif pods or route != before.route:
        first_route = min(filter(None, (route, before.route)), default=None)
        workloads[key] = Presence(first_route, before.pods + pods)

"""A DaemonSet that a pool lists in `agents`, with that pool."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from auditor.inventory.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.kube.taints import tolerates
from auditor.policy.config.model import Pool
from auditor.scan.inputs.facts import Facts
from auditor.scan.inputs.groups import Replicas
from auditor.scan.subjects.situation import Situation
from auditor.scan.subjects.subject import Question, Subject
from auditor.util.words import some


class _Input(Facts, frozen=True):
    pool: str
    absent: bool = False
    untolerated: tuple[str, ...] = ()  # of the pool's own taints
    barred_from: str = ""  # the pool's nodes whose other taints it does not tolerate, in words
    not_selecting: str = ""  # those that its selector or affinity leaves out
    without_pod: str = ""  # those on which it could run, and has made no pod


def _questions(situation: Situation) -> Iterator[Question]:
    pools = [pool for pool in situation.config.declared if pool.agents]
    records: dict[Ref, list[Pod]] = defaultdict(list)
    hosts: dict[Ref, set[str]] = defaultdict(set)
    for replicas in situation.groups.replicas if pools else ():
        if (first := replicas.first).daemon and not first.terminated:
            records[first.workload].append(first)
            hosts[first.workload].update(pod.node_name or pod.pinned_to for pod in replicas.pods)
    shows_cluster = situation.inventory.live or any(
        group.traits.state != "manifest" or group.traits.stored for group in situation.groups.pods
    )
    for pool in pools:
        for ref in (Ref("apps", "DaemonSet", *agent.split("/")) for agent in pool.agents):
            templates = [pod for pod in records[ref] if pod.kind != "Pod"]
            for pod in templates or records[ref][:1]:
                facts = _facts(situation, pool, pod, hosts[ref])
                yield Question(facts, [Replicas(pod.key, [pod])], pool)
            if shows_cluster and not records[ref]:
                yield Question(_Input(pool.name, absent=True), [ref], pool)


def _facts(situation: Situation, pool: Pool, agent: Pod, hosts: set[str]) -> _Input:
    scheduler, nodes = situation.groups.scheduler, situation.groups.nodes_of(pool)
    tolerations = agent.placement.tolerations
    lacking = tuple(str(taint) for taint in pool.taints if not tolerates(tolerations, [taint]))
    barred = 0 if lacking else nodes & scheduler.barred(tolerations)
    if pool.for_each and lacking and nodes and not nodes & scheduler.barred(tolerations):
        lacking = ()  # it names each of today's tenants

    def names(found: int) -> str:
        return some([node.name for node in scheduler.members(found)])

    left_out = nodes & ~scheduler.wanted(agent.placement)
    # Only its own status tells a pod that is missing from one that the input left out.
    podless = nodes & scheduler.allowed(agent) & ~scheduler.named(hosts) if agent.lacks_pods else 0
    return _Input(pool.name, False, lacking, names(barred), names(left_out), names(podless))


def _members(situation: Situation) -> Sequence[Pool]:
    """A family answers for them."""
    asked = {question.pool.name for question in _questions(situation) if question.pool}
    return [pool for pool in situation.config.pools if pool.family in asked]


SUBJECTS = [
    Subject(
        "agent",
        _Input,
        _questions,
        needs="a pool with agents, and those DaemonSets or a cluster's pods",
        per_pool=True,
        also_judged=_members,
    )
]

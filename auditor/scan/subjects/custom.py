"""Whole pods and nodes, for the user's own rules. docs/custom-rules.md describes the input."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod, PodState
from auditor.policy.config.model import Config
from auditor.scan.inputs import facts
from auditor.scan.inputs.facts import Facts, Labels, TaintFacts, TolerationFacts
from auditor.scan.inputs.groups import Replicas
from auditor.scan.subjects.situation import Situation
from auditor.scan.subjects.subject import Question, Subject

_INPUT_VERSION = 1


class _WholeNode(Facts, frozen=True):
    name: str
    labels: Labels
    taints: tuple[TaintFacts, ...]
    pools: tuple[str, ...]


class _WholePod(Facts, frozen=True):
    labels: Labels
    node_selector: Labels
    namespace: str
    service_account: str
    workload: Labels
    state: PodState
    daemon: bool
    mirror: bool
    tolerations: tuple[TolerationFacts, ...]
    authorized_for: tuple[str, ...]


class _NodeInput(Facts, frozen=True):
    node: _WholeNode
    version: int = _INPUT_VERSION


class _PodInput(Facts, frozen=True):
    pod: _WholePod
    node: _WholeNode | None
    version: int = _INPUT_VERSION


def _whole_node(node: Node, config: Config) -> _WholeNode:
    pools = tuple(pool.name for pool in config.pools if pool.has(node.labels))
    return _WholeNode(node.name, Labels(node.labels), facts.taints(node.taints), pools)


def _nodes(situation: Situation) -> Iterator[Question]:
    for node in situation.inventory.nodes:
        yield Question(_NodeInput(_whole_node(node, situation.config)), [node])


def _pods(situation: Situation) -> Iterator[Question]:
    config = situation.config
    named: dict[str, list[_WholeNode | None]] = defaultdict(list)
    for node in situation.inventory.nodes:
        named[node.name].append(_whole_node(node, config))
    tolerations = cache(facts.tolerations)
    shared: dict[_WholePod, _WholePod] = {}

    def whole_pod(pod: Pod) -> _WholePod:
        made = _WholePod(
            Labels(pod.labels),
            Labels({label.key: label.values[0] for label in pod.placement.node_selector}),
            pod.namespace,
            pod.service_account,
            Labels(kind=pod.workload.kind, name=pod.workload.name),
            pod.state,
            pod.daemon,
            pod.static,
            tolerations(pod.placement.tolerations),
            tuple(pool.name for pool in config.pools if not pool.for_each and pool.authorizes(pod)),
        )
        return shared.setdefault(made, made)

    for replicas in situation.groups.replicas:
        for pod in replicas.pods:
            for host in named.get(pod.node_name) or [None]:
                yield Question(_PodInput(whole_pod(pod), host), [Replicas(replicas.key, (pod,))])


SUBJECTS = [
    Subject("node", _NodeInput, _nodes, needs="nodes"),
    Subject("pod", _PodInput, _pods, needs="pods", part="workloads"),
]

"""A pod, whole, for the user's own rules. docs/custom-rules.md describes the input."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from auditor.inputs import facts
from auditor.inputs.facts import Facts, Labels, TolerationFacts
from auditor.kinds.pod import Pod, State
from auditor.subjects._base import Ask, Scan, Subject
from auditor.subjects.custom_node import INPUT_VERSION, WholeNode, whole_node


class WholePod(Facts, frozen=True):
    labels: Labels
    node_selector: Labels
    namespace: str
    service_account: str
    workload: Labels
    state: State
    daemon: bool
    mirror: bool
    tolerations: tuple[TolerationFacts, ...]
    authorized_for: tuple[str, ...]


class Input(Facts, frozen=True):
    pod: WholePod
    node: WholeNode | None
    version: int = INPUT_VERSION


def _questions(scan: Scan) -> Iterator[Ask]:
    named: dict[str, list[WholeNode | None]] = defaultdict(list)
    for node in scan.inventory.nodes:
        named[node.name].append(whole_node(node, scan.config))
    tolerations = cache(facts.tolerations)
    shared: dict[WholePod, WholePod] = {}

    def whole_pod(pod: Pod) -> WholePod:
        made = WholePod(
            Labels(pod.labels),
            Labels({each.key: each.values[0] for each in pod.placement.node_selector}),
            pod.namespace,
            pod.service_account,
            Labels(kind=pod.workload.kind, name=pod.workload.name),
            pod.state,
            pod.daemon,
            pod.static,
            tolerations(pod.placement.tolerations),
            tuple(p.name for p in scan.config.pools if not p.for_each and p.authorizes(pod)),
        )
        return shared.setdefault(made, made)

    for pod in scan.inventory.pods:
        for host in named.get(pod.node_name) or [None]:
            yield Ask(Input(whole_pod(pod), host), [[pod]])


SUBJECT = Subject(needs="pods", questions=_questions, part="workloads")

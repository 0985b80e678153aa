"""A finding's fix: shell commands, with comments for what a command cannot do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from auditor.config.model import Config, Pool
from auditor.findings.evidence import places
from auditor.findings.occurrences import Occurrence
from auditor.findings.shell import Kubectl, command, comment
from auditor.findings.workload_fix import WorkloadFixer
from auditor.inventory.inventory import Inventory
from auditor.kinds.node import Node
from auditor.kinds.node_template import NodeTemplate
from auditor.kinds.pod import Pod
from auditor.kube.taints import Taint, evicted_after
from auditor.report.model import Evidence
from auditor.text.words import count


@dataclass(frozen=True)
class Invocation:
    """The scan's own flags, so that a fix reaches the same cluster and config."""

    cluster_flags: tuple[str, ...] = ()
    config_flags: tuple[str, ...] = ()


class Fixer:
    def __init__(self, inventory: Inventory, config: Config, invocation: Invocation) -> None:
        self._inventory = inventory
        self._pools = {pool.name: pool for pool in config.pools}
        self._invocation = invocation
        self._kubectl = Kubectl(invocation.cluster_flags)
        self.workloads = WorkloadFixer(inventory, self._pools, self._kubectl)

    def fix(
        self,
        occurrences: Sequence[Occurrence],
        related: Sequence[Occurrence],
        evidence: Sequence[Evidence],
    ) -> str:
        """`related` are the workload's occurrences for all rules, where these are open."""
        lines = [line for each in occurrences for line in self._general(each, evidence)]
        lines = sorted(set(lines)) + list(self._taint_nodes(occurrences))
        target = occurrences[0].targets[0]
        if isinstance(target, Node) and occurrences[0].remedy.label:
            lines.append(self._label(target, self._pools[occurrences[0].violation.pool or ""]))
        elif isinstance(target, Pod):
            lines += self.workloads.change(occurrences, related, evidence)
        return "\n".join(dict.fromkeys(lines))

    def _general(self, each: Occurrence, evidence: Sequence[Evidence]) -> Iterator[str]:
        remedy, target = each.remedy, each.targets[0]
        if remedy.advice:
            yield comment(remedy.advice)
        if remedy.command:
            yield command(*remedy.command.split(), *self._invocation.cluster_flags, *self._inputs())
        if remedy.correct:
            yield comment(f"Correct {places(evidence)}: {remedy.correct}")
        if remedy.taint and isinstance(target, NodeTemplate):
            yield comment(
                f"Add {' and '.join(remedy.taint)} to {target.path} in {places(evidence)}."
            )
        if remedy.admit:
            render = command(
                "taint-auditor", "admission", "--enforce", *self._invocation.config_flags
            )
            kinds = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
            prune = (f"--prune-allowlist=admissionregistration.k8s.io/v1/{kind}" for kind in kinds)
            selector = "--selector=app.kubernetes.io/managed-by=taint-auditor"
            yield comment("First fix or exempt the findings that enforcement would block.")
            yield (
                f"{render} | {self._kubectl('apply', '--filename=-', '--prune', selector, *prune)}"
            )

    def _inputs(self) -> list[str]:
        sources = [] if self._inventory.live else self._inventory.sources
        return ["-" if source == "stdin" else source for source in sources[:20]]

    def _taint_nodes(self, occurrences: Sequence[Occurrence]) -> Iterator[str]:
        nodes: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for each in (each for each in occurrences if each.remedy.taint):
            for target in each.targets:
                if isinstance(target, Pod | Node):
                    nodes[each.remedy.taint].add(
                        target.node_name if isinstance(target, Pod) else target.name
                    )
        for texts, names in sorted(nodes.items()):
            taints = [Taint.parse(text) for text in texts]
            if any(taint.effect == "NoExecute" for taint in taints):
                pods = (pod for name in names for pod in self._running.get(name, ()))
                evicted = sum(
                    evicted_after(pod.placement.tolerations, taints) is not None for pod in pods
                )
                yield comment(f"This evicts {count(evicted, 'pod')} of those that this scan saw.")
            yield self._kubectl("taint", "node", "--overwrite", names=[*sorted(names), *texts])

    def _label(self, node: Node, pool: Pool) -> str:
        changes = [
            f"{each.key}-"
            if each.operator in ("NotIn", "DoesNotExist")
            else f"{each.key}={(*each.values, 'true')[0]}"
            for each in pool.node_selector
            if not each.holds(node.labels.get(each.key))
        ]
        return self._kubectl("label", "node", "--overwrite", names=[node.name, *changes])

    @cached_property
    def _running(self) -> dict[str, list[Pod]]:
        found = defaultdict(list)
        for pod in self._inventory.pods:
            if pod.state == "running" and not pod.static:
                found[pod.node_name].append(pod)
        return found

"""A finding's fix: shell commands, with comments for what a command cannot do."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from auditor.config.model import Config, Pool
from auditor.findings import workload_patch
from auditor.findings.hits import Hit
from auditor.findings.shell import Kubectl, command, comment
from auditor.inventory.inventory import Inventory
from auditor.kube.records import WORKLOAD_KINDS, Node, NodeTemplate, Origin, Pod, Ref
from auditor.kube.taints import Taint, evicted_after
from auditor.report.model import Evidence
from auditor.text.words import count, some

_ROLLS_OUT = ("Deployment", "StatefulSet", "DaemonSet")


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

    def fix(self, hits: Sequence[Hit], related: Sequence[Hit], evidence: Sequence[Evidence]) -> str:
        """`related` are the workload's hits for all rules, where these are open."""
        lines = [line for hit in hits for line in self._general(hit, evidence)]
        lines = sorted(set(lines)) + list(self._taint_nodes(hits))
        target = hits[0].targets[0]
        if isinstance(target, Node) and hits[0].remedy.label:
            lines.append(self._label(target, self._pools[hits[0].verdict.pool or ""]))
        elif isinstance(target, Pod):
            lines += self._change_workload(hits, related, evidence)
        return "\n".join(dict.fromkeys(lines))

    def template_of(self, hits: Sequence[Hit]) -> Pod:
        """The workload's own pod template if the input has it, and else one of its pods."""
        ref = hits[0].ref
        pods = [pod for hit in hits for pod in hit.pods]
        written = [pod for pod in pods if pod.kind == ref.kind and pod.state == "manifest"]
        return min(written or self._templates.get(ref) or pods, key=_first)

    def _general(self, hit: Hit, evidence: Sequence[Evidence]) -> Iterator[str]:
        remedy, target = hit.remedy, hit.targets[0]
        if remedy.advice:
            yield comment(remedy.advice)
        if remedy.command:
            yield command(*remedy.command.split(), *self._invocation.cluster_flags, *self._inputs())
        if remedy.correct:
            yield comment(f"Correct {_places(evidence)}: {remedy.correct}.")
        if remedy.taint and isinstance(target, NodeTemplate):
            yield comment(
                f"Add {' and '.join(remedy.taint)} to {target.path} in {_places(evidence)}."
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

    def _taint_nodes(self, hits: Sequence[Hit]) -> Iterator[str]:
        nodes: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for hit in (hit for hit in hits if hit.remedy.taint):
            for target in hit.targets:
                if isinstance(target, Pod | Node):
                    nodes[hit.remedy.taint].add(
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

    def _change_workload(
        self, hits: Sequence[Hit], related: Sequence[Hit], evidence: Sequence[Evidence]
    ) -> Iterator[str]:
        ref, base = hits[0].ref, self.template_of(hits)
        patch = workload_patch.spec_patch(base, hits, related, self._pools)
        pods = [pod for hit in hits for pod in hit.pods if pod.state != "manifest"]
        if not patch and not (pods and any(_concerns_pods(hit) for hit in hits)):
            return
        change = _in_words(patch, hits)
        if base.daemon and workload_patch.dropped(hits):
            yield comment("If this agent must run on every node, exempt it in the config instead.")
        doomed = pods
        if base.mirror:
            yield comment(f"In the static pod manifest on its node: {change or 'remove the pod'}.")
            return
        if not base.stored:
            yield comment(f"In {_places(evidence, base.origin)}: {change}.")
        if ref.is_workload and ref.kind != "Job":
            if patch:
                yield self._patch(ref, patch)
                if ref.kind in _ROLLS_OUT:
                    doomed = [
                        p
                        for hit in hits
                        for p in hit.pods
                        if p.over or (p.state != "manifest" and hit.remedy.recreate)
                    ]
            elif workload_patch.dropped(hits):
                yield comment(
                    "Its template is clean. If new pods are not, a webhook or RuntimeClass adds "
                    "this."
                )
        elif ref.kind in ("Pod", "Job") and base.stored:
            again = f" Before creating it again, {change}." if change else ""
            yield comment(f"This cannot be changed in place, and nothing recreates it.{again}")
            if ref.is_workload:
                yield self._delete("job", ref.namespace, [ref.name])
        elif base.stored:
            yield comment(
                f"In the pod template of {ref}: {change or 'keep it off these nodes'}. Then:"
            )
        if doomed:
            yield self._delete("pod", ref.namespace, sorted({pod.name for pod in doomed}))

    def _patch(self, ref: Ref, spec: dict[str, Any]) -> str:
        patch: dict[str, Any] = {"spec": spec}
        for key in reversed(WORKLOAD_KINDS[ref.kind][2].split(".")):
            patch = {key: patch}
        body = json.dumps(patch, separators=(",", ":"))
        return self._kubectl(
            "patch",
            ref.kind.lower(),
            "--type=merge",
            "-p",
            body,
            namespace=ref.namespace,
            names=[ref.name],
        )

    def _delete(self, kind: str, namespace: str, names: list[str]) -> str:
        return self._kubectl(
            "delete", kind, "--ignore-not-found", "--wait=false", namespace=namespace, names=names
        )

    @cached_property
    def _templates(self) -> dict[Ref, list[Pod]]:
        found = defaultdict(list)
        for pod in self._inventory.pods:
            if pod.kind != "Pod" and pod.kind == pod.workload.kind and pod.stored:
                found[pod.workload].append(pod)
        return found

    @cached_property
    def _running(self) -> dict[str, list[Pod]]:
        found = defaultdict(list)
        for pod in self._inventory.pods:
            if pod.state == "running" and not pod.mirror:
                found[pod.node_name].append(pod)
        return found


def _first(pod: Pod) -> tuple[bool, str, str]:
    return pod.over, pod.name, pod.origin.file if pod.origin else ""


def _concerns_pods(hit: Hit) -> bool:
    remedy = hit.remedy
    return bool(remedy.recreate or remedy.drop_tolerations or remedy.tolerate or remedy.confine)


def _places(evidence: Sequence[Evidence], fallback: Origin | None = None) -> str:
    located = [(e.file, e.line) for e in evidence if e.file] or (
        [(fallback.file, fallback.line)] if fallback else []
    )
    return (
        some(dict.fromkeys(f"{file}:{line}" if line else file for file, line in located))
        or "the object"
    )


def _in_words(patch: dict[str, Any], hits: Sequence[Hit]) -> str:
    words = []
    if "tolerations" in patch:
        unwanted = sorted(map(str, workload_patch.dropped(hits)))
        words += [f"remove the toleration {' and '.join(unwanted)}"] if unwanted else []
        if any(hit.remedy.tolerate for hit in hits):
            words.append(f"tolerate the taints of pool {hits[0].verdict.pool}")
    if "nodeName" in patch:
        words.append("remove any nodeName")
    if patch.keys() & {"nodeSelector", "affinity"}:
        words.append(f"select the nodes of pool {hits[0].verdict.pool}")
    return ", and ".join(words)

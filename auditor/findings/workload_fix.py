"""The commands that change a workload, or remove its pods."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from auditor.config.model import Pool
from auditor.findings import workload_patch
from auditor.findings.evidence import places
from auditor.findings.occurrences import Occurrence
from auditor.findings.shell import Kubectl, comment
from auditor.inventory.inventory import Inventory
from auditor.kinds.pod import Pod
from auditor.kube.refs import WORKLOAD_KINDS, Ref
from auditor.report.model import Evidence

_ROLLS_OUT = ("Deployment", "StatefulSet", "DaemonSet")


class WorkloadFixer:
    def __init__(self, inventory: Inventory, pools: Mapping[str, Pool], kubectl: Kubectl) -> None:
        self._inventory = inventory
        self._pools = pools
        self._kubectl = kubectl

    def template_of(self, occurrences: Sequence[Occurrence]) -> Pod:
        """The workload's own pod template if the input has it, and else one of its pods."""
        ref = occurrences[0].ref
        pods = [pod for each in occurrences for pod in each.pods]
        written = [pod for pod in pods if pod.kind == ref.kind and pod.state == "manifest"]
        return min(written or self._templates.get(ref) or pods, key=_first)

    def change(
        self,
        occurrences: Sequence[Occurrence],
        related: Sequence[Occurrence],
        evidence: Sequence[Evidence],
    ) -> Iterator[str]:
        ref, base = occurrences[0].ref, self.template_of(occurrences)
        patch = workload_patch.spec_patch(base, occurrences, related, self._pools)
        pods = [pod for each in occurrences for pod in each.pods if pod.state != "manifest"]
        if not patch and not (pods and any(_concerns_pods(each) for each in occurrences)):
            return
        change = _in_words(patch, occurrences)
        if base.daemon and workload_patch.dropped(occurrences):
            yield comment("If this agent must run on every node, exempt it in the config instead.")
        doomed = pods
        if base.static:
            yield comment(f"In the static pod manifest on its node: {change or 'remove the pod'}.")
            return
        if not base.stored:
            yield comment(f"In {places(evidence, base.origin)}: {change}.")
        if ref.is_workload and ref.kind != "Job":
            if patch:
                yield self._patch(ref, patch)
                if ref.kind in _ROLLS_OUT:
                    doomed = [
                        p
                        for each in occurrences
                        for p in each.pods
                        if p.terminated or (p.state != "manifest" and each.remedy.recreate)
                    ]
            elif workload_patch.dropped(occurrences):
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


def _first(pod: Pod) -> tuple[bool, str, str]:
    return pod.terminated, pod.name, pod.origin.file if pod.origin else ""


def _concerns_pods(each: Occurrence) -> bool:
    remedy = each.remedy
    return bool(remedy.recreate or remedy.drop_tolerations or remedy.tolerate or remedy.confine)


def _in_words(patch: dict[str, Any], occurrences: Sequence[Occurrence]) -> str:
    words = []
    if "tolerations" in patch:
        unwanted = sorted(map(str, workload_patch.dropped(occurrences)))
        words += [f"remove the toleration {' and '.join(unwanted)}"] if unwanted else []
        if any(each.remedy.tolerate for each in occurrences):
            words.append(f"tolerate the taints of pool {occurrences[0].violation.pool}")
    if "nodeName" in patch:
        words.append("remove any nodeName")
    if patch.keys() & {"nodeSelector", "affinity"}:
        words.append(f"select the nodes of pool {occurrences[0].violation.pool}")
    return ", and ".join(words)

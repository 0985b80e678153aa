"""Where a workload's pod spec can be changed, and which of its pods must then go."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import structs

from auditor.config.model import Pool
from auditor.findings.evidence import places
from auditor.findings.occurrences import Occurrence
from auditor.fixes import pod_spec
from auditor.fixes.edits import (
    Advice,
    ChangePodSpec,
    Delete,
    Edit,
    PodSpecChange,
    SetAffinity,
    StopInjection,
)
from auditor.fixes.images import review_images
from auditor.inventory.inventory import Inventory
from auditor.inventory.scheduling import Scheduler
from auditor.kinds.pod import Pod
from auditor.kube import selectors
from auditor.kube.refs import Ref
from auditor.report.model import Evidence

_ROLLS_OUT = ("Deployment", "StatefulSet", "DaemonSet")


class WorkloadPlanner:
    def __init__(self, inventory: Inventory, pools: Mapping[str, Pool]) -> None:
        self._inventory = inventory
        self._pools = pools

    def plan(
        self, own: Sequence[Occurrence], related: Sequence[Occurrence], evidence: Sequence[Evidence]
    ) -> Iterator[Edit]:
        yield from review_images(own)
        if rest := [each for each in own if not each.lapse]:
            yield from self._change(rest, [each for each in related if not each.lapse], evidence)

    def _change(
        self, own: Sequence[Occurrence], related: Sequence[Occurrence], evidence: Sequence[Evidence]
    ) -> Iterator[Edit]:
        ref, base = own[0].ref, self._base(own)
        changes = tuple(pod_spec.changes(base, own, related, self._pools))
        doomed = [pod for each in own for pod in each.pods if pod.state != "manifest"]
        unwanted = sorted(pod_spec.dropped(own), key=str)
        injected = [StopInjection(each.injected_by, each) for each in unwanted if each.injected_by]
        yield from injected
        if injected and not changes:
            return  # a new pod would be given the same
        if not changes and not (doomed and any(map(_concerns_pods, own))):
            return
        drops = any(each.remedy.drop_tolerations for each in own)
        if base.daemon and drops:
            yield Advice(
                "If this agent must run on every node, exempt it in the config instead, from "
                "unauthorized-pod too."
            )
        if own[0].rule == "unauthorized-toleration" and own[0].violation.route == "blanket":
            yield Advice(
                "If it belongs in this pool, exempt it from unauthorized-pod there instead."
            )
        if any(self._strands(base, change) for change in changes):
            yield Advice(
                "It asks for this pool's nodes alone, so keeping it out would leave it nowhere to "
                "run. Change its nodeSelector or affinity, remove it, or let it in."
            )
            return
        if base.static:
            yield ChangePodSpec(ref, changes, "node")
            return
        if not base.stored:
            yield ChangePodSpec(ref, changes, "file", places(evidence, base.origin))
        if base.daemon and base.kind == "Pod" and any(type(c) is SetAffinity for c in changes):
            # A DaemonSet's pods do not show its affinity, which a patch would overwrite.
            yield ChangePodSpec(ref, changes, "owner")
            return
        if ref.is_workload and ref.kind != "Job":
            if changes:
                yield ChangePodSpec(ref, changes, "cluster")
                if ref.kind in _ROLLS_OUT:
                    doomed = [
                        pod
                        for each in own
                        for pod in each.pods
                        if pod.terminated or (pod.state != "manifest" and each.remedy.recreate)
                    ]
            elif drops:
                yield Advice(
                    "Its template is clean. Finish its rollout first, if that is paused, stuck or "
                    "partitioned. If new pods still have this, a webhook adds it."
                )
        elif ref.kind in ("Pod", "Job") and base.stored:
            yield ChangePodSpec(ref, changes, "replacement")
            if ref.is_workload:
                yield Delete("Job", ref.namespace, (ref.name,))
        elif base.stored:
            yield ChangePodSpec(ref, changes, "owner")
        if doomed:
            yield Delete("Pod", ref.namespace, tuple(sorted({pod.name for pod in doomed})))

    def _strands(self, base: Pod, change: PodSpecChange) -> bool:
        if not (isinstance(change, SetAffinity) and change.outside):
            return False
        asked = selectors.split(base.placement.node_selector)[0]
        if not self._inventory.nodes:
            pool = self._pools[change.pool]
            return all(each.key in asked for each in pool.node_selector) and pool.has(asked)
        wanted = self._scheduler.wanted
        kept_out = structs.replace(base.placement, affinity=change.terms)
        return bool(wanted(base.placement)) and not wanted(kept_out)

    @cached_property
    def _scheduler(self) -> Scheduler:
        return Scheduler(self._inventory.nodes)

    def _base(self, own: Sequence[Occurrence]) -> Pod:
        """The workload's own pod template if the input has it, and else one of its pods."""
        ref = own[0].ref
        pods = [pod for each in own for pod in each.pods]
        written = [
            pod for pod in pods if (pod.held or pod.kind == ref.kind) and pod.state == "manifest"
        ]
        return min(written or self._stored_templates.get(ref) or pods, key=_first)

    @cached_property
    def _stored_templates(self) -> dict[Ref, list[Pod]]:
        found = defaultdict(list)
        for pod in self._inventory.pods:
            if pod.is_own_template and pod.stored:
                found[pod.workload].append(pod)
        return found


def _first(pod: Pod) -> tuple[bool, str, str]:
    return pod.terminated, pod.name, pod.origin.file if pod.origin else ""


def _concerns_pods(occurrence: Occurrence) -> bool:
    remedy = occurrence.remedy
    return any(
        [remedy.recreate, remedy.drop_tolerations, remedy.tolerate, remedy.confine, remedy.keep_out]
    )

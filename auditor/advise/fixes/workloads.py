"""Where a workload's pod spec can be changed, and which of its pods must then go."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

import msgspec
from msgspec import structs

from auditor.advise.fixes import edits
from auditor.advise.fixes.draft import Draft
from auditor.advise.fixes.edits import Advice, ChangePodSpec, Delete, Edit
from auditor.advise.fixes.images import review_images
from auditor.advise.fixes.operations import Operation
from auditor.advise.fixes.pod_spec import Correction, correct, dropped
from auditor.inventory.kinds.managers import manager_of
from auditor.inventory.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.policy.config.model import ANY
from auditor.policy.rules.names import BLANKET_RULE, ENTRY_RULES, TOLERATION_RULE
from auditor.report.model import Evidence
from auditor.scan.findings.evidence import places
from auditor.scan.findings.runs import filed_under
from auditor.scan.judgement import Judgement
from auditor.scan.subjects.situation import Occurrence
from auditor.util.yamltree import steps

_ROLLS_OUT = ("Deployment", "StatefulSet", "DaemonSet")
_CLEAN = (
    "Its template is clean. Finish its rollout first, if that is paused, stuck or partitioned. If "
    "new pods still have this, a webhook adds it."
)
_HELD_BACK = (
    "If its updateStrategy is OnDelete or has a partition, its old pods stay until deleted."
)


class WorkloadPlanner:
    def __init__(self, judgement: Judgement) -> None:
        self._judgement = judgement
        self._corrections: dict[Hashable, Correction] = {}

    def plan(
        self, own: Sequence[Occurrence], related: Sequence[Occurrence], evidence: Sequence[Evidence]
    ) -> list[Edit]:
        planned: list[Edit] = [*review_images(own, self._judgement.config)]
        own = [
            occurrence for occurrence in own if not occurrence.lapse and _concerns_pods(occurrence)
        ]
        if not own:
            return planned
        planned += self._letting_in(own, related)
        unwanted = sorted(dropped(own), key=str)
        planned += [edits.StopInjection(t.injected_by, t) for t in unwanted if t.injected_by]
        files = [pod for pod in _templates(own) if not pod.stored]
        for pod in files:
            planned += _in_file(self._correct(pod, own, related), evidence)
        base = self._base(own)
        if base.stored or not (base.embedded or (base.origin and base.origin.revision)):
            # Whether a webhook still adds it shows only once the pods are replaced.
            injected = any(t.injected_by and t.injected_by.kind != "webhook" for t in unwanted)
            planned += self._in_cluster(self._correct(base, own, related), own, injected)
        withheld = any(isinstance(edit, edits.Obstacle) for edit in planned)
        accepted = own[0].rule.name in (BLANKET_RULE, *ENTRY_RULES) and not own[0].exemption
        if accepted and (withheld or base.daemon or _owner_of(base) or self.manager(own)):
            planned.append(_exemption(own[0], base))
        return planned

    def _letting_in(
        self, own: Sequence[Occurrence], related: Sequence[Occurrence]
    ) -> Iterator[Edit]:
        """It comes first, since enforcement would refuse the tolerations without it.

        One change lets the workload into every pool that needs it, so this names them all.
        """
        if not any(occurrence.remedy.let_in for occurrence in own):
            return
        needed = {}
        for found in (found for found in (*own, *related) if found.remedy.let_in):
            pod, pool = found.pods[0], self._judgement.pools[found.violation.pool or ""]
            is_exempt = self._judgement.exemptions.match([TOLERATION_RULE], pool.name, pod)
            if not (is_exempt or pool.authorizes(pod)):
                needed[pool] = found
        for found in list(needed.values())[:1]:
            offer, pools = _exemption(found, found.pods[0]), sorted(pool.name for pool in needed)
            is_blanket = any(ANY in taint.key for pool in needed for taint in pool.taints)
            rules = (BLANKET_RULE, *offer.rules) if is_blanket else offer.rules
            yield structs.replace(offer, rules=rules, pools=tuple(pools), is_needed=True)

    def manager(self, own: Sequence[Occurrence]) -> str:
        base = self._base(own)
        return base.manager if base.may_be_managed else manager_of(base.labels)

    def _correct(
        self, base: Pod, own: Sequence[Occurrence], related: Sequence[Occurrence]
    ) -> Correction:
        """It is the same for each of a workload's open findings, which `related` holds."""
        if not related:
            return correct(self._judgement, base, _about(base, own))
        if (key := (base.key, related[0].key)) not in self._corrections:
            self._corrections[key] = correct(self._judgement, base, _about(base, related))
        return self._corrections[key]

    def _in_cluster(
        self, fixed: Correction, own: Sequence[Occurrence], injected: bool
    ) -> Iterator[Edit]:
        base, ref = fixed.draft.base, own[0].ref
        pods = [pod for occurrence in own for pod in occurrence.pods if pod.state != "manifest"]
        changes, owner, manager = bool(fixed.draft.operations), _owner_of(base), self.manager(own)
        if not changes and (injected or not pods):
            return  # a new pod would be given the same
        change = _change(fixed)
        if fixed.obstacle:
            if base.stored:
                yield edits.Obstacle(fixed.obstacle, change.words)
            return
        yield from map(edits.Caution, fixed.cautions)
        hidden = not fixed.draft.sees_affinity and change.touches("affinity")
        if base.static:
            yield structs.replace(change, where="node")
        elif manager and (changes or not ref.is_workload) and not owner:
            yield structs.replace(change, where="source", by=manager)
        elif owner or hidden:
            if base.stored:
                yield structs.replace(change, where="owner", by=owner or str(ref))
        elif ref.kind in ("Pod", "Job"):
            if base.stored:
                yield structs.replace(change, where="replacement")
                yield Delete("Job" if ref.is_workload else "Pod", ref.namespace, (ref.name,))
        else:
            if changes and ref.kind in _ROLLS_OUT[1:] and any(not p.terminated for p in pods):
                yield Advice(_HELD_BACK)
            if changes or (fixed.nodes and not manager):
                yield change
            elif any(occurrence.remedy.drop_tolerations for occurrence in own):
                yield Advice(_CLEAN)
            if changes and ref.kind in _ROLLS_OUT:
                pods = [pod for pod in pods if pod.terminated]
            if pods:
                yield Delete("Pod", ref.namespace, tuple(sorted({pod.name for pod in pods})))

    def _base(self, own: Sequence[Occurrence]) -> Pod:
        """What the cluster has: the workload's own template, or else a pod. Or else a manifest."""
        templates = _templates(own)
        stored = [pod for pod in templates if pod.stored and pod.is_own_template]
        pods = [pod for occurrence in own for pod in occurrence.pods[:1] if pod.stored]
        found = stored or (pods and (self._stored_templates.get(own[0].ref) or pods)) or templates
        return min(found or own[0].pods, key=_first)

    @cached_property
    def _stored_templates(self) -> dict[Ref, list[Pod]]:
        found = defaultdict(list)
        for pod in self._judgement.inventory.pods:
            if pod.is_own_template and pod.stored:
                found[pod.workload].append(pod)
        return found


def _about(base: Pod, occurrences: Sequence[Occurrence]) -> list[Occurrence]:
    """Another manifest of the same name may be authorized where this one is not."""

    def is_alike(pod: Pod) -> bool:
        return pod.key == base.key or (pod.stored and not (pod.embedded or base.embedded))

    return [found for found in occurrences if not found.lapse and any(map(is_alike, found.pods))]


def _templates(own: Sequence[Occurrence]) -> list[Pod]:
    found = {
        p.key: p
        for occurrence in own
        if occurrence.pods[0].state == "manifest"
        for p in occurrence.pods
    }
    return sorted(found.values(), key=_first)


def _first(pod: Pod) -> tuple[bool, str, str, int]:
    file, line = (pod.origin.file, pod.origin.line or 0) if pod.origin else ("", 0)
    return pod.terminated, pod.name, file, line


def _concerns_pods(occurrence: Occurrence) -> bool:
    remedy = occurrence.remedy
    wishes = remedy.recreate, remedy.tolerate, remedy.confine, remedy.keep_out, remedy.unpin
    return any((*wishes, remedy.let_in, remedy.drop_tolerations))


def _owner_of(base: Pod) -> str:
    """What would make the same pod again, or would suffer if it went. '' for Kubernetes' own."""
    ref = base.workload
    if base.static:
        return ""
    if not ref.is_workload and (base.embedded or base.owner):
        return str(ref)
    if base.owner and base.is_own_template:
        return str(base.owner)  # an operator, which would undo a patch
    if ref.kind != "Pod" or base.state == "manifest":
        return ""
    for owner in msgspec.json.decode(base.as_read.owner_references) or ():
        return f"{owner.get('kind')} {base.namespace}/{owner.get('name')}"
    if base.labels.get("kubevirt.io") == "virt-launcher":
        return "the virtual machine that it runs"
    return "the Spark application" if "spark-role" in base.labels else ""


def _change(fixed: Correction) -> ChangePodSpec:
    draft = fixed.draft
    words, checks = tuple(dict.fromkeys(draft.words)), tuple(draft.checks())
    return ChangePodSpec(draft.base.workload, draft.operations, words, checks, tuple(fixed.nodes))


def _in_file(fixed: Correction, evidence: Sequence[Evidence]) -> Iterator[Edit]:
    pod, change = fixed.draft.base, _change(fixed)
    if fixed.obstacle:
        yield edits.Obstacle(fixed.obstacle, change.words)
    elif change.operations:
        yield from map(edits.Caution, fixed.cautions)
        origins = (pod.origin, *pod.origin.writers.values()) if pod.origin else ()
        own = [place for place in evidence if any(place.file == o.file for o in origins)]
        kind = pod.workload.kind if pod.embedded else pod.kind
        operations = _in_object(fixed.draft)
        where, part = places(own, pod.origin), pod.embedded.tolerations_path if pod.embedded else ""
        yield edits.ChangeFile(
            pod.origin, where, change.words, operations, kind, pod.name, part, pod, fixed.draft.pod
        )


def _in_object(draft: Draft) -> tuple[Operation, ...] | None:
    """None if the place for one of them cannot be told."""
    pod, found = draft.base, []
    paths = pod.embedded.steps if pod.embedded else (steps(pod.path_to("spec")), None)
    for operation in draft.operations:
        key, *rest = operation.path
        # No chart has to read a key that its values do not have.
        if paths is None or (pod.bare and key not in draft.before):
            return None
        start = (paths[1] if key == "tolerations" else None) or (*paths[0], key)
        found.append(structs.replace(operation, path=(*start, *rest)))
    return tuple(found)


def _exemption(own: Occurrence, base: Pod) -> edits.OfferExemption:
    ref, pool = own.ref, own.violation.pool
    rules = ENTRY_RULES if pool else (BLANKET_RULE, *(ENTRY_RULES if base.daemon else ()))
    entry = {"namespace": ref.namespace, "kind": ref.kind, "name": ref.name}
    if filed_under(own.pods[0]) != ref:  # the next run has another name
        entry = {
            "namespace": ref.namespace,
            "kind": ref.kind,
            "serviceAccount": base.service_account,
        }
    return edits.OfferExemption(rules, tuple(entry.items()), (pool,) if pool else ())

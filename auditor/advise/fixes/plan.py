"""From the remedies that the rules name to the edits that close a finding."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from auditor.advise.fixes import edits
from auditor.advise.fixes.edits import Edit
from auditor.advise.fixes.remaining_nodes import makes_only
from auditor.advise.fixes.revoke import RevokePlanner
from auditor.advise.fixes.workloads import WorkloadPlanner
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.inventory.kinds.pod import Pod
from auditor.kube.owners import GO_BETWEENS
from auditor.kube.refs import Ref
from auditor.kube.taints import Taint, evicted_after
from auditor.policy.config.model import Pool
from auditor.policy.rules.names import BLANKET_RULE, ENTRY_RULES
from auditor.report.model import HAZARD_NOTE, Evidence
from auditor.scan.completeness import NOT_LISTED
from auditor.scan.findings.evidence import places
from auditor.scan.findings.grouping import JudgedFinding
from auditor.scan.judgement import Judgement
from auditor.scan.subjects.situation import Occurrence


class Planner:
    def __init__(self, judgement: Judgement) -> None:
        self._judgement = judgement
        self._workloads = WorkloadPlanner(judgement)
        self._revoking = RevokePlanner(judgement)
        self._open: dict[Ref, list[Occurrence]] = defaultdict(list)
        for key, finding in judgement.findings.items():
            if not key.exempt:
                self._open[key.ref] += finding.occurrences
        refused = (BLANKET_RULE, *ENTRY_RULES)
        violating = {o.ref for own in self._open.values() for o in own if o.rule.name in refused}
        # Enforcement would refuse these workloads, although they are exempt.
        self._unrecognized = judgement.blocked - violating

    def plan(self, finding: JudgedFinding) -> list[Edit]:
        own, evidence = finding.occurrences, finding.evidence
        if finding.key.exempt and own[0].ref in self._unrecognized:
            return [_recognize(own)]
        related = [] if finding.key.exempt else self._open[finding.key.ref]
        general = [edit for occurrence in own for edit in _general(occurrence, evidence)]
        general += (edit for occurrence in own for edit in self._taint_templates(occurrence))
        planned = [*sorted(general, key=repr), *self._taint_nodes(own)]
        target = own[0].objects[0]
        if isinstance(target, Node) and own[0].remedy.label:
            planned.append(_label(target, self._judgement.pools[own[0].violation.pool or ""]))
        elif isinstance(target, Pod):
            planned += self._workloads.plan(own, related, evidence)
        elif own[0].remedy.revoke:
            planned += self._revoking.plan(own)
        elif own[0].remedy.admit:
            planned.append(self.install())
        return planned

    def manager(self, finding: JudgedFinding, planned: Sequence[Edit]) -> str:
        """What deploys the object that the fix would change."""
        target = finding.occurrences[0].objects[0]
        if isinstance(target, Pod):
            return self._workloads.manager(finding.occurrences)
        bindings = (edit.manager for edit in planned if isinstance(edit, edits.RemoveEntries))
        return (
            target.manager if isinstance(target, NodeTemplate) else next(filter(None, bindings), "")
        )

    def install(self) -> edits.InstallPolicies | edits.Advice:
        for note in (note for note in self._judgement.notes if note.code == HAZARD_NOTE):
            return edits.Advice(f"Do not enforce them yet: {note.message}.")
        for note in (
            n for n in self._judgement.notes if n.code == NOT_LISTED and n.level != "info"
        ):
            return edits.Advice(f"Do not replace them yet: {note.message}.")
        found = self._judgement.drift
        for manager in filter(
            None, (policy.manager for policy in found.installed) if found else ()
        ):
            return edits.Advice(
                f"{manager} deploys them, and would undo a change. In its source, replace them "
                "with the output of `taint-auditor admission --enforce`."
            )
        version = found.mutating_version if found else None
        if self._judgement.config.admission.pinning == "marked" and not version:
            return edits.Advice("pinning: marked needs mutating policies: scan the live cluster.")
        return edits.InstallPolicies(version, bool(found and found.mutates))

    def _taint_templates(self, occurrence: Occurrence) -> Iterator[Edit]:
        pool = self._judgement.pools.get(occurrence.violation.pool or "")
        taints = tuple(map(Taint.parse, occurrence.remedy.taint))
        for target in occurrence.objects if taints else ():
            if not isinstance(target, NodeTemplate):
                continue
            if pool and not makes_only(target, pool):
                yield edits.Obstacle(
                    f"{target.group} also makes nodes outside pool {pool.name}, and a taint would "
                    "keep other pods off those nodes. Narrow its requirements, or split it in "
                    "two.",
                    (f"add {' and '.join(map(str, taints))} to the pool's part",),
                )
            else:
                yield edits.TaintNodeTemplate(target, taints, places((), target.origin))

    def _taint_nodes(self, occurrences: Sequence[Occurrence]) -> Iterator[Edit]:
        nodes: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for occurrence in (occurrence for occurrence in occurrences if occurrence.remedy.taint):
            for target in occurrence.objects:
                if isinstance(target, Pod | Node):
                    nodes[occurrence.remedy.taint].add(
                        target.node_name if isinstance(target, Pod) else target.name
                    )
        for texts, names in sorted(nodes.items()):
            taints, evicts = tuple(map(Taint.parse, texts)), None
            if any(taint.effect == "NoExecute" for taint in taints):
                pods = (pod for name in names for pod in self._running.get(name, ()))
                evicts = sum(
                    evicted_after(pod.placement.tolerations, taints) is not None for pod in pods
                )
            yield edits.TaintNodes(tuple(sorted(names)), taints, evicts)

    @cached_property
    def _running(self) -> dict[str, list[Pod]]:
        found = defaultdict(list)
        for pod in self._judgement.inventory.pods:
            if pod.state == "running" and not pod.static:
                found[pod.node_name].append(pod)
        return found


def _general(occurrence: Occurrence, evidence: Sequence[Evidence]) -> Iterator[Edit]:
    remedy = occurrence.remedy
    if remedy.advice:
        yield edits.Advice(remedy.advice)
    if remedy.command:
        yield edits.RunOnInput(remedy.command)
    if remedy.correct:
        yield edits.CorrectFile(remedy.correct, places(evidence))


def _recognize(own: Sequence[Occurrence]) -> Edit:
    ref, pods = own[0].ref, [pod for occurrence in own for pod in occurrence.pods]
    advice = "Enforcement would not recognize this exemption. Exempt it by serviceAccount instead"
    if ref.is_workload:
        return edits.Advice(f"{advice}, or as kind {ref.kind} with name {ref.name}.")
    if any(pod.controller and pod.controller.kind in GO_BETWEENS for pod in pods):
        return edits.Advice(f"{advice}: its pods do not name the {ref.kind} as their owner.")
    return edits.Advice(f"{advice}, or add its controller's user to admission.controllers.")


def _label(node: Node, pool: Pool) -> Edit:
    labels = (
        (
            requirement.key,
            None
            if requirement.operator in ("NotIn", "DoesNotExist")
            else (*requirement.values, "true")[0],
        )
        for requirement in pool.node_selector
        if not requirement.holds(node.labels.get(requirement.key))
    )
    return edits.LabelNode(node.name, tuple(labels))

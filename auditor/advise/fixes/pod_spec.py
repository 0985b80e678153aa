"""The change to a pod spec that closes its findings.

One change answers all of the workload's open findings, since only then can it be told whether the
workload still has somewhere to run.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from auditor.advise.fixes.draft import Draft
from auditor.advise.fixes.remaining_nodes import NoSafeFix, RemainingNodes
from auditor.inventory.kinds.pod import Pod
from auditor.kube import selectors
from auditor.kube.taints import Toleration
from auditor.policy.config.model import ANY, Pool
from auditor.policy.engines.base import Remedy
from auditor.policy.rules.names import ENTRY_RULES, TOLERATION_RULE
from auditor.scan.judgement import Judgement
from auditor.scan.subjects.situation import Occurrence


@dataclass
class Correction:
    draft: Draft
    cautions: Sequence[str] = ()
    obstacle: str = ""  # why it must not be made as it stands
    nodes: Sequence[str] = ()  # its unseen template may name one of these, and must not


def dropped(occurrences: Iterable[Occurrence]) -> frozenset[Toleration]:
    return frozenset(
        placement.tolerations[index]
        for occurrence in occurrences
        for placement in {pod.placement for pod in occurrence.pods}
        for index in occurrence.remedy.drop_tolerations
    )


def correct(judgement: Judgement, base: Pod, occurrences: Sequence[Occurrence]) -> Correction:
    found = Correction(draft := Draft(base))
    if base.placement.templated or any(not mistake.path for mistake in base.placement.mistakes):
        found.obstacle = "Its tolerations are not a plain list: correct them by hand."
        return found
    hosts = {
        p.node_name for occurrence in occurrences for p in occurrence.pods if p.state == "running"
    }
    remaining_nodes = RemainingNodes(judgement, draft, ran=bool(hosts))
    try:
        _change(judgement, draft, remaining_nodes, occurrences, hosts)
    except NoSafeFix as error:
        found.obstacle = str(error)
    found.cautions = remaining_nodes.cautions
    if base.state != "manifest" and draft.sees_affinity:
        pinned = {pod.node_name for o in occurrences if o.remedy.unpin for pod in o.pods}
        found.nodes = sorted(pinned) if len(hosts) <= 1 else ()  # or the template names none
    return found


def _change(
    judgement: Judgement,
    draft: Draft,
    remaining_nodes: RemainingNodes,
    occurrences: Sequence[Occurrence],
    hosts: set[str],
) -> None:
    index = judgement.groups.index

    def pools(wish: Callable[[Remedy], bool]) -> list[Pool]:
        return index.named(found.violation.pool for found in occurrences if wish(found.remedy))

    base, unwanted = draft.base, dropped(occurrences)
    tolerated = index.tolerated_by(base.placement.tolerations) if unwanted else ()
    # It keeps the access that it may have.
    kept = [
        p for p in (*pools(lambda r: r.tolerate), *tolerated) if _may_tolerate(judgement, p, base)
    ]
    kept += pools(lambda r: r.let_in)
    needed = {Toleration.of(taint) for pool in kept for taint in pool.taints}
    draft.drop([toleration for toleration in unwanted if toleration not in needed])
    draft.tolerate_pools(kept)

    confined = [pool for pool in pools(lambda r: r.confine) if pool.authorizes(base)][:1]
    for pool in confined:
        labels, expressions = selectors.split(pool.node_selector)
        draft.select(labels, words := f"select the nodes of pool {pool.name}")
        for requirement in expressions:
            draft.require([requirement], words)
    if any(occurrence.remedy.unpin for occurrence in occurrences):
        draft.unpin()

    now, entered = draft.pod.placement.tolerations, _entered(occurrences)
    still = set(index.tolerated_by(now)) if tolerated else ()
    lost = [pool for pool in tolerated if pool not in still]
    for pool in (pool for pool in lost if remaining_nodes.welcomes(pool) and not pool.for_each):
        raise NoSafeFix(
            f"An exemption lets it into pool {pool.name}, and it needs this toleration there. "
            "Add this rule to that exemption."
        )
    entered.update(pool.name for pool in lost)
    left = [pool for pool in index.named(entered) if not remaining_nodes.welcomes(pool)]
    remaining_nodes.leave(left)
    if any(not toleration.key and toleration not in now for toleration in unwanted):
        remaining_nodes.keep_other_nodes(hosts)
    barred = [pool for pool in pools(lambda r: r.keep_out) if not remaining_nodes.welcomes(pool)]
    names = {pool.name for pool in barred}
    for pool in (pool for pool in barred if pool.family not in names):
        ways = " or ".join(" ".join([w.key, w.operator, *w.values]) for w in pool.ways_out)
        draft.require(pool.ways_out, f"add {ways} to each term of its required node affinity")
    if (base.daemon or base.bare) and base.vital and (lost or left) and draft.words:
        raise NoSafeFix(
            "It uses its nodes' network or is critical to them, so they may fail without it. "
            "Exempt it, or make this change by hand."
        )
    if not base.static:
        remaining_nodes.check(left, confined)


def _entered(occurrences: Sequence[Occurrence]) -> set[str | None]:
    return {
        occurrence.violation.pool
        for occurrence in occurrences
        if occurrence.rule.name in ENTRY_RULES
    }


def _may_tolerate(judgement: Judgement, pool: Pool, pod: Pod) -> bool:
    exempt = judgement.exemptions.match([TOLERATION_RULE], pool.name, pod)
    if pool.for_each:  # for a tenant in a taint's key, only a blanket toleration holds for all
        return exempt is not None and not any(ANY in taint.key for taint in pool.taints)
    return pool.authorizes(pod) or exempt is not None

"""The change to a workload's pod template that closes its findings."""

from collections.abc import Mapping, Sequence
from typing import Any

from auditor.config.model import Pool
from auditor.findings.occurrences import Occurrence
from auditor.kinds.pod import Pod
from auditor.kube import selectors
from auditor.kube.selectors import Term
from auditor.kube.taints import Toleration, tolerates


def spec_patch(
    base: Pod, own: Sequence[Occurrence], related: Sequence[Occurrence], pools: Mapping[str, Pool]
) -> dict[str, Any]:
    """A merge patch for the pod spec.

    A merge patch replaces the list of tolerations whole, so that list answers all of the workload's
    open findings, `related`, at once. Its fixes can then be pasted in any order, or twice.
    """
    patch: dict[str, Any] = {}
    if any(each.remedy.drop_tolerations or each.remedy.tolerate for each in own):
        before = _written(base)
        after = _corrected(base, before, [*own, *related], pools)
        if after != before:
            patch["tolerations"] = [each.to_json() for each in after] or None
    # A stored pod does not show whether its template sets nodeName.
    if any(each.remedy.unpin for each in own) and (base.node_name or base.state != "manifest"):
        patch["nodeName"] = None
    for pool in {pools[each.violation.pool or ""] for each in own if each.remedy.confine}:
        labels, expressions = selectors.split(pool.node_selector)
        if labels:
            patch["nodeSelector"] = labels
        if expressions:
            terms = base.placement.affinity or (Term(),)
            narrowed = [Term(term.labels + expressions, term.fields).to_json() for term in terms]
            required = {
                "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": narrowed}
            }
            patch["affinity"] = {"nodeAffinity": required}
    return patch


def dropped(occurrences: Sequence[Occurrence]) -> set[Toleration]:
    return {
        placement.tolerations[index]
        for each in occurrences
        if each.remedy.drop_tolerations
        for placement in {pod.placement for pod in each.pods}
        for index in each.remedy.drop_tolerations
    }


def _written(base: Pod) -> tuple[Toleration, ...]:
    """The tolerations without those that Kubernetes adds to each pod by itself."""

    def injected(each: Toleration) -> bool:
        ours = each.key.startswith("node.kubernetes.io/") and each.operator == "Exists"
        return ours and base.state != "manifest" and each.seconds == (None if base.daemon else 300)

    return tuple(each for each in base.placement.tolerations if not injected(each))


def _corrected(
    base: Pod,
    before: tuple[Toleration, ...],
    occurrences: Sequence[Occurrence],
    pools: Mapping[str, Pool],
) -> tuple[Toleration, ...]:
    unwanted = dropped(occurrences)
    after = tuple(each for each in before if each not in unwanted)
    wanted = {each.violation.pool for each in occurrences if each.remedy.tolerate}
    for pool in pools.values():  # an authorized pod keeps the access that it had
        if pool.authorizes(base) and (pool.name in wanted or tolerates(before, pool.taints)):
            after += tuple(Toleration.of(t) for t in pool.taints if not tolerates(after, [t]))
    return after

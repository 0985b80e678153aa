"""The change to a workload's pod template that closes its findings."""

from collections.abc import Mapping, Sequence
from typing import Any

from auditor.config.model import Pool
from auditor.findings.hits import Hit
from auditor.kube import selectors
from auditor.kube.records import Pod
from auditor.kube.selectors import Term
from auditor.kube.taints import Toleration, tolerates


def spec_patch(
    base: Pod, own: Sequence[Hit], related: Sequence[Hit], pools: Mapping[str, Pool]
) -> dict[str, Any]:
    """A merge patch for the pod spec.

    A merge patch replaces the list of tolerations whole, so that list answers all of the workload's
    open findings, `related`, at once. Its fixes can then be pasted in any order, or twice.
    """
    patch: dict[str, Any] = {}
    if any(hit.remedy.drop_tolerations or hit.remedy.tolerate for hit in own):
        before = _written(base)
        after = _corrected(base, before, [*own, *related], pools)
        if after != before:
            patch["tolerations"] = [each.manifest() for each in after] or None
    # A stored pod does not show whether its template sets nodeName.
    if any(hit.remedy.unpin for hit in own) and (base.node_name or base.state != "manifest"):
        patch["nodeName"] = None
    for pool in {pools[hit.verdict.pool or ""] for hit in own if hit.remedy.confine}:
        labels, expressions = selectors.split(pool.node_selector)
        if labels:
            patch["nodeSelector"] = labels
        if expressions:
            terms = base.placement.affinity or (Term(),)
            narrowed = [Term(term.labels + expressions, term.fields).manifest() for term in terms]
            required = {
                "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": narrowed}
            }
            patch["affinity"] = {"nodeAffinity": required}
    return patch


def dropped(hits: Sequence[Hit]) -> set[Toleration]:
    return {
        placement.tolerations[index]
        for hit in hits
        if hit.remedy.drop_tolerations
        for placement in {pod.placement for pod in hit.pods}
        for index in hit.remedy.drop_tolerations
    }


def _written(base: Pod) -> tuple[Toleration, ...]:
    """The tolerations without those that Kubernetes adds to each pod by itself."""

    def injected(each: Toleration) -> bool:
        ours = each.key.startswith("node.kubernetes.io/") and each.operator == "Exists"
        return ours and base.state != "manifest" and each.seconds == (None if base.daemon else 300)

    return tuple(each for each in base.placement.tolerations if not injected(each))


def _corrected(
    base: Pod, before: tuple[Toleration, ...], hits: Sequence[Hit], pools: Mapping[str, Pool]
) -> tuple[Toleration, ...]:
    unwanted = dropped(hits)
    after = tuple(each for each in before if each not in unwanted)
    wanted = {hit.verdict.pool for hit in hits if hit.remedy.tolerate}
    for pool in pools.values():  # an authorized pod keeps the access that it had
        if pool.authorizes(base) and (pool.name in wanted or tolerates(before, pool.taints)):
            after += tuple(Toleration.of(t) for t in pool.taints if not tolerates(after, [t]))
    return after

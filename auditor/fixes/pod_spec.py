"""The changes to a pod spec that close a finding.

Tolerations and affinity can only be replaced whole. So each new value answers all of the workload's
open findings at once, and its fixes can be applied in any order, or twice.
"""

from collections.abc import Iterator, Mapping, Sequence

from auditor.config.model import Pool
from auditor.findings.occurrences import Occurrence
from auditor.fixes.edits import (
    AddNodeSelector,
    PodSpecChange,
    RemoveNodeName,
    SetAffinity,
    SetTolerations,
)
from auditor.kinds.pod import Pod
from auditor.kube import selectors
from auditor.kube.selectors import Requirement, Selector, Term
from auditor.kube.taints import Toleration, is_transient, tolerates

Pools = Mapping[str, Pool]
_MOST_TERMS = 16


def changes(
    base: Pod, own: Sequence[Occurrence], related: Sequence[Occurrence], pools: Pools
) -> Iterator[PodSpecChange]:
    pool, remedies = own[0].violation.pool or "", [each.remedy for each in own]
    if any(remedy.drop_tolerations or remedy.tolerate for remedy in remedies):
        before = _written(base)
        after = _corrected(base, before, [*own, *related], pools)
        if after != before:
            wanted = pool if any(remedy.tolerate for remedy in remedies) else None
            yield SetTolerations(
                after, frozenset(t for t in dropped(own) if not t.injected_by), wanted
            )
    # A stored pod does not show whether its template sets nodeName.
    if any(remedy.unpin for remedy in remedies) and (base.node_name or base.state != "manifest"):
        yield RemoveNodeName()
    if any(remedy.confine for remedy in remedies):
        labels, expressions = selectors.split(pools[pool].node_selector)
        if labels:
            yield AddNodeSelector(selectors.from_labels(labels), pool)
        if expressions:
            yield SetAffinity(_affinity(base, [*own, *related], pools), pool, None)
    if any(remedy.keep_out for remedy in remedies):
        terms = _affinity(base, [*own, *related], pools)
        if terms != base.placement.affinity:
            yield SetAffinity(terms, pool, pools[pool].ways_out)


def _affinity(base: Pod, occurrences: Sequence[Occurrence], pools: Pools) -> tuple[Term, ...]:
    # An empty term matches no node, and would match many once it had a requirement.
    terms = [term for term in base.placement.affinity or () if term != Term()] or [Term()]
    if base.pinned_to and not (base.daemon and base.kind == "Pod"):
        terms = [Term(fields=(Requirement("metadata.name", "In", (base.pinned_to,)),))]
    for name in sorted({each.violation.pool or "" for each in occurrences if each.remedy.confine}):
        expressions = selectors.split(pools[name].node_selector)[1]
        terms = [Term(term.labels + expressions, term.fields) for term in terms]
    barred = {each.violation.pool or "" for each in occurrences if each.remedy.keep_out}
    for name in sorted(name for name in barred if pools[name].family not in barred):
        # A node is outside if it fails any one requirement, so each of them multiplies the terms.
        ways = pools[name].ways_out[: max(1, _MOST_TERMS // len(terms))]
        terms = list(dict.fromkeys(one for term in terms for one in _narrowed(term, ways)))
    return tuple(terms)


def _narrowed(term: Term, ways: Selector) -> list[Term]:
    if any(way in term.labels for way in ways):
        return [term]
    return [Term((*term.labels, way), term.fields) for way in ways]


def dropped(occurrences: Sequence[Occurrence]) -> frozenset[Toleration]:
    return frozenset(
        placement.tolerations[index]
        for each in occurrences
        for placement in {pod.placement for pod in each.pods}
        for index in each.remedy.drop_tolerations
    )


def _written(base: Pod) -> tuple[Toleration, ...]:
    """The tolerations without those that Kubernetes adds to each pod by itself."""

    def injected(each: Toleration) -> bool:
        ours = each.key.startswith("node.kubernetes.io/") and is_transient(each.key)
        ours = ours and each.operator == "Exists"
        usual = ours and base.state != "manifest" and each.seconds == (None if base.daemon else 300)
        return usual or each.injected_by is not None

    return tuple(each for each in base.placement.tolerations if not injected(each))


def _corrected(
    base: Pod, before: tuple[Toleration, ...], occurrences: Sequence[Occurrence], pools: Pools
) -> tuple[Toleration, ...]:
    unwanted = dropped(occurrences)
    after = tuple(each for each in before if each not in unwanted)
    wanted = {each.violation.pool for each in occurrences if each.remedy.tolerate}
    for pool in pools.values():  # an authorized pod keeps the access that it had
        meant = pool.name in wanted or tolerates(before, pool.taints)
        if meant and not pool.for_each and pool.authorizes(base):
            after += tuple(Toleration.of(t) for t in pool.taints if not tolerates(after, [t]))
    return after

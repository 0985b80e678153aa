"""Which workloads `admission --enforce` would refuse, as new objects or in their next pods."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import chain

from auditor.findings.results import Results
from auditor.inventory.owners import GO_BETWEENS
from auditor.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.kube.taints import is_transient
from auditor.mirror.requests import Request, Requests
from auditor.mirror.server import Server
from auditor.subjects import Scan

_Record = tuple[Pod, bool]  # and whether its author set its nodeName


def blocked_workloads(
    scan: Scan, results: Results, server: Server, requests: Requests, refused: Container[int]
) -> set[Ref]:
    """`refused` has the ids of pods and templates that need not be asked about again."""
    # Another pool's policies have nothing to object to, as the cross-check has shown.
    suspects: dict[Ref, set[str | None]] = defaultdict(lambda: {None})
    for each in (each for each in results.occurrences if each.pods):
        suspects[each.ref].add(each.violation.pool)
    for ref, pool in chain.from_iterable(results.let_in.values()):
        suspects[ref].add(pool)
    # A stored pod does not show whether its author set nodeName, unless no scheduler would have.
    direct = {id(each.targets) for each in results.occurrences if each.violation.route == "direct"}
    every_pool = {None, *(pool.name for pool in scan.config.pools)}
    found: dict[Ref, list[_Record]] = defaultdict(list)
    for group in scan.groups.pods:
        for alike in group.alike:
            pod, pinned = alike[0], group.traits.sets_node_name or id(alike) in direct
            found[pod.workload].append((pod, pinned))
            # No rule looks at a finished pod's tolerations, or minds nodeName outside the pools.
            if pinned or (pod.terminated and pod.workload in suspects):
                suspects[pod.workload] = every_pool

    def is_blocked(ref: Ref) -> bool:
        deciding = _deciding(ref, found[ref])
        return any(id(pod) in refused for pod, _ in deciding) or any(
            server.refuses(request, suspects[ref])
            for pod, pinned in deciding
            for request in _next(pod, pinned, requests)
        )

    return set(filter(is_blocked, suspects))


def _deciding(ref: Ref, records: Sequence[_Record]) -> Sequence[_Record]:
    """The workload's template, if the input has it: its pods may be from an older one."""
    pods = [pod for pod, _ in records]
    if templates := [pod for pod in pods if pod.kind == ref.kind != "Pod"]:
        return [(pod, pod.kind != "Pod") for pod in (*templates, *_altered(templates, pods))]
    return [each for each in records if not each[0].terminated] or records


def _next(pod: Pod, pinned: bool, requests: Requests) -> Iterator[Request]:
    yield from requests.with_its_pod(requests.creating(pod, pinned=pinned))
    # A DaemonSet cannot be told from its pods, which have lost its affinity.
    if pod.kind != pod.workload.kind and pod.workload.is_workload and not pod.daemon:
        yield requests.creating_workload_of(pod)


def _altered(templates: Sequence[Pod], pods: Sequence[Pod]) -> Iterator[Pod]:
    """Pods of the present template that were given more tolerations, as the next will be."""
    present = {template.placement for template in templates}
    makers = {
        (pod.kind, pod.name): set(pod.placement.tolerations)
        for pod in pods
        if pod.kind in GO_BETWEENS and pod.placement in present
    }
    for pod in pods:
        if (
            pod.kind == "Pod"
            and pod.owner
            and (maker := (pod.owner.kind, pod.owner.name)) in makers
        ):
            added = set(pod.placement.tolerations) - makers[maker]
            if not all(is_transient(each.key) for each in added):
                yield pod

"""Which workloads `admission --enforce` would refuse, as new objects or in their next pods."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from auditor.findings.results import Results
from auditor.inventory.owners import GO_BETWEENS
from auditor.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.kube.taints import is_transient
from auditor.mirror.requests import Request, Requests
from auditor.mirror.server import Server
from auditor.subjects import Scan


def blocked_workloads(scan: Scan, results: Results, server: Server, requests: Requests) -> set[Ref]:
    suspects = {each.ref for each in results.occurrences if each.pods}
    suspects.update(*results.let_in.values())
    # A stored pod does not show whether its author set nodeName, unless no scheduler would have.
    direct = {id(each.targets) for each in results.occurrences if each.violation.route == "direct"}
    found: dict[Ref, list[tuple[Pod, bool]]] = defaultdict(list)
    for group in scan.groups.pods:
        for alike in group.alike:
            pinned = group.traits.sets_node_name or id(alike) in direct
            # Objects that name a node can differ in nothing but that node, which is in one group.
            found[alike[0].workload].append((alike[0], pinned))
            if group.traits.sets_node_name:
                suspects.add(alike[0].workload)
    return {ref for ref in suspects if any(map(server.refuses, _next(ref, found[ref], requests)))}


def _next(ref: Ref, records: Sequence[tuple[Pod, bool]], requests: Requests) -> Iterator[Request]:
    """The workload's template decides, if the input has it: its pods may be from an older one."""
    pods = [pod for pod, _ in records]
    if templates := [pod for pod in pods if pod.kind == ref.kind != "Pod"]:
        for template in templates:
            yield from requests.down_to_a_pod(requests.creating(template))
        yield from (requests.creating(pod, pinned=False) for pod in _altered(templates, pods))
        return
    for pod, pinned in [each for each in records if not each[0].terminated] or records:
        yield from requests.down_to_a_pod(requests.creating(pod, pinned=pinned))
        if ref.is_workload and not (pod.daemon or pod.static):  # a DaemonSet's affinity is lost
            yield from requests.down_to_a_pod(requests.creating_workload_of(pod, pinned=pinned))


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

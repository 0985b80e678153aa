"""The tolerations that running pods have and their template lacks, as a webhook adds them."""

from collections import defaultdict
from functools import cache

from msgspec import structs

from auditor.inventory.kinds.pod import Placement, Pod
from auditor.kube.owners import GO_BETWEENS
from auditor.kube.refs import Ref
from auditor.kube.taints import Injector, Toleration, is_transient


def with_what_their_pods_got(pods: list[Pod]) -> list[Pod]:
    """Each template of such a workload gets them, since its next pod will."""
    makers = {
        (pod.kind, pod.namespace, pod.name): pod
        for pod in pods
        if pod.kind != "Pod" and pod.stored and not pod.embedded
    }
    if not makers:
        return pods
    running = (pod for pod in pods if pod.state in ("pending", "running"))
    added: dict[Ref, dict[Toleration, None]] = defaultdict(dict)
    beyond = cache(_beyond)
    for owner, workload, placement in {(p.owner, p.workload, p.placement) for p in running}:
        if not (owner and owner.is_workload):
            continue
        maker = makers.get((owner.kind, owner.namespace, owner.name))
        if maker is None and workload.kind == "Deployment":
            maker = makers.get((workload.kind, workload.namespace, workload.name))
        # During a rollout, a pod may have it from the template before.
        is_its_maker = maker and (maker.rolled_out or maker.kind in GO_BETWEENS)
        if maker and is_its_maker and (more := beyond(placement, maker.placement)):
            added[workload] |= dict.fromkeys(more)

    def expecting(template: Pod) -> Pod:
        by, own = Injector("webhook", str(template.workload)), template.placement
        more = _beyond(Placement(tuple(sorted(added[template.workload], key=str))), own)
        tolerations = (*own.tolerations, *(structs.replace(t, injected_by=by) for t in more))
        return structs.replace(template, placement=structs.replace(own, tolerations=tolerations))

    if not added:
        return pods
    return [expecting(pod) if pod.kind != "Pod" and pod.workload in added else pod for pod in pods]


def _beyond(placement: Placement, template: Placement) -> list[Toleration]:
    """Apart from those for transient taints, which Kubernetes itself adds."""
    has = {structs.replace(toleration, injected_by=None) for toleration in template.tolerations}
    plain = (structs.replace(toleration, injected_by=None) for toleration in placement.tolerations)
    return [t for t in plain if t not in has and not is_transient(t.key)]

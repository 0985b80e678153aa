"""Which workloads `admission --enforce` would refuse, as new objects or in their next pods."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import chain

from msgspec import structs

from auditor.admission.simulator.requests import Request, Requests
from auditor.inventory.kinds.pod import Pod
from auditor.kube.owners import GO_BETWEENS
from auditor.kube.refs import Ref
from auditor.policy.config.exemptions import Exemptions
from auditor.scan.subjects.situation import Situation

_Record = tuple[Pod, bool]  # and whether its author set its nodeName


def blocked_workloads(
    situation: Situation,
    refuses: Callable[[Request], bool],
    requests: Requests,
    refused: Container[str],
) -> set[Ref]:
    """`refused` has the keys of pods and templates that need not be asked about again."""
    blocked = set()
    for pod, pinned in _of_suspects(situation, ()):
        if pod.workload not in blocked and (
            (pod.key in refused and not requests.is_added_to(pod))
            or any(map(refuses, next_requests(pod, pinned, requests)))
        ):
            blocked.add(pod.workload)
    return blocked


def next_pod_makers(situation: Situation, more: Iterable[Pod]) -> Iterator[_Record]:
    """What decides the next pod of each workload that could be refused, and of `more`."""
    records = _of_suspects(situation, (pod.workload for pod in more))
    return (record for record in records if not (record[0].terminated or record[0].bare))


def _of_suspects(situation: Situation, more: Iterable[Ref]) -> Iterator[_Record]:
    config, answers, exemptions = situation.config, situation.answers, situation.exemptions
    suspects = {found.ref for found in answers.occurrences if found.pods}.union(more)
    suspects.update(ref for ref, _ in chain.from_iterable(answers.let_in.values()))
    confining = [pool for pool in config.pools if pool.confine and config.admission.confine]
    # A stored pod does not show whether its author set nodeName, unless no scheduler would have.
    direct = {found.key for found in answers.occurrences if found.violation.route == "direct"}
    records: dict[Ref, list[_Record]] = defaultdict(list)
    for group in situation.groups.pods:
        for replicas in group.replicas:
            pod, pinned = replicas.first, group.traits.sets_node_name or replicas.key in direct
            records[pod.workload].append((_as_created(pod), pinned))
            # No rule minds nodeName outside the pools, a name that poses as another's, or a pod
            # that stays in its pool only for want of other nodes.
            if not pod.bare and (
                pinned
                or (pod.kind in GO_BETWEENS and exemptions.concern(pod.namespace))
                or any(pool.for_each or pool.authorizes(pod) for pool in confining)
            ):
                suspects.add(pod.workload)
    for ref in suspects:
        yield from _deciding(records[ref], exemptions)


def _as_created(pod: Pod) -> Pod:
    """Ephemeral containers are added to a running pod, and its successor has none."""
    if pod.kind != "Pod" or not pod.images.ephemeral:
        return pod
    images = structs.replace(pod.images, ephemeral=())
    return structs.replace(pod, key=f"{pod.key} as created", images=images)


def _deciding(records: Sequence[_Record], exemptions: Exemptions) -> Sequence[_Record]:
    """Every template that still makes pods. A pod counts only in place of a missing one."""
    templates = [pod for pod, _ in records if pod.kind != "Pod"]
    makers = {(template.kind, template.name): template for template in templates}
    has_own = any(template.is_own_template and not template.partitioned for template in templates)
    deciding = [(template, True) for template in templates]
    for pod, pinned in (record for record in records if record[0].kind == "Pod"):
        maker = makers.get((pod.owner.kind, pod.owner.name)) if pod.owner else None
        if maker and (
            maker.partitioned or (_was_given_a_sidecar(pod, maker) and exemptions.in_doubt(pod))
        ):
            deciding.append((pod, False))
        elif not (has_own or maker):
            deciding.append((pod, pinned))
    return [record for record in deciding if not record[0].terminated] or deciding


def _was_given_a_sidecar(pod: Pod, maker: Pod) -> bool:
    """No update can add a container to a pod, so the next pod is taken to get it too."""
    own, written = pod.images.all, maker.images.all
    return len(own) > len(written) and set(own) > set(written)


def next_requests(pod: Pod, pinned: bool, requests: Requests) -> Iterator[Request]:
    yield from requests.with_its_pod(requests.creating(pod, pinned=pinned), pod)
    yield from requests.creating_owner_of(pod, pinned=pinned)

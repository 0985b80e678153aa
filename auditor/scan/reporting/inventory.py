"""For each pool: every pod on its nodes, which is the population that an assessor samples from."""

from collections.abc import Mapping
from typing import Literal, cast

from auditor.inventory.kinds.pod import Pod
from auditor.inventory.kinds.runtime import Runtime
from auditor.policy.config.model import Pool
from auditor.report.model import Image, InventoryPod, WorkloadStanding
from auditor.scan.judgement import Judgement

_Images = tuple[tuple[Image, ...], tuple[Image, ...]]


def inventories(judgement: Judgement) -> Mapping[Pool, list[InventoryPod] | None]:
    groups = [g for g in judgement.groups.pods if g.traits.stored and g.traits.state != "manifest"]
    if not (groups and judgement.inventory.nodes):
        return dict.fromkeys(judgement.shown_pools)
    images: dict[Runtime, _Images] = {}
    found: dict[Pool, dict[str, InventoryPod]] = {pool: {} for pool in judgement.shown_pools}
    for group in groups:
        for pool in filter(found.__contains__, judgement.groups.hosting(group)):
            for replicas in group.replicas:
                standing = judgement.traffic[pool].standings.get(replicas.key, "unauthorized")
                for pod in replicas.pods:
                    found[pool][pod.key] = _entry(
                        pod, standing if judgement.answers.finished else "unknown", images
                    )
    return {
        pool: sorted(pods.values(), key=lambda pod: (pod.node, pod.namespace, pod.name))
        for pool, pods in found.items()
    }


def _entry(
    pod: Pod, standing: WorkloadStanding | Literal["unknown"], images: dict[Runtime, _Images]
) -> InventoryPod:
    runtime = pod.known_runtime
    if runtime not in images:
        own = [
            (c.role == "ephemeral", Image(c.name, c.image, c.digest)) for c in runtime.containers
        ]
        images[runtime] = tuple(i for e, i in own if not e), tuple(i for e, i in own if e)
    return InventoryPod(
        pod.node_name,
        pod.namespace,
        pod.name,
        pod.workload.kind,
        pod.workload.name,
        pod.service_account,
        standing,
        cast(Literal["running", "finished", "rejected"], pod.state),
        *images[runtime],
        runtime.host_access,
    )

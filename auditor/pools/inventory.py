"""For each pool: every pod on its nodes, which is the population that an assessor samples from."""

from collections.abc import Mapping
from typing import Literal, cast

from auditor.config.model import Pool
from auditor.findings.results import Results
from auditor.kinds.pod import Pod
from auditor.kinds.runtime import Runtime, unreadable
from auditor.report.model import Image, InventoryPod, WorkloadStanding
from auditor.subjects import Scan

_Images = tuple[tuple[Image, ...], tuple[Image, ...]]


def inventories(scan: Scan, results: Results) -> Mapping[Pool, list[InventoryPod] | None]:
    groups = [g for g in scan.groups.pods if g.traits.stored and g.traits.state != "manifest"]
    if not (groups and scan.inventory.nodes):
        return dict.fromkeys(scan.shown_pools)
    standings = _standings(scan, results)
    images: dict[Runtime, _Images] = {}
    found: dict[Pool, dict[int, InventoryPod]] = {pool: {} for pool in scan.config.pools}
    for group in groups:
        for pool in scan.groups.pools_of(group.traits.node):
            for alike in group.alike:
                standing = standings.get((pool.name, id(alike)), "unauthorized")
                for pod in alike:
                    entry = _entry(pod, standing if results.finished else "unknown", images)
                    found[pool][id(pod)] = entry
    return {
        pool: sorted(found[pool].values(), key=lambda each: (each.node, each.namespace, each.name))
        for pool in scan.shown_pools
    }


def _standings(scan: Scan, results: Results) -> dict[tuple[str | None, int], WorkloadStanding]:
    """By pool and list of alike pods. A pod that is inside stands as unauthorized-pod says."""
    found: dict[tuple[str | None, int], WorkloadStanding] = {}
    for pool in scan.shown_pools:
        for standing, about in results.standings[pool]:
            for alike in about if standing.let_in else ():
                found[pool.name, id(alike)] = "authorized" if standing.authorized else "exempt"
    for each in (*results.occurrences, *results.unreported):
        if each.rule == "unauthorized-pod":
            key = each.violation.pool, id(each.targets)
            found[key] = "exempt" if each.exemption else "unauthorized"
    return found


def _entry(
    pod: Pod, standing: WorkloadStanding | Literal["unknown"], images: dict[Runtime, _Images]
) -> InventoryPod:
    runtime = pod.runtime or unreadable(
        (pod.images.containers, pod.images.init, pod.images.ephemeral)
    )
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

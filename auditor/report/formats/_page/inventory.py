"""The table of pods on the pools' nodes: the first rows as HTML, and all for inventory.js."""

from dataclasses import dataclass, field
from typing import Any

from markupsafe import Markup

from auditor.report.formats._page.assets import templates
from auditor.report.formats._page.text import Links, visible, workload_key
from auditor.report.model import InventoryPod, PoolPicture, Report

INLINE_PODS = 50
_STANDINGS = ("unauthorized", "unknown", "exempt", "authorized")


@dataclass
class PodTable:
    # Replicas differ only in their name and node, and share the rest of their row.
    shared: list[list[object]] = field(default_factory=list)
    rows: list[tuple[str, str, int]] = field(default_factory=list)  # name, node, place in shared
    inline: list[Markup] = field(default_factory=list)
    options: dict[str, list[str]] = field(default_factory=dict)


def pod_table(report: Report, links: Links) -> PodTable:
    """The worst standing comes first."""
    fleet = len(report.clusters) > 1
    module = templates().get_template("pod.html").make_module({"fleet": fleet})
    macros: dict[str, Any] = vars(module)
    with_findings = {(f.cluster, f.kind, f.namespace, f.name) for f in report.findings}
    pods = [(pool, pod) for pool in report.pools for pod in pool.inventory or ()]
    pods.sort(key=lambda pair: _STANDINGS.index(pair[1].standing))
    table = PodTable()
    cells: list[Markup] = []
    places: dict[tuple[object, ...], int] = {}
    for pool, pod in pods:
        place = places.setdefault(_likeness(pool, pod), len(places))
        if place == len(cells):
            workload = workload_key(pod.kind, pod.namespace, pod.workload)
            found = (pool.cluster, pod.kind, pod.namespace, pod.workload) in with_findings
            link = links.findings(pool.cluster, workload=workload) if found else ""
            cells.append(macros["cells"](pool, pod, link))
            about = pool.cluster, pool.name, pod.namespace, workload, pod.standing, pod.owner
            table.shared.append([*map(visible, about), str(cells[place])])
        table.rows.append((visible(pod.name), visible(pod.node), place))
        if len(table.inline) < INLINE_PODS:
            table.inline.append(macros["row"](pod, cells[place]))
    values: dict[str, set[str | None]] = {
        "standing": {pod.standing for _, pod in pods},
        "pool": {pool.name for pool in report.pools if pool.inventory is not None},
        "node": {node.name for pool in report.pools for node in pool.nodes},
        "namespace": {pod.namespace for _, pod in pods},
        "owner": {pod.owner for _, pod in pods},
    }
    options = {name: sorted(filter(None, found)) for name, found in values.items()}
    table.options = {name: choices for name, choices in options.items() if choices}
    return table


def _likeness(pool: PoolPicture, pod: InventoryPod) -> tuple[object, ...]:
    images = [(image.container, image.image, image.digest) for image in pod.images]
    ephemeral = [(image.container, image.image, image.digest) for image in pod.ephemeral_containers]
    workload = pod.namespace, pod.kind, pod.workload, pod.service_account, pod.owner
    return (
        pool.cluster,
        pool.name,
        workload,
        pod.standing,
        pod.state,
        pod.host_access,
        *images,
        "",
        *ephemeral,
    )

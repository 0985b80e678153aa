"""A CSV with a row for each pod on a pool's nodes."""

from collections.abc import Iterable, Iterator

from auditor.report.formats._scope import scanned_at, scope_of
from auditor.report.formats._wording import gaps
from auditor.report.formats.csv import BOM, row_of
from auditor.report.model import Image, InventoryPod, Report

_COLUMNS = (
    *("cluster", "pool", "node", "namespace", "pod", "kind", "workload", "service_account"),
    *("standing", "state", "images", "ephemeral_containers", "host_access", "owner"),
    *("scanned_at", "scope", "note"),
)
_UNKNOWN = (
    "Its pods are unknown: the input had none from a cluster, or the report has no inventory."
)


def render(report: Report) -> str:
    times = {cluster.name: scanned_at(cluster) for cluster in report.clusters}
    scopes = {cluster.name: scope_of(report, cluster) for cluster in report.clusters}
    lines = [BOM + ",".join(_COLUMNS)]
    for row in _rows(report):
        name = row["cluster"]
        row |= {"scanned_at": times.get(name, ""), "scope": scopes.pop(name, "")}
        lines.append(row_of(map(row.get, _COLUMNS)))
    for name, scope in scopes.items():
        row = {"cluster": name, "scanned_at": times[name], "scope": scope}
        lines.append(row_of(map((row | {"note": "No pod is on a pool's node."}).get, _COLUMNS)))
    return "\r\n".join([*lines, ""])


def _rows(report: Report) -> Iterator[dict[str, str]]:
    for note in gaps(report):  # a short list would read as a whole one
        yield {"cluster": note.cluster, "standing": "unknown", "note": note.as_reason()}
    for pool in report.pools:
        place = {"cluster": pool.cluster, "pool": pool.name}
        if pool.inventory is None:
            yield place | {"standing": "unknown", "note": _UNKNOWN}
        yield from (place | _cells(pod) for pod in pool.inventory or ())


def _cells(pod: InventoryPod) -> dict[str, str]:
    return {
        "node": pod.node,
        "namespace": pod.namespace,
        "pod": pod.name,
        "kind": pod.kind,
        "workload": pod.workload,
        "service_account": pod.service_account,
        "standing": pod.standing,
        "state": pod.state,
        "images": _images(pod.images),
        "ephemeral_containers": _images(pod.ephemeral_containers),
        "host_access": ", ".join(pod.host_access),
        "owner": pod.owner or "",
    }


def _images(images: Iterable[Image]) -> str:
    """Each with the digest of what runs, in place of any that it asked for."""
    return " ".join(
        f"{image.image.partition('@')[0]}@{image.digest}" if image.digest else image.image or "?"
        for image in images
    )

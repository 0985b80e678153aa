"""A CSV with a row for each pod that was inside a pool in the period."""

from collections.abc import Iterator

from auditor.history.model import Period
from auditor.report.formats.csv import BOM, row_of

_COLUMNS = (
    *("cluster", "pool", "node", "namespace", "pod", "kind", "workload", "service_account"),
    *("standing", "start", "end", "creator", "images", "host_access", "note"),
)
_SAMPLED = "Samples only: a pod that came and went between two scans is not listed."


def render(period: Period) -> str:
    rows = (row_of(map(row.get, _COLUMNS)) for row in _rows(period))
    return "\r\n".join([BOM + ",".join(_COLUMNS), *rows, ""])


def _rows(period: Period) -> Iterator[dict[str, str | None]]:
    # A short list would read as a whole one.
    for gap in period.gaps:
        times = {"start": f"{gap.start:%Y-%m-%dT%H:%M:%SZ}", "end": f"{gap.end:%Y-%m-%dT%H:%M:%SZ}"}
        yield {
            "cluster": gap.cluster,
            "standing": "unknown",
            "note": f"A gap: {gap.reason}",
            **times,
        }
    sampled = {(pool.cluster, pool.name) for pool in period.pools if pool.basis == "scans"}
    for stay in sorted(period.inventory or (), key=lambda s: (s.cluster, s.pool, s.start, s.name)):
        yield {name: getattr(stay, name, None) for name in _COLUMNS} | {
            "pod": stay.name,
            "start": f"{stay.start:%Y-%m-%dT%H:%M:%SZ}",
            "end": f"{stay.end:%Y-%m-%dT%H:%M:%SZ}",
            "images": " ".join(stay.images),
            "host_access": ", ".join(stay.host_access),
            "note": _SAMPLED if (stay.cluster, stay.pool) in sampled else "",
        }

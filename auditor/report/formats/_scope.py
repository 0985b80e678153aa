"""What a report covers of one cluster, for the formats that have only rows."""

from auditor.report.model import Cluster, Report
from auditor.util.words import count, some


def scanned_at(cluster: Cluster) -> str:
    return f"{cluster.scanned_at:%Y-%m-%dT%H:%M:%SZ}" if cluster.scanned_at else ""


def scope_of(report: Report, cluster: Cluster) -> str:
    parts = [f"Narrowed to {report.narrowed}"] if report.narrowed else []
    if cluster.seen:
        parts.append("A live scan" if cluster.seen.live else "A scan of files")
    if len(report.clusters) == 1:
        parts.append(
            f"{count(report.coverage.nodes, 'node')}, {count(report.coverage.pods, 'pod')}"
        )
    elif cluster.seen and not report.narrowed:
        parts.append(count(len(cluster.seen.nodes), "node"))
    if any(n.level == "partial" and n.cluster == cluster.name for n in report.coverage.notes):
        parts.append("The input is partial")
    pools = [f"{pool.name} {pool.verdict}" for pool in report.pools if pool.cluster == cluster.name]
    parts.append(f"Pools: {some(pools, 50) or 'none'}")
    if off := cluster.provenance.rules_off:
        parts.append(f"Rules off: {', '.join(off)}")
    return ". ".join(parts) + "."

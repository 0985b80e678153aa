"""What a report covers of one cluster, for the formats that have only rows."""

from auditor.report.formats import _wording
from auditor.report.model import Cluster, Report
from auditor.util.words import count, some

_POOLS_SHOWN = 50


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
    parts.append(f"Pools: {some(pools, _POOLS_SHOWN) or 'none'}")
    if off := cluster.provenance.rules_off:
        parts.append(f"Rules off: {', '.join(off)}")
    return ". ".join(parts) + "."


def claims_of(report: Report, cluster: Cluster) -> str:
    """A line for each pool, the worst first."""
    pools = [pool for pool in _wording.pools_worst_first(report) if pool.cluster == cluster.name]
    lines = [
        f"{pool.name} is {pool.verdict}. {_wording.claims(pool.claims)}"
        + (f" Next: {step[:500]}" if (step := _wording.next_step(pool)) else "")
        for pool in pools[:_POOLS_SHOWN]
    ]
    rest = len(pools) - len(lines)
    return "\n".join([*lines, f"And {rest:,} more, in the JSON report."] if rest else lines)

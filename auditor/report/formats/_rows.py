"""People read one row for the findings that differ only in their pool."""

from collections import defaultdict
from collections.abc import Iterable

from auditor.report.model import Finding

Row = list[Finding]


def status(finding: Finding) -> str:
    """An exempt finding that is gone was never a problem, so it does not count as resolved."""
    if (finding.change, finding.status) == ("resolved", "exempt"):
        return "gone"
    return finding.change if finding.change in ("resolved", "unverified") else finding.status


def rows_of(findings: Iterable[Finding]) -> list[Row]:
    """Each row takes the place of its first finding."""
    rows: dict[tuple[object, ...], Row] = defaultdict(list)
    for f in findings:
        about = f.cluster, f.rule, f.group, f.kind, f.namespace, f.name
        alone = f.id if f.pool is None else None
        rows[about, f.status, status(f), f.severity, f.reason, alone].append(f)
    return list(rows.values())


def pods_of(row: Row) -> list[list[int]]:
    """For each finding, its pods as numbers. A pod can be behind the findings of many pools."""
    numbers: dict[tuple[str, str | None], int] = {}
    return [
        [numbers.setdefault((o.name, o.node), len(numbers)) for o in f.objects if o.kind == "Pod"]
        for f in row
    ]


def pod_count(row: Row) -> int:
    return row[0].pods if len(row) == 1 else len(set().union(*pods_of(row)))

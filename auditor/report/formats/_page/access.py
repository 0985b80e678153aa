"""Who holds a route into each pool. A row that stands for several pools is shown once."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from auditor.report.formats._holders import HolderRow, holder_rows
from auditor.report.model import Report


@dataclass
class AccessSection:
    any_read: bool
    shared: dict[str, list[HolderRow]] = field(default_factory=lambda: defaultdict(list))
    own: dict[tuple[str, str], list[HolderRow]] = field(default_factory=lambda: defaultdict(list))
    in_shared: Counter[tuple[str, str]] = field(default_factory=Counter)


def review(report: Report) -> AccessSection:
    found = AccessSection(any(pool.access is not None for pool in report.pools))
    for row in holder_rows(report.pools):
        if len(row.pools) > 1:
            found.shared[row.cluster].append(row)
            found.in_shared.update((row.cluster, name) for name in row.pools)
        else:
            found.own[row.cluster, row.pools[0]].append(row)
    return found

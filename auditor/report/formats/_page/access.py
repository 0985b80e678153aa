"""Who holds a route into each pool. A row that stands for several pools is shown once."""

from collections import Counter, defaultdict

from auditor.policy.rules.routes import ROUTES, route_title
from auditor.report.formats import _escapes
from auditor.report.formats._holders import HolderRow, holder_rows
from auditor.report.model import Finding, Holder, Report, UnguardedNamespace
from auditor.util.shell import Kubectl


class AccessSection:
    def __init__(self, report: Report) -> None:
        rows = holder_rows(report.pools)
        self.any_read = any(pool.access is not None for pool in report.pools)
        self.shared: dict[str, list[HolderRow]] = defaultdict(list)  # by cluster
        self.own: dict[tuple[str, str], list[HolderRow]] = defaultdict(list)  # by cluster and pool
        self.in_shared: dict[str, Counter[str]] = defaultdict(Counter)
        for row in rows:
            if len(row.pools) > 1:
                self.shared[row.cluster].append(row)
                self.in_shared[row.cluster].update(row.pools)
            else:
                self.own[row.cluster, row.pools[0]].append(row)
        self.unguarded: dict[str, list[UnguardedNamespace]] = defaultdict(list)
        for namespace in _escapes.behind(rows, report.unguarded_namespaces):
            self.unguarded[namespace.cluster].append(namespace)
        self.daemon_sets: dict[str, list[Holder]] = defaultdict(list)  # by cluster
        spread = {(r.cluster, r.holder.target): r.holder for r in rows if r.holder.daemon_set}
        for (cluster, _), holder in sorted(spread.items(), key=lambda pair: -pair[1].nodes_outside):
            self.daemon_sets[cluster] += [holder] if holder.nodes_outside else []
        held = {route for row in rows for route in row.routes}
        self.meanings = {route: route_title(route) for route in ROUTES if route in held}
        self._families = {(pool.cluster, pool.name): pool.family for pool in report.pools}
        self._findings: dict[tuple[str, str, str], list[Finding]] = defaultdict(list)
        for finding in (finding for finding in report.findings if finding.routes):
            self._findings[finding.cluster, finding.kind, finding.target].append(finding)

    def findings_of(self, row: HolderRow) -> list[Finding]:
        """Those that have its fix. A member's may be filed under its family."""
        if not row.holder.unapproved:
            return []
        own, pools = self._findings[row.cluster, row.holder.kind, row.holder.target], {*row.pools}
        family = self._families[row.cluster, row.pools[0]]
        return [finding for finding in own if finding.pool in pools or finding.pool == family]

    def label_command(self, cluster: str) -> str:
        return _escapes.label_command(self.unguarded[cluster], Kubectl())

"""Which nodes have left or joined each pool since a baseline."""

from collections import defaultdict
from collections.abc import Iterator

from auditor.report.model import Cluster, PoolChange, Report, Seen


def pool_changes(report: Report, cluster: Cluster, earlier: Report) -> Iterator[PoolChange]:
    before: dict[str, set[str]] = defaultdict(set)
    family_of: dict[str, str | None] = {}
    for change in earlier.baseline.pool_changes if earlier.baseline else ():
        if change.cluster == cluster.name and change.change == "unverified":
            before[change.pool] |= set(change.nodes)
            family_of[change.pool] = change.family
    for pool in (pool for pool in earlier.pools if pool.cluster == cluster.name):
        before[pool.name] |= {node.name for node in pool.nodes}
        family_of[pool.name] = pool.family
    # Tenants come and go with their nodes, while the config stays as it is.
    families, known = report.families(cluster.name), earlier.families(cluster.name)
    family_of |= {pool.name: pool.family for pool in report.pools}
    tenants = {pool.name for pool in report.pools if pool.family in known}
    members = {pool.name: {node.name for node in pool.nodes} for pool in report.pools}
    seen = set((cluster.seen or Seen()).nodes)
    saw_all = bool(seen) and report.read_everything
    # Without a whole list of the nodes before, any that it lacked would seem to have joined.
    knew_all = any(before.values()) or bool(earlier.coverage.nodes)
    knew_all &= earlier.read_everything or earlier.baseline is not None

    for name in sorted({*before, *tenants}):
        nodes, now, family = before[name], members.get(name, set()), family_of[name]
        if name not in members and family not in families:
            yield PoolChange(cluster.name, name, "dropped", sorted(nodes), family)
            continue
        if left := (nodes - now) & seen:
            yield PoolChange(cluster.name, name, "left", sorted(left), family)
        if absent := nodes - now - seen:
            yield PoolChange(
                cluster.name, name, "removed" if saw_all else "unverified", sorted(absent), family
            )
        if knew_all and (joined := now - nodes):
            yield PoolChange(cluster.name, name, "joined", sorted(joined), family)

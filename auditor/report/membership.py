"""Which nodes have left or joined each pool since a baseline."""

from collections import defaultdict
from collections.abc import Iterator

from auditor.report.model import Cluster, PoolChange, Report, Seen


def pool_changes(report: Report, cluster: Cluster, earlier: Report) -> Iterator[PoolChange]:
    before: dict[str, set[str]] = defaultdict(set)
    for pool in (pool for pool in earlier.pools if pool.cluster == cluster.name):
        before[pool.name] |= {node.name for node in pool.nodes}
    for each in earlier.baseline.pool_changes if earlier.baseline else ():
        if each.cluster == cluster.name and each.change == "unverified":
            before[each.pool] |= set(each.nodes)
    members = {pool.name: {node.name for node in pool.nodes} for pool in report.pools}
    seen = set((cluster.seen or Seen()).nodes)
    saw_all = bool(seen) and report.read_everything
    # Without a whole list of the nodes before, any that it lacked would seem to have joined.
    knew_all = any(before.values()) or bool(earlier.coverage.nodes)
    knew_all &= earlier.read_everything or earlier.baseline is not None

    for name, nodes in sorted(before.items()):
        if name not in members:
            yield PoolChange(cluster.name, name, "dropped", sorted(nodes))
            continue
        gone = nodes - members[name]
        if left := gone & seen:
            yield PoolChange(cluster.name, name, "left", sorted(left))
        if absent := gone - seen:
            yield PoolChange(
                cluster.name, name, "removed" if saw_all else "unverified", sorted(absent)
            )
        if knew_all and (joined := members[name] - nodes):
            yield PoolChange(cluster.name, name, "joined", sorted(joined))

"""Which changes should not wait for the streams' usual pace. The judge comes later, either way."""

from auditor.history.watch.inspector import Inspector, matters
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.sources.watch.mirror import Mirror
from auditor.inventory.sources.watch.stream import Change


def may_breach(change: Change, mirror: Mirror, inspector: Inspector) -> bool:
    before = mirror.before(change)
    for record in change.records if matters(before, change.records) else ():
        if isinstance(record, Node):
            old = mirror.nodes.get(record.name)
            return bool(old and inspector.pools_hosting(record) - inspector.pools_hosting(old))
        if isinstance(record, Pod) and record.kind == "Pod" and record.node_name:
            node = mirror.nodes.get(record.node_name)  # a new one may still be waiting
            pools = map(inspector.config.pool_named, inspector.pools_hosting(node))
            return not (node and all(pool and pool.authorizes(record) for pool in pools))
    return False


def may_move_a_verdict(change: Change, mirror: Mirror, inspector: Inspector) -> bool:
    """A workload's pod outside the pools is as its template, which has been judged."""
    before = mirror.before(change)
    if not matters(before, change.records):
        return False
    pod = (*change.records, *before)[0]
    if isinstance(pod, Pod) and pod.kind == "Pod" and pod.owner and pod.owner.is_workload:
        return bool(inspector.pools_hosting(mirror.nodes.get(pod.node_name)))
    return True

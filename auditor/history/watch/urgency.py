"""Which changes should not wait for the streams' usual pace. The judge comes later, either way."""

from auditor.history.watch.inspector import Inspector, matters
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.sources.watch.mirror import Mirror
from auditor.inventory.sources.watch.stream import Change
from auditor.policy.config.model import Config, value_in


def may_breach(change: Change, mirror: Mirror, inspector: Inspector) -> bool:
    before = mirror.before(change)
    for record in change.records if matters(before, change.records) else ():
        if isinstance(record, Node):
            old = mirror.nodes.get(record.name)
            return bool(old and inspector.pools_hosting(record) - inspector.pools_hosting(old))
        if isinstance(record, Pod) and record.kind == "Pod" and record.node_name:
            node = mirror.nodes.get(record.node_name)  # a new one may still be waiting
            pools = inspector.pools_hosting(node)
            return not (node and all(_authorizes(inspector.config, name, record) for name in pools))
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


def _authorizes(config: Config, name: str, pod: Pod) -> bool:
    for pool in config.declared:
        if pool.for_each and (value := value_in(pool.name, name)):
            return pool.member(value).authorizes(pod)
        if pool.name == name:
            return pool.authorizes(pod)
    return False

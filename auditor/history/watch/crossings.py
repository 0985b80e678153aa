"""Where nodes and pods are stored apart, nothing says which of two close changes came first."""

from auditor.history.watch.inspector import Inspector
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.sources.watch.mirror import Mirror
from auditor.inventory.sources.watch.order import PATIENCE, Missed
from auditor.inventory.sources.watch.stream import Change


class Crossings:
    def __init__(self, mirror: Mirror, inspector: Inspector) -> None:
        self._mirror, self._inspector = mirror, inspector
        # By node, oldest first: when a pod last came or went, and when its pools changed.
        self._recent: dict[tuple[str, type], float] = {}

    def doubt(self, time: float, change: Change) -> Missed | None:
        """Call it before the change is applied."""
        old, new = (next(iter(own), None) for own in (self._mirror.before(change), change.records))
        pools = self._inspector.pools_hosting
        if isinstance(old, Node) and isinstance(new, Node) and pools(old) != pools(new):
            return self._note(time, new.name, Node, Pod)
        nodes = {own.node_name for own in (old, new) if isinstance(own, Pod) and own.kind == "Pod"}
        if (len(nodes) > 1 or not (old and new)) and (name := max(nodes, default="")):
            return self._note(time, name, Pod, Node)
        return None

    def _note(self, time: float, node: str, kind: type, other: type) -> Missed | None:
        recent = self._recent
        while recent and next(iter(recent.values())) < time - PATIENCE:
            del recent[next(iter(recent))]
        recent.pop((node, kind), None)
        recent[node, kind] = time
        if (earlier := recent.get((node, other))) is None:
            return None
        reason = (
            f"{node} changed its pools about when a pod came or went, and the server keeps nodes "
            "and pods in separate stores, which have no common order"
        )
        return Missed(earlier, time + 1, reason)

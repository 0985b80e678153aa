"""Taking a cluster's changes to the inspector in their order, and hurrying those that matter."""

import time
from collections.abc import Callable

from auditor.history.watch import urgency
from auditor.history.watch.crossings import Crossings
from auditor.history.watch.inspector import PODS, Inspector
from auditor.inventory.sources.cluster.listing import NODES
from auditor.inventory.sources.watch.cluster import WatchedCluster
from auditor.inventory.sources.watch.order import Missed
from auditor.inventory.sources.watch.stream import USUAL_SECONDS, Change, Relisted
from auditor.util.pace import Pace

_TURN = 0.1  # seconds
_SETTLE_EVERY = 5
_MOST_WAITING = 20_000
# A hurry costs a request for each kind. In the long run two a minute are allowed, and any
# number for a change that may be a breach.
_HURRY_REST, _HURRY_CREDIT = 30, 3000


class Feed:
    def __init__(
        self, cluster: WatchedCluster, inspector: Inspector, miss: Callable[[Missed], None]
    ) -> None:
        self.suspected: list[float] = []  # when each waiting change arrived that may be a breach
        self._cluster, self._order, self._mirror = cluster, cluster.order, cluster.mirror
        self._inspector, self._miss = inspector, miss
        self._crossings = Crossings(self._mirror, inspector)
        self._pace = Pace(_HURRY_CREDIT)
        self._paced = 0.0  # when a hurry last counted against that pace
        self._hurried = 0.0  # the time that the streams were last asked to prove
        self._settled = 0.0

    def hurry(self, until: float) -> None:
        self._hurried = max(self._hurried, until)
        self._cluster.hurry(until)

    def receive(self) -> None:
        """Waits a moment if nothing has arrived."""
        wanted = 0.0
        for message in self._cluster.receive(_TURN):
            if isinstance(message, Relisted) or (
                isinstance(message, Change) and message.key and self._is_urgent(message)
            ):
                wanted = message.arrived
        oldest = self._order.oldest
        is_overdue = oldest and oldest > self._hurried and time.time() - oldest > USUAL_SECONDS + 3
        if is_overdue or self._order.waiting > _MOST_WAITING:
            wanted = time.time()
        if wanted:
            self.hurry(wanted)

    def _is_urgent(self, change: Change) -> bool:
        if urgency.may_breach(change, self._mirror, self._inspector):
            self.suspected.append(change.arrived)
            return True
        is_urgent = self._pace.allows(change.arrived) and urgency.may_move_a_verdict(
            change, self._mirror, self._inspector
        )
        if is_urgent and change.arrived > self._paced + 1:  # one round of watches serves a second
            self._paced = change.arrived
            self._pace.count(change.arrived, _HURRY_REST)
        return is_urgent

    def settle(self, now: float) -> None:
        order, inspector = self._order, self._inspector
        if order.covered >= self._hurried and 0 <= now - self._settled < _SETTLE_EVERY:
            return
        self._settled, is_blind = now, self._is_blind()
        for item in order.take(now):
            if isinstance(item, Missed):
                self._miss(item)
            elif isinstance(change := item.change, Relisted):
                inspector.replace(change)
                is_blind = self._is_blind()
            elif is_blind:
                self._mirror.apply(change)
            else:
                if not order.has_one_counter and (gap := self._crossings.doubt(item.time, change)):
                    self._miss(gap)
                inspector.apply(item.time, change)
        oldest, before = order.oldest, self.suspected
        self.suspected = [arrived for arrived in before if oldest and arrived >= oldest]
        # Each batch costs a pass over the nodes, so the first changes of a hurry wait for the rest.
        if self.suspected != before or order.covered >= self._hurried or inspector.is_due:
            inspector.flush()

    def _is_blind(self) -> bool:
        """A pod cannot be held to its node while either is known only from before a gap."""
        return any(map(self._order.awaits_list, (NODES, *PODS)))

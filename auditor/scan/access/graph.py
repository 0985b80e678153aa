"""From the subjects that hold a route themselves, back to all that can become one of them.

What leads into all of several pools is followed once. Each pool then adds what leads into it alone,
and stops where that joins the shared part. So the work grows with pools plus subjects, and not with
their product.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, count

from auditor.kube.refs import Ref
from auditor.policy.rules.routes import Route
from auditor.scan.access.entrances import Entrances
from auditor.scan.access.reach import Reach, Reaching
from auditor.scan.access.steps import Chain, Step, shortest
from auditor.scan.access.targets import AccessTarget

Routes = dict[Route, list[Chain]]  # with a chain for each grant that leads there by itself
Found = dict[Ref, Routes]
_Start = tuple[Route, Hashable, str]  # with the key of its grants, and why the pool lets them in


@dataclass
class _Walk:
    found: Found = field(default_factory=lambda: defaultdict(dict))
    # By an entrance's key: the holders at which the chains through it end, and the first's length.
    ends: dict[Hashable, list[Ref]] = field(default_factory=lambda: defaultdict(list))
    lengths: dict[Hashable, int] = field(default_factory=dict)

    def has_settled(self, key: Hashable, length: int) -> bool:
        """Whether another chain through this entrance could add neither a route nor a shortcut."""
        return len(self.ends.get(key, ())) == 2 and self.lengths[key] <= length

    def add(self, route: Route, found: Chain) -> None:
        grant = found.step.grant
        self.found[grant.subject].setdefault("become" if grant.after else route, []).append(found)


class Graph:
    def __init__(self, reach: Reach, entrances: Entrances) -> None:
        self._reach, self._entrances = reach, entrances

    def holders(self, pools: Sequence[Iterable[AccessTarget]]) -> tuple[Found, list[Found]]:
        """Given each pool's targets: what holds for all of them, and what each one adds."""
        starts = list(map(self._starts, pools))
        common = set(starts[0]).intersection(*starts[1:])
        shared = self._walk({key: own for key, own in starts[0].items() if key in common}, _Walk())
        added = (
            self._walk({key: own for key, own in of_pool.items() if key not in common}, shared)
            for of_pool in starts
        )
        return dict(shared.found), [dict(walk.found) for walk in added]

    def _starts(self, targets: Iterable[AccessTarget]) -> dict[_Start, Reaching]:
        first: dict[Hashable, tuple[Reaching, str]] = {}
        for target in targets:
            for reaching in self._reach.of(target):
                first.setdefault((reaching.route, reaching.key), (reaching, target.words))
        return {(own.route, own.key, words): own for own, words in first.values()}

    def _walk(self, starts: dict[_Start, Reaching], shared: _Walk) -> _Walk:
        """Shortest chains first. Each subject keeps two that end at different holders.

        One of the two ends elsewhere than at the subject itself, so a cycle is never a route.
        """
        walk, order = _Walk(), count()
        for (route, _, words), reaching in starts.items():
            for grant in reaching.grants:
                walk.add(route, Chain.of(Step(grant, reaching.name, words)))
        queue: list[tuple[int, int, Ref, Ref, Chain]] = []  # length, order, subject, end, chain
        for subject in sorted(walk.found):
            direct = shortest(chain.from_iterable(walk.found[subject].values()))
            queue.append((direct.length, next(order), subject, subject, direct))
        heapq.heapify(queue)
        ends: dict[Ref, list[Ref]] = defaultdict(list)
        while queue:
            length, _, subject, end, rest = heapq.heappop(queue)
            if not _takes(ends[subject], end):
                continue
            for route, key, steps in self._entrances.to(subject):
                if shared.has_settled(key, length) or not _takes(walk.ends[key], end):
                    continue
                walk.lengths.setdefault(key, length)
                for step in steps():
                    if (other := step.grant.subject) not in (end, subject):
                        walk.add(route, longer := Chain.of(step, rest))
                        if len(ends[other]) < 2:
                            heapq.heappush(queue, (longer.length, next(order), other, end, longer))
        return walk


def _takes(ends: list[Ref], end: Ref) -> bool:
    if len(ends) == 2 or end in ends:
        return False
    ends.append(end)
    return True

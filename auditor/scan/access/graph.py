"""From the subjects that hold a route themselves, back to all that can become one of them.

What leads into all of several pools is followed once. Each pool then adds what leads into it alone,
and stops where that joins the shared part. So the work grows with pools plus subjects, and not with
their product.

If a holder has a pod on a node outside the pools, everyone who may run a privileged pod has the
route `escape`. That can be true of many pools and not of all. Where listing those subjects for each
pool would repeat too much, those pools share a wider common part that includes them.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from typing import NamedTuple

from auditor.kube.refs import Ref
from auditor.policy.rules.routes import Route
from auditor.scan.access.entrances import OUTSIDE, Entrances
from auditor.scan.access.reach import Reach, Reaching
from auditor.scan.access.steps import Chain, Step, shortest
from auditor.scan.access.targets import AccessTarget

Routes = dict[Route, list[Chain]]  # with a chain for each grant that leads there by itself
Found = dict[Ref, Routes]
_Start = tuple[Route, Hashable, str]  # with the key of its grants, and why the pool lets them in
MOST_REPEATED_ESCAPES = 2_000


class Leading(NamedTuple):
    """What leads into one pool."""

    shared: Found  # the same object for each pool that has it
    own: Found
    replaced: Found  # in place of what `shared` has for these subjects


@dataclass
class _Walk:
    found: Found = field(default_factory=lambda: defaultdict(dict))
    # By an entrance's key: the holders at which the chains through it end, and the first's length.
    ends: dict[Hashable, list[Ref]] = field(default_factory=lambda: defaultdict(list))
    lengths: dict[Hashable, int] = field(default_factory=dict)
    # And the holders for which each of those chains would only lead back to themselves.
    circling: dict[Hashable, set[Ref]] = field(default_factory=dict)

    def has_settled(self, key: Hashable, length: int) -> bool:
        """Whether another chain through this entrance could add neither a route nor a shortcut."""
        is_full = len(self.ends.get(key, ())) == 2 and not self.circling[key]
        return is_full and self.lengths[key] <= length

    def enters(self, key: Hashable, rest: Chain, end: Ref) -> bool:
        """Whether a chain that goes on with `rest` adds anything at this entrance."""
        self.lengths.setdefault(key, rest.length)
        # Keeping every holder of every chain would take room by the square of their length.
        passed = set(rest.subjects()) if key == OUTSIDE else {rest.step.grant.subject, end}
        before = self.circling.get(key, passed)
        self.circling[key] = before & passed
        return _takes(self.ends[key], end) or self.circling[key] != before

    def add(self, route: Route, found: Chain) -> None:
        grant = found.step.grant
        self.found[grant.subject].setdefault("become" if grant.after else route, []).append(found)


class Graph:
    def __init__(self, reach: Reach, entrances: Entrances) -> None:
        self._reach, self._entrances = reach, entrances

    def holders(
        self, pools: Sequence[Iterable[AccessTarget]], family: int | None = None
    ) -> list[Leading]:
        """Given each pool's targets. The one at the place `family` stands for all the others."""
        starts = list(map(self._starts, pools))
        keys = set(starts[0]).intersection(*starts[1:])
        common = {key: own for key, own in starts[0].items() if key in keys}
        others = [{key: own for key, own in every.items() if key not in keys} for every in starts]
        shared = self._walk(common, _Walk())
        walks = [self._walk(own, shared, stops_outside=True) for own in others]
        base, exposed = dict(shared.found), sum(OUTSIDE in walk.ends for walk in walks)
        escapes = self._entrances.from_outside() if exposed > 1 else []
        if (exposed - 1) * len(escapes) <= MOST_REPEATED_ESCAPES:
            return [
                Leading(
                    base,
                    dict((self._walk(own, shared) if OUTSIDE in walk.ends else walk).found),
                    {},
                )
                for own, walk in zip(others, walks, strict=True)
            ]
        wider = dict(self._walk(common, _Walk(), stops_outside=True, escapes=escapes).found)
        found = []
        for place, walk in enumerate(walks):
            outside = [part.circling[OUTSIDE] for part in (walk, shared) if OUTSIDE in part.ends]
            circling = set.intersection(*outside) if outside else ()
            replaced = {subject: base.get(subject, {}) for subject in circling}
            is_wider = OUTSIDE in walk.ends or place == family
            found.append(Leading(wider if is_wider else base, dict(walk.found), replaced))
        return found

    def _starts(self, targets: Iterable[AccessTarget]) -> dict[_Start, Reaching]:
        first: dict[Hashable, tuple[Reaching, str]] = {}
        for target in targets:
            for reaching in self._reach.of(target):
                first.setdefault((reaching.route, reaching.key), (reaching, target.words))
        return {(own.route, own.key, words): own for own, words in first.values()}

    def _walk(
        self,
        starts: dict[_Start, Reaching],
        shared: _Walk,
        *,
        stops_outside: bool = False,
        escapes: Iterable[Step] = (),
    ) -> _Walk:
        """Shortest chains first. Each subject keeps two that end at different holders.

        One of the two ends elsewhere than at the subject itself, so a cycle is never a route.
        """
        walk, order = _Walk(), count()
        for (route, _, words), reaching in starts.items():
            for grant in reaching.grants:
                walk.add(route, Chain.of(Step(grant, reaching.name, words)))
        for step in escapes:
            walk.add("escape", Chain.of(step))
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
                if shared.has_settled(key, length) or not walk.enters(key, rest, end):
                    continue
                if stops_outside and key == OUTSIDE:
                    continue
                for step in steps():
                    other = step.grant.subject
                    if other not in walk.found or other not in rest.subjects():
                        walk.add(route, longer := Chain.of(step, rest))
                        if len(ends[other]) < 2:
                            heapq.heappush(queue, (longer.length, next(order), other, end, longer))
        return walk


def _takes(ends: list[Ref], end: Ref) -> bool:
    if len(ends) == 2 or end in ends:
        return False
    ends.append(end)
    return True

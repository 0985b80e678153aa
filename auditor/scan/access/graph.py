"""From the subjects that hold a route themselves, back to all that can become one of them."""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count

from auditor.kube.refs import Ref
from auditor.policy.rules.routes import Route
from auditor.scan.access.grants import Grant, Grants
from auditor.scan.access.steps import Step
from auditor.scan.access.targets import AccessTarget, Targets
from auditor.scan.access.ways import AskRoutes, Way

Chain = tuple[Step, ...]


@dataclass(slots=True)
class RouteChains:
    """One route of one subject."""

    chain: Chain  # the shortest
    starts: list[Grant] = field(default_factory=list)  # each that leads there by itself


Holders = dict[Ref, dict[Route, RouteChains]]
# Grants that lead to a subject's identity, with a key that is equal where subjects share them.
_Entrance = tuple[Hashable, list[Grant], AccessTarget]


class Graph:
    def __init__(self, grants: Grants, targets: Targets, ask: AskRoutes) -> None:
        self._grants, self._targets, self._ask = grants, targets, ask
        self._entrances: dict[Ref, list[_Entrance]] = {}
        self._split: dict[Way, dict[str, tuple[list[Grant], list[Grant]]]] = {}

    def holders(self, targets: Iterable[AccessTarget]) -> Holders:
        found: Holders = defaultdict(dict)
        seen: set[tuple[Route, Hashable]] = set()
        for target in targets:
            for route, key, unnamed, named in self._reaching(target):
                fresh = unnamed if (route, key) not in seen else ()
                seen.add((route, key))
                for grant in fresh:
                    _note(found, route, (Step(grant, "", target.words),))
                for grant, name in named:
                    _note(found, route, (Step(grant, name, target.words),))
        self._walk(found)
        return found

    def _reaching(
        self, target: AccessTarget
    ) -> Iterator[tuple[Route, Hashable, list[Grant], list[tuple[Grant, str]]]]:
        """The grants for any name, under a key that targets share, and those for its names."""
        for route, way in self._ask(target.question):
            by_namespace = self._by_naming(way)
            for namespace in ("", *target.namespaces) if by_namespace else ():
                if namespace in by_namespace:
                    unnamed, named = by_namespace[namespace]
                    own = [
                        (grant, name)
                        for grant in named
                        if (name := _first_name(grant, target)) is not None
                    ]
                    yield route, (way, namespace), unnamed, own

    def _by_naming(self, way: Way) -> dict[str, tuple[list[Grant], list[Grant]]]:
        if way not in self._split:
            self._split[way] = {
                namespace: (
                    [grant for grant in grants if grant.names is None],
                    [grant for grant in grants if grant.names is not None],
                )
                for namespace, grants in self._grants.of(way).items()
            }
        return self._split[way]

    def _walk(self, found: Holders) -> None:
        """Shortest chains first. Each subject keeps two that end at different holders.

        One of the two ends elsewhere than at the subject itself, so a cycle is never a route.
        """
        order = count()
        queue: list[tuple[int, int, Ref, Ref, Chain]] = []  # length, order, subject, end, chain
        for subject in sorted(found):
            chain = min((chains.chain for chains in found[subject].values()), key=_length)
            queue.append((_length(chain), next(order), subject, subject, chain))
        heapq.heapify(queue)
        ends: dict[Ref, list[Ref]] = defaultdict(list)
        followed: dict[Hashable, list[Ref]] = defaultdict(list)  # likewise, for a shared list
        while queue:
            length, _, subject, end, chain = heapq.heappop(queue)
            if not _takes(ends[subject], end):
                continue
            for key, grants, target in self._entrances_of(subject):
                for grant in grants if _takes(followed[key], end) else ():
                    if grant.subject in (end, subject):
                        continue
                    name = "" if grant.names is None else _first_name(grant, target) or ""
                    step = Step(grant, name, f", and so {grant.way.outcome} {target.words}")
                    _note(found, "become", longer := (step, *chain))
                    if len(ends[grant.subject]) < 2:
                        entry = length + step.length, next(order), grant.subject, end, longer
                        heapq.heappush(queue, entry)

    def _entrances_of(self, subject: Ref) -> list[_Entrance]:
        if subject not in self._entrances:
            found = self._entrances[subject] = []
            for target in self._targets.identity_of(subject):
                for _, key, unnamed, named in self._reaching(target):
                    if unnamed:
                        found.append((key, unnamed, target))
                    if named:
                        found.append(((subject, len(found)), [held for held, _ in named], target))
        return self._entrances[subject]


def _note(found: Holders, route: Route, chain: Chain) -> None:
    grant = chain[0].grant
    if grant.after:  # it would first have to grant itself a role
        route, grant = "become", grant.origin
    routes = found[grant.subject]
    if (held := routes.get(route)) is None:
        held = routes[route] = RouteChains(chain)
    elif _length(held.chain) > 1 and _length(chain) < _length(held.chain):
        held.chain = chain
    held.starts.append(grant)


def _takes(ends: list[Ref], end: Ref) -> bool:
    if len(ends) == 2 or end in ends:
        return False
    ends.append(end)
    return True


def _length(chain: Chain) -> int:
    return sum(step.length for step in chain)


def _first_name(grant: Grant, target: AccessTarget) -> str | None:
    names = (name for name in sorted(grant.names or ()) if target.has(grant.namespace, name))
    return next(names, None)

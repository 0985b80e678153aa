"""Each pool's holders, with the approvals that name them. Pools share what is the same in all."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from msgspec import Struct

from auditor.kube.refs import Ref
from auditor.policy.config.approvals import Approvals
from auditor.policy.config.model import Config, Pool
from auditor.policy.config.schema import Approval
from auditor.policy.rules.routes import ROUTES, Route
from auditor.scan.access.graph import Found, Routes
from auditor.scan.access.standing import is_system
from auditor.util import globs


class Held(Struct, eq=False):
    """What one subject holds, in one pool or alike in several."""

    routes: Routes  # in their usual order
    system: bool
    current: Sequence[Approval]
    expired: Sequence[Approval]

    @property
    def approved(self) -> set[Route]:
        return {route for approval in self.current for route in approval.routes}

    @property
    def expired_after(self) -> str:
        """The last day of an approval that it still needs, or ''."""
        lacking = self.routes.keys() - self.approved
        needed = (approval for approval in self.expired if not lacking.isdisjoint(approval.routes))
        return max((str(approval.expires) for approval in needed), default="")

    @property
    def unguarded(self) -> set[str]:
        """The namespaces without Pod Security that give it an `escape` which is not approved."""
        if self.system or "escape" in self.approved:
            return set()
        return {chain.step.unguarded for chain in self.routes.get("escape", ())} - {""}


@dataclass(frozen=True, eq=False)
class Holdings:
    by_subject: Mapping[Ref, Held]  # sorted

    @cached_property
    def used(self) -> set[Approval]:
        return {
            approval
            for held in self.by_subject.values()
            for approval in (*held.current, *held.expired)
            if not held.routes.keys().isdisjoint(approval.routes)
        }

    @cached_property
    def others(self) -> list[Ref]:
        """Those that are not Kubernetes' own."""
        return [subject for subject, held in self.by_subject.items() if not held.system]

    @cached_property
    def unguarded(self) -> dict[Ref, set[str]]:
        return {s: names for s, held in self.by_subject.items() if (names := held.unguarded)}


@dataclass(frozen=True, eq=False)
class Holders:
    shared: Holdings
    own: Holdings  # these take the place of a shared entry for the same subject

    def __getitem__(self, subject: Ref) -> Held:
        return self.own.by_subject.get(subject) or self.shared.by_subject[subject]

    def __contains__(self, subject: Ref) -> bool:
        return subject in self.own.by_subject or subject in self.shared.by_subject

    @property
    def others(self) -> list[Ref]:
        added = [subject for subject in self.own.others if subject not in self.shared.by_subject]
        return sorted([*self.shared.others, *added])

    def uses(self, approval: Approval) -> bool:
        return approval in self.own.used or approval in self.shared.used


def alike_pools(config: Config) -> Iterable[list[Pool]]:
    """A family with its members. The others, by whether they have an `access`."""
    found: dict[str | bool, list[Pool]] = defaultdict(list)
    for pool in config.pools:
        family = pool.name if pool.for_each else pool.family
        found[family or pool.name in config.access].append(pool)
    return found.values()


def with_approvals(
    shared: Found, added: Mapping[Pool, Found], config: Config, today: date
) -> Iterator[tuple[Pool, Holders]]:
    listed = {pool: config.approvals(pool) or () for pool in added}
    first, *others = listed.values()
    in_all = set(first).intersection(*others)

    def holdings(found: Found, approvals: Sequence[Approval]) -> Holdings:
        index = Approvals(approvals)

        def held(subject: Ref) -> Held:
            naming, routes = index.naming(subject), found[subject]
            return Held(
                {route: routes[route] for route in ROUTES if route in routes},
                is_system(subject, config),
                [approval for approval in naming if not approval.expired(today)],
                [approval for approval in naming if approval.expired(today)],
            )

        return Holdings({subject: held(subject) for subject in sorted(found)})

    common = holdings(shared, [approval for approval in first if approval in in_all])
    by_namespace, from_inside = defaultdict(list), defaultdict(set)
    for subject, routes in shared.items():
        by_namespace[subject.namespace].append(subject)
        for name in {name for chain in routes.get("escape", ()) for name in chain.step.pools or ()}:
            from_inside[name].add(subject)
    for pool, own in added.items():
        differing = {*own, *from_inside[pool.name]}
        for approval in (approval for approval in listed[pool] if approval not in in_all):
            differing.update(_possibly_named(approval, shared, by_namespace))
        merged = {s: _merged(own.get(s, {}), shared.get(s, {}), pool) for s in differing}
        yield pool, Holders(common, holdings(merged, listed[pool]))


def _possibly_named(
    approval: Approval, found: Found, by_namespace: Mapping[str, list[Ref]]
) -> Iterable[Ref]:
    named = approval.subject
    if not named.namespace:
        return [named] if named in found else []
    if not globs.is_glob(named.namespace):
        return by_namespace.get(named.namespace, ())
    spaces = (name for name in by_namespace if name and globs.matches(name, named.namespace))
    return [subject for name in spaces for subject in by_namespace[name]]


def _merged(own: Routes, shared: Routes, pool: Pool) -> Routes:
    """Whoever takes over one of the pool's own nodes came in by another route."""
    routes = {route: [*own.get(route, ()), *shared.get(route, ())] for route in (*own, *shared)}
    if outside := [
        chain for chain in routes.get("escape", ()) if pool.name not in (chain.step.pools or ())
    ]:
        routes["escape"] = outside
    elif len(routes) > 1:
        routes.pop("escape", None)
    return routes

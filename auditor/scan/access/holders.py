"""Each pool's holders, with the approvals that name them. Pools share what is the same in all."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from itertools import chain, filterfalse

from msgspec import Struct

from auditor.kube.refs import Ref
from auditor.policy.config.approvals import Approvals
from auditor.policy.config.model import Config, Pool
from auditor.policy.config.schema import Approval
from auditor.policy.rules.routes import ROUTES, Route
from auditor.scan.access.graph import Found, Leading, Routes
from auditor.scan.access.standing import is_system
from auditor.util import globs


class Held(Struct, eq=False, dict=True):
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

    @cached_property
    def facts(self) -> tuple[bool, tuple[Route, ...], tuple[Route, ...], str]:
        """All that a rule is told of it."""
        approved = self.approved
        return (
            self.system,
            () if self.system else tuple(self.routes),
            tuple(route for route in ROUTES if route in approved),
            self.expired_after,
        )

    @property
    def unguarded(self) -> set[str]:
        """The namespaces without Pod Security that give it an `escape` which is not approved."""
        if self.system or "escape" in self.approved:
            return set()
        return {chain.step.unguarded for chain in self.routes.get("escape", ())} - {""}


@dataclass(frozen=True, eq=False)
class Holdings:
    by_subject: dict[Ref, Held]  # sorted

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
    members: Mapping[str, "Holders"] = field(default_factory=dict)  # of a family

    def __getitem__(self, subject: Ref) -> Held:
        return self.own.by_subject.get(subject) or self.shared.by_subject[subject]

    def __contains__(self, subject: Ref) -> bool:
        return subject in self.own.by_subject or subject in self.shared.by_subject

    @cached_property
    def unlike(self) -> dict[str, list[Ref]]:
        """For each member of a family, its holders for which the family's answer does not hold."""
        differing = {
            part: [subject for subject in subjects if subject in part.by_subject]
            for part, subjects in self._differing.items()
        }
        return {
            name: list(
                dict.fromkeys([*self.own.by_subject, *own.own.by_subject, *differing[own.shared]])
            )
            for name, own in self.members.items()
        }

    def members_alike(self, subject: Ref) -> Sequence[str]:
        """The members in which the subject has the same routes and approvals as in the family."""
        if subject in self.own.by_subject:
            return ()
        parts = self._members_by_part.items()
        alike = [names for part, names in parts if subject not in self._differing[part]]
        return list(filterfalse(self._apart.get(subject, ()).__contains__, chain(*alike)))

    @cached_property
    def _members_by_part(self) -> dict[Holdings, list[str]]:
        found = defaultdict(list)
        for name, member in self.members.items():
            found[member.shared].append(name)
        return found

    @cached_property
    def _differing(self) -> dict[Holdings, dict[Ref, None]]:
        """For each part that members share, the subjects whose entry differs from the family's."""
        ours = self.shared.by_subject
        return {
            part: {
                subject: None
                for subject in ours | part.by_subject
                if subject not in ours
                or subject not in part.by_subject
                or ours[subject].facts != part.by_subject[subject].facts
            }
            for part in self._members_by_part
        }

    @cached_property
    def _apart(self) -> dict[Ref, set[str]]:
        """The members in which each subject has an entry of its own."""
        found = defaultdict(set)
        for name, member in self.members.items():
            for subject in member.own.by_subject:
                found[subject].add(name)
        return found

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
    leading: Mapping[Pool, Leading], config: Config, today: date
) -> dict[Pool, Holders]:
    listed = {pool: config.approvals(pool) or () for pool in leading}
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

    result = {}
    for shared in {id(own.shared): own.shared for own in leading.values()}.values():
        common = holdings(shared, [approval for approval in first if approval in in_all])
        by_namespace, from_inside = defaultdict(list), defaultdict(set)
        for subject, routes in shared.items():
            by_namespace[subject.namespace].append(subject)
            for way in routes.get("escape", ()):
                for name in way.step.pools or ():
                    from_inside[name].add(subject)
        for pool, (its_shared, own, replaced) in leading.items():
            if its_shared is not shared:
                continue
            differing = {*own, *replaced, *from_inside[pool.name]}
            for approval in (approval for approval in listed[pool] if approval not in in_all):
                differing.update(_possibly_named(approval, shared, by_namespace))
            merged = {
                s: _merged(own.get(s, {}), replaced.get(s, shared.get(s, {})), pool)
                for s in differing
            }
            result[pool] = Holders(common, holdings(merged, listed[pool]))
    members = {pool.name: own for pool, own in result.items() if not pool.for_each}
    return {
        pool: replace(result[pool], members=members) if pool.for_each else result[pool]
        for pool in leading
    }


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

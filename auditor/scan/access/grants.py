"""Who meets all the needs of a way, and where."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from msgspec import Struct

from auditor.kube import rbac
from auditor.kube.refs import Ref
from auditor.policy.config.schema import Admission
from auditor.scan.access.authorizer import Authorizer, Bound, Permit
from auditor.scan.access.grant import Detour, Grant
from auditor.scan.access.impersonation import Impersonation
from auditor.scan.access.roles import Roles
from auditor.scan.access.ways import AskRoutes, Need, RouteInput, Way

# Each with the kind of role that its resourceNames name, or '' where any rules can be had.
_SELF_GRANTS = (
    (RouteInput("binding", "ClusterRoleBinding", "clusterroles"), "ClusterRole"),
    (RouteInput("role", "ClusterRole", "clusterroles"), ""),
    (RouteInput("binding", "RoleBinding", "clusterroles"), "ClusterRole"),
    (RouteInput("binding", "RoleBinding", "roles"), "Role"),
    (RouteInput("role", "Role", "roles"), ""),
)


class SelfGrant(Struct, eq=False, gc=False):
    grant: Grant
    role: Ref | None  # None for any rules
    cluster_wide: bool

    def as_detour(self) -> Detour:
        grant, role = self.grant, self.role
        name = role.name if role else min(grant.names or [""])
        what = f"{role.kind} {role.name}" if role else "any permission"
        return Detour(grant, name, f"{grant.way.outcome} {what}")


class Grants:
    def __init__(self, roles: Roles, admission: Admission, ask: AskRoutes) -> None:
        self._roles, self._ask = roles, ask
        self._authorizer = Authorizer(roles)
        glass = admission.break_glass
        self._listed: dict[str, list[Ref]] = {
            "schedulers": list(map(rbac.user, admission.schedulers)),
            "controllers": list(map(rbac.user, admission.controllers)),
            "breakGlass": [*map(rbac.user, glass.users), *map(rbac.group, glass.groups)],
        }
        self._found: dict[Way, dict[str, list[Grant]]] = {}
        # Its first grants are looked for without it, since one impersonation cannot hold another.
        self._impersonation: Impersonation | None = None
        self._impersonation = Impersonation(self._authorizer, self._answering)
        self._add_self_grants()

    def of(self, way: Way) -> dict[str, list[Grant]]:
        """By namespace, with '' for those that hold everywhere."""
        if way not in self._found:
            found = defaultdict(list)
            for grant in self._grants(way):
                found[grant.namespace].append(grant)
            self._found[way] = dict(found)
        return self._found[way]

    def _answering(self, question: RouteInput) -> list[Grant]:
        return [grant for _, way in self._ask(question) for grant in self._grants(way)]

    def _permits(self, need: Need) -> list[Permit]:
        borrowed = self._impersonation.permits(need) if self._impersonation else ()
        return [*self._authorizer.permits(need), *borrowed]

    def _grants(self, way: Way) -> Iterator[Grant]:
        listed = self._listed[way.only] if way.only else None
        if not way.needs:
            yield from (Grant(ref, way, (), "", None) for ref in listed or ())
            return
        first, *others = way.needs
        if listed is None and not others:  # nearly all, so it is kept short
            wide, named = first.scope != "namespace", first.on_target
            for permit in self._permits(first):
                namespace = "" if wide else permit.bound.namespace
                names = permit.permission.names if named else None
                for subject in permit.bound.subjects:
                    yield Grant(subject, way, (permit,), namespace, names)
            return
        if listed != []:
            yield from self._combined(way, listed)

    def _combined(self, way: Way, listed: list[Ref] | None) -> Iterator[Grant]:
        """A subject may meet one need itself, and another through a group that it must be in."""
        first, *others = (_by_subject(self._permits(need)) for need in way.needs)
        candidates = dict.fromkeys(
            listed or (s for by_subject in (first, *others) for s in by_subject)
        )
        for subject in candidates:
            groups = rbac.identities(subject)
            options = []
            for of_need in (first, *others):
                options.append([permit for name in groups for permit in of_need.get(name, ())])
                if not options[-1]:
                    break
            else:
                for permits in _together(options, way):
                    own = any(subject in permit.bound.subjects for permit in permits)
                    if (own or listed) and (grant := _grant(subject, way, permits)):
                        yield grant

    def _add_self_grants(self) -> None:
        """A role that a subject could give itself counts as its own, and may lead to another."""
        has: set[tuple[Ref, str, bool, Ref | None]] = set()  # who, where, and which role
        almighty = {ref for ref in self._roles.by_ref if rbac.EVERYTHING in self._roles.rules(ref)}
        for binding in self._roles.bindings:
            role = None if binding.role in almighty else binding.role
            has.update(
                (s, binding.namespace, not binding.namespace, role) for s in binding.subjects
            )
        while True:
            new = []
            for permit in self._self_grants():
                subject, role, wide = permit.grant.subject, permit.role, permit.cluster_wide
                namespace = (role and role.namespace) or permit.grant.namespace
                scopes = (namespace, wide), ("", wide), ("", True)
                if has.isdisjoint((subject, *s, r) for s in scopes for r in (role, None)):
                    has.add((subject, namespace, wide, role))
                    rules = self._roles.rules(role) if role else (rbac.EVERYTHING,)
                    after = permit.as_detour()
                    new.append(Bound("That grant", (subject,), rules, namespace, wide, None, after))
            if not new:
                return
            self._authorizer.add(new)

    def _self_grants(self) -> Iterator[SelfGrant]:
        for question, role_kind in _SELF_GRANTS:
            for grant in self._answering(question):
                for role in self._grantable(grant, role_kind):
                    yield SelfGrant(grant, role, question.kind.startswith("Cluster"))

    def _grantable(self, grant: Grant, kind: str) -> list[Ref] | list[None]:
        if grant.names is None or not kind:
            return [None]
        if kind == "ClusterRole" or grant.namespace:
            namespace = grant.namespace if kind == "Role" else ""
            return [Ref(rbac.GROUP, kind, namespace, name) for name in sorted(grant.names)]
        return sorted(r for r in self._roles.by_ref if r.kind == kind and r.name in grant.names)


def _by_subject(permits: Iterable[Permit]) -> dict[Ref, list[Permit]]:
    found = defaultdict(list)
    for permit in permits:
        for subject in permit.bound.subjects:
            found[subject].append(permit)
    return found


def _together(options: Sequence[list[Permit]], way: Way) -> Iterator[tuple[Permit, ...]]:
    """A permit for each need. One subject may have thousands, so namespaces are never crossed."""
    local: list[dict[str, list[Permit]]] = []
    for need, permits in zip(way.needs, options, strict=True):
        local.append(defaultdict(list))
        for permit in permits:
            alike = local[-1][permit.bound.namespace if need.scope == "namespace" else ""]
            if len(local) == 1 or need.on_target or not alike:  # a second would add nothing
                alike.append(permit)
    for namespace in dict.fromkeys(name for by_namespace in local for name in by_namespace):
        usable = [
            [*by_namespace.get(namespace, ()), *(by_namespace.get("", ()) if namespace else [])]
            for by_namespace in local
        ]
        for chosen in product(*usable):
            if not namespace or any(permit.bound.namespace for permit in chosen):
                yield chosen


def _grant(subject: Ref, way: Way, permits: tuple[Permit, ...]) -> Grant | None:
    namespace, names = "", None
    for need, permit in zip(way.needs, permits, strict=True):
        if need.scope == "namespace":
            namespace = namespace or permit.bound.namespace
        if need.on_target and (own := permit.permission.names) is not None:
            names = own if names is None else names & own
    return None if names == frozenset() else Grant(subject, way, permits, namespace, names)

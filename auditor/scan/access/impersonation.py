"""Constrained impersonation: one grant says as whom, and a second says for which requests.

A second grant counts only where its verb is spelled out. Whoever has it through `*` has the plain
verb too, and needs nobody's identity.
"""

from collections.abc import Callable, Iterator
from itertools import product

from auditor.kube import rbac
from auditor.kube.rbac import PolicyRule, Resource
from auditor.kube.refs import Ref
from auditor.scan.access.authorizer import Authorizer, Bound, Permission, Permit
from auditor.scan.access.grant import Detour, Grant
from auditor.scan.access.ways import Need, RouteInput, Way

# Each mode, with the resources that its first grant can name.
_MODES = {
    "serviceaccount": ("serviceaccounts",),
    "user-info": ("users", "groups"),
    "arbitrary-node": ("nodes",),
    "associated-node": ("nodes",),
}
# A request that hands out rights lifts the limit, since the subject can hand them to itself.
_HANDING_OUT = (
    *(f"{plural}.{rbac.GROUP}" for plural in ("roles", "rolebindings")),
    *(f"{plural}.{rbac.GROUP}" for plural in ("clusterroles", "clusterrolebindings")),
    "certificatesigningrequests.certificates.k8s.io/approval",
)
# What a kubelet may do for its own node and the pods there.
_KUBELET_RULES = tuple(
    PolicyRule(frozenset(verbs), frozenset([""]), frozenset(resources))
    for verbs, resources in (
        (["get", "list", "watch"], ["secrets"]),
        (["create"], ["serviceaccounts/token"]),
        (["patch", "update"], ["nodes", "nodes/status"]),
    )
)
_AS_KUBELET = Bound("The Node authorizer", (rbac.KUBELETS,), _KUBELET_RULES)


class Impersonation:
    def __init__(
        self, authorizer: Authorizer, answering: Callable[[RouteInput], list[Grant]]
    ) -> None:
        self._authorizer = authorizer
        self._verbs = {verb for verb in authorizer.verbs() if verb.startswith("impersonate-on:")}
        self._first = {
            (mode, resource): answering(RouteInput("constrained", mode, resource))
            for mode, resources in _MODES.items()
            if any(verb.startswith(f"impersonate-on:{mode}:") for verb in self._verbs)
            for resource in resources
        }

    def permits(self, need: Need) -> Iterator[Permit]:
        """Those of others, for the subjects that may make this request as them."""
        for (mode, identities), firsts in self._first.items():
            for verb, resource in product(need.verbs, need.resources) if firsts else ():
                request = Need((verb,), (resource,), need.on_target, need.names, need.scope)
                for second_need, second, limits in self._seconds(mode, request):
                    for subject, first in _holding_both(firsts, second):
                        way = Way((*first.way.needs, second_need))
                        both = Grant(subject, way, (*first.permits, second), "", first.names)
                        for lent in self._lendable(request, identities):
                            whom = _identity(first, identities, lent.bound)
                            if whom and (permit := _borrowed(both, whom, lent, second, limits)):
                                yield permit

    def _seconds(self, mode: str, request: Need) -> Iterator[tuple[Need, Permit, bool]]:
        """Each second grant, with its need and whether its resourceNames limit the request."""
        for verbs, resources in (
            (request.verbs, request.resources),
            (("create", "patch", "update"), _HANDING_OUT),
        ):
            spelled = tuple(sorted(self._verbs & {f"impersonate-on:{mode}:{v}" for v in verbs}))
            need = Need(spelled, resources, scope=request.scope)
            for permit in self._authorizer.permits(need) if spelled else ():
                rules = [permit.bound.rules[index] for index in permit.permission.rules]
                if any(not rule.verbs.isdisjoint(spelled) for rule in rules):
                    yield need, permit, resources is not _HANDING_OUT

    def _lendable(self, request: Need, identities: str) -> Iterator[Permit]:
        yield from (p for p in self._authorizer.permits(request) if not p.bound.after)
        verb, resource = request.verbs[0], Resource.parse(request.resources[0])
        for index, rule in enumerate(_KUBELET_RULES) if identities == "nodes" else ():
            if rule.has_resource(resource) and rule.has_verb(verb, resource):
                yield Permit(_AS_KUBELET, Permission(verb, resource, None, (index,)))


def _holding_both(firsts: list[Grant], second: Permit) -> Iterator[tuple[Ref, Grant]]:
    """A subject may have one grant itself, and the other through a group that it must be in."""
    for first, other in product(firsts, second.bound.subjects):
        if other in rbac.identities(first.subject):
            yield first.subject, first
        elif first.subject in rbac.identities(other):
            yield other, first


def _identity(first: Grant, identities: str, bound: Bound) -> Ref | None:
    """The first of a binding's subjects that a first grant lets someone act as."""

    def is_covered(subject: Ref) -> bool:
        is_named = first.names is None or subject.name in first.names
        is_kubelet = subject.kind == "User" and subject.name.startswith("system:node:")
        if identities == "nodes":
            return is_kubelet or subject == rbac.KUBELETS
        if identities == "users":
            return subject.kind == "User" and is_named and not is_kubelet
        if identities == "groups":  # the API server refuses that one in this mode
            return subject.kind == "Group" and is_named and subject.name != "system:masters"
        if subject.kind == "ServiceAccount":
            return is_named and first.namespace in ("", subject.namespace)
        namespace = rbac.accounts_in(subject)
        return namespace is not None and (
            "" in (namespace, first.namespace) or namespace == first.namespace
        )

    return next(filter(is_covered, bound.subjects), None)


def _borrowed(both: Grant, whom: Ref, lent: Permit, second: Permit, limits: bool) -> Permit | None:
    """What is left of another's permit under the second grant."""
    theirs, limit, permission = lent.bound, second.bound, lent.permission
    names, allowed = permission.names, second.permission.names if limits else None
    if allowed is not None:
        if rbac.is_nameless(permission.verb, permission.resource):
            return None
        names = allowed if names is None else names & allowed
    apart = theirs.namespace and limit.namespace and theirs.namespace != limit.namespace
    if apart or names == frozenset() or whom == both.subject:
        return None
    name = whom.name if whom.name in (both.names or ()) else min(both.names or [""])
    bound = Bound(
        theirs.title,
        (both.subject,),
        theirs.rules,
        theirs.namespace or limit.namespace,
        theirs.cluster_wide and limit.cluster_wide,
        after=Detour(both, name, f"make such requests as {whom}"),
    )
    return Permit(bound, Permission(permission.verb, permission.resource, names, permission.rules))

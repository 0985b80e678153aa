"""Which bindings meet a need, as the API server's RBAC would decide it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from auditor.inventory.kinds.rbac import Binding
from auditor.kube import rbac
from auditor.kube.rbac import PolicyRule, Resource, is_nameless
from auditor.kube.refs import Ref
from auditor.scan.access.roles import Roles, Rules
from auditor.scan.access.ways import Need


class Bound(Struct, eq=False, gc=False):
    """Rules, with who has them and where."""

    title: str
    subjects: tuple[Ref, ...]
    rules: Rules
    namespace: str = ""  # '' for all
    cluster_wide: bool = True  # it also holds for what has no namespace
    binding: Binding | None = None  # None if Kubernetes gives these rules, or `after` would
    after: object = None  # the Detour by which the subject would come by these rules


class Permission(Struct, frozen=True, gc=False):
    verb: str
    resource: Resource
    names: frozenset[str] | None  # None for any
    rules: tuple[int, ...]  # those of the role that give it


class Permit(Struct, eq=False, gc=False):
    bound: Bound
    permission: Permission


_BUILT_IN = (
    Bound("The API server", (rbac.group("system:masters"),), (rbac.EVERYTHING,)),
    Bound(
        "The Node authorizer",
        (rbac.KUBELETS,),
        (PolicyRule(frozenset(["create"]), frozenset([""]), frozenset(["nodes"])),),
    ),
)


class Authorizer:
    def __init__(self, roles: Roles) -> None:
        self._sharing: dict[Rules, list[Bound]] = defaultdict(list)
        self._grants: dict[Need, list[Permit]] = {}
        by_role: dict[Ref, list[Bound]] = {}  # spares hashing a role's rules for each binding
        for binding in roles.bindings:
            rules = roles.rules(binding.role)
            if binding.role not in by_role:
                by_role[binding.role] = self._sharing[rules]
            wide = not binding.namespace
            by_role[binding.role].append(
                Bound(str(binding.ref), binding.subjects, rules, binding.namespace, wide, binding)
            )
        self.add(_BUILT_IN)

    def add(self, more: Iterable[Bound]) -> None:
        for bound in more:
            self._sharing[bound.rules].append(bound)
        self._grants.clear()

    def verbs(self) -> set[str]:
        """All that its rules spell out."""
        return {verb for rules in self._sharing for rule in rules for verb in rule.verbs}

    def permits(self, need: Need) -> list[Permit]:
        if need not in self._grants:
            self._grants[need] = list(self._meeting(need))
        return self._grants[need]

    def _meeting(self, need: Need) -> Iterator[Permit]:
        resources = list(map(Resource.parse, need.resources))
        allowed: dict[PolicyRule, list[tuple[str, Resource]]] = {}

        def allows(rule: PolicyRule) -> list[tuple[str, Resource]]:
            if rule not in allowed:
                covered = filter(rule.has_resource, resources)
                allowed[rule] = [(v, r) for r in covered for v in need.verbs if rule.has_verb(v, r)]
            return allowed[rule]

        for rules, bounds in self._sharing.items():
            matching = [(n, rule, pairs) for n, rule in enumerate(rules) if (pairs := allows(rule))]
            for permission in _permissions(matching, need) if matching else ():
                for bound in bounds:
                    if bound.cluster_wide or need.scope != "cluster":
                        yield Permit(bound, permission)


def _permissions(
    matching: list[tuple[int, PolicyRule, list[tuple[str, Resource]]]], need: Need
) -> Iterator[Permission]:
    """One for all the rules that hold for any name, and one for each other rule."""
    unnamed: dict[int, tuple[str, Resource]] = {}
    for index, rule, pairs in matching:
        free = (pair for pair in pairs if not rule.names or is_nameless(*pair))
        if pair := next(free, None):
            unnamed[index] = pair
        elif names := rule.names.intersection(need.names or rule.names):
            yield Permission(*pairs[0], names, (index,))
    if unnamed:
        order = list(map(Resource.parse, need.resources))
        first = min(unnamed.values(), key=lambda p: (order.index(p[1]), need.verbs.index(p[0])))
        yield Permission(*first, None, tuple(unnamed))

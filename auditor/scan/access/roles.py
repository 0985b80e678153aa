"""Each binding with the rules of its role."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.rbac import BadRbac, Binding, Role
from auditor.kube.rbac import PolicyRule
from auditor.kube.refs import Ref
from auditor.kube.selectors import selects

Rules = tuple[PolicyRule, ...]


@dataclass
class Roles:
    inventory: Inventory
    _rules: dict[Ref, Rules] = field(default_factory=dict)

    @cached_property
    def bindings(self) -> list[Binding]:
        """In an order that does not depend on the input's."""
        return sorted(
            self.inventory.of(Binding), key=lambda binding: (binding.namespace, binding.name)
        )

    @cached_property
    def by_ref(self) -> dict[Ref, list[Role]]:
        """A dump and a manifest may each have a role of one name. Both count."""
        found = defaultdict(list)
        for role in self.inventory.of(Role):
            found[role.ref].append(role)
        return dict(found)

    @cached_property
    def without_role(self) -> list[Binding]:
        malformed = {bad_rbac.about for bad_rbac in self.inventory.of(BadRbac)}
        return [
            binding
            for binding in self.bindings
            if binding.subjects
            and binding.role not in self.by_ref
            and binding.role not in malformed
        ]

    def rules(self, ref: Ref) -> Rules:
        if ref not in self._rules:
            roles = self._with_aggregated(self.by_ref.get(ref, ()))
            self._rules[ref] = tuple(rule for role in roles for rule in role.rules)
        return self._rules[ref]

    def is_aggregated(self, role: Role) -> bool:
        selectors = (selector for role in self._cluster_roles for selector in role.aggregates)
        return not role.namespace and any(selects(selector, role.labels) for selector in selectors)

    def _with_aggregated(self, own: Iterable[Role]) -> list[Role]:
        """A stored ClusterRole has the rules of other stored ones filled in already."""
        found = {role.key: role for role in own}
        waiting = [(role, True) for role in found.values()]
        passed = set()
        while waiting:
            role, gives_rules = waiting.pop()
            for other in self._cluster_roles if role.aggregates else ():
                if any(selects(selector, other.labels) for selector in role.aggregates):
                    new = not other.from_cluster or (gives_rules and not role.from_cluster)
                    if new:
                        found.setdefault(other.key, other)
                    if (other.key, new) not in passed:
                        passed.add((other.key, new))
                        waiting.append((other, new))
        return list(found.values())

    @cached_property
    def _cluster_roles(self) -> list[Role]:
        found = (role for role in self.inventory.of(Role) if not role.namespace)
        return sorted(found, key=lambda role: role.name)

"""A chain of bindings, in words that can be checked with `kubectl auth can-i`."""

from collections.abc import Iterator

from msgspec import Struct

from auditor.scan.access.authorizer import Grant
from auditor.scan.access.holdings import Holding
from auditor.scan.access.ways import Need

_BREAK_GLASS = "admission.breakGlass: is never refused"


class Step(Struct, gc=False):
    holding: Holding
    name: str  # the one of its resourceNames that counts, or ''
    outcome: str  # what ends the sentence, or ''

    @property
    def length(self) -> int:
        """In sentences."""
        return 1 + sum(each.length for each in self._before())

    def first_bindings(self) -> str:
        """Those with which its first sentence starts."""
        return next((step.first_bindings() for step in self._before()), self._bindings())

    def _bindings(self) -> str:
        titles = dict.fromkeys(grant.bound.title for grant in self.holding.grants)
        return " and ".join(titles) or _BREAK_GLASS

    def sentences(self) -> Iterator[str]:
        for each in self._before():
            yield from each.sentences()
        holding = self.holding
        if not holding.grants:
            yield _BREAK_GLASS
            return
        may = " and ".join(map(self._may, holding.way.needs, holding.grants))
        listed = f", as one of admission.{holding.way.only}" if holding.way.only else ""
        yield f"{self._bindings()}: may {may}{listed}{self.outcome}"

    def _before(self) -> list["Step"]:
        if not (after := self.holding.after):
            return []
        holding, role = after.holding, after.role
        name = role.name if role else min(holding.names or [""])
        what = f"{role.kind} {role.name}" if role else "any permission"
        return [Step(holding, name, f", and so {holding.way.so} {what}")]

    def _may(self, need: Need, grant: Grant) -> str:
        permission, namespace = grant.permission, grant.bound.namespace
        words = f"{permission.verb} {permission.resource}"
        if permission.names is not None:
            words += f" named {self.name if need.on_target else min(permission.names)}"
        if need.scope == "cluster":
            return words
        return f"{words} in {namespace or 'all namespaces'}"

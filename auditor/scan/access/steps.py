"""A chain of bindings, in words that can be checked with `kubectl auth can-i`."""

from collections.abc import Iterator

from msgspec import Struct

from auditor.scan.access.authorizer import Permit
from auditor.scan.access.grants import Grant
from auditor.scan.access.ways import Need

_BREAK_GLASS = "admission.breakGlass: is never refused"


class Step(Struct, gc=False):
    grant: Grant
    name: str  # the one of its resourceNames that counts, or ''
    outcome: str  # what ends the sentence, or ''

    @property
    def length(self) -> int:
        """In sentences."""
        return 1 + sum(step.length for step in self._before())

    def first_bindings(self) -> str:
        """Those with which its first sentence starts."""
        return next((step.first_bindings() for step in self._before()), self._bindings())

    def _bindings(self) -> str:
        titles = dict.fromkeys(permit.bound.title for permit in self.grant.permits)
        return " and ".join(titles) or _BREAK_GLASS

    def sentences(self) -> Iterator[str]:
        for step in self._before():
            yield from step.sentences()
        grant = self.grant
        if not grant.permits:
            yield _BREAK_GLASS
            return
        may = " and ".join(map(self._may, grant.way.needs, grant.permits))
        listed = f", as one of admission.{grant.way.only}" if grant.way.only else ""
        yield f"{self._bindings()}: may {may}{listed}{self.outcome}"

    def _before(self) -> list["Step"]:
        if not (after := self.grant.after):
            return []
        grant, role = after.grant, after.role
        name = role.name if role else min(grant.names or [""])
        what = f"{role.kind} {role.name}" if role else "any permission"
        return [Step(grant, name, f", and so {grant.way.outcome} {what}")]

    def _may(self, need: Need, permit: Permit) -> str:
        permission, namespace = permit.permission, permit.bound.namespace
        words = f"{permission.verb} {permission.resource}"
        if permission.names is not None:
            words += f" named {self.name if need.on_target else min(permission.names)}"
        if need.scope == "cluster":
            return words
        return f"{words} in {namespace or 'all namespaces'}"

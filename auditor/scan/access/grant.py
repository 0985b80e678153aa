"""A subject that meets all the needs of a way."""

from typing import cast

from msgspec import Struct

from auditor.kube.refs import Ref
from auditor.scan.access.authorizer import Permit
from auditor.scan.access.ways import Way


class Grant(Struct, eq=False, gc=False):
    """A subject, with a permit for each need of a way."""

    subject: Ref
    way: Way
    permits: tuple[Permit, ...]
    namespace: str  # where it holds, or '' for everywhere
    names: frozenset[str] | None  # the only targets for which it holds

    @property
    def after(self) -> "Detour | None":
        """What the subject would have to do first."""
        for permit in self.permits:
            if permit.bound.after:
                return cast(Detour, permit.bound.after)
        return None

    @property
    def origin(self) -> "Grant":
        """What the subject holds today, of all that leads to this."""
        return self.after.grant.origin if self.after else self


class Detour(Struct, eq=False, gc=False):
    """Giving itself a role, or making one request as someone else."""

    grant: Grant
    name: str  # the one of its resourceNames that counts, or ''
    outcome: str

"""A chain of bindings, in words that can be checked with `kubectl auth can-i`."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec import Struct

from auditor.kube.refs import Ref
from auditor.scan.access.authorizer import Permit
from auditor.scan.access.grant import Grant
from auditor.scan.access.ways import Need

_BREAK_GLASS = "admission.breakGlass: is never refused"
_MOST_STEPS = 8


class Step(Struct, gc=False):
    grant: Grant
    name: str  # the one of its resourceNames that counts, or ''
    outcome: str  # what ends the sentence, or ''
    pools: tuple[str, ...] | None = None  # for a step onto a node, those that the node is in
    unguarded: str = ""  # the namespace whose Pod Security label would close this step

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
        after = self.grant.after
        return [Step(after.grant, after.name, f", and so {after.outcome}")] if after else []

    def _may(self, need: Need, permit: Permit) -> str:
        permission, namespace = permit.permission, permit.bound.namespace
        words = f"{permission.verb} {permission.resource}"
        if permission.names is not None:
            words += f" named {self.name if need.on_target else min(permission.names)}"
        if need.scope == "cluster":
            return words
        return f"{words} in {namespace or 'all namespaces'}"


class Chain(Struct, eq=False):
    """A step, and those that follow it. Chains that meet share their rest."""

    step: Step
    rest: "Chain | None"
    length: int  # in sentences
    by_node: bool  # one of its steps is onto a node

    @classmethod
    def of(cls, step: Step, rest: "Chain | None" = None) -> "Chain":
        by_node = step.pools is not None or bool(rest and rest.by_node)
        return cls(step, rest, step.length + (rest.length if rest else 0), by_node)

    def subjects(self) -> Iterator[Ref]:
        chain: Chain | None = self
        while chain:
            yield chain.step.grant.subject
            chain = chain.rest

    def sentences(self) -> Iterator[str]:
        """A long chain ends by naming the holder under which it goes on."""
        chain: Chain | None = self
        for _ in range(_MOST_STEPS):
            if chain:
                yield from chain.step.sentences()
                chain = chain.rest
        if chain and chain.rest:
            yield f"And {chain.length:,} more steps, as listed for {chain.step.grant.subject}"
        elif chain:
            yield from chain.step.sentences()


def shortest(chains: Iterable[Chain]) -> Chain:
    """The first of the shortest."""
    return min(chains, key=attrgetter("length"))

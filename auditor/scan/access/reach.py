"""The grants that reach a target."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from auditor.policy.rules.routes import Route
from auditor.scan.access.grant import Grant
from auditor.scan.access.grants import Grants
from auditor.scan.access.targets import AccessTarget
from auditor.scan.access.ways import AskRoutes, Way


class Reaching(NamedTuple):
    route: Route
    key: Hashable  # equal wherever these grants are the same
    grants: list[Grant]
    name: str = ""  # the one of their resourceNames that counts


@dataclass
class _ByName:
    any_name: list[Grant] = field(default_factory=list)
    named: dict[str, list[Grant]] = field(default_factory=lambda: defaultdict(list))


class Reach:
    def __init__(self, grants: Grants, ask: AskRoutes) -> None:
        self._grants, self._ask = grants, ask
        self._indexed: dict[Way, dict[str, _ByName]] = {}

    def of(self, target: AccessTarget) -> Iterator[Reaching]:
        for route, way in self._ask(target.question):
            by_namespace = self._index(way)
            for namespace in ("", *target.namespaces) if by_namespace else ():
                if not (found := by_namespace.get(namespace)):
                    continue
                if found.any_name:
                    yield Reaching(route, (way, namespace), found.any_name)
                for name in [target.only_name] if target.only_name else found.named:
                    if name in found.named and target.has(namespace, name):
                        yield Reaching(route, (way, namespace, name), found.named[name], name)

    def _index(self, way: Way) -> dict[str, _ByName]:
        if way not in self._indexed:
            index = self._indexed[way] = {}
            for namespace, grants in self._grants.of(way).items():
                found = index[namespace] = _ByName()
                for grant in grants:
                    if grant.names is None:
                        found.any_name.append(grant)
                    for name in grant.names or ():
                        found.named[name].append(grant)
                found.named = dict(sorted(found.named.items()))
        return self._indexed[way]

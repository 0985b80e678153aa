"""What every subject says about itself, and what it has to work with."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import NamedTuple

from auditor.access.graph import Holders
from auditor.access.roles import Roles
from auditor.admission.drift import Drift, drift
from auditor.config.exemptions import Exemptions
from auditor.config.model import Config, Pool
from auditor.inputs.facts import Facts
from auditor.inputs.groups import Groups
from auditor.inputs.views import Views
from auditor.inventory.coverage import Note, Part
from auditor.inventory.inventory import Inventory
from auditor.kinds import Target
from auditor.kinds.pod import Pod
from auditor.mirror.requests import Request, Requests

Alike = Sequence[Target]  # objects of one workload that no exemption can tell apart


@dataclass
class Scan:
    inventory: Inventory
    config: Config
    today: date
    exemptions: Exemptions
    groups: Groups
    views: Views
    rules: frozenset[str]  # the names of all that are loaded
    needs_access: bool = False  # an access review is asked for, whatever the config says
    # Filled in as answers arrive:
    used_exemptions: set[int] = field(default_factory=set)
    undecided: list[tuple[Pool, Pod, bool]] = field(default_factory=list)  # and if it could enter
    holders: dict[Pool, Holders] | None = None  # None unless RBAC was read

    @cached_property
    def roles(self) -> Roles:
        return Roles(self.inventory)

    @cached_property
    def drift(self) -> Drift | None:
        """None if the installed policies cannot be seen."""
        return drift(self.inventory, self.config, self.today)

    @cached_property
    def shown_pools(self) -> list[Pool]:
        """Those that get a verdict. A family gets one only while no member has a node."""
        return [p for p in self.config.pools if not (p.for_each and self.groups.nodes_of(p))]


class Ask(NamedTuple):
    """An input, and the objects that its answer holds for. Equal inputs are evaluated once."""

    input: Facts
    about: Sequence[Alike]
    pool: Pool | None = None


@dataclass(frozen=True)
class Mirror:
    """A rule that the admission policies also have."""

    rule: str
    # The requests that those policies must refuse exactly when the object has an open violation.
    requests: Callable[[Requests, Target], Iterable[Request]]


@dataclass(frozen=True)
class Subject:
    needs: str  # completes "not evaluated: needs ..."
    questions: Callable[[Scan], Iterable[Ask]]
    per_pool: bool = False  # its rules have a result for each pool
    # The pools that were judged although no question names them.
    also_judged: Callable[[Scan], Iterable[Pool]] = lambda _: ()
    # Whether having no question means that nothing is wrong, and not that nothing was seen.
    vacuous: Callable[[Inventory], bool] = lambda _: False
    part: Part | None = None  # its rules cannot pass while some of this was not judged
    doubts: Callable[[Scan], Iterable[Note]] = lambda _: ()  # what it could neither pass nor fail
    mirror: Mirror | None = None
    standing: bool = False  # its answers also say how the pod stands with the pool
    last: bool = False  # it asks about the other subjects' answers

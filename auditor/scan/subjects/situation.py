"""An inventory under a config on one day, and what the rules have said about it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from msgspec import Struct

from auditor.admission.drift import Drift, Enforcement
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds import Target
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.inventory.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.policy.config.exemptions import ExemptionMatch, Exemptions, Lapse, ref_of
from auditor.policy.config.model import Config, Pool
from auditor.policy.engines.base import Remedy, Standing, Violation
from auditor.policy.rules.catalog import Rule, Severity
from auditor.scan.access.doubts import Doubt
from auditor.scan.access.holders import Holders
from auditor.scan.access.hosts import Hosts
from auditor.scan.access.roles import Roles
from auditor.scan.inputs.groups import Groups, Replicas, SomeGroups
from auditor.scan.inputs.views import Views

# What one answer is about. A Ref is a part of the config, or a user, group or account.
About = Replicas | Node | NodeTemplate | Ref


class Occurrence(Struct, frozen=True, gc=False):
    """One violation, by one object or by some replicas of one workload."""

    rule: Rule
    violation: Violation
    about: About
    severity: Severity
    exemption: ExemptionMatch | None
    lapse: Lapse | None  # why it is open although an exemption names it

    @property
    def pods(self) -> Sequence[Pod]:
        return self.about.pods if isinstance(self.about, Replicas) else ()

    @property
    def objects(self) -> Sequence[Target]:
        return self.about.pods if isinstance(self.about, Replicas) else (self.about,)

    @property
    def key(self) -> str:
        """That of its replicas, or of its object."""
        return str(self.about) if isinstance(self.about, Ref) else self.about.key

    @property
    def ref(self) -> Ref:
        return ref_of(self.objects[0])

    @property
    def remedy(self) -> Remedy:
        return self.violation.remedy


@dataclass(frozen=True)
class Refusals:
    """The templates, or pods in their place, whose next pod the installed policies refuse."""

    of: Sequence[Replicas]
    failed: bool = False  # the policies could not be run


@dataclass(frozen=True)
class Answers:
    occurrences: Sequence[Occurrence] = ()
    unreported: Sequence[Occurrence] = ()  # of rules that are switched off
    # For each pool, how all the pods stand with it.
    standings: Mapping[Pool, Sequence[tuple[Standing, SomeGroups]]] = field(default_factory=dict)
    judged: Mapping[str, Collection[str | None]] = field(default_factory=dict)  # each rule's pools
    # By exemption: each workload, with a pool into which it lets an accepted blanket toleration.
    let_in: Mapping[int, Collection[tuple[Ref, str]]] = field(default_factory=dict)
    used_exemptions: Collection[int] = ()
    holders: Mapping[Pool, Holders] | None = None  # None unless RBAC was read
    finished: bool = False  # every rule that was asked has answered
    refusals: Refusals | None = None  # None unless installed policies deny

    def undecided(self) -> Iterator[tuple[Pool, Standing, Replicas]]:
        """The pods that a pool may authorize by something that the input does not show."""
        for pool, standings in self.standings.items():
            for standing, about in standings:
                if standing.undecided:
                    yield from ((pool, standing, replicas) for replicas in about)


@dataclass(frozen=True)
class Situation:
    inventory: Inventory  # with what the API server would add to each template
    config: Config  # with the members of its families
    today: date
    rules: Sequence[Rule]
    exemptions: Exemptions
    groups: Groups
    views: Views
    roles: Roles
    hosts: Hosts
    rbac_doubts: Sequence[Doubt]
    drift: Drift | None  # None if the input does not show the policies
    needs_access: bool  # an access review is asked for, whatever the config says
    answers: Answers  # so far

    @cached_property
    def shown_pools(self) -> Sequence[Pool]:
        """Those that get a verdict. A family gets one only while no member has a node."""
        return [p for p in self.config.pools if not (p.for_each and self.groups.nodes_of(p))]

    @cached_property
    def pools(self) -> Mapping[str, Pool]:
        return {pool.name: pool for pool in self.config.pools}

    def enforcement(self, pool: Pool) -> Enforcement:
        return self.drift.enforcement(pool) if self.drift and self.drift.stored else "unknown"

    def claiming(self, *subjects: str) -> tuple[str, ...]:
        """The names of the rules about these subjects that bear on a claim."""
        rules = [rule for rule in self.rules if rule.claim]
        return tuple(rule.name for name in subjects for rule in rules if rule.subject == name)

"""The access review, as a report shows it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import cast

from msgspec import structs

from auditor.inventory.kinds.rbac import ServiceAccount
from auditor.kube import rbac
from auditor.kube.rbac import SubjectKind
from auditor.kube.refs import Ref
from auditor.policy.config.model import Pool
from auditor.policy.rules.routes import ROUTES, Route
from auditor.report.model import (
    HOLDER_STANDINGS,
    Evidence,
    Finding,
    HeldRoute,
    Holder,
    HolderStanding,
    NodeOwner,
    PoolPicture,
    ReadFrom,
    UnguardedNamespace,
)
from auditor.scan.access.holders import Held, Holders, Holdings
from auditor.scan.access.steps import Chain, shortest
from auditor.scan.findings.grouping import JudgedFinding
from auditor.scan.subjects.situation import Situation
from auditor.util.words import some

_MOST_BINDINGS = 20
_Entry = tuple[int, Ref, Holder]  # sorts by standing, and then by subject


class AccessReporter:
    """A holder that is the same to several pools is one object in all their lists."""

    def __init__(self, situation: Situation) -> None:
        self._situation, answers = situation, situation.answers
        self._holders = (answers.finished and answers.holders) or {}
        self._shared: dict[Holdings, dict[Ref, _Entry]] = {}
        self._absent: dict[Holdings, set[Ref]] = {}

    def add_to(self, picture: PoolPicture, pool: Pool) -> None:
        picture.access_notes = [doubt.message for doubt in self._situation.rbac_doubts]
        picture.node_owners = None if picture.inventory is None else self._node_owners(pool)
        if not (holders := self._holders.get(pool)):
            return
        picture.access = [holder for _, _, holder in sorted(self._entries(pool, holders).values())]
        if absent := self._absent_in(holders.shared) | self._absent_in(holders.own):
            names = some(f"{account.namespace}/{account.name}" for account in sorted(absent))
            picture.access_notes.append(
                "these service accounts are not in the input, but count because someone could "
                f"create them: {names}"
            )

    def unguarded(self, cluster: str) -> list[UnguardedNamespace]:
        subjects: dict[str, set[Ref]] = defaultdict(set)
        shown = filter(None, map(self._holders.get, self._situation.shown_pools))
        for holdings in {part for holders in shown for part in (holders.shared, holders.own)}:
            for subject, names in holdings.unguarded.items():
                for name in names:
                    subjects[name].add(subject)
        hosts = self._situation.hosts
        return [
            UnguardedNamespace(
                cluster,
                name,
                [str(subject) for subject in sorted(subjects[name])],
                [f"{ref.kind} {ref.name}" for ref in hosts.beyond_baseline(name)],
                [f"{ref.kind} {ref.name}" for ref in hosts.without_pods(name)],
                was_read=name in hosts.namespaces,
            )
            for name in sorted(subjects)
        ]

    def _entries(self, pool: Pool, holders: Holders) -> dict[Ref, _Entry]:
        is_listed = self._situation.config.approvals(pool) is not None

        def described(holdings: Holdings) -> dict[Ref, _Entry]:
            found = holdings.by_subject.items()
            return {subject: self._entry(subject, held, is_listed) for subject, held in found}

        if holders.shared not in self._shared:
            self._shared[holders.shared] = described(holders.shared)
        entries = self._shared[holders.shared] | described(holders.own)
        for subject, nodes in self._nodes_inside[pool].items():
            if subject in entries:
                rank, _, holder = entries[subject]
                outside = holder.nodes_outside - len(nodes)
                entries[subject] = rank, subject, structs.replace(holder, nodes_outside=outside)
        return entries

    def _entry(self, subject: Ref, held: Held, is_listed: bool) -> _Entry:
        unapproved = self._unapproved.get((subject, held.facts, is_listed), ())
        standing: HolderStanding = "approved"
        if held.system:
            standing = "system"
        elif unapproved or not is_listed:
            standing = "unapproved"
        pods = list(self._situation.hosts.pods_of(subject)) if subject.namespace else []
        reasons = dict.fromkeys(approval.reason.strip() for approval in held.current)
        holder = Holder(
            cast(SubjectKind, subject.kind),
            subject.namespace,
            subject.name,
            standing,
            tuple(_held_route(route, chains) for route, chains in held.routes.items()),
            reason=" ".join(reasons) or None,
            expires=min((str(a.expires) for a in held.current if a.expires), default=None),
            unapproved=unapproved,
            expired_after=held.expired_after or None,
            reviewed=is_listed or held.system or bool(unapproved),
            nodes_outside=len({pod.node_name for pod in pods}),
            daemon_set=min((pod.workload.name for pod in pods if pod.daemon), default=""),
        )
        return HOLDER_STANDINGS.index(standing), subject, holder

    def _node_owners(self, pool: Pool) -> list[NodeOwner]:
        groups, by_workload = self._situation.groups, defaultdict(list)
        for node in groups.scheduler.members(groups.members[pool]):
            for pod in self._situation.hosts.owning(node.name):
                by_workload[pod.workload].append(pod.known_runtime.owns_node_by)
        return [
            NodeOwner(ref.kind, ref.namespace, ref.name, len(pods), sorted(set().union(*pods)))
            for ref, pods in sorted(by_workload.items())
        ]

    def _absent_in(self, holdings: Holdings) -> set[Ref]:
        if holdings not in self._absent:
            accounts = {subject for subject in holdings.others if subject.namespace}
            self._absent[holdings] = accounts - self._accounts if self._accounts else set()
        return self._absent[holdings]

    @cached_property
    def _accounts(self) -> set[Ref]:
        """Empty unless the input has the cluster's."""
        accounts = self._situation.inventory.of(ServiceAccount)
        is_stored = any(account.uid for account in accounts)
        return {rbac.account(a.namespace, a.name) for a in accounts} if is_stored else set()

    @cached_property
    def _unapproved(self) -> dict[Hashable, tuple[Route, ...]]:
        """By all that the answer rests on, since a pool that shares it was not asked."""
        situation, routes = self._situation, {}
        for found in (*situation.answers.occurrences, *situation.answers.unreported):
            if found.remedy.revoke:
                pool = situation.pools[found.violation.pool or ""]
                facts = self._holders[pool][found.ref].facts
                key: Hashable = found.ref, facts, situation.config.approvals(pool) is not None
                routes[key] = tuple(route for route in ROUTES if route in found.remedy.revoke)
        return routes

    @cached_property
    def _nodes_inside(self) -> dict[Pool, dict[Ref, set[str]]]:
        """For each account that holds a route, the nodes of each pool on which it has a pod."""
        hosts = self._situation.hosts
        found: dict[Pool, dict[Ref, set[str]]] = defaultdict(lambda: defaultdict(set))
        parts = {part for own in self._holders.values() for part in (own.shared, own.own)}
        for account in {subject for part in parts for subject in part.by_subject}:
            for pod in hosts.pods_of(account) if account.namespace else ():
                for pool in hosts.pools_of(pod.node_name):
                    found[pool][account].add(pod.node_name)
        return found


def _held_route(route: Route, chains: list[Chain]) -> HeldRoute:
    chain = shortest(chains)
    through = chain.step.first_bindings()
    others = sorted({other.step.first_bindings() for other in chains} - {through})
    also = tuple(others[:_MOST_BINDINGS])
    return HeldRoute(route, tuple(chain.sentences()), through, also, chain.by_node)


def add_chains(finding: Finding, judged: JudgedFinding, situation: Situation) -> None:
    """If the rule names routes to revoke, their chains are the finding's evidence."""
    holders, subject = situation.answers.holders, judged.key.ref
    if holders is None or not judged.occurrences[0].remedy.revoke:
        return
    chains: dict[Route, Chain] = {}
    for found in judged.occurrences:
        routes = holders[situation.pools[found.violation.pool or ""]][subject].routes
        chains = {
            r: shortest(own) for r, own in routes.items() if r in found.remedy.revoke
        } | chains
    finding.routes = [name for name in ROUTES if name in chains]
    finding.evidence = [_evidence(name, chains[name], subject) for name in finding.routes]
    files = list(_files(chains))
    finding.read_from = ReadFrom(
        manifests=sorted({file for file, stored in files if not stored}),
        dumps=sorted({file for file, stored in files if stored}),
        live=situation.inventory.live,
    )


def _files(chains: dict[Route, Chain]) -> Iterator[tuple[str, bool]]:
    """That of each first binding, and whether it is a dump."""
    for chain in chains.values():
        for permit in chain.step.grant.origin.permits:
            if (binding := permit.bound.binding) and binding.origin:
                yield binding.origin.file, binding.from_cluster


def _evidence(route: Route, chain: Chain, subject: Ref) -> Evidence:
    found = Evidence(route, "; ".join(chain.sentences()))
    for permit in chain.step.grant.origin.permits[:1]:
        if (binding := permit.bound.binding) and (origin := binding.origin):
            index = binding.subjects.index(subject) if subject in binding.subjects else 0
            found.file = origin.file
            found.line = origin.lines.get(f"subjects[{index}]", origin.line)
    return found

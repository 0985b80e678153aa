"""For each pool: who holds a route into it, and how they stand."""

from collections.abc import Iterator
from typing import cast

from auditor.inventory.kinds.rbac import ServiceAccount
from auditor.kube.rbac import SubjectKind
from auditor.kube.refs import Ref
from auditor.policy.config.approvals import Approvals
from auditor.policy.config.model import Pool
from auditor.policy.rules.routes import ROUTES, Route
from auditor.report.model import (
    HOLDER_STANDINGS,
    Evidence,
    Finding,
    HeldRoute,
    Holder,
    HolderStanding,
    ReadFrom,
)
from auditor.scan.access.grants import Grants
from auditor.scan.access.graph import Chain, Graph, Holders, RouteChains
from auditor.scan.access.standing import is_system
from auditor.scan.access.targets import Targets
from auditor.scan.access.ways import AskRoutes
from auditor.scan.findings.grouping import JudgedFinding
from auditor.scan.subjects.situation import Situation
from auditor.util.words import some


def review(situation: Situation, ask: AskRoutes) -> dict[Pool, Holders]:
    groups, config = situation.groups, situation.config
    targets = Targets(
        situation.inventory, config, situation.today, [r.pods for r in groups.replicas]
    )
    graph = Graph(Grants(situation.roles, config.admission, ask), targets, ask)
    found = {}
    for pool in config.pools:
        nodes = {node.name for node in groups.scheduler.members(groups.members[pool])}
        let_in = [
            replicas.pods
            for standing, about in situation.answers.standings.get(pool, ())
            if standing.let_in or standing.undecided
            for replicas in about
        ]
        found[pool] = graph.holders(targets.of_pool(pool, nodes, let_in))
    return found


def describe(situation: Situation) -> dict[Pool, tuple[list[Holder] | None, list[str]]]:
    """Each pool's holders, and what is missing or wrong in the RBAC behind them."""
    notes, answers = [doubt.message for doubt in situation.rbac_doubts], situation.answers
    if answers.holders is None or not answers.finished:
        return dict.fromkeys(situation.shown_pools, (None, notes))
    unapproved = {
        (found.violation.pool, found.ref)
        for found in (*answers.occurrences, *answers.unreported)
        if found.remedy.revoke
    }
    accounts = {
        (account.namespace, account.name) for account in situation.inventory.of(ServiceAccount)
    }
    known = any(account.uid for account in situation.inventory.of(ServiceAccount))

    def holders(pool: Pool, held: Holders) -> Iterator[Holder]:
        listed = situation.config.approvals(pool)
        approvals = Approvals(listed or (), situation.today)
        for subject in sorted(held):
            standing: HolderStanding = "approved"
            if is_system(subject, situation.config):
                standing = "system"
            elif listed is None or (pool.name, subject) in unapproved:
                standing = "unapproved"
            routes = [
                HeldRoute(name, _via(chains.chain), chains.chain[0].first_bindings())
                for name, chains in _in_order(held[subject])
            ]
            kind = cast(SubjectKind, subject.kind)
            holder = Holder(kind, subject.namespace, subject.name, standing, routes)
            if current := approvals.current(subject):
                holder.reason = " ".join(
                    dict.fromkeys(approval.reason.strip() for approval in current)
                )
                holder.expires = min((str(a.expires) for a in current if a.expires), default=None)
            yield holder

    described: dict[Pool, tuple[list[Holder] | None, list[str]]] = {}
    for pool in situation.shown_pools:
        own = sorted(
            holders(pool, answers.holders[pool]), key=lambda h: HOLDER_STANDINGS.index(h.standing)
        )
        absent = [
            holder.target
            for holder in own
            if known and holder.namespace and holder.standing != "system"
            if (holder.namespace, holder.name) not in accounts
        ]
        lacking = (
            f"the input lacks these accounts, which count since they can be made: {some(absent)}"
        )
        described[pool] = own, [*notes, lacking] if absent else notes
    return described


def add_chains(finding: Finding, judged: JudgedFinding, situation: Situation) -> None:
    """If the rule names routes to revoke, their chains are the finding's evidence."""
    holders, subject = situation.answers.holders, judged.key.ref
    if holders is None or not judged.occurrences[0].remedy.revoke:
        return
    chains: dict[Route, Chain] = {}
    for found in judged.occurrences:
        held = holders[situation.pools[found.violation.pool or ""]][subject]
        chains = {name: held[name].chain for name in ROUTES if name in found.remedy.revoke} | chains
    finding.routes = [name for name in ROUTES if name in chains]
    finding.evidence = [_evidence(name, chains[name], subject) for name in finding.routes]
    bindings = [g.bound.binding for c in chains.values() for g in c[0].grant.origin.permits]
    files = [(b.origin.file, b.from_cluster) for b in bindings if b and b.origin]
    finding.read_from = ReadFrom(
        manifests=sorted({file for file, stored in files if not stored}),
        dumps=sorted({file for file, stored in files if stored}),
        live=situation.inventory.live,
    )


def _evidence(route: Route, chain: Chain, subject: Ref) -> Evidence:
    found = Evidence(route, "; ".join(_via(chain)))
    for permit in chain[0].grant.origin.permits[:1]:
        if (binding := permit.bound.binding) and (origin := binding.origin):
            index = binding.subjects.index(subject) if subject in binding.subjects else 0
            found.file, found.line = (
                origin.file,
                origin.lines.get(f"subjects[{index}]", origin.line),
            )
    return found


def _in_order(routes: dict[Route, RouteChains]) -> Iterator[tuple[Route, RouteChains]]:
    return ((name, routes[name]) for name in ROUTES if name in routes)


def _via(chain: Chain) -> list[str]:
    return [sentence for step in chain for sentence in step.sentences()]

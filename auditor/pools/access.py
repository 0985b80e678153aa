"""For each pool: who holds a route into it, and how they stand."""

from collections.abc import Iterable, Iterator
from typing import cast

from auditor.access.doubts import doubts_about
from auditor.access.graph import Chain, Graph, Held, Holders
from auditor.access.holdings import Holdings
from auditor.access.standing import is_system
from auditor.access.targets import Targets
from auditor.access.ways import AskRoutes
from auditor.config.approvals import ACCESS_RULE, Approvals
from auditor.config.model import Pool
from auditor.findings.build import Built
from auditor.findings.results import Results
from auditor.kinds.rbac import ServiceAccount
from auditor.kube.rbac import SubjectKind
from auditor.kube.refs import Ref
from auditor.report.model import HOLDER_STANDINGS, Evidence, HeldRoute, Holder, HolderStanding
from auditor.rules.routes import ROUTES, Route
from auditor.subjects import Scan
from auditor.text.words import some


def review(scan: Scan, results: Results, ask: AskRoutes) -> dict[Pool, Holders]:
    groups = scan.groups
    alike = [pods for group in groups.pods for pods in group.alike]
    targets = Targets(scan.inventory, scan.config, scan.today, alike)
    graph = Graph(Holdings(scan.roles, scan.config.admission, ask), targets, ask)
    found = {}
    for pool in scan.config.pools:
        nodes = {node.name for node in groups.scheduler.members(groups.members[pool])}
        standings = results.standings[pool]
        let_in = [pods for s, about in standings if s.let_in or s.undecided for pods in about]
        found[pool] = graph.holders(targets.of_pool(pool, nodes, let_in))
    return found


def describe(scan: Scan, results: Results) -> dict[Pool, tuple[list[Holder] | None, list[str]]]:
    """Each pool's holders, and what is missing or wrong in the RBAC behind them."""
    notes = [each.message for each in doubts_about(scan.roles)]
    if scan.holders is None or not results.finished:
        return dict.fromkeys(scan.shown_pools, (None, notes))
    found = (*results.occurrences, *results.unreported)
    unapproved = {(each.violation.pool, each.ref) for each in found if each.rule == ACCESS_RULE}
    accounts = {(each.namespace, each.name) for each in scan.inventory.of(ServiceAccount)}
    known = any(each.uid for each in scan.inventory.of(ServiceAccount))

    def holders(pool: Pool, held: Holders) -> Iterator[Holder]:
        listed = scan.config.approvals(pool)
        approvals = Approvals(listed or (), scan.today)
        for subject in sorted(held):
            standing: HolderStanding = "approved"
            if is_system(subject, scan.config):
                standing = "system"
            elif listed is None or (pool.name, subject) in unapproved:
                standing = "unapproved"
            routes = [HeldRoute(name, _via(each.chain)) for name, each in _in_order(held[subject])]
            kind = cast(SubjectKind, subject.kind)
            holder = Holder(kind, subject.namespace, subject.name, standing, routes)
            if current := approvals.current(subject):
                holder.reason = " ".join(dict.fromkeys(each.reason.strip() for each in current))
                holder.expires = min((str(a.expires) for a in current if a.expires), default=None)
            yield holder

    described: dict[Pool, tuple[list[Holder] | None, list[str]]] = {}
    for pool in scan.shown_pools:
        own = sorted(
            holders(pool, scan.holders[pool]), key=lambda h: HOLDER_STANDINGS.index(h.standing)
        )
        absent = [
            each.target
            for each in own
            if known and each.namespace and each.standing != "system"
            if (each.namespace, each.name) not in accounts
        ]
        lacking = (
            f"the input lacks these accounts, which count since they can be made: {some(absent)}"
        )
        described[pool] = own, [*notes, *[lacking] * bool(absent)]
    return described


def add_chains(built: Iterable[Built], scan: Scan) -> None:
    """The rule names the routes of a finding, and their chains are its evidence."""
    pools = {pool.name: pool for pool in scan.config.pools}
    for finding, occurrences in built:
        if finding.rule != ACCESS_RULE or scan.holders is None:
            continue
        chains: dict[Route, Chain] = {}
        for each in occurrences:
            held = scan.holders[pools[each.violation.pool or ""]][each.ref]
            own = {name: held[name].chain for name in ROUTES if name in each.remedy.revoke}
            chains = own | chains
        finding.routes = [name for name in ROUTES if name in chains]
        subject = occurrences[0].ref
        finding.evidence = [_evidence(name, chains[name], subject) for name in finding.routes]
        if finding.read_from:
            bindings = [
                g.bound.binding for c in chains.values() for g in c[0].holding.origin.grants
            ]
            files = [(b.origin.file, b.from_cluster) for b in bindings if b and b.origin]
            finding.read_from.dumps = sorted({file for file, stored in files if stored})
            finding.read_from.manifests = sorted({file for file, stored in files if not stored})


def _evidence(route: Route, chain: Chain, subject: Ref) -> Evidence:
    found = Evidence(route, "; ".join(_via(chain)))
    for grant in chain[0].holding.origin.grants[:1]:
        if (binding := grant.bound.binding) and (origin := binding.origin):
            index = binding.subjects.index(subject) if subject in binding.subjects else 0
            found.file, found.line = (
                origin.file,
                origin.lines.get(f"subjects[{index}]", origin.line),
            )
    return found


def _in_order(routes: dict[Route, Held]) -> Iterator[tuple[Route, Held]]:
    return ((name, routes[name]) for name in ROUTES if name in routes)


def _via(chain: Chain) -> list[str]:
    return [sentence for step in chain for sentence in step.sentences()]

"""For each pool: who holds a route into it."""

from collections.abc import Iterator

from msgspec import structs

from auditor.policy.config.model import Pool
from auditor.scan.access.entrances import Entrances
from auditor.scan.access.grants import Grants
from auditor.scan.access.graph import Graph
from auditor.scan.access.holders import Holders, alike_pools, with_approvals
from auditor.scan.access.reach import Reach
from auditor.scan.access.targets import AccessTarget, Targets
from auditor.scan.access.ways import AskRoutes, RouteInput, Ways
from auditor.scan.subjects.situation import Situation

_CONNECT_NEEDS_CREATE_SINCE = 35


def review(situation: Situation, ask_routes: AskRoutes) -> dict[Pool, Holders]:
    inventory, groups, config = situation.inventory, situation.groups, situation.config
    needs_create = inventory.least_minor_version >= _CONNECT_NEEDS_CREATE_SINCE

    def ask(question: RouteInput) -> Ways:
        return ask_routes(structs.replace(question, connect_needs_create=needs_create))

    def targets_of(pool: Pool) -> Iterator[AccessTarget]:
        nodes = {node.name for node in groups.scheduler.members(groups.members[pool])}
        let_in = [
            replicas.pods
            for standing, about in situation.answers.standings.get(pool, ())
            if standing.let_in or standing.undecided
            for replicas in about
        ]
        return targets.of_pool(pool, nodes, let_in)

    targets = Targets(inventory, config, situation.today, [r.pods for r in groups.replicas])
    reach = Reach(Grants(situation.roles, config.admission, ask), ask)
    graph = Graph(reach, Entrances(reach, targets, situation.hosts))
    found: dict[Pool, Holders] = {}
    for pools in alike_pools(config):
        family = next((place for place, pool in enumerate(pools) if pool.for_each), None)
        leading = graph.holders(list(map(targets_of, pools)), family)
        found.update(
            with_approvals(dict(zip(pools, leading, strict=True)), config, situation.today)
        )
    return found

"""A pod that a confining pool authorizes, with the kinds of node that it could use."""

from collections.abc import Iterator
from functools import cache

from auditor.config.model import Pool
from auditor.inputs.facts import Facts, NodeFacts, PodFacts, PoolFacts
from auditor.inventory.scheduling import NodeSet
from auditor.subjects._base import Ask, Scan, Subject


class Input(Facts, frozen=True):
    pod: PodFacts
    node: NodeFacts | None  # where it runs
    reachable: tuple[NodeFacts, ...]
    pools: tuple[PoolFacts, ...]  # all that authorize it


def _questions(scan: Scan) -> Iterator[Ask]:
    groups = scan.groups
    confining = [pool for pool in scan.config.pools if pool.confine]

    @cache
    def reachable(pools: tuple[Pool, ...], allowed: NodeSet) -> tuple[NodeFacts, ...]:
        view, found = scan.views.of(pools), (g for g in groups.nodes if g.nodes & allowed)
        return tuple(dict.fromkeys(view.node_labels(group.traits) for group in found))

    for group in groups.pods if groups.nodes else ():
        example = group.alike[0][0]
        if not any(pool.authorizes(example) for pool in confining):
            continue
        pools = tuple(pool for pool in scan.config.pools if pool.authorizes(example))
        view = scan.views.of(pools)
        pod = view.pod(group.traits)
        here = view.node_labels(group.traits.node) if group.traits.node else None
        for alike in group.alike:
            for allowed, pods in groups.reach(alike):
                yield Ask(Input(pod, here, reachable(pools, allowed), view.pools), [pods])


SUBJECT = Subject(
    needs="nodes, and pods authorized for a pool with confine",
    questions=_questions,
    part="workloads",
)

"""A pod that a confining pool authorizes, with the kinds of node that it could use."""

from collections.abc import Iterator
from functools import cache

from auditor.config.model import Pool
from auditor.inputs.facts import Facts, NodeFacts, PodFacts, PoolFacts
from auditor.inventory.coverage import Note, named
from auditor.inventory.scheduling import NodeSet
from auditor.subjects._base import Ask, Scan, Subject


class Input(Facts, frozen=True):
    pod: PodFacts
    node: NodeFacts | None  # where it runs
    reachable: tuple[NodeFacts, ...]
    pools: tuple[PoolFacts, ...]  # all that authorize it


def _questions(scan: Scan) -> Iterator[Ask]:
    groups = scan.groups
    real = [pool for pool in scan.config.pools if not pool.for_each]
    confining = [pool for pool in real if pool.confine]

    @cache
    def reachable(pools: tuple[Pool, ...], allowed: NodeSet) -> tuple[NodeFacts, ...]:
        view, found = scan.views.of(pools), (g for g in groups.nodes if g.nodes & allowed)
        return tuple(dict.fromkeys(view.node_labels(group.traits) for group in found))

    for group in groups.pods if groups.nodes else ():
        example = group.alike[0][0]
        if example.bare or not any(pool.authorizes(example) for pool in confining):
            continue
        pools = tuple(pool for pool in real if pool.authorizes(example))
        view = scan.views.of(pools)
        pod = view.pod(group.traits)
        here = view.node_labels(group.traits.node) if group.traits.node else None
        for alike in group.alike:
            for allowed, pods in groups.reach(alike):
                yield Ask(Input(pod, here, reachable(pools, allowed), view.pools), [pods])


def _without_nodes(scan: Scan, family: Pool) -> Iterator[Note]:
    """A name that only looks like a tenant's is confined too, to nodes that may never come."""
    real = {pool.name for pool in scan.config.members_of(family) if scan.groups.members[pool]}
    pods = [
        pod
        for group in scan.groups.pods
        for pod, *_ in group.alike
        if not (pod.terminated or pod.daemon or pod.static or pod.bare)
        for member in map(family.member, family.values_of(pod))
        if member.name not in real and member.authorizes(pod)
        if not scan.exemptions.match(["pod-not-confined"], family.name, pod)
    ]
    if pods:
        message = (
            f"{family.name} confines {named(pods)} to a tenant that has no nodes. With admission "
            "--mutate, their next pods could not be scheduled: exempt them from pod-not-confined, "
            "or leave the value out in the family's nodeSelector"
        )
        yield Note("tenant-without-nodes", message)


def _doubts(scan: Scan) -> Iterator[Note]:
    for pool in scan.config.declared if scan.groups.nodes else ():
        if pool.for_each and pool.confine and scan.config.enabled("pod-not-confined"):
            yield from _without_nodes(scan, pool)
    bare = [a[0] for group in scan.groups.pods if group.traits.bare for a in group.alike]
    for pool in (pool for pool in scan.config.pools if pool.confine and scan.groups.nodes):
        if pods := [pod for pod in bare if pool.admits_namespace(pod) and pool.admits_account(pod)]:
            message = (
                f"{named(pods)} may have to stay in pool {pool.name}, and only the pods would show "
                "whether they do. Scan the cluster or the rendered workloads"
            )
            rules = ("pod-not-confined",)
            yield Note("confinement-unknown", message, "info", "", "workloads", (pool.name,), rules)


SUBJECT = Subject(
    needs="nodes, and pods authorized for a pool with confine",
    questions=_questions,
    part="workloads",
    doubts=_doubts,
)

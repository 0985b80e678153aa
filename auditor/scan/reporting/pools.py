"""A pool as a report shows it."""

from collections.abc import Iterable, Mapping

from auditor.kube.refs import Ref
from auditor.kube.selectors import describe
from auditor.policy.config.model import Pool
from auditor.report.model import PoolNode, PoolPicture, PoolWorkload, WorkloadStanding
from auditor.scan.findings.grouping import FindingKey
from auditor.scan.judgement import Judgement
from auditor.scan.pools.traffic import Presence

# One untainted node lets in nearly every workload, and a list of them all would say no more.
LISTED_BY_UNTAINTED_NODE = 100
_STANDINGS = ("unauthorized", "exempt", "authorized")


def picture(
    judgement: Judgement, pool: Pool, cluster: str, ids: Mapping[FindingKey, str]
) -> PoolPicture:
    traffic, verdict, groups = (
        judgement.traffic[pool],
        judgement.verdicts[pool.name],
        judgement.groups,
    )
    entering = _listed(
        ((ref, standing), presence)
        for (ref, standing), presence in traffic.entering.items()
        if traffic.inside.keys().isdisjoint([(ref, standing), (ref, "unauthorized")])
    )
    by_untainted_node = [workload for workload in entering if workload.route == "untainted"]
    nodes = [
        PoolNode(
            node.name,
            node.name not in traffic.untainted if judgement.answers.finished else None,
            traffic.intruders.get(node.name, 0),
        )
        for node in groups.scheduler.members(groups.members[pool])
    ]
    return PoolPicture(
        cluster=cluster,
        name=pool.name,
        family=pool.name if pool.for_each else pool.family or None,
        selects=describe(pool.selects),
        taints=[str(taint) for taint in pool.taints],
        audience=pool.audience(),
        nodes=nodes,
        inside=_listed(traffic.inside.items()),
        could_enter=[workload for workload in entering if workload.route != "untainted"]
        + by_untainted_node[:LISTED_BY_UNTAINTED_NODE],
        more_could_enter=len(by_untainted_node[LISTED_BY_UNTAINTED_NODE:]),
        could_leave=_listed(((ref, "authorized"), Presence()) for ref in traffic.leaving),
        verdict=verdict.verdict,
        reasons=list(verdict.reasons),
        findings=[ids[key] for key in verdict.findings],
        enforcement=judgement.enforcement(pool),
        unlabelled=[
            PoolNode(node.name, True, traffic.intruders.get(node.name, 0))
            for node in groups.scheduler.members(groups.unlabelled.get(pool.name, 0))
        ],
        claims=dict(verdict.claims),
    )


def _listed(present: Iterable[tuple[tuple[Ref, WorkloadStanding], Presence]]) -> list[PoolWorkload]:
    def order(pair: tuple[tuple[Ref, WorkloadStanding], Presence]) -> tuple[object, ...]:
        ref, standing = pair[0]
        return _STANDINGS.index(standing), ref.namespace, ref.name, ref.kind, ref.group

    return [
        PoolWorkload(ref.kind, ref.namespace, ref.name, standing, route, pods)
        for (ref, standing), (route, pods) in sorted(present, key=order)
    ]

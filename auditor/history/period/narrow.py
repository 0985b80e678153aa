"""A period for some pools, which can be handed to their tenant."""

import re
from collections.abc import Sequence

from auditor.history.model import Period
from auditor.history.period.scans import Scans
from auditor.policy.rules.names import ENFORCEMENT_RULE, POD_RULE
from auditor.util.errors import InputError
from auditor.util.words import suggest


def narrow(period: Period, fleet: Sequence[Scans], wanted: Sequence[str]) -> None:
    known = {
        (p.name, p.family)
        for scans in fleet
        for sample in scans.samples
        for p in sample.record.pools
    }
    known |= {(pool.name, pool.family) for pool in period.pools}
    names = sorted({name for pair in known for name in pair if name})
    for name in (given for given in wanted if given not in names):
        raise InputError(f"--pool {name}: unknown. {suggest(name, names)}")
    kept = {name for name, family in known if name in wanted or family in wanted}
    concern = kept | {family for name, family in known if family and name in kept}
    period.only, period.unused_exceptions = list(wanted), []
    nodes = {(p.cluster, node, p.name in kept) for p in period.pools for node in p.nodes}
    period.pools = [pool for pool in period.pools if pool.name in kept]
    period.episodes = [
        e
        for e in period.episodes
        if e.pool in concern or kept & e.verdicts.keys() or e.rule == ENFORCEMENT_RULE
    ]
    reasons = {episode.reason for episode in period.episodes}
    period.exemptions = [entry for entry in period.exemptions if entry.reason.strip() in reasons]
    period.inventory = period.inventory and [stay for stay in period.inventory if stay.pool in kept]
    period.changes = [
        change for change in period.changes if change.pool is None or change.pool in concern
    ]
    for episode in period.episodes:
        episode.verdicts = {
            pool: verdict for pool, verdict in episode.verdicts.items() if pool in kept
        }
    for scans in fleet:
        for pool in {pool for sample in scans.samples for pool in sample.record.pools}:
            nodes.update((scans.cluster, node, pool.name in kept) for node in pool.nodes)
    _leave_out_other_nodes(period, nodes, kept)


def _leave_out_other_nodes(
    period: Period, nodes: set[tuple[str, str, bool]], kept: set[str]
) -> None:
    """A workload that tolerates two tenants may run on the other's node."""
    own = {(cluster, node) for cluster, node, is_kept in nodes if is_kept}
    others = {(cluster, node) for cluster, node, is_kept in nodes if not is_kept}
    for episode in period.episodes:
        is_inside = episode.rule == POD_RULE and episode.pool in kept
        for visit in () if is_inside or episode.kind == "Node" else episode.objects:
            visit.node = visit.node if (episode.cluster, visit.node) in own else None
    for gap in period.gaps:  # its cause is free text
        words = {(gap.cluster, word.rstrip(".")) for word in re.findall(r"[-\w.]+", gap.reason)}
        if (words & others) - own:
            gap.reason = "its cause concerns a node of another pool, and is in the whole report"

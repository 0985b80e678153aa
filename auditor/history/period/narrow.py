"""A period for some pools, which can be handed to their tenant."""

import re
from collections.abc import Sequence

from auditor.history.model import Period
from auditor.history.period.scans import Scans
from auditor.policy.rules.names import POD_RULE
from auditor.util.errors import InputError
from auditor.util.words import suggest


def narrow(period: Period, fleet: Sequence[Scans], wanted: Sequence[str]) -> None:
    known = {
        (p.name, p.family)
        for scans in fleet
        for sample in scans.samples
        for p in sample.record.pools
    }
    names = sorted({name for pair in known for name in pair if name})
    for name in (given for given in wanted if given not in names):
        raise InputError(f"--pool {name}: unknown. {suggest(name, names)}")
    kept = {name for name, family in known if name in wanted or family in wanted}
    concern = kept | {family for name, family in known if family and name in kept}
    period.only = list(wanted)
    period.pools = [pool for pool in period.pools if pool.name in kept]
    period.episodes = [e for e in period.episodes if e.pool in concern or kept & e.verdicts.keys()]
    period.changes = [
        change for change in period.changes if change.pool is None or change.pool in concern
    ]
    for episode in period.episodes:
        episode.verdicts = {
            pool: verdict for pool, verdict in episode.verdicts.items() if pool in kept
        }
    _leave_out_other_nodes(period, fleet, kept)


def _leave_out_other_nodes(period: Period, fleet: Sequence[Scans], kept: set[str]) -> None:
    """A workload that tolerates two tenants may run on the other's node."""
    own: set[tuple[str, str | None]] = set()
    others: set[tuple[str, str | None]] = set()
    for scans in fleet:
        for pool in {pool for sample in scans.samples for pool in sample.record.pools}:
            (own if pool.name in kept else others).update((scans.cluster, n) for n in pool.nodes)
    for episode in period.episodes:
        is_inside = episode.rule == POD_RULE and episode.pool in kept
        for visit in () if is_inside or episode.kind == "Node" else episode.objects:
            visit.node = visit.node if (episode.cluster, visit.node) in own else None
    for gap in period.gaps:  # its cause is free text
        words = {(gap.cluster, word.rstrip(".")) for word in re.findall(r"[-\w.]+", gap.reason)}
        if (words & others) - own:
            gap.reason = "its cause concerns a node of another pool, and is in the whole report"

"""Drafting a config from what a cluster does today."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import reduce
from operator import or_

from auditor.advise.audit import Options
from auditor.advise.drafting import lines
from auditor.advise.drafting.agents import draft_exemptions
from auditor.advise.drafting.approvals import draft_approvals
from auditor.advise.drafting.controllers import controller_hints
from auditor.advise.drafting.entries import DraftedApproval
from auditor.advise.drafting.grants import audience_of, plain_pool
from auditor.advise.drafting.hosts import Hosts
from auditor.advise.drafting.naming import Names
from auditor.advise.drafting.reservations import find_reservations
from auditor.advise.drafting.suggestions import Confinement, KeptOff
from auditor.advise.drafting.tenants import fold
from auditor.advise.drafting.unguarded import find_unguarded
from auditor.advise.drafting.workloads import Workloads
from auditor.inventory.inventory import Inventory
from auditor.inventory.scheduling import Scheduler
from auditor.policy.config.load import parse_config
from auditor.policy.config.model import Config
from auditor.scan.hazards import pinning_for
from auditor.scan.inputs.injection import with_injections
from auditor.scan.judge import Judge

_INTRO = (
    "Drafted by `taint-auditor init`. It allows whatever runs in each pool today, including any "
    "intruder. Check each line marked REVIEW, and then delete `draft: true`. Until then, no pool "
    "can be better than unknown."
)


def draft_config(
    inventory: Inventory, now: datetime, options: Options, *, access: bool = False
) -> str:
    as_read, inventory = inventory, with_injections(inventory, Config())
    hosts, workloads, naming = Hosts(inventory), Workloads(inventory), Names()
    unguarded = find_unguarded(inventory, hosts, workloads)
    found, remarks = find_reservations(hosts, {*unguarded.open, *unguarded.transient})
    if not hosts.all:
        remarks.append("The input has no nodes or node templates, so no pool could be found.")
    elif not found and not remarks:
        remarks.append("No taint reserves a node for anyone, so there is no pool.")

    families, rest = fold(
        [audience_of(reservation, workloads) for reservation in found], hosts, workloads, naming
    )
    plain = [plain_pool(naming.pool(audience.found), audience, workloads) for audience in rest]
    pools = sorted([*families, *plain], key=lambda drafted: drafted.pool.name)
    body = [*lines.pools(pools, {}), *lines.taints(unguarded)]

    with Judge(parse_config("\n".join(body).encode()), options) as judge:
        exemptions, left_out = draft_exemptions(judge, inventory, hosts, workloads, now.date())
    hints = list(controller_hints(exemptions, workloads))
    confinement = Confinement(workloads, inventory.nodes)
    kept_off, scheduler = KeptOff(workloads, inventory.nodes), Scheduler(inventory.nodes)
    in_pools = reduce(or_, (scheduler.selected(drafted.pool.selects) for drafted in pools), 0)
    pinning = pinning_for(in_pools.bit_count(), inventory)

    def written(approvals: Mapping[str, Sequence[DraftedApproval]]) -> str:
        found = [
            *lines.comments([_INTRO]),
            "version: 1",
            "draft: true",
            "",
            *lines.comments([*remarks, *left_out, *_gaps(inventory)]),
            *lines.pools(pools, approvals, confinement, kept_off),
            *lines.taints(unguarded),
            *lines.exemptions(exemptions),
            *lines.admission(hints, pinning),
        ]
        return "\n".join(found) + "\n"

    if not access:
        return written({})
    approvals, doubts = draft_approvals(as_read, parse_config(written({}).encode()), now, options)
    remarks += doubts
    return written(approvals)


def _gaps(inventory: Inventory) -> Iterator[str]:
    for template in inventory.node_templates:
        if template.unknown:
            yield f"REVIEW: {template.ref} may make a pool that is missing: {template.unknown}"
    for note in inventory.notes:
        if note.level != "info":
            yield f"REVIEW: the input is partial: {note.message}"

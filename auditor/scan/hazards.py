"""What would make enforcement harm this cluster, apart from the workloads that it would refuse."""

from collections.abc import Iterator
from functools import reduce
from operator import or_

from auditor.inventory.coverage import Note
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds import admission
from auditor.inventory.kinds.admission import AdmissionObject
from auditor.report.model import HAZARD_NOTE
from auditor.scan.subjects.situation import Situation

# Under `pinning: pool`, the server runs a policy once for each of these nodes, for every new pod.
MOST_JOINED_NODES = 100


def pinning_for(nodes: int, inventory: Inventory) -> str:
    """The mode that suits a cluster whose pools have this many nodes."""
    if nodes <= MOST_JOINED_NODES:
        return "pool"
    return "marked" if _can_mutate(inventory) else "cluster"


def hazards(situation: Situation) -> Iterator[Note]:
    config, inventory = situation.config, situation.inventory
    guarded = [pool for pool in config.declared if pool.admission != "off"]
    nodes = reduce(or_, map(situation.groups.nodes_of, guarded), 0).bit_count()
    better = pinning_for(nodes, inventory)
    if config.admission.pinning == "pool" and better != "pool":
        yield Note(
            HAZARD_NOTE,
            f"with {nodes:,} nodes in the pools, pinning: pool would slow the creation of every "
            f"pod. Set admission.pinning to {better}",
        )
    if config.admission.pinning == "marked" and inventory.live and not _can_mutate(inventory):
        is_hidden = any(kind.listing in inventory.forbidden for kind in admission.MUTATING)
        lack = "the scan may not list" if is_hidden else "this API server lacks"
        yield Note(
            HAZARD_NOTE,
            f"pinning: marked needs mutating admission policies, which {lack}. Without them it "
            f"refuses nodeName on every node. Provide them, or set admission.pinning to {better}",
        )


def _can_mutate(inventory: Inventory) -> bool:
    stored = (found for found in inventory.of(AdmissionObject) if found.from_cluster)
    kinds = {kind.name for kind in admission.MUTATING}
    return inventory.has_listed(admission.MUTATING) or any(found.kind in kinds for found in stored)

"""Discovering pools: which nodes are set apart by which taints."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from auditor.advise.drafting.hosts import Host, Hosts
from auditor.advise.drafting.labels import best_label
from auditor.kube import names
from auditor.kube.selectors import Requirement
from auditor.kube.taints import Taint
from auditor.util.words import count, some


@dataclass(frozen=True, eq=False)
class Reservation:
    taints: tuple[Taint, ...]
    tainted: frozenset[Host]
    label: Requirement
    selected: frozenset[Host]

    @property
    def control_plane(self) -> bool:
        by_key = any(taint.key in names.CONTROL_PLANE_LABELS for taint in self.taints)
        return by_key or all(host.control_plane for host in self.tainted)

    @property
    def may_be_empty(self) -> bool:
        """A template's group may scale to zero, unless it is a running control plane."""
        templates = [host.template for host in self.selected]
        return all(templates) if self.control_plane else any(templates)

    def doubts(self) -> Iterator[str]:
        if bare := self.selected - self.tainted:
            yield (
                f"REVIEW: {len(bare)} of {len(self.selected)} nodes with this label lack the "
                f"taint: {listed(bare)}"
            )
        if strays := self.tainted - self.selected:
            yield f"REVIEW: these have {self.taints[0]} but not the label: {listed(strays)}"
        if self.label.key in names.MACHINE_LABELS:
            yield (
                "REVIEW: no label says what these nodes are for. Give them one, and select by it."
            )


def find_reservations(
    hosts: Hosts, ignored: Collection[Taint]
) -> tuple[list[Reservation], list[str]]:
    """Taints on the same nodes make one. Also gives a remark on each that no label selects."""
    together: dict[frozenset[Host], list[Taint]] = defaultdict(list)
    for taint in sorted(carrier for carrier in hosts.carriers if carrier not in ignored):
        together[frozenset(hosts.carriers[taint])].append(taint)
    found, remarks = [], []
    for tainted, taints in together.items():
        if label := best_label(hosts, list(tainted), taints):
            selected = frozenset(hosts.with_label(label.key, *label.values))
            found.append(Reservation(tuple(taints), tainted, label, selected))
        else:
            remarks.append(
                f"REVIEW: no label selects the nodes with {taints[0]} ({listed(tainted)}). "
                "Label them, and run init again."
            )
    return found, remarks


def listed(hosts: Iterable[Host]) -> str:
    return some(sorted(host.name for host in hosts), 10)


def size_of(hosts: Collection[Host]) -> str:
    templates = [host for host in hosts if host.template]
    nodes = count(len(hosts) - len(templates), "node")
    return f"{nodes}, and those made from {listed(templates)}" if templates else nodes

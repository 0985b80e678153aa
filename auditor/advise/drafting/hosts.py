"""Nodes and node templates alike, since a pool can be told from either."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.kube import names, selectors
from auditor.kube.taints import Taint


@dataclass(frozen=True, eq=False)
class Host:
    """A node, or a template of nodes. It keeps only the taints that could guard a pool."""

    name: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    control_plane: bool
    template: bool = False

    @property
    def weight(self) -> int:
        """A template shows only some of its nodes' labels, so it counts for less than a node."""
        return 1 if self.template else 10


class Hosts:
    def __init__(self, inventory: Inventory) -> None:
        known = (template for template in inventory.node_templates if not template.unknown)
        self.all = [*map(_of_node, inventory.nodes), *map(_of_template, known)]
        self.weight = weight_of(self.all)
        self.carriers: dict[Taint, list[Host]] = defaultdict(list)
        self.labelled: dict[str, dict[str, list[Host]]] = defaultdict(lambda: defaultdict(list))
        self.label_weights: dict[tuple[str, str], int] = defaultdict(int)
        for host in self.all:
            for taint in host.taints:
                self.carriers[taint].append(host)
            for key, value in host.labels.items():
                self.labelled[key][value].append(host)
                self.label_weights[key, value] += host.weight

    def with_label(self, key: str, *values: str) -> list[Host]:
        return [host for value in values for host in self.labelled[key].get(value, ())]


def weight_of(hosts: Iterable[Host]) -> int:
    return sum(host.weight for host in hosts)


def guarding(taints: Iterable[Taint]) -> tuple[Taint, ...]:
    """Those that a config accepts for a pool."""
    usable = (taint for taint in taints if taint.hard and taint.lasting and not taint.problem())
    return tuple({(t.key, t.effect): Taint(t.key, t.value, t.effect) for t in usable}.values())


def _of_node(node: Node) -> Host:
    return Host(node.name, node.labels, guarding(node.taints), node.control_plane)


def _of_template(template: NodeTemplate) -> Host:
    group = f" ({template.group})" if template.group != template.ref.name else ""
    labels = selectors.split(template.choices)[0] | template.labels
    control_plane = template.control_plane or any(k in labels for k in names.CONTROL_PLANE_LABELS)
    return Host(f"{template.ref}{group}", labels, guarding(template.taints), control_plane, True)

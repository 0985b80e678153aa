"""A cluster's objects, as of the last change that was applied."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeVar

from auditor.inventory.kinds.kind import Listing, Record
from auditor.inventory.kinds.node import Node
from auditor.inventory.sources.cluster.listing import NODES, Served
from auditor.inventory.sources.watch.stream import Change

R = TypeVar("R", bound=Record)


class Mirror:
    def __init__(self) -> None:
        self.served: dict[Listing, Served] = {}
        self.nodes: dict[str, Node] = {}  # by name
        self._objects: dict[Listing, dict[str, tuple[Record, ...]]] = defaultdict(dict)

    def replace(self, listing: Listing, served: Served, records: Iterable[Record]) -> None:
        objects: dict[str, tuple[Record, ...]] = {}
        for record in records:
            objects[record.key] = (*objects.get(record.key, ()), record)
        self.served[listing], self._objects[listing] = served, objects
        if listing == NODES:
            self.nodes = {node.name: node for node in self.of(Node, [NODES])}

    def before(self, change: Change) -> tuple[Record, ...]:
        return self._objects[change.listing].get(change.key, ())

    def apply(self, change: Change) -> None:
        objects = self._objects[change.listing]
        for record in self.before(change):
            if isinstance(record, Node):
                self.nodes.pop(record.name, None)
        if change.records:
            objects[change.key] = change.records
        else:
            objects.pop(change.key, None)
        self.nodes |= {node.name: node for node in change.records if isinstance(node, Node)}

    def of(self, record_type: type[R], listings: Iterable[Listing]) -> Iterator[R]:
        objects = chain.from_iterable(self._objects[listing].values() for listing in listings)
        return (r for r in chain.from_iterable(objects) if isinstance(r, record_type))

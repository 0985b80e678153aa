"""The inventory, and how sources fill it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct, structs

from auditor.inventory.coverage import Note
from auditor.inventory.owners import GO_BETWEENS, top_controller
from auditor.kinds.node import Node
from auditor.kinds.node_template import NodeTemplate
from auditor.kinds.pod import Pod
from auditor.kube.refs import Ref

Progress = Callable[[str], None]


def silent(_: str) -> None:
    """Progress that nobody watches."""


class Entry(Struct, gc=False):
    """A record as a source delivers it, with what tells its copies apart."""

    record: Pod | Node
    uid: str = ""
    version: str = ""
    idle: bool = False  # an old ReplicaSet or a finished Job, which makes no more pods

    @property
    def stored(self) -> bool:
        """Whether it comes from a cluster, and is not a manifest."""
        return bool(self.uid) or (isinstance(self.record, Pod) and self.record.stored)


@dataclass
class Inventory:
    live: bool = False
    nodes: list[Node] = field(default_factory=list)
    pods: list[Pod] = field(default_factory=list)  # pod templates too
    node_templates: list[NodeTemplate] = field(default_factory=list)
    admission: list[dict[str, Any]] | None = None  # the installed mirror, where it could be read
    sources: list[str] = field(default_factory=list)
    files_read: int = 0
    skipped: dict[str, str] = field(default_factory=dict)  # file: reason
    notes: list[Note] = field(default_factory=list)

    def fill(self, entries: list[Entry]) -> None:
        """Keep each object once, and tie each pod to its workload."""
        owners: dict[Ref, Ref | None] = {}
        for entry in _distinct(entries):
            record = entry.record
            if isinstance(record, Node):
                self.nodes.append(record)
                continue
            if record.kind in GO_BETWEENS:
                owners[record.workload] = record.owner
            if not entry.idle:
                self.pods.append(record)
        self.nodes.sort(key=lambda node: node.name)
        found: dict[tuple[Ref, int], Ref] = {}
        for pod in self.pods:
            if pod.workload.kind in GO_BETWEENS:
                key = pod.workload, id(pod.labels)
                pod.workload = found.get(key) or found.setdefault(key, top_controller(pod, owners))

    def unknown_nodes(self) -> list[str]:
        """Nodes that running pods name and the inventory lacks."""
        named = {pod.node_name for pod in self.pods if pod.state == "running"}
        return sorted(named - {node.name for node in self.nodes})


def _distinct(entries: list[Entry]) -> list[Entry]:
    """Of the copies of a stored object, the newest. Copies edited by hand all count."""
    stored: dict[tuple[str, str], Entry] = {}
    others = []
    for entry in entries:
        key = entry.uid, entry.record.name
        if not entry.uid:
            others.append(entry)
        elif (seen := stored.setdefault(key, entry)) is entry:
            continue
        elif entry.version == seen.version or not (entry.version and seen.version):
            same = {"origin": seen.record.origin, "as_read": seen.record.as_read}
            if structs.replace(entry.record, **same) != seen.record:
                others.append(entry)
        elif entry.version.zfill(20) > seen.version.zfill(20):
            stored[key] = entry
    return [*stored.values(), *others]

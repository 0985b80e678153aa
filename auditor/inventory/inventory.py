"""The inventory, and how sources fill it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Any, TypeVar

from msgspec import structs

from auditor.inventory.coverage import Note
from auditor.inventory.owners import GO_BETWEENS, top_controller
from auditor.kinds.kind import Kinds, Listing, Record
from auditor.kinds.node import Node
from auditor.kinds.node_template import NodeTemplate
from auditor.kinds.pod import Pod
from auditor.kube.refs import Ref

Progress = Callable[[str], None]
R = TypeVar("R", bound=Record)

_IDENTITY = ("kind", "namespace", "name")
_BLANKED_UID = re.compile(r"(?i)redact|hidden|mask|remov|[*<\[]|^[x0-]+$|^(uid|none|null)$")


def silent(_: str) -> None:
    """Progress that nobody watches."""


@dataclass(frozen=True)
class Server:
    """What an API server says of itself and of who is asking. '' where it would not say."""

    url: str = ""
    version: str = ""
    user: str = ""


@dataclass
class Inventory:
    live: bool = False
    server: Server = Server()
    nodes: list[Node] = field(default_factory=list)
    pods: list[Pod] = field(default_factory=list)  # pod templates too
    node_templates: list[NodeTemplate] = field(default_factory=list)
    others: dict[type[Record], list[Any]] = field(default_factory=dict)  # see `of`
    # What a live cluster listed whole, with the API version, and what it refused to list.
    listed: dict[Listing, str] = field(default_factory=dict)
    forbidden: set[Listing] = field(default_factory=set)
    sources: list[str] = field(default_factory=list)
    files_read: int = 0
    skipped: dict[str, str] = field(default_factory=dict)  # file: reason
    notes: list[Note] = field(default_factory=list)

    def of(self, record_type: type[R]) -> list[R]:
        """Every record of this type."""
        return self._by_type().get(record_type, [])

    def has_listed(self, kinds: Kinds) -> bool:
        """Whether a live cluster gave all its objects of these kinds. No file can promise that."""
        return all(kind.listing in self.listed for kind in kinds)

    def fill(self, records: Iterable[Record]) -> None:
        """Keep each object once, and tie each pod to its workload."""
        read: dict[type[Record], list[Record]] = defaultdict(list)
        for record_type, run in groupby(records, type):
            read[record_type] += run
        for record_type, copies in read.items():
            for kept_type, kept in groupby(record_type.resolve(_distinct(copies)), type):
                if kept_type not in self._by_type():
                    self.others[kept_type] = []
                self._by_type()[kept_type].extend(kept)
        self.nodes.sort(key=lambda node: node.name)
        owners = {pod.workload: pod.owner for pod in self.pods if pod.kind in GO_BETWEENS}
        if not self.nodes:  # these are manifests, and the API server drops a manifest's status
            for pod in self.pods:
                pod.idle = pod.idle and pod.kind != "Job"
                pod.state = "manifest" if pod.terminated else pod.state
        self.pods = [pod for pod in self.pods if not pod.idle]
        found: dict[tuple[Ref, int], Ref] = {}
        for pod in self.pods:
            if pod.workload.kind in GO_BETWEENS:
                key = pod.workload, id(pod.labels)
                pod.workload = found.get(key) or found.setdefault(key, top_controller(pod, owners))

    def unknown_nodes(self) -> list[str]:
        """Nodes that running pods name and the inventory lacks."""
        # Beside nodes, what looks like a pod's manifest may be a dump without uid and status.
        states = ("running", "manifest") if self.nodes else ("running",)
        named = {pod.node_name for pod in self.pods if pod.state in states and pod.kind == "Pod"}
        return sorted(named - {"", *(node.name for node in self.nodes)})

    def _by_type(self) -> dict[type[Record], list[Any]]:
        return {Node: self.nodes, Pod: self.pods, NodeTemplate: self.node_templates, **self.others}


def _distinct(records: list[Record]) -> list[Record]:
    """Of the copies of a stored object, the newest. Copies that cannot be ordered all count."""
    stored: dict[str, Record] = {}
    repeated: dict[str, list[Record]] = {}
    others = []
    for record in records:
        if not record.uid:
            others.append(record)
        elif (first := stored.setdefault(record.uid, record)) is not record:
            repeated.setdefault(record.uid, [first]).append(record)
    for uid, copies in repeated.items():
        by_object = defaultdict(list)
        for each in copies:
            by_object[tuple(getattr(each, key, "") for key in _IDENTITY)].append(each)
        blanked = len(by_object) > 1 or _BLANKED_UID.search(uid)
        kept = (_different(each if blanked else _newest(each)) for each in by_object.values())
        stored[uid], *rest = chain.from_iterable(kept)
        others += rest
    return [*stored.values(), *others]


def _newest(copies: list[Record]) -> list[Record]:
    newest = max(each.resource_version for each in copies)
    return [each for each in copies if each.resource_version in (0, newest)]


def _different(copies: list[Record]) -> list[Record]:
    kept: list[Record] = []
    for each in copies:
        if not any(_alike(each, other) for other in kept):
            kept.append(each)
    return kept


def _alike(one: Record, other: Record) -> bool:
    return structs.replace(one, **{name: getattr(other, name) for name in one.incidental}) == other

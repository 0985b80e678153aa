"""The inventory: every object that was read, and what could not be read."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any, Self, TypeVar

from msgspec import structs

from auditor.inventory import filtered
from auditor.inventory.copies import distinct
from auditor.inventory.coverage import Note
from auditor.inventory.kinds import node, pod
from auditor.inventory.kinds.kind import Kinds, Listing, Record
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.kinds.stripped import Stripped
from auditor.kube.owners import GO_BETWEENS
from auditor.kube.selectors import Selector
from auditor.util.words import count, some

Progress = Callable[[str], None]
R = TypeVar("R", bound=Record)
NODE_UNKNOWN = "node-unknown"
SAVE_AGAIN = "save the objects again with `kubectl get -o json`"


def silent(_: str) -> None:
    """Progress that nobody watches."""


@dataclass(frozen=True)
class Server:
    """What an API server says of itself and of who is asking. '' where it would not say."""

    url: str = ""
    version: str = ""
    user: str = ""


@dataclass(frozen=True)
class Inventory:
    """It never changes. `adding`, `replacing` and `removing` each give a new one.

    Whatever the order of those steps, the result is that of reading the final objects afresh.
    """

    # What the source says of its reading.
    live: bool = False
    read_at: datetime | None = None
    server: Server = Server()
    listed: Mapping[Listing, str] = field(default_factory=dict)  # whole, in this API version
    forbidden: Collection[Listing] = ()
    sources: Sequence[str] = ()
    files_read: int = 0
    skipped: Mapping[str, str] = field(default_factory=dict)  # file: reason
    source_notes: Sequence[Note] = ()
    records: Sequence[Record] = ()  # as they were read
    # What follows from the records.
    nodes: Sequence[Node] = ()
    pods: Sequence[Pod] = ()  # pod templates too
    node_templates: Sequence[NodeTemplate] = ()
    others: Mapping[type[Record], Sequence[Any]] = field(default_factory=dict)
    content_notes: Sequence[Note] = ()
    # By a template's key, what it was given from its namespace without a pod to show that it is.
    assumed_selectors: Mapping[str, Selector] = field(default_factory=dict)

    def adding(self, records: Iterable[Record]) -> Self:
        """An object that is there already counts once. Of a stored one, the newer copy counts."""
        return self._with_records([*self.records, *records])

    def replacing(self, records: Sequence[Record], removed: Iterable[str] = ()) -> Self:
        """With these in place of all that it had of their objects, and without the removed keys."""
        keys = {*removed, *(record.key for record in records)}
        return self._with_records([*(old for old in self.records if old.key not in keys), *records])

    def removing(self, keys: Iterable[str]) -> Self:
        return self.replacing((), keys)

    @property
    def notes(self) -> list[Note]:
        return [*self.source_notes, *self.content_notes]

    @cached_property
    def moment(self) -> datetime | None:
        """The time that it shows. For a dump, that is about when a kubelet last reported."""
        heartbeats = [node.heartbeat for node in self.nodes if node.heartbeat]
        return self.read_at if self.live else max(heartbeats, default=self.read_at)

    @cached_property
    def least_minor_version(self) -> int:
        """What the API server's is at least, or 0. No kubelet may be newer than the server."""
        versions = {self.server.version, *(node.version for node in self.nodes)}
        known = (re.match(r"v?1\.([0-9]{1,4})\b", version) for version in versions)
        return max((int(match[1]) for match in known if match), default=0)

    def of(self, record_type: type[R]) -> Sequence[R]:
        """The records of a type other than Node, Pod and NodeTemplate."""
        return self.others.get(record_type, ())

    def has_listed(self, kinds: Kinds) -> bool:
        """Whether a live cluster gave all its objects of these kinds. No file can promise that."""
        return all(kind.listing in self.listed for kind in kinds)

    def _with_records(self, records: Sequence[Record]) -> Self:
        read: dict[type[Record], list[Record]] = defaultdict(list)
        for record_type, run in groupby(records, type):
            read[record_type] += run
        kept: dict[type[Record], list[Any]] = defaultdict(list)
        for record_type, copies in read.items():
            for kept_type, run in groupby(record_type.resolve(distinct(copies)), type):
                kept[kept_type] += run
        nodes = sorted(kept.pop(Node, ()), key=attrgetter("name", "key"))
        pods = _with_workloads(kept.pop(Pod, []), in_cluster=bool(nodes))
        notes = list(_stripped_notes(kept[Stripped], read[Pod]))
        if unknown := unknown_nodes(nodes, pods):
            notes += self._unknown_node_notes(unknown, has_nodes=bool(nodes))
        if not self.live:
            notes += filtered.notes(nodes, pods, records)
        return replace(
            self,
            records=records,
            nodes=nodes,
            pods=pods,
            node_templates=kept.pop(NodeTemplate, ()),
            others=dict(kept),
            content_notes=notes,
        )

    def _unknown_node_notes(self, names: list[str], *, has_nodes: bool) -> Iterator[Note]:
        """Beside other nodes, the judge says whether these matter."""
        number, listed = count(len(names), "node"), some(names)
        if self.has_listed([*node.KINDS, *pod.KINDS]):
            yield Note("node-gone", f"pods name {number} that the cluster no longer has: {listed}")
        elif not self.live:
            message = f"pods run on {number} that the input lacks: {listed}"
            yield (
                Note("node-gone", message) if has_nodes else Note(NODE_UNKNOWN, message, "partial")
            )


def unknown_nodes(nodes: Sequence[Node], pods: Iterable[Pod]) -> list[str]:
    """The nodes that running pods name, and that are not among these."""
    known = {"", *(node.name for node in nodes)}
    astray = (pod for pod in pods if pod.node_name not in known)
    return sorted({p.node_name for p in astray if may_be_running(p, beside_nodes=bool(nodes))})


def may_be_running(record: Pod, *, beside_nodes: bool) -> bool:
    """Beside nodes, what looks like a pod's manifest may be a dump without uid and status."""
    return record.state == "running" or (
        beside_nodes and record.kind == "Pod" and record.state == "manifest"
    )


def _with_workloads(pods: list[Pod], in_cluster: bool) -> list[Pod]:
    """The pods and templates that count, each with its top controller.

    A record that must change is copied, since an earlier inventory may hold it too.
    """
    between = (pod for pod in pods if pod.kind in GO_BETWEENS)
    tops = {
        pod.workload: pod.owner or pod.workload for pod in sorted(between, key=attrgetter("key"))
    }
    found = []
    for record in pods:
        # Without nodes these are manifests, and the API server drops a manifest's status.
        if record.idle and (in_cluster or record.kind != "Job"):
            continue
        if not in_cluster and record.terminated:
            record = structs.replace(record, state="manifest")
        direct = record.owner if record.kind == "Pod" and not record.static else record.workload
        if tops and direct and (top := tops.get(direct)) and top != record.workload:
            record = structs.replace(record, workload=top)
        found.append(record)
    return found


def _stripped_notes(stripped: Sequence[Stripped], pods: Sequence[Any]) -> Iterator[Note]:
    """For the objects that have lost what they are judged by, unless a whole copy was read too."""
    whole = {(p.kind, p.namespace, p.name, p.uid) for p in pods if p.uid} if stripped else set()
    found = defaultdict(set)
    for record in stripped:
        if (record.kind, record.namespace, record.name, record.uid) not in whole:
            name = f"{record.namespace}/{record.name}".lstrip("/")
            file = record.origin.file if record.origin else ""
            found[file, record.lacks].add(f"{record.kind} {name}")
    for (file, lacks), names in sorted(found.items()):
        message = f"{file}: the {lacks} of {some(sorted(names))} is missing: {SAVE_AGAIN}"
        yield Note("file-incomplete", message, "partial")

"""Judging each change in its turn, and writing down those that a period depends on."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from msgspec import structs

from auditor.history.records.model import (
    FindingStep,
    NodeShape,
    NodeStep,
    ObjectionStep,
    ObjectStep,
    PodShape,
    PodStep,
)
from auditor.history.records.objects import shape_of
from auditor.history.records.state import hosting, node_shape, pod_shape, selected_labels
from auditor.history.watch.batch import Batch, Sighted, findings_from, listings_of, sighted_in
from auditor.history.watch.journal import Journal
from auditor.history.watch.passed import Passed
from auditor.inventory.kinds import pod as pod_kind
from auditor.inventory.kinds import workload
from auditor.inventory.kinds.admission import AdmissionObject
from auditor.inventory.kinds.kind import Record
from auditor.inventory.kinds.namespace import Namespace
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.node_groups.definition import Definition
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.kinds.runtime_class import RuntimeClass
from auditor.inventory.sources.watch.mirror import Mirror
from auditor.inventory.sources.watch.stream import Change, Relisted
from auditor.kube.refs import Ref
from auditor.policy.config.model import Config
from auditor.scan.judge import Judge
from auditor.util import clock
from auditor.util.errors import IncompleteError

PODS, _WORKLOADS = listings_of(pod_kind.KINDS), listings_of(workload.KINDS)
_JUDGED_AT_ONCE = 5_000


class _Entry(NamedTuple):
    """An object that waits to be judged."""

    time: float
    version: int
    before: Record | None
    after: Record | None
    was_inside: bool = False
    is_inside: bool = False

    @property
    def record(self) -> Record:
        record = self.after or self.before
        assert record
        return record


def matters(before: Sequence[Record], after: Sequence[Record]) -> bool:
    """Whether a rule about this one object could answer otherwise now."""
    return list(map(_essence, before)) != list(map(_essence, after))


def _essence(record: Record) -> object:
    if isinstance(record, Pod):
        place = record.node_name, record.state, record.idle, record.static
        return record.as_read, record.images, record.known_runtime.host_access, place
    if isinstance(record, Node):
        return record.labels, record.taints
    return structs.replace(record, resource_version=0)


class Inspector:
    def __init__(
        self, cluster: str, mirror: Mirror, journal: Journal, tell: Callable[[Sighted], None]
    ) -> None:
        self.has_changed = False  # since the last report
        self.needs_report = False  # something has changed that may move a verdict
        self.needs_record = False  # and a period would show it, whatever the report says
        self.passed = Passed()
        self.recorded: set[Hashable] = set()  # the news that has had a record of its own
        self._cluster, self._mirror, self._journal, self._tell = cluster, mirror, journal, tell
        self._entries: list[_Entry] = []
        self._nodes_in_use: set[str] = set()  # by those entries
        self._suspects: set[str] = set()  # the keys of objects whose open findings it has seen

    def use(self, judge: Judge, configs: Sequence[Config]) -> None:
        """A replay goes by an earlier config until a record has the judge's, so both count."""
        self._judge, self.config = judge, judge.config
        self._labels = {label for config in configs for label in selected_labels(config)}
        self._pools_hosting = lru_cache(2**14)(partial(_hosting, configs))

    @property
    def is_due(self) -> bool:
        """Whether a change has waited long enough to be judged."""
        return bool(self._entries) and clock.exact().timestamp() - self._entries[0].time > 3

    def reported(self) -> None:
        self.has_changed = self.needs_report = self.needs_record = False
        self.passed = Passed()

    def note_news(self, news: Hashable) -> bool:
        """True if it is new since `recorded` was last cleared. What keeps happening can wait."""
        if is_new := news not in self.recorded:
            self.recorded.add(news)
            self.needs_record = self.needs_report = True
        return is_new

    def replace(self, relisted: Relisted) -> None:
        """What a new list has changed is judged by the next report."""
        self.flush()
        self._mirror.replace(relisted.listing, relisted.served, relisted.records)
        self._suspects &= {record.key for record in self._mirror.of(Record, self._mirror.served)}
        self.needs_report = self.needs_record = True

    def pools_hosting(self, node: Node | None) -> frozenset[str]:
        return self._pools_hosting(node_shape(node)) if node else frozenset()

    def apply(self, time: float, change: Change) -> None:
        before, self.has_changed = self._mirror.before(change), True
        if not matters(before, change.records):
            self._mirror.apply(change)
            return
        old, new = next(iter(before), None), next(iter(change.records), None)
        entry = _Entry(time, change.version, old, new)
        match entry.record:
            case Node(name=name):
                self._node(entry, change, name)
            case Pod(node_name=name, kind=kind):
                self._mirror.apply(change)
                is_inside = kind == "Pod" and bool(self.pools_hosting(self._mirror.nodes.get(name)))
                was_inside = is_inside and isinstance(old, Pod) and bool(old.node_name)
                self._nodes_in_use.add(name)
                self._entries.append(entry._replace(was_inside=was_inside, is_inside=is_inside))
                self.needs_report |= kind != "Pod" and not (old and new)
            case _:
                self._other(entry, change)
        if len(self._entries) >= _JUDGED_AT_ONCE:
            self.flush()

    def _node(self, entry: _Entry, change: Change, name: str) -> None:
        if name in self._nodes_in_use:
            self.flush()
        nodes = self._mirror.nodes
        old = nodes.get(name)
        self._mirror.apply(change)
        new = nodes.get(name)
        if old and new and node_shape(old) == node_shape(new):  # only a transient taint
            return
        self.needs_report = True
        self._nodes_in_use.add(name)
        self._entries.append(entry)
        was, now = (bool(self.pools_hosting(node)) for node in (old, new))
        own = (pod for pod in self._mirror.of(Pod, PODS) if pod.node_name == name)
        self._entries += (_Entry(entry.time, entry.version, pod, pod, was, now) for pod in own)

    def _other(self, entry: _Entry, change: Change) -> None:
        self.flush()
        self.passed.note(entry.before, entry.record, self._mirror)
        self._mirror.apply(change)
        self.needs_report, record = True, entry.record
        shapes = [shape_of(own) if own else None for own in (entry.before, entry.after)]
        digest = entry.after.config_digest if isinstance(entry.after, AdmissionObject) else ""
        if (found := shapes[1] or shapes[0]) and (shapes[0] != shapes[1] or digest):
            shape = found[1] if entry.after else None
            self._journal.add(ObjectStep(entry.time, entry.version, found[0], shape, digest))
            self.needs_record |= isinstance(record, AdmissionObject)
        affected: Iterable[Record] = [r for r in change.records if isinstance(r, Definition)]
        templates = self._mirror.of(Pod, _WORKLOADS)
        if isinstance(record, Namespace):
            affected = (own for own in templates if own.namespace == record.name)
        elif isinstance(record, RuntimeClass):
            affected = (own for own in templates if own.as_read.runtime_class == record.name)
        elif record.key in self._suspects and not affected:
            self._entries.append(entry._replace(after=None))
        self._entries += (_Entry(entry.time, entry.version, own, own) for own in affected)

    def flush(self) -> None:
        entries, self._entries, self._nodes_in_use = self._entries, [], set()
        if not entries:
            return
        # Several versions of one object are judged side by side.
        judged = [
            entry.after
            if isinstance(entry.after, Node) or not entry.after
            else structs.replace(entry.after, key=f"{entry.after.key} {number}")
            for number, entry in enumerate(entries)
        ]
        nodes = [record for record in judged if isinstance(record, Node)]
        others = [record for record in judged if record and not isinstance(record, Node)]
        now = clock.system()
        try:
            batch = Batch(self._judge, self._mirror, others, nodes, now)
            if batch.open:
                self._tell(sighted_in(batch.judgement, batch.open, self._cluster, now))
            pairs = list(zip(entries, judged, strict=True))
            self._write_objections(batch, pairs)
            for entry, record in pairs:
                self._write_change(batch, entry, record)
        except IncompleteError as error:
            self._journal.miss(entries[0].time - 1, entries[-1].time, str(error))
            self.needs_record = self.needs_report = True

    def _write_change(self, batch: Batch, entry: _Entry, judged: Record | None) -> None:
        """`judged` is the object as the batch has it, or None if it was deleted."""
        record, place = entry.record, (entry.time, entry.version)
        against = batch.against.get(judged.key, ()) if judged else ()
        was_suspect = record.key in self._suspects
        if against:
            self._suspects.add(record.key)
        else:
            self._suspects.discard(record.key)
        self.needs_report |= bool(against) or was_suspect or entry.is_inside
        # A replay judges nodes and pods again, by the built-in rules. Other findings are stored.
        unreplayed = [found for found in against if found.rule.is_custom]
        if isinstance(record, Node):
            self._journal.add(NodeStep(*place, record.name, node_shape(record) if judged else None))
        elif isinstance(record, Pod) and record.kind == "Pod":
            is_kept = bool(judged) and (entry.is_inside or bool(against))
            if is_kept or entry.was_inside or was_suspect:
                pod = batch.pods.get(judged.key, record) if judged else record
                shape = _shared(pod_shape(pod, self._labels))
                self._journal.add(PodStep(*place, pod.name, shape, pod.node_name, not is_kept))
        else:
            unreplayed = list(against)
        if unreplayed or was_suspect:
            made = findings_from(batch.judgement, unreplayed, self._cluster, clock.system())
            recorded = tuple(finding for *_, finding in made) if unreplayed else ()
            self._journal.add(FindingStep(*place, record.key, recorded))

    def _write_objections(
        self, batch: Batch, entries: Sequence[tuple[_Entry, Record | None]]
    ) -> None:
        """What the admission policies would have said to the requests behind these changes."""
        requests: list[tuple[_Entry, Ref]] = []
        nodes: list[tuple[Node | None, Node]] = []
        pods: list[tuple[Pod | None, Pod]] = []
        for entry, judged in entries:
            old = entry.before
            if not judged or not _is_a_request(entry):
                continue
            is_suspect = judged.key in batch.against
            if isinstance(judged, Node):
                requests.append((entry, judged.ref))
                if is_suspect:
                    nodes.append((old if isinstance(old, Node) else None, judged))
            elif isinstance(judged, Pod):
                pod = batch.pods.get(judged.key, judged)
                requests.append((entry, pod.workload))
                # Its workload's template shows neither of these.
                if pod.kind == "Pod" and isinstance(old, Pod) and is_suspect:
                    pods.append((old, pod))
                elif pod.kind == "Pod" and not old and pod.node_name:
                    pods.append((None, pod))
        objections = self._judge.admission.objections(batch.judgement, pods, nodes)
        for entry, ref in requests:
            if ref in objections:
                rules = tuple((rule, tuple(sorted(own))) for rule, own in objections[ref].items())
                key = entry.record.key
                self._journal.add(ObjectionStep(entry.time, entry.version, key, ref, rules))
                self.note_news((ref, rules))


@lru_cache(2**10)
def _shared(shape: PodShape) -> PodShape:
    """The first of equal shapes, so that a journal of replicas stays small."""
    return shape


def _is_a_request(entry: _Entry) -> bool:
    """Whether admission saw it. A change of status, or an object that is judged again, is not."""
    old, new = entry.before, entry.after
    if isinstance(old, Pod) and isinstance(new, Pod):
        return (old.as_read, old.images, old.node_name) != (new.as_read, new.images, new.node_name)
    return old is not new


def _hosting(configs: Sequence[Config], node: NodeShape) -> frozenset[str]:
    return frozenset(pool for config in configs for pool in hosting(config, node))

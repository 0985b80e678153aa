"""The scans that output folders remember, and the signs that one was removed or changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from msgspec import structs

from auditor.history.period.dating import misdated
from auditor.history.records.folder import (
    OVERLAP,
    Name,
    RecordFolder,
    name_in,
    parse_record,
)
from auditor.history.records.model import ObjectStep, ScanRecord, Step
from auditor.history.records.state import Snapshot
from auditor.history.records.summary import record_of
from auditor.inventory.inventory import Progress
from auditor.report.delivery.history import RECORDS, dated_folders
from auditor.report.delivery.output_folder import LATEST, output_folders
from auditor.report.delivery.saved import read_report
from auditor.report.delivery.seal import Verifier
from auditor.report.delivery.stores import Bucket, Store, open_store
from auditor.util.errors import AuditError, InputError

LISTING = timedelta(minutes=15)  # a scan sees the cluster at most this long after its own time
_AT_ONCE = 16  # requests to a bucket


@dataclass(frozen=True)
class Sample:
    """One scan. Its state is read again if a replay needs it."""

    record: ScanRecord
    stateful: tuple[RecordFolder, Name] | None = None
    misdated_as: datetime | None = None  # what its clock said, where the chain says otherwise
    # Of a watch's record: where its steps are, when they begin, and the policies that they apply.
    with_steps: tuple[RecordFolder, Name] | None = None
    first_step: float = 0
    applied: tuple[tuple[float, str], ...] = ()

    @property
    def time(self) -> datetime:
        return self.record.time

    @property
    def saw_pods(self) -> bool:
        known = self.record.saw_pods
        return bool(self.stateful) if known is None else known

    def state(self) -> Snapshot:
        if not self.stateful:
            raise InputError("its record has no nodes and pods")
        return self.stateful[0].state(self.stateful[1])

    def steps(self) -> tuple[Step, ...]:
        return self.with_steps[0].steps(self.with_steps[1]) if self.with_steps else ()


class Damage(NamedTuple):
    time: datetime | None  # None if it may be any
    reason: str
    widens_period: bool = True  # if not, it counts only in a period that has its time anyway


@dataclass
class Scans:
    """Of one cluster."""

    cluster: str
    samples: list[Sample] = field(default_factory=list)
    damage: list[Damage] = field(default_factory=list)


def read_scans(
    sources: Sequence[str], verifier: Verifier | None, show: Progress
) -> tuple[list[Scans], list[str]]:
    """Also gives the sources that hold no scan."""
    others = []
    clusters: dict[str, list[tuple[str, Scans]]] = defaultdict(list)
    for source in sources:
        found = [
            (store.location, scans)
            for below, store in enumerate(_stores(source))
            for scans in _Folder(store, verifier, show, bool(below)).read()
        ]
        if not found:
            others.append(source)
        for location, scans in found:
            clusters[scans.cluster].append((location, scans))
    return [_joined(name, parts) for name, parts in sorted(clusters.items())], others


def _stores(source: str) -> Iterator[Store]:
    parent, _, last = source.rstrip("/").rpartition("/")
    if last in ("history", RECORDS) and (above := open_store(parent or ".")).find(LATEST):
        source = above.location
    yield (store := open_store(source))
    yield from (open_store(f"{source.rstrip('/')}/{folder}") for folder in output_folders(store))


def _joined(cluster: str, parts: list[tuple[str, Scans]]) -> Scans:
    """A history may have moved to another folder. Two at once would fill each other's gaps.

    Two watchers of one cluster are meant to.
    """
    whole, first = Scans(cluster), ""
    for location, part in sorted(parts, key=lambda pair: [s.time for s in pair[1].samples[:1]]):
        have = {sample.time: sample.record for sample in whole.samples}
        new = [sample for sample in part.samples if have.get(sample.time) != sample.record]
        overlaps = whole.samples and new and new[0].time <= whole.samples[-1].time
        if overlaps and not _watch_one_cluster(whole.samples, new):
            raise InputError(
                f"{first} and {location} both have scans of a cluster {cluster}, over the same "
                "time: give one at a time, and give each cluster its own --cluster-name"
            )
        whole.samples = sorted([*whole.samples, *new], key=lambda sample: sample.time)
        whole.damage += part.damage
        first = first or location
    return whole


def _watch_one_cluster(*folders: Sequence[Sample]) -> bool:
    uids = [{s.record.cluster_uid for s in own if s.record.watched} - {""} for own in folders]
    return all(uids) and len(set().union(*uids)) == 1


class _Folder:
    def __init__(
        self, store: Store, verifier: Verifier | None, show: Progress, expected: bool
    ) -> None:
        """`expected`: it holds some file of a scan's."""
        self._expected = expected
        self._store, self._verifier, self._show = store, verifier, show
        self._records = RecordFolder(store)
        self._samples: list[Sample] = []
        self._damage: list[Damage] = []
        self._shared: dict[Any, Any] = {}

    def read(self) -> list[Scans]:
        self._read_records()
        chained = len(self._samples)
        self._read_reports()
        self._samples[:chained] = self._in_chain_order(self._samples[:chained])
        found: dict[str, Scans] = {}
        known = {s.record.cluster for s in self._samples if s.record.pools and s.saw_pods}
        for sample in sorted(self._samples, key=lambda scan: scan.time):
            name = sample.record.cluster
            # A scan that found no kubeconfig does not know its cluster's name, and its folder does.
            if len(known) == 1 and name not in known and not sample.record.complete:
                (name,) = known
                sample = replace(sample, record=structs.replace(sample.record, cluster=name))
            found.setdefault(name, Scans(name, damage=self._damage)).samples.append(sample)
        if self._damage and not found:
            return [Scans(self._store.location.rstrip("/").rpartition("/")[2], [], self._damage)]
        return list(found.values())

    def _read_records(self) -> None:
        names, read, vouched = self._records.names(), {}, []
        signed = set(self._store.find(f"{RECORDS}/*.sig"))
        for number, (name, data, signature) in enumerate(self._fetched(names)):
            if number % 100 == 0:
                self._show(f"Reading {self._store.location}: record {number:,} of {len(names):,}")
            try:
                record = parse_record(data, name)
            except InputError as error:
                self._fault(name, f"cannot be trusted: {error}")
                continue
            if self._verifier and not self._verifier.signed(data, signature):
                self._fault(name, "is not signed with this key" if signature else "is not signed")
            elif not signed or f"{name.path}.sig" in signed:
                vouched.append(record.pruned_before)
            read[name] = sample = self._sample(record, name)
            self._samples.append(sample)
        # Retention removes the oldest first, so it cannot explain one that has an older beside it.
        pruned = min(max(vouched, default=0), names[0].number if names else 0)
        self._check_chain(names, {name: sample.record for name, sample in read.items()}, pruned)

    def _sample(self, record: ScanRecord, name: Name) -> Sample:
        place, steps = (self._records, name), record.watched.steps if record.watched else ()
        written = (step for step in steps if isinstance(step, ObjectStep))
        return Sample(
            self._slim(record),
            place if record.state else None,
            with_steps=place if steps else None,
            first_step=min((step.time for step in steps), default=0),
            applied=tuple(
                (step.time, step.config_digest) for step in written if step.config_digest
            ),
        )

    def _in_chain_order(self, samples: Sequence[Sample]) -> list[Sample]:
        """A scan with a wrong clock counts where the chain has it, and proves nothing there."""
        found, wrong = list(samples), misdated([sample.time for sample in samples], LISTING)
        for number, time in wrong.items():
            record = samples[number].record
            replaced = structs.replace(record, time=time, complete=False, watched=None)
            found[number] = Sample(replaced, misdated_as=record.time)
            if record.time > time:  # or the others are wrong, and this one is right
                reason = f"a scan of this time is out of order in {self._store.location}"
                self._damage.append(Damage(record.time, reason, widens_period=False))
        return found

    def _fetched(self, names: Sequence[Name]) -> Iterator[tuple[Name, bytes, bytes]]:
        def fetch(name: Name) -> tuple[Name, bytes, bytes]:
            signature = self._store.read(f"{name.path}.sig") if self._verifier else None
            return name, self._store.read(name.path) or b"", signature or b""

        if not isinstance(self._store, Bucket):
            yield from map(fetch, names)
            return
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for start in range(0, len(names), 16 * _AT_ONCE):
                yield from pool.map(fetch, names[start : start + 16 * _AT_ONCE])

    def _slim(self, record: ScanRecord) -> ScanRecord:
        """Scans mostly repeat each other, and a year of them is held at once."""
        share, last = self._shared.setdefault, self._samples[-1].record if self._samples else record
        pools = (
            structs.replace(p, nodes=tuple(map(share, p.nodes, p.nodes))) for p in record.pools
        )
        return structs.replace(
            record,
            pools=last.pools if record.pools == last.pools else tuple([share(p, p) for p in pools]),
            findings=tuple(map(share, record.findings, record.findings)),
            config=last.config if record.config == last.config else record.config,
            state=None,
            watched=record.watched and structs.replace(record.watched, steps=()),
        )

    def _check_chain(
        self, names: Sequence[Name], records: dict[Name, ScanRecord], pruned: int
    ) -> None:
        texts = {text for record in records.values() for text in record.previous}
        named = set(filter(None, [*map(name_in, texts), self._records.pointer()]))
        for name in (name for name in named if name.number < pruned):
            reason = f"record {name.number} of {self._store.location} is past --record-days"
            self._damage.append(Damage(name.time, reason, widens_period=False))
        missing = sorted(name for name in named.difference(names) if name.number >= pruned)
        for name in missing:
            self._fault(name, "was removed")
        # Only the last of several removed records are still named. The first may be of any time.
        if (
            missing
            and missing[0].number > max(pruned, 1)
            and missing[0] < min(names, default=missing[-1])
        ):
            self._damage.append(
                Damage(None, f"the first records of {self._store.location} were removed")
            )
        numbers = {record.number for record in records}
        for name in (record for record in records if record not in named):
            if numbers.issuperset(range(name.number + 1, name.number + OVERLAP + 2)):
                self._fault(name, "was added afterwards: no later record names it")

    def _fault(self, name: Name, problem: str) -> None:
        reason = f"record {name.number} of {self._store.location} {problem}"
        self._damage.append(Damage(name.time, reason))

    def _read_reports(self) -> None:
        """Those that have no record: an older release's, or of a scan without --history."""
        dated = {f"{folder}/{LATEST}": time for folder, time in dated_folders(self._store).items()}
        times = {sample.time for sample in self._samples}
        files = [*dated, *self._store.find(LATEST)]
        if self._expected and not (files or times):
            self._damage.append(Damage(None, f"{self._store.location} has no {LATEST}"))
        for file in (file for file in files if dated.get(file) not in times):
            self._show(f"Reading {self._store.location}/{file}")
            try:
                report = read_report(self._store, file, self._verifier)
            except AuditError as error:
                if file in dated or not times:
                    self._damage.append(Damage(dated.get(file), str(error)))
                continue
            whole = len(report.clusters) == 1 and not (report.merged or report.narrowed)
            if whole and report.scanned_at and report.scanned_at not in times:
                times.add(report.scanned_at)
                self._samples.append(Sample(self._slim(record_of(report))))

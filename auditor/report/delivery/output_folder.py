"""The layout of `--output-dir`.

report.{html,csv,json}       the latest scan
SHA256SUMS, SHA256SUMS.sig   with --sign-key, here and in the folders below
last-complete/               the last complete scan, while the latest is incomplete
history/20270101T060000Z/    with --history
records/, last-record        with --history
notified.json                with --notify
watch.state                  from which a watch resumes
"""

import re
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property

import msgspec

from auditor.inventory.coverage import Note
from auditor.report import formats
from auditor.report.delivery.history import (
    DATED,
    LAST_RECORD,
    MARKER,
    RECORD_NAME,
    RECORDS,
    History,
)
from auditor.report.delivery.own_files import refuse_to_overwrite
from auditor.report.delivery.seal import SEAL, SIGNATURE, SUMS, Signer, listed_in
from auditor.report.delivery.stores import Store
from auditor.report.formats import csv, json
from auditor.report.load import parse_report
from auditor.report.model import Cluster, Report
from auditor.util.atomic import Content, whole
from auditor.util.errors import IncompleteError, InputError

LATEST = "report.json"
KEPT = "last-complete"
_FILES = ("report.html", "report.csv", LATEST)  # the JSON last: it is what others read
_ALL = (*SEAL, *_FILES)
_NOTHING = zlib.compress(b"", 1)
# A report, a marker or the draft of either; or a folder that could not be listed.
_OWN_NAME = (
    rf"\.?({'|'.join(map(re.escape, (*_FILES, MARKER, LAST_RECORD)))})(-\d+)?(\.\w+\.draft)?|"
)
_OWN_PATH = re.compile(
    rf"(?P<folder>.*?)((/{KEPT}|/{DATED})?/({_OWN_NAME})|/{RECORDS}/{RECORD_NAME})", re.S
)


def is_own_name(name: str) -> bool:
    """Whether an output folder may have a file or a folder of this name."""
    return name in (KEPT, RECORDS, LAST_RECORD, "history") or name.endswith(
        (".json", ".state", *_FILES)
    )


def output_folders(store: Store) -> list[str]:
    """The folders below the store's own that a scan has written to, or may have."""
    matches = (_OWN_PATH.fullmatch(f"/{name}") for name in store.walk())
    return sorted({match["folder"][1:] for match in matches if match} - {""})


class _Completeness(msgspec.Struct):
    complete: bool


class _Whose(msgspec.Struct):
    clusters: list[Cluster]


class OutputFolder:
    """For one scan. It remembers what it found, so a report can be written again as incomplete."""

    def __init__(self, store: Store, history: int = 0, signer: Signer | None = None) -> None:
        self._signer = signer
        self._store = store
        self._history = history
        self._dated = History(store, _ALL)
        lines = ((signer and store.read(SUMS)) or b"").decode(errors="replace").splitlines()
        if not all(line.endswith(_FILES) for line in lines):
            raise InputError(f"{store.location}/{SUMS} lists other files: move it away")
        with suppress(IncompleteError):  # writing says what is wrong
            if not self.is_sealed():
                refuse_to_overwrite(store, _FILES)

    def last_complete(self) -> Report | None:
        """The report to compare with, in a folder that keeps a history."""
        if not (self._history and (data := self._read_complete(LATEST))):
            return None
        name = LATEST if self._latest_is_complete else f"{KEPT}/{LATEST}"
        self._check_signed(self._read_complete, name, data)
        return self._parse(data, name)

    def incomplete_since(self) -> Report | None:
        """The latest report of such a folder, if it is not that one."""
        if self._history and not self._latest_is_complete and (latest := self._latest):
            self._check_signed(self._store.read, LATEST, latest)
            return self._parse(latest, LATEST)
        return None

    def _check_signed(self, read: Callable[[str], bytes | None], name: str, data: bytes) -> None:
        """A scan that signs would vouch for what this report says, such as that nothing is new."""
        if problem := self._signer and self._signer.verifier().problem_among(read, LATEST, data):
            raise InputError(
                f"{self._store.location}/{name} cannot be used as the baseline: {problem}"
            )

    def check_replaceable_by(self, report: Report) -> None:
        """A scan replaces the one before. A saved report must not take a signed one's place."""
        if not (self.is_sealed() and (latest := self._latest)):
            return
        there = self._parse(latest, LATEST)
        alike = [c.name for c in there.clusters] == [c.name for c in report.clusters]
        if not (self._signer and (there.merged or there.narrowed or alike)):
            cure = "give another folder" + (", or --sign-key" if not self._signer else "")
            raise InputError(f"{self._store.location} holds a signed report: {cure}")

    def check_cluster(self, report: Report, *, only_namesakes: bool) -> None:
        """Two clusters must not take turns in one folder, as they would under one default name."""
        (cluster,) = report.clusters
        with suppress(msgspec.DecodeError, IncompleteError):  # writing says what is wrong
            saved = self._latest, self._store.read(f"{KEPT}/{LATEST}")
            reports = [msgspec.json.decode(data, type=_Whose) for data in saved if data]
            for other in (other for there in reports for other in there.clusters):
                uids = {other.provenance.cluster_uid, cluster.provenance.cluster_uid}
                if len(uids - {""}) == 2 and (other.name == cluster.name or not only_namesakes):
                    raise InputError(
                        f"{self._store.location} holds the reports of another cluster, "
                        f"{other.name}, whose uid is {other.provenance.cluster_uid}. Give each "
                        "cluster a folder and a --cluster-name of its own (in the chart, "
                        "clusterName). If this one was rebuilt, move that folder aside, and keep "
                        "it for the history of the old cluster"
                    )

    def put(self, report: Report) -> None:
        self.write(report)
        self.tidy(report)

    def write(self, report: Report) -> None:
        if report.complete:
            self._remember()
        else:
            self._keep_last_complete(report)
        contents = formats.render("html", report).encode(), csv.pieces(report), json.pieces(report)
        files: Mapping[str, Content] = dict(zip(_FILES, contents, strict=True))
        if self._signer or self._history:  # both need each file a second time
            files = {name: whole(data) for name, data in files.items()}
            files = (self._signer.seal(files) if self._signer else {}) | files
            dated = self._dated.files_of(report.scanned_at, files) if self._history else {}
            files = dated | files
        self._store.write(files)

    def tidy(self, report: Report) -> None:
        """Remove what the report, once written, has made needless."""
        if report.complete and self._store.read(f"{KEPT}/{MARKER}"):
            for name in (*_ALL, MARKER):
                self._store.delete(f"{KEPT}/{name}")
        if not self._signer and self.is_sealed():  # for an earlier report
            for name in SEAL:
                self._store.delete(name)
        self._store.sweep(KEPT, [*_ALL, MARKER])
        if self._history:
            self._dated.keep(self._history)

    def is_sealed(self) -> bool:
        """Any other SHA256SUMS is somebody else's file."""
        listed = listed_in(self._store.read(SUMS) or b"")
        return tuple(listed) == _FILES and self._store.read(SIGNATURE) is not None

    def _parse(self, data: bytes, name: str) -> Report:
        return parse_report(data, f"{self._store.location}/{name}")

    @property
    def _latest(self) -> bytes | None:
        return self._store.read(LATEST)

    @cached_property
    def _latest_is_complete(self) -> bool:
        try:
            return msgspec.json.decode(self._latest or b"", type=_Completeness).complete
        except msgspec.DecodeError:
            return False

    def _read_complete(self, name: str) -> bytes | None:
        """A file of the last complete scan, before this one has written anything."""
        if self._latest_is_complete:
            return self._store.read(name)
        has_one = self._store.read(f"{KEPT}/{MARKER}")
        return self._store.read(f"{KEPT}/{name}") if has_one else None

    @cached_property
    def _complete_files(self) -> dict[str, bytes]:
        """They are compressed, since they are only needed if a destination fails."""
        packed = {name: zlib.compress(self._read_complete(name) or b"", 1) for name in _ALL}
        return {name: data for name, data in packed.items() if data != _NOTHING}

    def _remember(self) -> None:
        try:
            _ = self._complete_files
        except IncompleteError:  # a complete report may replace one that cannot be read
            self._complete_files = {}

    def _keep_last_complete(self, report: Report) -> None:
        if not self._complete_files:
            return
        files = {MARKER: b"\n"} | {n: zlib.decompress(d) for n, d in self._complete_files.items()}
        self._store.write({f"{KEPT}/{name}": data for name, data in files.items()})
        message = (
            "this incomplete report replaces the last complete one, which is kept in "
            f"{self._store.location}/{KEPT}"
        )
        note = Note("last-complete-kept", message, cluster=report.clusters[0].name)
        if note not in report.coverage.notes:
            report.coverage.notes.append(note)

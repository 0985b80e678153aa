"""The layout of `--output-dir`.

report.{html,csv,json}       the latest scan
last-complete/               the last complete scan, while the latest is incomplete
history/20270101T060000Z/    with --history
"""

import re
from functools import cached_property
from pathlib import Path

import msgspec

from auditor import formats
from auditor.delivery.stores import Store, open_store
from auditor.errors import IncompleteError, InputError
from auditor.inventory.coverage import Note
from auditor.report.load import parse_report
from auditor.report.model import Report

LATEST = "report.json"
_FILES = ("report.html", "report.csv", LATEST)  # the JSON last: it is what others read
_KEPT = "last-complete"
_MARKER = ".taint-auditor"  # in each history folder that this tool made


class _Completeness(msgspec.Struct):
    complete: bool


class OutputFolder:
    def __init__(self, store: Store, history: int = 0) -> None:
        self._store = store
        self._history = history

    @cached_property
    def _latest(self) -> bytes | None:
        return self._store.read(LATEST)

    def previous(self) -> Report | None:
        """The report to compare with, in a folder that keeps a history."""
        if not (self._history and self._latest):
            return None
        return parse_report(self._latest, f"{self._store.location}/{LATEST}")

    def put(self, report: Report) -> None:
        if not report.complete:
            self._keep_last_complete(report)
        files = {name: formats.render(name.rpartition(".")[2], report).encode() for name in _FILES}
        folder = f"history/{report.scanned_at:%Y%m%dT%H%M%SZ}"
        dated = {f"{folder}/{name}": data for name, data in {_MARKER: b"\n", **files}.items()}
        self._store.write(dated | files if self._history else files)
        if report.complete and self._store.read(f"{_KEPT}/{_MARKER}"):
            self._remove(_KEPT)
        if self._history:
            markers = self._store.find(f"history/*/{_MARKER}")
            ours = [m[0] for name in markers if (m := re.match(r"history/\d{8}T\d{6}Z(?=/)", name))]
            for old in ours[: -self._history]:
                if old != folder:
                    self._remove(old)

    def _keep_last_complete(self, report: Report) -> None:
        try:
            was_complete = msgspec.json.decode(self._latest or b"", type=_Completeness).complete
        except msgspec.DecodeError:
            was_complete = False
        if was_complete:
            files = {_MARKER: b"\n"} | {name: self._store.read(name) for name in _FILES}
            self._store.write({f"{_KEPT}/{name}": data for name, data in files.items() if data})
        if was_complete or self._store.read(f"{_KEPT}/{_MARKER}"):
            message = (
                "this incomplete report replaces the last complete one, which is kept in "
                f"{self._store.location}/{_KEPT}"
            )
            report.coverage.notes.append(
                Note("last-complete-kept", message, cluster=report.clusters[0].name)
            )

    def _remove(self, folder: str) -> None:
        for name in (*_FILES, _MARKER):
            self._store.delete(f"{folder}/{name}")


def fetch_reports(location: str) -> tuple[list[Report], dict[str, str]]:
    """A report file, an output folder, or a folder of those: the reports, and each failure."""
    store = open_store(location)
    if not (location.endswith(".json") or Path(location).is_file() or Path(location).is_fifo()):
        names = store.find(LATEST) or store.find(f"*/{LATEST}")
        if not names:
            raise InputError(f"{location}: no such report, and no folder with a {LATEST}")
    else:
        parent, slash, name = location.rpartition("/")
        store, names = open_store(parent + slash or "."), [name]
    reports, failures = [], {}
    for name in names:
        shown = f"{store.location.rstrip('/')}/{name}".removeprefix("./")
        try:
            if (data := store.read(name)) is None:
                raise InputError(f"{shown}: no such file")
            reports.append(parse_report(data, shown))
        except (InputError, IncompleteError) as error:
            if "/" not in name:
                raise
            failures[name.partition("/")[0]] = str(error)  # one cluster of a fleet
    if not reports:
        raise InputError(next(iter(failures.values())))
    return reports, failures

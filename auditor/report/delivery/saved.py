"""Finding saved reports: a file, an output folder, or a fleet's folder of those."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from auditor.inventory.coverage import Note
from auditor.report.consistency import check_consistency
from auditor.report.delivery.history import DATED
from auditor.report.delivery.output_folder import LATEST, output_folders
from auditor.report.delivery.seal import Verifier
from auditor.report.delivery.stores import Store, open_store
from auditor.report.load import parse_report
from auditor.report.model import Report
from auditor.util.errors import IncompleteError, InputError
from auditor.util.words import some

UNSIGNED = "signature-invalid"


@dataclass
class Saved:
    reports: list[Report]
    failures: dict[str, str] = field(default_factory=dict)  # cluster: why it has no report
    fleet: bool = False  # from a folder for each cluster, however few
    ignored: list[str] = field(default_factory=list)  # folders below a scan's own output folder
    # By file, what is wrong with the signature of an earlier merge, whose page people may read.
    unsigned: dict[str, Note] = field(default_factory=dict)


def fetch_reports(location: str, verifier: Verifier | None = None) -> Saved:
    if location.endswith(".json") or Path(location).is_file() or Path(location).is_fifo():
        parent, slash, name = location.rpartition("/")
        return Saved([read_report(open_store(parent + slash or "."), name, verifier)])
    store = open_store(location)
    top = read_report(store, LATEST, verifier) if store.find(LATEST) else None
    folders = output_folders(store)
    if not top and folders and all(re.fullmatch(DATED, f"history/{folder}") for folder in folders):
        raise InputError(f"{location} holds a history: `taint-auditor history` judges a period")
    fleet = _fleet(store, folders, verifier)
    if top and not _is_made_from(top, fleet):
        for cluster in top.clusters if verifier and folders else ():
            message = f"{_shown(store, LATEST)} hides the reports in {some(folders)}: move either"
            top.distrust(Note(UNSIGNED, message, "error", cluster.name))
        return Saved([top], ignored=folders)
    if not folders:
        raise InputError(f"{location}: no such report, and no folder with a {LATEST}")
    if not fleet.reports:
        raise InputError(next(iter(fleet.failures.values())))
    if top:
        _expect_clusters_of(top, store, LATEST, verifier, fleet)
    return fleet


def _fleet(store: Store, folders: Iterable[str], verifier: Verifier | None) -> Saved:
    fleet, merges = Saved([], fleet=True), {}
    first: dict[str, str] = {}  # each cluster's folder
    for folder in sorted(folders, key=lambda name: name.count("/")):
        file = f"{folder}/{LATEST}"
        try:
            report = read_report(store, file, verifier)
        except (InputError, IncompleteError) as error:
            fleet.failures[folder] = str(error)
            continue
        if _is_merged(report):
            merges[file] = report
            continue
        name = min(_names([report]), default=folder)
        if first.setdefault(name, folder).count("/") < folder.count("/"):
            fleet.failures[folder] = (
                f"{_shown(store, file)} is a second report of cluster {name}, after the one in "
                f"{first[name]}: move it away, or give its scan its own --cluster-name"
            )
        else:
            fleet.reports.append(report)
    own = _present(fleet)
    outdated = {file: report for file, report in merges.items() if _names([report]) & own}
    fleet.reports += [report for file, report in merges.items() if file not in outdated]
    for file, report in outdated.items():
        _expect_clusters_of(report, store, file, verifier, fleet)
    return fleet


def _expect_clusters_of(
    merged: Report, store: Store, name: str, verifier: Verifier | None, fleet: Saved
) -> None:
    file = _shown(store, name)
    if verifier and (problem := verifier.problem(store, name, store.read(name) or b"")):
        fleet.unsigned[file] = Note(
            UNSIGNED, f"{file}: {problem}", "error", merged.clusters[-1].name
        )
    present = _present(fleet)
    for cluster in merged.clusters:
        if cluster.scanned_at and cluster.name not in present:
            fleet.failures[cluster.name] = (
                f"it is in the merged {file}, and has no folder of its own"
            )


def _present(fleet: Saved) -> set[str]:
    """The clusters that have a folder. Without a report, the folder's name must tell which."""
    return _names(fleet.reports) | {folder.rpartition("/")[2] for folder in fleet.failures}


def _is_made_from(report: Report, fleet: Saved) -> bool:
    """Whether it is an earlier merge of these, which must not hide what they say today."""
    if not _names([report]) & _present(fleet):
        return False
    if _is_merged(report):
        return True
    # Without verdicts, a fleet of one had no mark, and was a copy of its cluster's report.
    (cluster,) = report.clusters
    originals = (c for report in fleet.reports for c in report.clusters if c.name == cluster.name)
    return cluster.predates_verdicts and any(
        original.scanned_at and cluster.scanned_at and original.scanned_at >= cluster.scanned_at
        for original in originals
    )


def _is_merged(report: Report) -> bool:
    return report.merged or len(report.clusters) > 1


def _names(reports: Iterable[Report]) -> set[str]:
    return {cluster.name for report in reports for cluster in report.clusters}


def _shown(store: Store, name: str) -> str:
    return f"{store.location.rstrip('/')}/{name}".removeprefix("./")


def read_report(store: Store, name: str, verifier: Verifier | None) -> Report:
    if (data := store.read(name)) is None:
        raise InputError(f"{_shown(store, name)}: no such file")
    problem = verifier.problem(store, name, data) if verifier else ""
    return opened(data, _shown(store, name), problem)


def opened(data: bytes, name: str, unsigned: str = "") -> Report:
    """`unsigned` says what is wrong with its signature, if one was asked for."""
    try:
        report = parse_report(data, name)
    except InputError:
        if unsigned:
            raise IncompleteError(f"{name}: {unsigned}") from None
        raise
    for cluster in report.clusters if unsigned else ():
        report.distrust(Note(UNSIGNED, f"{name}: {unsigned}", "error", cluster.name))
    for finding in report.findings if unsigned else ():  # people paste them into a shell
        finding.fix = "# Withheld: the report is not signed as it should be."
    check_consistency(report)
    return report

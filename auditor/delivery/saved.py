"""Finding saved reports: a file, an output folder, or a fleet's folder of those."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from auditor.delivery.output_folder import KEPT, LATEST
from auditor.delivery.stores import Store, open_store
from auditor.errors import IncompleteError, InputError
from auditor.report.load import parse_report
from auditor.report.model import Report


@dataclass
class Saved:
    reports: list[Report]
    failures: dict[str, str] = field(default_factory=dict)  # cluster: why it has no report
    fleet: bool = False  # from a folder for each cluster, however few
    ignored: list[str] = field(default_factory=list)  # folders below a scan's own output folder


def fetch_reports(location: str) -> Saved:
    if location.endswith(".json") or Path(location).is_file() or Path(location).is_fifo():
        parent, slash, name = location.rpartition("/")
        return Saved([_read(open_store(parent + slash or "."), name)])
    store = open_store(location)
    top = _read(store, LATEST) if store.find(LATEST) else None
    folders = [name.partition("/")[0] for name in store.find(f"*/{LATEST}")]
    folders = [name for name in folders if name != KEPT]
    fleet = _fleet(store, folders)
    if top and not _is_made_from(top, fleet):
        return Saved([top], ignored=folders)
    if not folders:
        raise InputError(f"{location}: no such report, and no folder with a {LATEST}")
    if not fleet.reports:
        raise InputError(next(iter(fleet.failures.values())))
    present = _names(fleet.reports) | fleet.failures.keys()
    for cluster in top.clusters if top else ():
        if cluster.scanned_at and cluster.name not in present:
            cause = f"it is in the merged {_shown(store, LATEST)}, and has no folder beside that"
            fleet.failures[cluster.name] = cause
    return fleet


def _fleet(store: Store, folders: Iterable[str]) -> Saved:
    reports, failures = [], {}
    for folder in folders:
        try:
            reports.append(_read(store, f"{folder}/{LATEST}"))
        except (InputError, IncompleteError) as error:
            failures[folder] = str(error)
    own = _names(each for each in reports if not _is_merged(each)) | failures.keys()
    kept = [each for each in reports if not (_is_merged(each) and _names([each]) & own)]
    return Saved(kept, failures, fleet=True)


def _is_made_from(report: Report, fleet: Saved) -> bool:
    """Whether it is an earlier merge of these, which must not hide what they say today."""
    if not _names([report]) & (_names(fleet.reports) | fleet.failures.keys()):
        return False
    if _is_merged(report):
        return True
    # The first release left no mark on a fleet of one, which is a copy of its cluster's report.
    (cluster,) = report.clusters
    originals = (c for each in fleet.reports for c in each.clusters if c.name == cluster.name)
    return cluster.seen is None and any(
        each.scanned_at and cluster.scanned_at and each.scanned_at >= cluster.scanned_at
        for each in originals
    )


def _is_merged(report: Report) -> bool:
    return report.merged or len(report.clusters) > 1


def _names(reports: Iterable[Report]) -> set[str]:
    return {cluster.name for report in reports for cluster in report.clusters}


def _shown(store: Store, name: str) -> str:
    return f"{store.location.rstrip('/')}/{name}".removeprefix("./")


def _read(store: Store, name: str) -> Report:
    if (data := store.read(name)) is None:
        raise InputError(f"{_shown(store, name)}: no such file")
    return parse_report(data, _shown(store, name))

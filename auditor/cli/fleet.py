"""Several clusters in one scan. Each gets a folder, and the merged report lies on top."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from multiprocessing.pool import ThreadPool

from auditor.cli.options import Input
from auditor.cli.scanning import Scan, Settings
from auditor.cli.terminal import progress
from auditor.inventory.coverage import Note
from auditor.inventory.inventory import silent
from auditor.report.delivery.deliver import Delivery, Send
from auditor.report.delivery.output_folder import OutputFolder, is_own_name
from auditor.report.delivery.stores import open_store
from auditor.report.merge import merge
from auditor.report.model import Report
from auditor.util.errors import AuditError, InputError, Interrupted

_AT_ONCE = 8  # clusters that are read. They are judged one by one, as each arrives


def scan_fleet(
    settings: Settings, sources: Sequence[Input], folder: str | None, show: Send
) -> tuple[Report, bool]:
    """Also whether the output folder has the merged report."""
    top = OutputFolder(open_store(folder), signer=settings.signer) if folder else None
    own = replace(settings, delivery=replace(settings.delivery, metrics_file=None))
    waiting = [
        Scan(own, source, None, folder and f"{folder.rstrip('/')}/{_folder_of(source.api.name)}")
        for source in sources
    ]
    reports, total = [], len(waiting)

    def finish(scan: Scan, report: Report) -> None:
        waiting.remove(scan)
        try:
            scan.deliver(report, lambda _: None)
        except InputError as error:  # its folder is another cluster's
            report.clusters[0].complete = False
            report.fail(Note("delivery-failed", str(error), "error", scan.name))
        reports.append(report)

    try:
        with ThreadPool(_AT_ONCE) as threads, progress() as say:
            say(f"Reading {total} clusters")
            for scan, error in threads.imap_unordered(_read, list(waiting)):
                say(f"Evaluating {scan.name}, {len(reports) + 1} of {total}")
                finish(scan, scan.failed(error) if error else scan.judge())
    except (Interrupted, MemoryError) as stop:
        for scan in list(waiting):
            finish(scan, scan.failed(stop))
    merged = merge(reports)
    merged.merged = True
    whole = Delivery(output=top, metrics_file=settings.delivery.metrics_file)
    return merged, whole.deliver(merged, show)


def _read(scan: Scan) -> tuple[Scan, AuditError | None]:
    """A login that is broken for one cluster must not keep the others from being scanned."""
    try:
        scan.read(silent)
    except AuditError as error:
        return scan, error
    return scan, None


def _folder_of(context: str) -> str:
    """A context may be called anything, such as an ARN with slashes."""
    if re.fullmatch(r"[a-z0-9][-a-z0-9_.]{0,99}", context) and not is_own_name(context):
        return context
    plain = re.sub(r"[^a-z0-9]+", "-", context.lower())[-60:].strip("-")
    return f"{plain}-{hashlib.sha256(context.encode()).hexdigest()[:8]}".lstrip("-")

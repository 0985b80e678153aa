"""taint-auditor report"""

from datetime import timedelta
from typing import Annotated

from msgspec import structs
from typer import Argument, Exit, Option

from auditor.cli import options
from auditor.cli.narrowed import check_apart
from auditor.cli.streams import say
from auditor.cli.terminal import (
    counted_verdicts,
    emit_report,
    exit_code_for,
    read_stdin,
    say_why_incomplete,
)
from auditor.inventory.coverage import Note
from auditor.report.delivery.output_folder import LATEST, OutputFolder
from auditor.report.delivery.saved import fetch_reports, opened
from auditor.report.delivery.seal import Signer, Verifier
from auditor.report.delivery.stores import open_store
from auditor.report.merge import mark_absent, mark_stale, merge
from auditor.report.model import Narrowed
from auditor.report.narrow import narrow
from auditor.report.unseen import absolute
from auditor.util import clock
from auditor.util.errors import InputError
from auditor.util.words import some

FLEET_MAX_AGE = 48.0
_NO_SIGNATURE = "a pipe has no signature: give the folder"


def report(
    locations: Annotated[
        list[str],
        Argument(
            metavar="REPORT",
            help=(
                "Reports, output folders, a folder or URL with one for each cluster, or - for "
                "stdin."
            ),
        ),
    ],
    format_name: options.Format = None,
    output_dir: options.OutputDir = None,
    fail_on: options.FailOn = "medium",
    require: options.Require = None,
    max_age: Annotated[
        float | None,
        Option(
            metavar="HOURS",
            min=0,
            max=1e6,
            help=(
                "An older report, or one from the future, counts as failed; 0 for no limit. "
                f"Default: {FLEET_MAX_AGE:g} for a fleet."
            ),
        ),
    ] = None,
    expect: Annotated[
        list[str] | None,
        Option(metavar="CLUSTER", help="This cluster must have a report. Repeatable."),
    ] = None,
    pool: options.Pools = None,
    namespace: options.Namespaces = None,
    owner: Annotated[
        list[str] | None, Option(metavar="NAME", help="Keep only this owner's. Repeatable.")
    ] = None,
    public_key: options.PublicKey = None,
    sign_key: options.SignKey = None,
) -> None:
    """Render saved reports in any format, merging several into one, or narrowing them."""
    to = Narrowed(pool or [], namespace or [], owner or [])
    if sign_key and not output_dir:
        raise InputError("--sign-key signs files: add --output-dir")
    if str(to) and output_dir:
        check_apart(output_dir, locations)
    signer = Signer(sign_key) if sign_key else None
    verifier = Verifier.from_file(public_key) if public_key else None
    reports = []
    failures: dict[str, str] = {}
    unsigned: dict[str, Note] = {}
    fleet = len(locations) > 1 or bool(expect)
    for location in locations:
        if location == "-":
            reports.append(opened(read_stdin(), "stdin", _NO_SIGNATURE if verifier else ""))
        else:
            saved = fetch_reports(location, verifier)
            reports += saved.reports
            failures |= saved.failures
            fleet |= saved.fleet
            unsigned |= saved.unsigned
            if saved.ignored:
                say(f"note: {location} has its own report, so {some(saved.ignored)} was not merged")
    merged = merge(reports)
    for file, note in unsigned.items():
        if not (output_dir and absolute(file).parent == absolute(output_dir)):  # to be replaced
            merged.distrust(structs.replace(note, cluster=merged.clusters[0].name))
    present = {cluster.name for cluster in merged.clusters}
    for name, cause in (dict.fromkeys(expect or (), "it has no report") | failures).items():
        if name not in present or name in failures:
            mark_absent(merged, name, cause)
    if max_age is None and fleet:
        max_age = FLEET_MAX_AGE
    if max_age:
        mark_stale(merged, clock.now(), timedelta(hours=max_age))
        if clock.override():
            say(f"note: the age of each report is measured from {clock.override()}")
    if str(to):
        merged = narrow(merged, to)
    if output_dir:
        folders = (absolute(location.removesuffix(f"/{LATEST}")) for location in locations)
        merged.merged |= fleet or any(absolute(output_dir) in path.parents for path in folders)
        output = OutputFolder(open_store(output_dir), signer=signer)
        output.check_replaceable_by(merged)
        output.put(merged)
    emit_report(merged, format_name or "table")
    say_why_incomplete(merged)
    raise Exit(max(exit_code_for(require, counted_verdicts(merged)), merged.exit_code(fail_on)))

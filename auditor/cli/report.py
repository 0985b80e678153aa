"""taint-auditor report"""

from datetime import timedelta
from typing import Annotated

from typer import Argument, Exit, Option

from auditor import clock
from auditor.cli import options
from auditor.cli.streams import say
from auditor.cli.terminal import emit_report, read_stdin, say_why_incomplete
from auditor.delivery.output_folder import LATEST, OutputFolder
from auditor.delivery.saved import fetch_reports
from auditor.delivery.stores import open_store
from auditor.report.load import parse_report
from auditor.report.merge import mark_absent, mark_stale, merge
from auditor.report.unseen import absolute
from auditor.text.words import some

FLEET_MAX_AGE = 48.0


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
) -> None:
    """Render saved reports in any format, merging several into one."""
    reports = []
    failures: dict[str, str] = {}
    fleet = len(locations) > 1 or bool(expect)
    for location in locations:
        if location == "-":
            reports.append(parse_report(read_stdin(), "stdin"))
        else:
            saved = fetch_reports(location)
            reports += saved.reports
            failures |= saved.failures
            fleet |= saved.fleet
            if saved.ignored:
                say(f"note: {location} has its own report, so {some(saved.ignored)} was not merged")
    merged = merge(reports)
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
    if output_dir:
        folders = (absolute(location.removesuffix(f"/{LATEST}")) for location in locations)
        merged.merged |= fleet or any(absolute(output_dir) in each.parents for each in folders)
        OutputFolder(open_store(output_dir)).put(merged)
    emit_report(merged, format_name or "table")
    say_why_incomplete(merged)
    raise Exit(merged.exit_code(fail_on))

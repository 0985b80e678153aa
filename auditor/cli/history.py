"""taint-auditor history"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from auditor.cli import options
from auditor.cli.streams import say
from auditor.cli.terminal import as_json, emit, exit_code_for, progress
from auditor.history.model import FailOn, Period
from auditor.report.delivery.seal import Signer, Verifier, write_sealed
from auditor.report.delivery.stores import open_store
from auditor.util.errors import InputError
from auditor.util.words import count, some


def history(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE", help="Output folders or URLs of scans, or of earlier periods."),
    ],
    start: Annotated[
        str | None,
        Option("--from", metavar="TIME", help="A date or time. Default: the first scan."),
    ] = None,
    end: Annotated[
        str | None,
        Option(
            "--to", metavar="TIME", help="A date means the end of that day. Default: the last scan."
        ),
    ] = None,
    audit_log: Annotated[
        list[str] | None,
        Option(
            metavar="PATH",
            help="Replay this file or folder between scans. Repeatable. For a fleet: CLUSTER=PATH.",
        ),
    ] = None,
    pool: options.Pools = None,
    max_gap: Annotated[
        float | None,
        Option(
            metavar="HOURS",
            min=1e-6,
            max=1e6,
            help="A longer time without a scan is a gap. Default: three times the usual interval.",
        ),
    ] = None,
    max_silence: options.MaxSilence = None,
    controller: Annotated[
        list[str] | None,
        Option(
            metavar="USER",
            help="Trust the owner references of the pods that this user creates. Repeatable.",
        ),
    ] = None,
    exceptions: Annotated[
        Path | None, Option(metavar="FILE", help="The gaps and episodes that have been accepted.")
    ] = None,
    public_key: options.PublicKey = None,
    format_name: Annotated[
        str,
        options.format_option(
            *("table", "json", "csv", "html", "inventory"),
            more="The inventory lists every pod that was inside a pool.",
        ),
    ] = "table",
    output_dir: Annotated[
        str | None,
        Option(metavar="DIR", help="Write history.html, .csv and .json to this folder or URL."),
    ] = None,
    sign_key: options.SignKey = None,
    fail_on: Annotated[
        FailOn, Option(help="Exit with 1 for open episodes at or above this.")
    ] = "medium",
    require: options.Require = None,
) -> None:
    """Give each pool a verdict for a period, from the records of `scan --history` or `watch`.

    Exits with 3 if the period has a gap.
    """
    from auditor.history.formats import wording
    from auditor.history.period.assess import LogOptions, PeriodOptions, assess
    from auditor.history.period.exceptions import load_exceptions
    from auditor.history.period.results import results_in
    from auditor.history.period.scans import read_scans
    from auditor.history.period.times import typed

    if sign_key and not output_dir:
        raise InputError("--sign-key signs files: add --output-dir")
    signer = Signer(sign_key) if sign_key else None
    question = PeriodOptions(
        None if start is None else typed("--from", start),
        None if end is None else typed("--to", end, day_ends=True),
        timedelta(hours=max_gap) if max_gap else None,
        pool or (),
        public_key is not None,
        load_exceptions(exceptions) if exceptions else (),
        # A saved replay keeps its population, since its log will not be read again.
        with_inventory=format_name == "inventory" or bool(output_dir and audit_log),
    )
    verifier = Verifier.from_file(public_key) if public_key else None
    with progress() as show:
        (fleet, others), results = read_scans(sources, verifier, show), []
        for source in others:
            found = list(
                results_in(
                    source,
                    verifier,
                    other_than=output_dir,
                    with_inventory=format_name == "inventory",
                )
            )
            if not found:
                raise InputError(
                    f"{source}: no scan is kept there. Give an --output-dir of scan or history"
                )
            results += found
        if audit_log and not fleet:
            raise InputError("--audit-log is replayed between scans: add their output folder")
        logs = {
            cluster: LogOptions(paths, controller or (), max_silence and max_silence * 60)
            for cluster, paths in _by_cluster(
                audit_log or (), [scans.cluster for scans in fleet]
            ).items()
        }
        period = assess(fleet, results, question, logs, show)
    if output_dir:
        files = {
            f"history.{name}": _render(name, period).encode() for name in ("html", "csv", "json")
        }
        write_sealed(open_store(output_dir), files, signer)
    emit(_render(format_name, period))
    if output_dir:
        say(f"The timeline: {output_dir.rstrip('/')}/history.html, with .csv and .json")
    for acceptance in period.unused_exceptions if format_name != "table" else ():
        say(f"note: {wording.unused(acceptance)}")
    if gaps := period.open_gaps:
        say(f"incomplete: {count(len(gaps), 'gap')}. The first: {gaps[0].reason}")
    short = exit_code_for(require, [(judged.name, judged.verdict) for judged in period.pools])
    raise Exit(max(short, period.exit_code(fail_on)))


def _render(name: str, period: Period) -> str:
    if name == "json":
        return as_json(period)
    text: str = import_module(f"auditor.history.formats.{name}").render(period)
    return text


def _by_cluster(given: Sequence[str], clusters: Sequence[str]) -> dict[str, list[str]]:
    """An entry does not say which cluster it is from."""
    found = defaultdict(list)
    for argument in given:
        name, _, path = argument.partition("=")
        if path and name in clusters and not Path(argument).exists():
            found[name].append(path)
        elif len(clusters) == 1:
            found[clusters[0]].append(argument)
        else:
            raise InputError(
                f"--audit-log {argument}: write CLUSTER=PATH, for one of {some(clusters, 10)}"
            )
    return found

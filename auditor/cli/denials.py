"""taint-auditor denials"""

from typing import Annotated

from typer import Argument, Exit

from auditor.cli import options
from auditor.cli.streams import say
from auditor.cli.terminal import emit, emit_json, progress


def denials(
    logs: Annotated[
        list[str],
        Argument(
            metavar="LOG",
            help="Audit logs: files, folders, or - for stdin. Or the output folder of a watch.",
        ),
    ],
    format_name: options.TableJsonOrCsv = "table",
    max_silence: options.MaxSilence = None,
) -> None:
    """List what the admission policies warned about or refused, by workload and user.

    For a watch, list what they would have refused. Exits with 3 if some time is missing, or if a
    log shows no sign of the policies.
    """
    from auditor.history.denials import denials
    from auditor.history.formats.denials import as_csv, as_table

    with progress() as show:
        found = denials(logs, max_silence and max_silence * 60, show)
    if format_name == "json":
        emit_json(found)
    else:
        emit(as_csv(found) if format_name == "csv" else as_table(found))
    if found.gaps:
        say(f"incomplete: {found.gaps[0]}")
        raise Exit(3)

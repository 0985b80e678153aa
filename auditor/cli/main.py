"""The commands, and the one place where failures become exit codes."""

import gc
import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from auditor import __version__
from auditor.cli import admission, explain, init, report, rules, scan, whatif
from auditor.cli.terminal import emit, say
from auditor.errors import AuditError, IncompleteError, Interrupted

app = typer.Typer(
    name="taint-auditor",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command("scan")(scan.scan)
app.command("init")(init.init)
app.command("admission")(admission.admission)
app.command("explain")(explain.explain)
app.command("what-if")(whatif.what_if)
app.command("report")(report.report)
app.command("rules")(rules.rules)


def _version(wanted: bool) -> None:
    if wanted:
        emit(f"taint-auditor {__version__}\n")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Prove that restricted Kubernetes nodes run only what they should.

    Exit codes: 0 clean, 1 findings, 2 bad usage or input, 3 incomplete.
    """


def _interrupt(number: int, _: object) -> NoReturn:
    raise Interrupted(f"stopped by {signal.Signals(number).name}")


def main() -> None:
    gc.disable()  # records hold no cycles, and looking for some among a million of them is slow
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    try:
        app(prog_name="taint-auditor")
    except (AuditError, Interrupted) as error:
        say(f"error: {error}")
        sys.exit(getattr(error, "exit_code", IncompleteError.exit_code))
    except Exception as error:  # Python would exit with 1, which here means a complete scan
        if os.environ.get("TAINT_AUDITOR_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        say(f"error: a bug in taint-auditor: {error!r}. TAINT_AUDITOR_DEBUG=1 shows where.")
        sys.exit(IncompleteError.exit_code)
    finally:
        gc.freeze()  # or the interpreter would look for them once more as it exits

"""The commands."""

from typing import Annotated

import typer

from auditor import __version__
from auditor.cli import (
    access,
    admission,
    denials,
    explain,
    fix,
    history,
    init,
    report,
    rules,
    scan,
    watch,
    whatif,
)
from auditor.cli.terminal import emit

app = typer.Typer(
    name="taint-auditor",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command("scan")(scan.scan)
app.command("watch")(watch.watch)
app.command("init")(init.init)
app.command("admission")(admission.admission)
app.command("access")(access.access)
app.command("fix")(fix.fix)
app.command("explain")(explain.explain)
app.command("what-if")(whatif.what_if)
app.command("report")(report.report)
app.command("history")(history.history)
app.command("denials")(denials.denials)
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

"""The commands."""

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from auditor import __version__
from auditor.cli.terminal import emit

COMMANDS = (
    *("scan", "watch", "init", "admission", "access", "fix", "explain", "what-if"),
    *("report", "history", "denials", "rules"),
)


def app_for(arguments: Sequence[str]) -> typer.Typer:
    """Only the command that they name is loaded, which saves a tenth of a small scan."""
    app = typer.Typer(
        name="taint-auditor",
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        module = import_module(f"auditor.cli.{name.replace('-', '')}")
        app.command(name)(getattr(module, name.replace("-", "_")))
    return app


def _version(wanted: bool) -> None:
    if wanted:
        emit(f"taint-auditor {__version__}\n")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Prove that restricted Kubernetes nodes run only what they should.

    Exit codes: 0 clean, 1 findings, 2 bad usage or input, 3 incomplete.
    """

"""The commands, by the job that they do."""

from collections.abc import Sequence
from copy import copy
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from auditor import __version__
from auditor.cli.terminal import emit
from auditor.util.errors import InputError

JOBS = {
    "Check a cluster or its files": {
        "scan": "Give each pool a verdict, and write the reports.",
        "watch": "Follow a live cluster, and report a breach in seconds.",
        "access": "List who could get into each pool through RBAC.",
    },
    "Set up and fix": {
        "init": "Draft a config from what is there.",
        "fix": "Fix manifests, Helm values and node templates.",
        "admission": "Print the admission policies that keep pools closed.",
        "denials": "List what those policies warned about or refused.",
    },
    "Show evidence": {
        "report": "Print, merge or narrow saved reports.",
        "history": "Give each pool a verdict for a period.",
    },
    "Understand": {
        "explain": "Show why a workload may or may not use each node.",
        "what-if": "Show what a change of taints would do.",
        "rules": "List the rules, or describe one.",
    },
}
COMMANDS = {name: summary for commands in JOBS.values() for name, summary in commands.items()}


class _Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for job, commands in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        for param in self.params:
            if isinstance(param, TyperArgument):  # typer would add its Python type to its name
                param.display_type_rich = lambda ctx: ""  # type: ignore[method-assign]
        super().format_options(ctx, formatter)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of a flag that is given twice, typer would keep the last value and say nothing."""
        single = [p for p in self.params if isinstance(p, TyperOption) and not p.multiple]
        gathering = copy(self)
        gathering.params = [copy(param) if param in single else param for param in self.params]
        for param in gathering.params:
            param.multiple = isinstance(param, TyperOption)
        given = {} if ctx.resilient_parsing else gathering.make_parser(ctx).parse_args([*args])[0]
        for option in single:
            if len(set(given.get(option.name or "", ()))) > 1:
                raise InputError(f"{option.opts[0]} takes one value, and was given several")
        return super().parse_args(ctx, args)


def app_for(arguments: Sequence[str]) -> typer.Typer:
    """If the arguments name a command, only that one is imported, so that it starts sooner."""
    app = typer.Typer(
        name="taint-auditor",
        cls=_Commands,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        module = import_module(f"auditor.cli.{name.replace('-', '')}")
        run = getattr(module, name.replace("-", "_"))
        app.command(name, cls=_Command, short_help=COMMANDS[name])(run)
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

    Start with `taint-auditor scan`, which needs no config.

    Exit codes: 0 clean, 1 findings, 2 bad usage or input, 3 incomplete.
    """

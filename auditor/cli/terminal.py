"""Results on stdout; messages and progress on stderr."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from auditor.cli.streams import say
from auditor.inventory.inventory import Progress, silent
from auditor.inventory.sources.cluster.prompt import clear_terminal
from auditor.inventory.sources.members import named_member
from auditor.policy.config.load import DEFAULT_PATH
from auditor.report import formats
from auditor.report.formats import sarif
from auditor.report.model import GoodVerdict, Report, Verdict, falls_short
from auditor.util.errors import IncompleteError, InputError
from auditor.util.words import printable, some


def read_stdin() -> bytes:
    try:
        return b"".join(named_member(None, "stdin").pieces())
    except InputError as error:
        raise InputError(f"stdin: {error}") from None


def emit(text: str) -> None:
    """Always UTF-8. A reader that has gone away does not change the exit code."""
    if sys.stdout is None:
        raise IncompleteError("cannot write to stdout: it is closed")
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            raise IncompleteError(f"cannot write to stdout: {error.strerror}") from None


def as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode() + "\n"


def emit_json(value: object) -> None:
    emit(as_json(value))


def emit_report(report: Report, format_name: str) -> None:
    if format_name != "table":
        emit(formats.render(format_name, report))
        if format_name == "sarif" and (overflow := sarif.overflow(report)):
            say(f"warning: {overflow}")
        return
    from auditor.report.formats import table

    colour = os.isatty(1) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    emit(table.render(report, colour=colour))


def say_why_incomplete(report: Report, *, tip: bool = True) -> None:
    causes = [note for note in report.coverage.notes if note.level != "info"]
    if causes and not report.complete:
        first = next((note for note in causes if note.level == "error"), causes[0])
        cluster = f"{first.cluster}: " if len(report.clusters) > 1 else ""
        more = f" (and {len(causes) - 1} more)" if len(causes) > 1 else ""
        hint = "; --allow-partial accepts this" if tip and first.level == "partial" else ""
        say(f"incomplete: {cluster}{first.message}{more}{hint}")


def exit_code_for(required: GoodVerdict | None, verdicts: Sequence[tuple[str, Verdict]]) -> int:
    """1 if one of these pools falls short, which is then said. No pool at all proves nothing."""
    if required is None:
        return 0
    short = [f"{name} is {verdict}" for name, verdict in verdicts if falls_short(verdict, required)]
    if short or not verdicts:
        say(f"--require {required}: {some(short, 10) or 'there is no pool'}")
    return int(bool(short or not verdicts))


def counted_verdicts(report: Report) -> list[tuple[str, Verdict]]:
    return [
        (
            pool.name + (", in a report without claims," if not pool.claims else ""),
            pool.counted_verdict,
        )
        for pool in report.pools
    ]


def say_if_no_pool(report: Report, config: Path | None) -> None:
    """Without a config, a run in the wrong folder would look like a clean one."""
    if config is None and report.complete and not any(pool.nodes for pool in report.pools):
        say(
            f"note: no {DEFAULT_PATH} is in this folder, so only the built-in pool was checked, "
            "and the input has none of its nodes. Give --config, or run `taint-auditor init`"
        )


@contextmanager
def progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield silent
        return
    from rich.console import Console
    from rich.text import Text

    status = Console(stderr=True).status("")

    def show(message: str) -> None:
        status.update(Text(printable(message), no_wrap=True))
        status.start()

    previous = clear_terminal.set(status.stop)
    try:
        yield show
    finally:
        clear_terminal.reset(previous)
        status.stop()

"""The entry point, and the one place where failures become exit codes."""

import gc
import os
import signal
import sys
from typing import NoReturn

from auditor.cli.app import app
from auditor.cli.streams import say
from auditor.errors import AuditError, IncompleteError, Interrupted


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

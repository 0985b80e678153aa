"""The entry point, and the one place where failures become exit codes.

It imports little, because nothing is caught until `main` runs.
"""

import gc
import os
import sys

from auditor.cli.signals import interruptible
from auditor.cli.streams import flush_or_discard, reserve_closed, say
from auditor.util.errors import OUT_OF_MEMORY, AuditError, IncompleteError, InputError, Interrupted


def main() -> None:
    gc.disable()  # records hold no cycles, and looking for some among a million of them is slow
    try:
        with interruptible():
            reserve_closed()
            from auditor.cli.app import app_for

            app_for(sys.argv[1:])(prog_name="taint-auditor")
    except (Exception, Interrupted) as error:  # Python would exit with 1, which means findings
        if os.environ.get("TAINT_AUDITOR_DEBUG") and not isinstance(error, AuditError):
            sys.excepthook(type(error), error, error.__traceback__)
        failure = _explained(error.with_traceback(None))  # its frames may hold all the memory
        say(f"error: {failure}")
        sys.exit(failure.exit_code)
    finally:
        flush_or_discard()
        gc.freeze()  # or the interpreter would look for them once more as it exits


def _explained(error: BaseException) -> AuditError:
    match error:
        case AuditError():
            return error
        case MemoryError():
            return IncompleteError(OUT_OF_MEMORY)
        case Interrupted() | OSError():
            return IncompleteError(str(error))
        case ImportError():
            return IncompleteError(f"a library cannot load, perhaps for lack of memory: {error}")
        case SystemError():  # Python 3.11 has no other word when it cannot allocate a frame
            return IncompleteError(f"Python failed, perhaps for lack of memory: {error}")
        case UnicodeEncodeError():
            text = error.object[error.start : error.end][:20]  # the rest may be a secret
            return InputError(
                f"an argument or a name has {text!a}, which is not text in this locale "
                f"({sys.getfilesystemencoding()}). Set PYTHONUTF8=1, and write names in UTF-8"
            )
    return IncompleteError(f"a bug in taint-auditor: {error!r}. TAINT_AUDITOR_DEBUG=1 shows where.")

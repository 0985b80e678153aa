"""Ctrl-C and SIGTERM, as the exception `Interrupted`."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from auditor.util.errors import AuditError, Interrupted

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_RETRY_SECONDS = 0.05


@contextmanager
def interruptible() -> Iterator[None]:
    received: list[int] = []

    def stop() -> Interrupted:
        return Interrupted(f"stopped by {signal.Signals(received[-1]).name}")

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise stop()

    def retry(dropped: "sys.UnraisableHookArgs") -> None:
        """What is raised inside a finalizer, Python prints and then forgets."""
        if dropped.exc_type is Interrupted:
            from threading import Timer

            Timer(_RETRY_SECONDS, os.kill, [os.getpid(), received[-1]]).start()
        else:
            sys.__unraisablehook__(dropped)

    sys.unraisablehook = retry
    try:
        for number in _SIGNALS:
            signal.signal(number, interrupt)
        yield
    except Exception as error:
        # Inside an import, Python or an extension may have turned it into another error.
        if received and not isinstance(error, AuditError):
            raise stop() from error
        raise
    finally:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)

"""The standard streams. This loads quickly, so that a failure to load the rest can be told."""

import os
import sys
from contextlib import suppress

from auditor.util.words import printable


def say(message: str) -> None:
    with suppress(OSError):
        print(printable(message), file=sys.stderr, flush=True)


def reserve_closed() -> None:
    """Keeps the next file that is opened from taking the place of a closed stream."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stderr = sys.stderr or os.fdopen(2, "w", encoding="utf-8")  # or print would use stdout


def flush_or_discard() -> None:
    """Python would try once more as it exits, and on failure change the exit code to 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

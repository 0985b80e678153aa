"""The standard streams. This loads quickly, so that a failure to load the rest can be told."""

import sys
from contextlib import suppress

from auditor.text.words import printable


def say(message: str) -> None:
    with suppress(OSError):
        print(printable(message), file=sys.stderr, flush=True)

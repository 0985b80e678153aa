"""Trying a request again, with a wait that doubles."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
LONGEST_WAIT = 60


class Transient(Exception):
    """A failure that may pass. `after` is the least number of seconds to wait."""

    def __init__(self, failure: Exception, after: float = 0) -> None:
        self.failure, self.after = failure, after


def retried(attempt: Callable[[], T], attempts: int, first_wait: float) -> T:
    """Raises the last failure, also at once if it asks for more than the longest wait."""
    while True:
        try:
            return attempt()
        except Transient as error:
            attempts -= 1
            if not attempts or error.after > LONGEST_WAIT:
                raise error.failure from None
            time.sleep(max(first_wait, error.after))
            first_wait *= 2

"""The time of a scan."""

import os
from datetime import UTC, datetime

from auditor.util.errors import InputError

_EPOCH = "SOURCE_DATE_EPOCH"
_LAST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()  # with room to add to it


def at(seconds: float) -> datetime:
    return datetime.fromtimestamp(min(max(seconds, 0), _LAST), UTC)


def override() -> str:
    """The name of what sets the time in place of the system's clock, or ''."""
    return _EPOCH if os.environ.get(_EPOCH) else ""


def exact() -> datetime:
    return datetime.now(UTC)


def system() -> datetime:
    return exact().replace(microsecond=0)


def now() -> datetime:
    """The present in whole seconds, or SOURCE_DATE_EPOCH where that is set."""
    epoch = os.environ.get(_EPOCH)
    if not epoch:
        return system()
    try:
        return datetime.fromtimestamp(int(epoch), UTC)
    except (ValueError, OverflowError, OSError):
        raise InputError(f"{_EPOCH} must be seconds since 1970, not {epoch!r}") from None

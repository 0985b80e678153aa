"""The time of a scan."""

import os
from datetime import UTC, datetime

from auditor.errors import InputError


def now() -> datetime:
    """The present in whole seconds, or SOURCE_DATE_EPOCH where that is set."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    if not epoch:
        return datetime.now(UTC).replace(microsecond=0)
    try:
        return datetime.fromtimestamp(int(epoch), UTC)
    except (ValueError, OverflowError, OSError):
        raise InputError(f"SOURCE_DATE_EPOCH must be seconds since 1970, not {epoch!r}") from None

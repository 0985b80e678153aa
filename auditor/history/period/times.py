"""Times as people type them."""

from datetime import UTC, date, datetime, time

from auditor.util.clock import at
from auditor.util.errors import InputError


def typed(flag: str, text: str, *, day_ends: bool = False) -> datetime:
    """UTC unless it says otherwise. A date alone is that day's start, or its last second."""
    try:
        if len(text := text.strip()) <= len("2027-01-01"):
            hour = time(23, 59, 59) if day_ends else time()
            return at(datetime.combine(date.fromisoformat(text), hour, UTC).timestamp())
        found = datetime.fromisoformat(text.removesuffix("UTC").strip().upper())
        return at(found.replace(tzinfo=found.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        raise InputError(f"{flag} {text}: write 2027-01-31, or 2027-01-31T18:00:00Z") from None

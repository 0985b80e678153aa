"""Letting something happen at once, unless it has happened often of late."""


class Pace:
    """Each time costs some seconds of rest. Up to `credit` of them may be owed."""

    def __init__(self, credit: float) -> None:
        self._credit, self._rested_at = credit, 0.0

    def allows(self, now: float) -> bool:
        return now >= self._rested_at - self._credit

    def count(self, now: float, rest: float) -> None:
        self._rested_at = min(max(self._rested_at, now), now + self._credit) + rest

"""Letting something happen at once, unless it has happened often of late."""


class Pace:
    def __init__(self, burst: int, seconds: float) -> None:
        """After `burst` times in a row, it may happen once in this many seconds."""
        self._slack, self._seconds = (burst - 1) * seconds, seconds
        self._paid_until = 0.0

    def allows(self, now: float) -> bool:
        return now >= self._paid_until - self._slack

    def count(self, now: float) -> None:
        self._paid_until = min(max(self._paid_until, now), now + self._slack) + self._seconds

"""Requests whose arrival is in the log, and whose outcome is not.

A server that dies leaves such a one. So does an apply in YAML, whose entry it fails to encode.
"""

from array import array
from zlib import crc32

from auditor.history.auditlog.entries import Entry

Row = tuple[float, bytes]  # a request's time, and its id with its events


class Unanswered:
    """The two entries of a request may be in any files, and in either order."""

    def __init__(self) -> None:
        self._arrived: dict[int, Row] = {}
        self._answered = array("Q")

    def arrived(self, entry: Entry, row: Row) -> None:
        self._arrived[_key(entry)] = row

    def answered(self, entry: Entry) -> None:
        self._answered.append(key := _key(entry))
        self._arrived.pop(key, None)

    def join(self, other: "Unanswered") -> None:
        self._arrived |= other._arrived
        self._answered += other._answered

    def rows(self) -> list[Row]:
        left = self._arrived.keys() - (self._answered if self._arrived else ())
        return [self._arrived[key] for key in sorted(left)]


def _key(entry: Entry) -> int:
    """Its id is not enough, since a client may choose that."""
    microseconds = round(entry.received.timestamp() * 1e6) if entry.received else 0
    return (microseconds ^ crc32(entry.audit_id.encode(errors="replace")) << 32) % 2**64

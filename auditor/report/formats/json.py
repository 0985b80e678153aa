"""The report itself."""

import msgspec

from auditor.report.model import Report
from auditor.report.sharing import packed


def render(report: Report) -> str:
    return as_bytes(report).decode()


def as_bytes(report: Report) -> bytes:
    """A large report's text is then in memory twice at most."""
    return msgspec.json.format(msgspec.json.encode(packed(report)), indent=2) + b"\n"

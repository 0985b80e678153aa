"""The report itself."""

import msgspec

from auditor.report.model import Report


def render(report: Report) -> str:
    return msgspec.json.format(msgspec.json.encode(report), indent=2).decode() + "\n"

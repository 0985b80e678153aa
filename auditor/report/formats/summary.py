"""The verdicts and totals, without the findings: about one screen."""

from auditor.report.formats import table
from auditor.report.model import Report


def render(report: Report) -> str:
    return table.render(report, with_findings=False)

"""Each finding that needs a fix, with its commands. These are not wrapped, to be copied whole."""

from auditor.report.formats import summary
from auditor.report.model import Report
from auditor.util.columns import paragraph
from auditor.util.words import printable


def render(report: Report) -> str:
    with_open = {(f.cluster, f.kind, f.target) for f in report.open}
    lines = [*paragraph(f"# Only for {report.narrowed}"), ""] if report.narrowed else []
    for f in report.findings:
        is_blocked = f.blocked_by_enforcement and (f.cluster, f.kind, f.target) not in with_open
        if f.status == "open" or is_blocked:
            label = f.severity.upper() if f.status == "open" else "EXEMPT, BUT BLOCKED"
            pool = f"  pool {f.pool}" if f.pool else ""
            cluster = f"  cluster {f.cluster}" if len(report.clusters) > 1 else ""
            lines += paragraph(f"{label}  {f.rule}  {f.kind} {f.target}{pool}{cluster}")
            lines += paragraph(f.message, indent=2)
            lines += [*(f"    {printable(line)}" for line in f.fix.splitlines()), ""]
    return "\n".join([*lines, summary.render(report)])

"""Sentences that several formats share."""

from auditor.inventory.coverage import Note
from auditor.report.model import Finding, Report
from auditor.text.words import count

BLOCKED = "admission --enforce would refuse its next pod"
ROUTES = {
    "blanket": "blanket toleration",
    "copied": "copied toleration",
    "direct": "bound directly or older than the taint",
    "untainted": "node untainted",
}


def verdict(report: Report) -> str:
    if not report.complete:
        return "Incomplete: this is not a pass"
    found = count(len(report.open), "open finding") if report.open else "No open findings"
    return found + (", in partial input" if gaps(report) else "")


def severities(report: Report) -> str:
    return ", ".join(f"{n:,} {name}" for name, n in report.open_by_severity().items() if n)


def gaps(report: Report) -> list[Note]:
    return [note for note in report.coverage.notes if note.level != "info"]


def note_text(report: Report, note: Note) -> str:
    return f"{note.cluster}: {note.message}" if len(report.clusters) > 1 else note.message


def coverage(report: Report) -> str:
    seen = report.coverage
    parts = [count(seen.nodes, "node"), count(seen.pods, "pod")]
    parts += [count(seen.workloads, "workload template")] if seen.workloads else []
    parts += [count(seen.node_templates, "node template")] if seen.node_templates else []
    parts += [count(len(seen.namespaces), "namespace")]
    return ", ".join(parts + ([count(seen.files_read, "file")] if seen.files_read else []))


def changes(report: Report) -> str:
    """What changed since the baseline, or '' without one."""
    if report.baseline is None:
        return ""
    new = sum(finding.change == "new" for finding in report.open)
    resolved = sum(finding.status == "open" for finding in report.baseline.resolved)
    unseen = len(report.baseline.unverified)
    text = f"{new:,} new, {len(report.open) - new:,} unchanged, {resolved:,} resolved"
    return text + (f", {unseen:,} not seen by this scan" if unseen else "")


def details(finding: Finding) -> str:
    """A finding as plain text."""
    lines = [f"{finding.kind} {finding.target}: {finding.message}"]
    for each in finding.evidence:
        place = f" ({each.file}:{each.line})" if each.file and each.line else ""
        lines.append(f"Evidence: {each.path}{place}")
    return "\n".join([*lines, "Fix:", finding.fix])

"""For a pull-request comment."""

import re
from collections.abc import Iterator

from tabulate import tabulate

from auditor.formats import _wording
from auditor.report.model import Finding, Report
from auditor.text.words import count, printable

LONGEST = 60_000  # GitHub refuses a comment of more than 65,536 characters
_NOTES_SHOWN = 10
_POOLS_SHOWN = 15
_LONGEST_REASONS = 500


def _text(text: str) -> str:
    """No markup, HTML, link or mention."""
    escaped = re.sub(r"[&<>\\`*_\[\]|~#!$]", lambda m: f"&#{ord(m[0])};", printable(text[:1000]))
    return re.sub(r"@|:(?=//)|www(?=\.)", lambda m: m[0] + "&#8203;", escaped)


def _row(report: Report, finding: Finding) -> list[str]:
    place = next((f" ({e.file}:{e.line})" for e in finding.evidence if e.line), "")
    cluster = f"{finding.cluster}: " if len(report.clusters) > 1 else ""
    return [
        finding.severity + (" (new)" if finding.change == "new" else ""),
        _text(finding.rule),
        _text(f"{cluster}{finding.kind} {finding.target}{place}"),
        _text(finding.message),
    ]


def _table(rows: list[list[str]], headers: list[str]) -> str:
    table = tabulate(rows, headers, tablefmt="github", disable_numparse=True)
    return re.sub(r"-{4,}(?=\|)", "---", re.sub(r" +\|", " |", table))


def _pools(report: Report) -> Iterator[str]:
    rows = [
        [
            _text(_wording.pool_name(report, pool)),
            f"**{pool.verdict}**",
            pool.enforcement,
            _text(" ".join(_wording.reasons(pool))[:_LONGEST_REASONS]),
        ]
        for pool in _wording.pools_worst_first(report)[:_POOLS_SHOWN]
    ]
    if rows:
        yield _table(rows, ["Pool", "Verdict", "Enforcement", "Why"])
    if len(rows) < len(report.pools):
        yield f"In all: {_wording.verdicts(report)}."


def render(report: Report) -> str:
    exempt = len(report.findings) - len(report.open)
    facts = [
        _wording.severities(report),
        _wording.changes(report),
        *map(_text, _wording.change_details(report)),
        f"Read {_wording.coverage(report)}",
        count(exempt, "exempt finding"),
        f"{count(sum(r.result == 'notEvaluated' for r in report.rules), 'rule')} not evaluated",
    ]
    notes = sorted(report.coverage.notes, key=lambda note: note.level == "info")
    facts += [f"Note: {_text(_wording.note_text(report, note))}" for note in notes[:_NOTES_SHOWN]]
    facts += [f"and {len(notes) - _NOTES_SHOWN:,} more notes"] * (len(notes) > _NOTES_SHOWN)
    parts = [
        f"## taint-auditor: {_wording.headline(report)}",
        *_pools(report),
        "\n".join(f"- {f}" for f in facts if f),
    ]

    rows, room = [], LONGEST - sum(map(len, parts))
    for finding in sorted(report.open, key=lambda finding: finding.change == "unchanged"):
        row = _row(report, finding)
        room -= sum(map(len, row)) + 15
        if room < 0:
            break
        rows.append(row)
    if rows:
        headers = ["Severity", "Rule", "Object", "Finding"]
        parts.append(_table(rows, headers))
    if len(rows) < len(report.open):
        parts.append(
            f"{len(report.open) - len(rows):,} more are in the HTML, CSV and JSON reports."
        )
    return "\n\n".join(parts) + "\n"

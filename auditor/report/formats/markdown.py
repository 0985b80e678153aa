"""For a pull-request comment."""

import re
from collections.abc import Iterator

from tabulate import tabulate

from auditor.report.formats import _wording
from auditor.report.formats._rows import Row, rows_of
from auditor.report.model import Report
from auditor.util.words import count, printable, some

LONGEST = 60_000  # GitHub refuses a comment of more than 65,536 characters
_NOTES_SHOWN = 10
_POOLS_SHOWN = 15
_LONGEST_REASONS = 600


def _text(text: str) -> str:
    """No markup, HTML, link or mention."""
    escaped = re.sub(r"[&<>\\`*_\[\]|~#!$]", lambda m: f"&#{ord(m[0])};", printable(text[:1000]))
    return re.sub(r"@|:(?=//)|www(?=\.)", lambda m: m[0] + "&#8203;", escaped)


def _cells(report: Report, row: Row) -> list[str]:
    finding, new = row[0], _wording.novelty(row)
    place = next((f" ({e.file}:{e.line})" for e in finding.evidence if e.line), "")
    place += f", from {some(finding.deployed_by)}" if finding.deployed_by else ""
    cluster = f"{finding.cluster}: " if len(report.clusters) > 1 else ""
    return [
        finding.severity + (f" ({new})" if new else ""),
        _text(finding.rule),
        _text(f"{cluster}{finding.kind} {finding.target}{place}"),
        _text(_wording.message(row)),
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
            _wording.claims(pool.claims),
            _text(_wording.next_step(pool)[:_LONGEST_REASONS]),
        ]
        for pool in _wording.pools_worst_first(report)[:_POOLS_SHOWN]
    ]
    if rows:
        yield _table(rows, ["Pool", "Verdict", "Enforcement", "Why", "Claims", "Next"])
    if len(rows) < len(report.pools):
        yield f"In all: {_wording.verdicts(report)}."


def render(report: Report) -> str:
    facts = [
        _wording.severities(report),
        _wording.changes(report),
        *map(_text, _wording.change_details(report)),
        f"Read {_wording.coverage(report)}",
        f"Exempt: {_text(_wording.exempt(report))}",
        f"{count(sum(r.result == 'notEvaluated' for r in report.rules), 'rule')} not evaluated",
    ]
    notes = [note for note in report.coverage.notes if note.code != "narrowed"]
    notes.sort(key=lambda note: note.level == "info")
    facts += [f"Note: {_text(_wording.note_text(report, note))}" for note in notes[:_NOTES_SHOWN]]
    if len(notes) > _NOTES_SHOWN:
        facts.append(f"and {len(notes) - _NOTES_SHOWN:,} more notes")
    parts = [
        f"## taint-auditor: {_wording.headline(report)}",
        *([f"**Narrowed to {_text(str(report.narrowed))}.**"] if report.narrowed else []),
        *_pools(report),
        "\n".join(f"- {f}" for f in facts if f),
    ]

    rows = sorted(rows_of(report.open), key=lambda row: all(f.change == "unchanged" for f in row))
    shown, room = [], LONGEST - sum(map(len, parts))
    for row in rows:
        cells = _cells(report, row)
        room -= sum(map(len, cells)) + 15
        if room < 0:
            break
        shown.append(cells)
    if shown:
        parts.append(_table(shown, ["Severity", "Rule", "Object", "Finding"]))
    if rest := sum(map(len, rows[len(shown) :])):
        parts.append(f"{rest:,} more are in the HTML, CSV and JSON reports.")
    return "\n\n".join(parts) + "\n"

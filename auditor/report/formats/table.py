"""For a terminal of 100 columns."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from auditor.report.formats import _wording
from auditor.report.formats._rows import Row, pod_count, rows_of
from auditor.report.model import Report
from auditor.util.columns import WIDTH, columns, fits, paragraph, with_command
from auditor.util.words import count, printable, some

ROWS_PER_GROUP = 25
NOTES_SHOWN = 12
_TONES = {"breached": "critical", "exposed": "high", "unknown": "medium"}
_COLOURS = {"critical": "1;35", "high": "1;31", "medium": "1;33", "low": "1;36", "clean": "1;32"}


def render(report: Report, *, colour: bool = False, with_findings: bool = True) -> str:
    def paint(text: str, name: str) -> str:
        return f"\x1b[{_COLOURS[name]}m{text}\x1b[0m" if colour else text

    groups: dict[tuple[str, str, str, str], list[Row]] = defaultdict(list)
    for row in rows_of(report.open if with_findings else []):
        first = row[0]
        where = f"cluster {first.cluster}" if len(report.clusters) > 1 else ""
        pool = "several pools" if len(row) > 1 else f"pool {first.pool}" if first.pool else ""
        groups[first.severity, first.rule, where, pool].append(row)
    lines = [*paragraph(f"NARROWED  to {report.narrowed}"), ""] if report.narrowed else []
    pools = list(_pools(report))
    for title, verdict, reasons in pools:
        lines += [paint(line, _TONES.get(verdict, "clean")) for line in paragraph(title)]
        lines += [line for reason in reasons for line in with_command(reason, indent=2)]
    lines += [""] if lines else []
    for (severity, *about), rows in groups.items():
        heading = paragraph("  ".join(filter(None, [severity.upper(), *about])))
        lines += [*(paint(line, severity) for line in heading), *_group(rows), ""]

    found = _wording.severities(report)
    tone = _wording.tone(report) if report.complete else "high"
    lines.append(paint(_wording.headline(report) + (f" ({found})" if found else ""), tone))
    said = {reason for _, _, reasons in pools for reason in reasons}
    return "\n".join([*lines, *_summary(report, said, with_findings)]) + "\n"


def _pools(report: Report) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """A heading, a verdict and sentences. Pools of which the same is said share them."""
    alike = defaultdict(list)
    for pool in _wording.pools_worst_first(report):
        step = _wording.next_step(pool)
        said = *_wording.reasons(pool), _wording.claims(pool.claims), step and f"Next: {step}"
        key = pool.verdict, pool.enforcement, tuple(filter(None, said))
        alike[key].append(_wording.pool_name(report, pool))
    for (verdict, enforcement, reasons), names in list(alike.items())[:ROWS_PER_GROUP]:
        pools = f"pool{'s' if len(names) > 1 else ''} {some(names, 10)}"
        yield f"{verdict.upper()}  {pools}  ({_wording.ENFORCEMENT[enforcement]})", verdict, reasons
    if rest := sum(map(len, list(alike.values())[ROWS_PER_GROUP:])):
        yield f"and {count(rest, 'more pool')}, in the HTML and JSON reports", "unknown", ()


def _group(rows: list[Row]) -> Iterator[str]:
    by_message = defaultdict(list)
    for row in rows[:ROWS_PER_GROUP]:
        by_message[_wording.message(row)].append(row)
    for message, alike in by_message.items():
        yield from paragraph(message, indent=2)
        yield from _objects(list(map(_cells, alike)))
    if len(rows) > ROWS_PER_GROUP:
        yield f"    and {len(rows) - ROWS_PER_GROUP:,} more, in the HTML, CSV and JSON reports"
    fix = list(map(printable, rows[0][0].fix.splitlines()))
    only = len(rows) == 1 and len({finding.fix for finding in rows[0]}) == 1
    if only and len(fix) == 1 and fix[0].isascii() and len(fix[0]) <= WIDTH - 7:
        yield f"  Fix: {fix[0].removeprefix('# ')}"


def _objects(cells: list[list[str]]) -> Iterator[str]:
    """Where columns would cut a name or a path in two, each object takes several lines."""
    if fits(cells, indent=4):
        yield from columns(cells, indent=4)
        return
    for kind, target, *details in cells:
        yield from paragraph(f"{kind}  {target}", indent=4)
        yield from paragraph("  ".join(filter(None, details)), indent=6)


def _cells(row: Row) -> list[str]:
    first, pods = row[0], pod_count(row)
    place = next((f"{e.file}:{e.line}" for e in first.evidence if e.line), "")
    ran = any(
        affected.node for finding in row for affected in finding.objects if affected.kind == "Pod"
    )
    extent = count(pods, "pod") if ran or (pods and not place) else place
    marks = filter(None, [_wording.novelty(row), "[E]" if first.blocked_by_enforcement else ""])
    roots = [f"from {some(first.deployed_by, 1)}"] if first.deployed_by else []
    return [first.kind, first.target, extent, " ".join([*marks, *roots])]


def _summary(report: Report, said: set[str], with_findings: bool) -> Iterator[str]:
    def line(label: str, text: str) -> list[str]:
        return paragraph(text, label, 12)

    if report.pools:
        yield from line("Verdicts", _wording.verdicts(report))
    marked = {(f.kind, f.target) for f in report.open if f.blocked_by_enforcement}
    if marked and not with_findings:
        yield from line(
            "Blocked", f"admission --enforce would refuse {count(len(marked), 'workload')}"
        )
    elif marked:
        yield from line("[E]", f"{_wording.BLOCKED}: fix or exempt it first")
    blocked = {(f.kind, f.target) for f in report.findings if f.blocked_by_enforcement}
    if unmarked := sorted(blocked - marked):
        names = some((f"{kind} {target}" for kind, target in unmarked), 10)
        yield from line("[E]", f"Exempt, but admission --enforce would refuse {names}: see the fix")
    if with_findings and (report.open or blocked):
        yield from line("Fixes", "Add `-o fixes` to see them, and `-n NAMESPACE` for just some")
    if changes := _wording.changes(report):
        yield from line("Changes", changes)
    for detail in _wording.change_details(report):
        yield from line("", detail)
    results = Counter(rule.result for rule in report.rules)
    rules = (
        f"{results['failed']} failed, {results['passed']} passed, {results['notEvaluated']} not "
        "evaluated"
    )
    yield from line("Rules", f"{rules}; {_wording.cross_check(report)}")
    yield from line("Exempt", _wording.exempt(report))
    yield from line("Coverage", _wording.coverage(report))
    notes = [n for n in report.coverage.notes if n.level != "info" or n.as_reason() not in said]
    notes = [note for note in notes if note.code != "narrowed"]
    notes.sort(key=lambda note: note.level == "info")
    for note in notes[:NOTES_SHOWN]:
        label = {"info": "Note", "partial": "Partial", "error": "Incomplete"}[note.level]
        yield from line(label, _wording.note_text(report, note))
    if len(notes) > NOTES_SHOWN:
        yield from line(
            "", f"and {len(notes) - NOTES_SHOWN:,} more notes, in the HTML and JSON reports"
        )

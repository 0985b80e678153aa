"""One row per object, for spreadsheets."""

import csv
import re
from collections.abc import Iterable, Iterator
from types import SimpleNamespace

from auditor.report.formats._scope import claims_of, scanned_at, scope_of
from auditor.report.formats._wording import gaps
from auditor.report.model import Finding, Object, Report
from auditor.util.words import printable

_FINDING_COLUMNS = (
    "cluster",
    "rule",
    "severity",
    "status",
    "pool",
    "kind",
    "namespace",
    "workload",
)
_DETAIL_COLUMNS = (
    "message",
    "evidence",
    "reason",
    "change",
    "first_seen",
    "blocked_by_enforcement",
    "id",
    "scan",
)
_CONTEXT_COLUMNS = ("owner", "scanned_at", "scope", "managed_by", "claims", "deployed_by")
BOM = "\ufeff"  # without it, Excel does not read UTF-8
_NAME = re.compile(r"[a-z0-9][-a-z0-9.]{0,252}")
_NAMES = re.compile(f"{_NAME.pattern} {_NAME.pattern}")
_LONGEST_CELL = 32_000  # Excel's limit is 32,767
# Some locales also start a new cell at a semicolon, whatever the quotes say.
_FORMULA = re.compile('(^|;)(?=[\\s"]*[-=+@\uff1d\uff0b\uff0d\uff20])')


def _cell(text: str | None) -> str:
    if not text or _NAME.fullmatch(text):
        return text or ""
    if len(text) > _LONGEST_CELL:
        return "Too long for a spreadsheet: see the JSON or HTML report."
    return "\n".join(_FORMULA.sub(r"\1'", printable(line)) for line in text.split("\n"))


def _details(finding: Finding, scan: str) -> list[str | None]:
    places = (e.path + (f" ({e.file}:{e.line})" if e.line else "") for e in finding.evidence)
    return [
        finding.message,
        ", ".join(places),
        finding.reason,
        finding.change,
        f"{finding.first_seen:%Y-%m-%d}" if finding.first_seen else "",
        "yes" if finding.blocked_by_enforcement else "no",
        finding.id,
        scan,
    ]


_WRITER = csv.writer(SimpleNamespace(write=str), quoting=csv.QUOTE_ALL)  # returns each row


def row_of(cells: Iterable[str | None]) -> str:
    """Without its line ending, so that the parts which a finding's rows share are made once."""
    return str(_WRITER.writerow(map(_cell, cells))).removesuffix("\r\n")


def render(report: Report) -> str:
    return b"".join(pieces(report)).decode()


def pieces(report: Report) -> Iterator[bytes]:
    return (f"{line}\r\n".encode() for line in _lines(report))


def _lines(report: Report) -> Iterator[str]:
    columns = (*_FINDING_COLUMNS, "object", "node", *_DETAIL_COLUMNS, "fix", *_CONTEXT_COLUMNS)
    yield BOM + ",".join(columns)
    scan = "complete" if report.complete else "incomplete"
    times = {cluster.name: scanned_at(cluster) for cluster in report.clusters}
    scopes = {cluster.name: scope_of(report, cluster) for cluster in report.clusters}
    claims = {cluster.name: claims_of(report, cluster) for cluster in report.clusters}

    def about(cluster: str, status: str, message: str) -> str:
        """A row that is no finding."""
        row = {"cluster": cluster, "status": status, "message": message, "scan": scan}
        row |= {"scanned_at": times.get(cluster, ""), "scope": scopes.pop(cluster, "")}
        row["claims"] = claims.pop(cluster, "")
        return row_of(map(row.get, columns))

    for note in () if report.complete else gaps(report):  # an empty table would read as a pass
        yield about(note.cluster, scan, note.message)
    for f in report.findings:
        head = row_of(
            (f.cluster, f.rule, f.severity, f.status, f.pool, f.kind, f.namespace, f.name)
        )
        tail, context = row_of(_details(f, scan)), row_of((f.owner, times.get(f.cluster)))
        # A fix can name every pod, so it stands on a finding's first row alone.
        fix, scope = row_of([f.fix]), row_of([scopes.pop(f.cluster, "")])
        manager, claimed = row_of([f.managed_by]), row_of([claims.pop(f.cluster, "")])
        roots = row_of(["\n".join(f.deployed_by)])
        for affected in f.objects or [Object("")]:
            name, node = affected.name, affected.node or ""
            pod = (
                f'"{name}","{node}"' if _NAMES.fullmatch(f"{name} {node}") else row_of((name, node))
            )
            last = f"{manager},{claimed},{roots}"
            yield f"{head},{pod},{tail},{fix},{context},{scope},{last}"
            fix = scope = claimed = ""
    yield from [about(name, "scanned", "No findings.") for name in list(scopes)]

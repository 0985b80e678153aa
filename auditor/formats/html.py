"""One self-contained page.

The first findings are plain HTML. Those of a very large report follow as compressed HTML, which
the page unpacks to search them and adds to the document only as they are shown.
"""

import base64
import gzip
import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import zip_longest
from pathlib import Path
from typing import Any, cast

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from auditor.formats import _holders, _wording
from auditor.formats._controls import CONTROLS
from auditor.formats._rows import Row, pod_count, pods_of, rows_of, status
from auditor.report.merge import worst
from auditor.report.model import Finding, Report, Result, RuleResult
from auditor.rules.catalog import SEVERITIES
from auditor.text.words import count, printable, some

INLINE_FINDINGS = 500
INLINE_CHARACTERS = 1_500_000
_ASSETS = Path(__file__).with_name("assets")
_FACETS = ("severity", "rule", "pool", "namespace", "cluster", "status")


def _finalize(value: Any) -> Any:
    """Direction overrides could make a name read as another."""
    if type(value) is str and not value.isprintable():
        return "\n".join(map(printable, value.split("\n")))
    return value


def _facets(f: Finding) -> list[str]:
    return [f.severity, f.rule, f.pool or "", f.namespace, f.cluster, status(f)]


def _pods(number: int) -> str:
    return count(number, "pod") if number else ""


def _index(row: Row, html: str = "", parts: Sequence[str] = ()) -> list[object]:
    """What the page filters and sorts by. report.js names these in the same order."""
    f = row[0]
    findings: list[tuple[object, ...]] = [(f.id, f.pool, f.change, f.pods)]
    if len(row) > 1:
        findings = [
            (each.id, each.pool, each.change, pods, part)
            for each, pods, part in zip_longest(row, pods_of(row), parts)
        ]
    return [f.severity, f.rule, f.namespace, f.cluster, status(f), f.name, findings, html]


def _split(rows: Sequence[Row], macros: dict[str, Any]) -> tuple[list[Markup], str]:
    """A packed row of several findings has them apart, so that the page adds them on opening."""

    # A call from a template takes much longer than one from here.
    def whole(row: Row, parts: Sequence[Markup] = ()) -> Markup:
        f, pods, new = row[0], _pods(pod_count(row)), _wording.novelty(row)
        pools = "" if f.pool is None else _wording.pools(row, 3)
        return cast(Markup, macros["row"](f, status(f), pods, pools, new, len(row) > 1, parts))

    def parts(row: Row) -> list[Markup]:
        return [macros["part"](f, status(f), _pods(f.pods)) for f in row] if len(row) > 1 else []

    inline, room, findings = [], INLINE_CHARACTERS, 0
    for row in rows:
        if findings >= INLINE_FINDINGS or (room := room - len(html := whole(row, parts(row)))) < 0:
            break
        inline.append(html)
        findings += len(row)
    rest = [_index(row, str(whole(row)), list(map(str, parts(row)))) for row in rows[len(inline) :]]
    packed = gzip.compress(msgspec.json.encode(rest), compresslevel=5, mtime=0) if rest else b""
    return inline, base64.b64encode(packed).decode()


def _by_pool(rule: RuleResult) -> list[tuple[str, Result]]:
    results = defaultdict(list)
    for scope in rule.scopes:
        if scope.pool is not None:
            results[scope.pool].append(scope.result)
    return [(pool, worst(found)) for pool, found in results.items()]


def _review(report: Report) -> dict[str, object]:
    """A row that stands for several pools is shown once, above those of each pool."""
    shared: list[_holders.HolderRow] = []
    own: dict[tuple[str, str], list[_holders.HolderRow]] = defaultdict(list)
    for row in _holders.holder_rows(report.pools):
        (shared if len(row.pools) > 1 else own[row.cluster, row.pools[0]]).append(row)
    return {
        "any_read": any(pool.access is not None for pool in report.pools),
        "shared": shared,
        "own": own,
        "in_shared": Counter((row.cluster, name) for row in shared for name in row.pools),
        "limits": _holders.LIMITS,
        "open_to_all": _holders.open_to_all,
        "sentence": _holders.sentence,
    }


def _asset(name: str) -> tuple[Markup, str]:
    text = (_ASSETS / name).read_text(encoding="utf-8")
    return Markup(text), "sha256-" + base64.b64encode(
        hashlib.sha256(text.encode()).digest()
    ).decode()


def render(report: Report) -> str:
    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        optimized=False,  # folding constants takes longer than it saves
        trim_blocks=True,
        lstrip_blocks=True,
    )
    fleet = len(report.clusters) > 1
    environment.globals.update(
        count=count, some=some, wording=_wording, fleet=fleet, holders_in=_holders.summary
    )
    environment.filters["day"] = datetime.date
    gone = [*report.baseline.unverified, *report.baseline.resolved] if report.baseline else []
    findings = [*report.findings, *gone]
    rows = rows_of(findings)
    inline, packed = _split(rows, vars(environment.get_template("finding.html").module))
    options = {
        name: sorted(set(values) - {""})
        for name, *values in zip(_FACETS, *map(_facets, findings), strict=True)
    }
    members = [(pool.cluster, pool.name, pool.family) for pool in report.pools if pool.family]
    related = {name for _, *names in members for name in names}
    options["pool"] = sorted({*options["pool"], *related} - {""})
    options["severity"] = list(SEVERITIES)
    options["status"] += ["new"] if report.baseline else []
    controls = [
        (title, rules)
        for key, title in CONTROLS.items()
        if (rules := [rule for rule in report.rules if key in rule.controls])
    ]
    return environment.get_template("report.html").render(
        report=report,
        inline=inline,
        index={"rows": list(map(_index, rows[: len(inline)])), "members": members},
        inline_findings=sum(map(len, rows[: len(inline)])),
        packed=packed,
        total=len(findings),
        options=options,
        controls=controls,
        by_pool=_by_pool,
        review=_review(report),
        style=_asset("report.css"),
        script=_asset("report.js"),
    )

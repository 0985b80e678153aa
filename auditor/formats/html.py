"""One self-contained page.

The first findings are plain HTML. Those of a very large report follow as compressed HTML, which
the page unpacks to search them and adds to the document only as they are shown.
"""

import base64
import gzip
import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from auditor.formats import _wording
from auditor.formats._controls import CONTROLS
from auditor.report.merge import worst
from auditor.report.model import Finding, Report, Result, RuleResult
from auditor.rules.catalog import SEVERITIES
from auditor.text.words import count, printable

INLINE_FINDINGS = 500
INLINE_CHARACTERS = 1_500_000
_ASSETS = Path(__file__).with_name("assets")
_FACETS = ("severity", "rule", "pool", "namespace", "cluster", "status")


def _finalize(value: Any) -> Any:
    """Direction overrides could make a name read as another."""
    if type(value) is str and not value.isprintable():
        return "\n".join(map(printable, value.split("\n")))
    return value


def _status(finding: Finding) -> str:
    return finding.change if finding.change in ("resolved", "unverified") else finding.status


def _facets(finding: Finding) -> list[str]:
    status = _status(finding)
    return [
        finding.severity,
        finding.rule,
        finding.pool or "",
        finding.namespace,
        finding.cluster,
        status,
    ]


def _index(finding: Finding) -> list[object]:
    """What the page filters and sorts by. report.js names these in the same order."""
    return [finding.id, *_facets(finding), finding.change or "", finding.name, finding.pods]


def _split(
    findings: Sequence[Finding], row: Callable[[Finding], Markup]
) -> tuple[list[Markup], str]:
    inline, room = [], INLINE_CHARACTERS
    for finding in findings[:INLINE_FINDINGS]:
        room -= len(html := row(finding))
        if room < 0:
            break
        inline.append(html)
    rest = [[*_index(finding), str(row(finding))] for finding in findings[len(inline) :]]
    packed = gzip.compress(msgspec.json.encode(rest), compresslevel=5, mtime=0) if rest else b""
    return inline, base64.b64encode(packed).decode()


def _by_pool(rule: RuleResult) -> list[tuple[str, Result]]:
    results = defaultdict(list)
    for scope in rule.scopes:
        if scope.pool:
            results[scope.pool].append(scope.result)
    return [(pool, worst(found)) for pool, found in results.items()]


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
    environment.globals.update(count=count, wording=_wording, status=_status, fleet=fleet)
    gone = [*report.baseline.unverified, *report.baseline.resolved] if report.baseline else []
    findings = [*report.findings, *gone]
    inline, packed = _split(findings, vars(environment.get_template("finding.html").module)["row"])
    options = {
        name: sorted(set(values) - {""})
        for name, *values in zip(_FACETS, *map(_facets, findings), strict=True)
    }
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
        index=list(map(_index, findings[: len(inline)])),
        packed=packed,
        total=len(findings),
        options=options,
        controls=controls,
        by_pool=_by_pool,
        style=_asset("report.css"),
        script=_asset("report.js"),
    )

"""SARIF 2.1.0, as GitHub code scanning reads it."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from auditor import __version__
from auditor.formats import _wording
from auditor.report.model import Finding, Report, RuleResult
from auditor.text.words import printable

_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
_SCORES = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.0"}


def _message(text: str) -> dict[str, str]:
    """Square brackets would make a link."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text))}


def _location(file: str, line: int | None) -> dict[str, Any]:
    path = Path(file)
    if path.is_relative_to(Path.cwd()):  # code scanning wants paths from the repository's root
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix())
    return {
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}
    }


def _rule(rule: RuleResult) -> dict[str, Any]:
    return {
        "id": rule.name,
        "shortDescription": {"text": rule.title or rule.name},
        "fullDescription": {"text": rule.description or rule.name},
        "help": {"text": f"Run `taint-auditor rules {rule.name}`."},
        "defaultConfiguration": {"level": _LEVELS[rule.severity]},
        "properties": {
            "tags": ["security", "kubernetes"],
            "security-severity": _SCORES[rule.severity],
        },
    }


def _result(finding: Finding) -> dict[str, Any]:
    # Code scanning drops a result without a location, so those without a file get a stand-in.
    places = list(dict.fromkeys((e.file, e.line) for e in finding.evidence if e.file))
    stand_in = (
        "taint-auditor.yaml"
        if finding.kind in ("Pool", "Exemption")
        else f"cluster/{finding.cluster}"
    )
    first, *others = [_location(file, line) for file, line in places or [(stand_in, None)]]
    result: dict[str, Any] = {
        "ruleId": finding.rule,
        "level": _LEVELS[finding.severity] if finding.status == "open" else "none",
        "message": _message(f"{finding.kind} {finding.target}: {finding.message}"),
        "locations": [first],
        "partialFingerprints": {
            "primaryLocationLineHash": finding.id,
            "taintAuditorId/v1": finding.id,
        },
        "properties": {"severity": finding.severity, "pool": finding.pool, "fix": finding.fix},
    }
    if others:
        result["relatedLocations"] = [other | {"id": n} for n, other in enumerate(others[:100], 1)]
    if finding.status == "exempt":
        result["suppressions"] = [{"kind": "external", "justification": finding.reason or ""}]
    if finding.change in ("new", "unchanged"):
        result["baselineState"] = finding.change
    return result


def render(report: Report) -> str:
    notifications = [
        {
            "level": "note" if note.level == "info" else "error",
            "message": _message(_wording.note_text(report, note)),
        }
        for note in report.coverage.notes
    ]
    run = {
        "tool": {
            "driver": {
                "name": "taint-auditor",
                "version": __version__,
                "rules": list(map(_rule, report.rules)),
            }
        },
        "invocations": [
            {"executionSuccessful": report.complete, "toolExecutionNotifications": notifications}
        ],
        "results": list(map(_result, report.findings)),
    }
    document = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"

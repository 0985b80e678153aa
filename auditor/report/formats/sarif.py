"""SARIF 2.1.0, as GitHub code scanning reads it."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from auditor import __version__
from auditor.policy.rules.catalog import SEVERITIES, Severity
from auditor.report.formats import _wording
from auditor.report.model import Finding, Report, RuleResult
from auditor.util.words import count, printable, some

MOST_RESULTS = 25_000  # code scanning rejects a run with more
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
_SCORES = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.0"}
_UNSEEN = "this one could have missed it"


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


def _rule_id(rule: RuleResult, severity: Severity) -> str:
    """Code scanning takes a result's severity from its rule, so each severity needs a rule."""
    return rule.name if severity == rule.severity else f"{rule.name}/{severity}"


def _rule(rule: RuleResult, severity: Severity) -> dict[str, Any]:
    return {
        "id": _rule_id(rule, severity),
        "shortDescription": {"text": rule.title or rule.name},
        "fullDescription": {"text": rule.description or rule.name},
        "help": {"text": f"Run `taint-auditor rules {rule.name}`."},
        "defaultConfiguration": {"level": _LEVELS[severity]},
        "properties": {
            "tags": ["security", "kubernetes"],
            "security-severity": _SCORES[severity],
        },
    }


def _result(finding: Finding, rule: RuleResult) -> dict[str, Any]:
    # Code scanning drops a result without a location, so those without a file get a stand-in.
    places = list(dict.fromkeys((e.file, e.line) for e in finding.evidence if e.file))
    stand_in = (
        "taint-auditor.yaml"
        if finding.kind in ("Pool", "Exemption")
        else f"cluster/{finding.cluster}"
    )
    first, *others = [_location(file, line) for file, line in places or [(stand_in, None)]]
    text = f"{finding.kind} {finding.target}: {finding.message}"
    if finding.deployed_by:
        text += f" Deployed by: {some(finding.deployed_by)}."
    if finding.change == "unverified":
        text += f" Unverified: an earlier scan found this, and {finding.unseen or _UNSEEN}."
    result: dict[str, Any] = {
        "ruleId": _rule_id(rule, finding.severity),
        "level": _LEVELS[finding.severity],
        "message": _message(text),
        "locations": [first],
        # upload-sarif adds primaryLocationLineHash, and warns about any other value than its own.
        "partialFingerprints": {"taintAuditorId/v1": finding.id},
        "properties": {"severity": finding.severity, "pool": finding.pool, "fix": finding.fix},
    }
    if others:
        result["relatedLocations"] = [other | {"id": n} for n, other in enumerate(others[:100], 1)]
    if finding.change in ("new", "unchanged"):
        result["baselineState"] = finding.change
    elif finding.change == "unverified":
        result["baselineState"] = "unchanged"
        result["properties"]["unverified"] = True
    return result


def _alerts(report: Report) -> list[Finding]:
    """Code scanning closes an alert that an upload lacks, so unverified findings stay in.

    It ignores suppressions, and would show an exempt finding as an alert.
    """
    unverified = report.baseline.unverified if report.baseline else []
    return [*report.open, *(finding for finding in unverified if finding.status == "open")]


def overflow(report: Report) -> str:
    """A sentence on the open findings that do not fit, or '' if all do."""
    total = len(_alerts(report))
    if total <= MOST_RESULTS:
        return ""
    return (
        f"SARIF holds the {MOST_RESULTS:,} most severe of {total:,} open findings, which is the "
        "limit of code scanning. The HTML, CSV and JSON reports have them all"
    )


def render(report: Report) -> str:
    def urgency(finding: Finding) -> tuple[int, bool]:
        return SEVERITIES.index(finding.severity), finding.change in ("unchanged", "unverified")

    shown = sorted(_alerts(report), key=urgency)[:MOST_RESULTS]
    rules = {f.rule: RuleResult(f.rule, "failed", severity=f.severity) for f in shown}
    rules |= {rule.name: rule for rule in report.rules}
    variants = [(rule.name, rule.severity) for rule in report.rules]
    variants += [(finding.rule, finding.severity) for finding in shown]
    notifications = [
        {
            "level": "note" if note.level == "info" else "error",
            "message": _message(_wording.note_text(report, note)),
        }
        for note in report.coverage.notes
    ]
    if exempt := len(report.findings) - len(report.open):
        text = f"SARIF leaves out {count(exempt, 'exempt finding')}"
        notifications.append({"level": "note", "message": _message(text)})
    if text := overflow(report):
        notifications.append({"level": "warning", "message": _message(text)})
    run = {
        "tool": {
            "driver": {
                "name": "taint-auditor",
                "version": __version__,
                "rules": [_rule(rules[name], level) for name, level in dict.fromkeys(variants)],
            }
        },
        "invocations": [
            {"executionSuccessful": report.complete, "toolExecutionNotifications": notifications}
        ],
        "results": [_result(finding, rules[finding.rule]) for finding in shown],
    }
    document = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"

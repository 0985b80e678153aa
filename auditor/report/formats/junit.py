"""For CI systems that show test results: a suite per rule, a case per finding."""

from collections import defaultdict
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from auditor.report.formats import _wording
from auditor.report.model import Report
from auditor.util.words import printable

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def _case(suite: Element, name: str, outcome: str = "", message: str = "", text: str = "") -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=printable(name))
    if outcome:
        detail = SubElement(case, outcome, message=printable(message))
        detail.text = "\n".join(map(printable, text.split("\n")))


def render(report: Report) -> str:
    root = Element("testsuites", name="taint-auditor")
    causes = "; ".join(_wording.note_text(report, note) for note in _wording.gaps(report))
    outcome = "" if report.complete else "error"
    coverage = SubElement(root, "testsuite", name="coverage")
    _case(coverage, "the scan is complete", outcome, causes)
    if report.narrowed:
        _case(coverage, "the report is whole", "skipped", f"narrowed to {report.narrowed}")

    findings = defaultdict(list)
    for finding in report.findings:
        findings[finding.rule].append(finding)
    results = {rule.name: rule for rule in report.rules}
    for name in dict.fromkeys([*results, *findings]):
        suite = SubElement(root, "testsuite", name=printable(name))
        rule = results.get(name)
        if rule and rule.result != "failed":
            outcome = "skipped" if rule.result == "notEvaluated" else ""
            _case(suite, rule.description or name, outcome, f"not evaluated: {rule.reason}")
        for failing in findings[name]:
            title = f"{failing.cluster}: {failing.kind} {failing.target}" + (
                f" in pool {failing.pool}" if failing.pool else ""
            )
            if failing.status == "open":
                _case(
                    suite,
                    title,
                    "failure",
                    f"{failing.severity}: {failing.message}",
                    _wording.details(failing),
                )
            else:
                _case(suite, f"{title} (exempt)", "skipped", f"exempt: {failing.reason}")

    for element in (root, *root):
        element.attrib |= {
            key: str(len(element.findall(f".//{tag}"))) for key, tag in _COUNTS.items()
        }
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"

import csv
import io
import json
import re
from xml.etree import ElementTree

import jsonschema
import pytest
from msgspec import structs
from wcwidth import wcswidth

from auditor.report import formats
from auditor.report.formats import markdown, sarif
from tests.support.hostile import SECRET, hostile_report
from tests.support.objects import BLANKET, GUARD, POOL, guarded, node, pod, workload
from tests.support.run import CORE, ROOT, cli, only, scan, scan_paths, shared, write


@pytest.fixture
def report():
    return hostile_report()


def rows(report):
    return list(csv.DictReader(io.StringIO(formats.render("csv", report).removeprefix("\ufeff"))))


@pytest.mark.parametrize("name", formats.FORMATS)
def test_no_secret_or_control_character_gets_out(report, name):
    text = formats.render(name, report)
    assert SECRET not in text
    assert not re.search("[\0-\x08\x0b\x0c\x0e-\x1f]", text)
    assert name in ("json", "sarif") or "\u202e" not in text


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("table", "Incomplete: this is not a pass"),
        ("markdown", "Incomplete: this is not a pass"),
        ("html", "<h1>Incomplete: this is not a pass"),
        ("csv", '"incomplete"'),
        ("json", '"complete": false'),
        ("junit", 'errors="1"'),
        ("sarif", '"executionSuccessful": false'),
        ("prometheus", 'scan_complete{cluster="local"} 0'),
    ],
)
def test_an_incomplete_scan_says_so_even_without_findings(name, mark):
    assert mark in formats.render(name, scan(pod("a", "unknown")))
    assert mark not in formats.render(name, scan(pod("a")))


def test_the_table_fits_100_columns(report):
    assert max(map(wcswidth, formats.render("table", report).splitlines())) <= 100


def test_csv_has_a_row_per_object_and_no_formula(report):
    assert formats.render("csv", report).startswith("\ufeff")
    assert len(rows(report)) == sum(len(finding.objects) for finding in report.findings)
    assert "'=1+1" in {row["object"] for row in rows(report)}
    assert any("日本語" in row["object"] for row in rows(report))
    cells = (
        part for row in rows(report) for cell in row.values() for part in re.split("[;\n]", cell)
    )
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]


def test_markdown_has_no_markup_from_names_and_fits_a_comment(report):
    text = formats.render("markdown", report)
    assert not re.search(r"<|\]\(|@team|://|`", text)
    assert {line.count("|") for line in text.splitlines() if line.startswith("|")} == {5, 7}
    crowd = formats.render("markdown", scan(*(pod(f"p{n}", None, [BLANKET]) for n in range(900))))
    assert len(crowd) < markdown.LONGEST + 1000
    assert int(re.search(r"(\d+) more are in", crowd)[1]) + crowd.count("| high") == 900


def test_junit_counts(report):
    root = ElementTree.fromstring(formats.render("junit", report))
    assert int(root.get("failures")) == len(report.open) == len(root.findall("*/testcase/failure"))
    assert root.find("testsuite[@name='admission-not-enforced']/testcase/skipped") is not None


def test_json_meets_the_published_schema(report):
    jsonschema.validate(
        json.loads(formats.render("json", report)),
        json.loads((ROOT / "docs/schemas/report.schema.json").read_text()),
    )


def test_sarif_meets_its_schema(report):
    schema = json.loads(shared("real/schemas/sarif-schema-2.1.0.json").read_text())
    jsonschema.validate(json.loads(formats.render("sarif", report)), schema)


def test_sarif_has_what_code_scanning_needs(tmp_path):
    write("my app/web.yaml", json.dumps(workload("Job", "web", [BLANKET]), indent=1))
    report = scan_paths(tmp_path / "my app", write("n.json", guarded()))
    results = json.loads(formats.render("sarif", report))["runs"][0]["results"]
    place = results[0]["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == (
        "my%20app/web.yaml",
        report.findings[0].evidence[0].line,
    )
    assert [r["partialFingerprints"]["taintAuditorId/v1"] for r in results] == [
        f.id for f in report.open
    ]
    assert all(result["locations"] for result in results)


@pytest.mark.parametrize("name", ["table", "markdown", "html"])
def test_each_pools_verdict_comes_before_any_finding(name):
    vault = {"nodeSelector": {"matchLabels": {"vault": "yes"}}, "taints": ["vault:NoSchedule"]}
    config = {"pools": [POOL | vault | {"name": "vault"}, POOL]}
    inside = node("v1", {"vault": "yes"}, [{"key": "vault", "effect": "NoSchedule"}])
    text = formats.render(name, scan(guarded(), inside, pod("a", "r1"), config=config)).lower()
    text = text.partition("<main>")[2] or text
    places = [text.index(word) for word in ("breached", "clean", "unauthorized-pod")]
    assert places == sorted(places)


def test_the_terminal_names_what_is_exempt_and_would_still_be_refused():
    exemption = {"rules": list(CORE), "namespace": "shop", "kind": "Broker", "reason": "Agreed"}
    made = pod("b-0", "r1", [GUARD], owner=("Broker", "b"))
    report = scan(guarded(), made, config={"exemptions": [exemption]})
    assert "would refuse Broker shop/b" in formats.render("table", report)
    assert "admission.controllers" in only(report, "unauthorized-toleration").fix


def sarif_run(report):
    return json.loads(formats.render("sarif", report))["runs"][0]


def notifications(run):
    return [n["message"]["text"] for n in run["invocations"][0]["toolExecutionNotifications"]]


def test_sarif_leaves_out_exempt_findings_and_gives_each_result_its_own_severity():
    timed = BLANKET | {"effect": "NoExecute", "tolerationSeconds": 1}
    report = scan(
        pod("wide", None, [BLANKET]),
        pod("timed", None, [timed]),
        pod("agent", None, [BLANKET], namespace="agents"),
        config={"exemptions": [{"rules": list(CORE), "namespace": "agents", "reason": "Agreed"}]},
    )
    run = sarif_run(report)
    scores = {r["id"]: r["properties"]["security-severity"] for r in run["tool"]["driver"]["rules"]}
    assert len(scores) == len(run["tool"]["driver"]["rules"])
    assert {
        (r["message"]["text"].split(":")[0], r["ruleId"], r["level"], scores[r["ruleId"]])
        for r in run["results"]
    } == {
        ("Pod shop/wide", "blanket-toleration", "error", "8.0"),
        ("Pod shop/timed", "blanket-toleration/low", "note", "2.0"),
    }
    assert notifications(run) == ["SARIF leaves out 1 exempt finding"]


def test_sarif_keeps_the_most_severe_within_the_limit_and_says_so():
    report = scan(pod("a", None, [BLANKET]))
    (finding,) = report.findings
    report.findings = [structs.replace(finding, severity="low"), *[finding] * 24_999]
    assert sarif.overflow(report) == ""
    report.findings.append(finding)
    done = cli("report", "-", "--format", "sarif", stdin=formats.render("json", report), code=1)
    run = json.loads(done.stdout)["runs"][0]
    assert [result["level"] for result in run["results"]] == ["error"] * 25_000
    assert "25,000 most severe of 25,001" in notifications(run)[0]
    assert notifications(run)[0] in done.stderr


@pytest.mark.parametrize("piece", [0, 40, 2_000])
def test_json_in_pieces_is_indented_as_a_whole_would_be(piece, monkeypatch):
    report = scan(guarded(), pod("a", "r1", [BLANKET]))
    whole = formats.render("json", report)
    monkeypatch.setattr("auditor.report.formats.json._PIECE", piece + 30)
    assert formats.render("json", report) == whole

"""Configs, reports and finding ids of the first release keep working.

Never edit the files in released/: they stand for what users have kept. That release wrote
report.json for cluster.json and config.yaml, and example-ids.txt and example-draft.yaml for the
shipped example, whose config was example-config.yaml.
"""

import json
import re
from pathlib import Path

import jsonschema
import pytest

from tests.support.run import NOW, ROOT, cli, write

RELEASED = Path(__file__).with_name("released")
REPORT = RELEASED / "report.json"
CLUSTER = [RELEASED / "cluster.json", "--config", RELEASED / "config.yaml"]
EXAMPLE = [ROOT / "examples/cluster.yaml", ROOT / "examples/manifests"]
THEN = {"SOURCE_DATE_EPOCH": str(int(NOW.timestamp()))}


def as_json(*arguments):
    return json.loads(cli(*arguments, "--format", "json", env=THEN, code=1).stdout)


def identities(report):
    keys = ("id", "rule", "pool", "kind", "namespace", "name", "status", "severity")
    return {tuple(finding[key] for key in keys) for finding in report["findings"]}


def test_the_examples_findings_keep_their_ids():
    report = as_json("scan", *EXAMPLE, "--config", RELEASED / "example-config.yaml")
    today = {f"{f['id']} {f['rule']} {f['kind']} {f['name']}" for f in report["findings"]}
    assert set((RELEASED / "example-ids.txt").read_text().splitlines()) <= today


def test_a_released_report_is_a_baseline_with_nothing_new():
    released = json.loads(REPORT.read_text())
    report = as_json("scan", *CLUSTER, "--baseline", REPORT)
    assert identities(released) <= identities(report)
    assert (report["baseline"]["resolved"], report["baseline"]["unverified"]) == ([], [])
    # A later release may add rules.
    rules = {rule["name"] for rule in released["rules"]}
    assert {f["change"] for f in report["findings"] if f["rule"] in rules} == {"unchanged"}


@pytest.mark.parametrize("name", ["config.yaml", "example-config.yaml", "example-draft.yaml"])
def test_a_released_config_renders_policies(name):
    """Once the exemptions that have run out since are renewed."""
    renewed = re.sub(r"\b20[0-9]{2}(-[0-9]{2}-[0-9]{2})", r"2099\1", (RELEASED / name).read_text())
    done = cli("admission", "--enforce", "--config", write(name, renewed), code=0)
    assert "kind: ValidatingAdmissionPolicyBinding" in done.stdout


def test_a_released_report_has_no_verdict_and_is_given_none():
    released, report = json.loads(REPORT.read_text()), as_json("report", REPORT)
    jsonschema.validate(
        released, json.loads((ROOT / "docs/schemas/report.schema.json").read_text())
    )
    assert identities(report) == identities(released)
    assert [(pool["name"], pool["verdict"], pool["enforcement"]) for pool in report["pools"]] == [
        (pool["name"], "unknown", "unknown") for pool in released["pools"]
    ]


@pytest.mark.parametrize(
    ("name", "shows_verdicts"),
    [(name, True) for name in ("table", "html", "markdown", "prometheus")]
    + [(name, False) for name in ("csv", "sarif", "junit")],
)
def test_a_released_report_renders(name, shows_verdicts):
    text = cli("report", REPORT, "--format", name, env=THEN, code=1).stdout
    assert "unauthorized-pod" in text
    assert not shows_verdicts or "unknown" in text.lower()

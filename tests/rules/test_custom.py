import json

import pytest

from tests.support.objects import guarded, pod
from tests.support.run import EXAMPLE, ROOT, cli, dump, write

HEADER = (
    "# METADATA\n# title: Test\n# custom:\n#   severity: high\n#   subject: {}\npackage "
    "taint_auditor.custom.my_rule\n"
)


def scan(body, *flags, subject="pod", **options):
    write("policy/rule.rego", HEADER.format(subject) + body)
    objects = dump(
        guarded(), pod("a", "r1", labels={"team": "x"}), pod("b", "r1", labels={"team": "y"})
    )
    return cli("scan", objects, "--policy", "policy", "--format", "json", *flags, **options)


def custom(done):
    findings = json.loads(done.stdout)["findings"]
    return [
        (f["rule"], f["name"], f["severity"], f["status"], f["message"])
        for f in findings
        if "/" in f["rule"]
    ]


def test_the_shipped_example():
    done = cli("scan", *EXAMPLE, "--policy", ROOT / "examples/policy", "--format", "json", code=1)
    assert {name for _, name, *_ in custom(done)} == {
        "debug-shell",
        "fraud-export",
        "kube-proxy",
        "node-exporter",
        "storefront",
    }


def test_a_rule_sees_every_label_and_gets_overrides_and_exemptions():
    write(
        "policy/a_helper.rego",
        "package taint_auditor.custom.first\nimport data.taint_auditor.custom.second\nsay(x) := "
        "second.say(x)",
    )
    write("policy/b_helper.rego", 'package taint_auditor.custom.second\nsay(x) := concat(" ", x)')
    exemption = {"rules": ["custom/my-rule"], "namespace": "shop", "name": "b", "reason": "x"}
    write(
        "taint-auditor.yaml",
        {"exemptions": [exemption], "rules": {"custom/my-rule": {"severity": "low"}}},
    )
    body = """import data.taint_auditor.custom.first
findings contains {"message": first.say([input.pod.labels.team, host])} if {
    input.version == 1
    host := input.node.labels["kubernetes.io/hostname"]
}"""
    assert custom(scan(body)) == [
        ("custom/my-rule", "a", "low", "open", "x r1"),
        ("custom/my-rule", "b", "low", "exempt", "y r1"),
    ]


def test_a_rule_on_nodes():
    done = scan('findings contains {"message": input.node.pools[0]}', subject="node")
    assert custom(done) == [("custom/my-rule", "r1", "high", "open", "restricted")]


@pytest.mark.parametrize(
    ("body", "code", "place"),
    [
        ("\nfindings contains x if {{", 2, "rule.rego:8"),
        ('findings contains {"message": unsafe}', 2, "rule.rego:7"),
        ("deny contains 1", 2, "rule.rego:6"),
        ('findings contains {"message": "x"} if to_number(input.pod.namespace)', 3, "rule.rego:7"),
        ('findings := [] if input.pod.namespace == "other"', 3, "rule.rego:1"),
        ('findings contains "text"', 3, "rule.rego:7"),
        ('findings contains {"message": "x", "severity": "bad"}', 3, "rule.rego:7"),
        ('findings contains {"message": "x", "fix": {"dropTolerations": [9]}}', 3, "rule.rego:7"),
    ],
)
def test_a_broken_rule_is_an_error_with_its_place(body, code, place):
    assert place in scan(body, code=code).stderr


def test_it_needs_opa_and_says_how_to_get_it():
    body = "findings contains 1 if false"
    assert "--engine opa" in scan(body, "--engine", "embedded", code=2).stderr
    assert "install opa" in scan(body, env={"PATH": ""}, code=3).stderr

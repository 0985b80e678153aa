"""`explain` and custom rules call a pod authorized exactly when the built-in rules do."""

import json
import random

import pytest

from tests.support import randomized
from tests.support.objects import POOL, RESTRICTED, guarded, pod
from tests.support.run import cli, dump, scan, write

AUDIENCES = {
    "by-account": {"serviceAccounts": ["shop/ledger", "pci-?/default"]},
    "by-namespace": {"namespaces": ["pci-*"]},
    "by-label": {"podSelector": {"matchExpressions": [{"key": "team", "operator": "Exists"}]}},
    "by-all": {
        "serviceAccounts": ["*/ledger"],
        "namespaces": ["shop", "pci-a"],
        "podSelector": {
            "matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["7"]}]
        },
    },
}
# Every pool has the one node, so each pod there gets a finding from each pool that it is not for.
CONFIG = {
    "pools": [
        {"name": name, "nodeSelector": {"matchLabels": RESTRICTED}, "taints": POOL["taints"], **who}
        for name, who in AUDIENCES.items()
    ]
}
RULE = """\
# METADATA
# title: Says which pools a pod is for
# custom:
#   severity: low
#   subject: pod
package taint_auditor.custom.audience

findings contains {"message": "Authorized.", "pool": pool} if some pool in input.pod.authorizedFor
"""


def authorized_by_rego(pods):
    report = scan(guarded(), *pods, config=CONFIG)
    everyone = {(each["metadata"]["name"], pool) for each in pods for pool in AUDIENCES}
    return everyone - {(f.name, f.pool) for f in report.findings if f.rule == "unauthorized-pod"}


def test_custom_rules_are_told_what_rego_decided():
    rng = random.Random(7)
    pods = [
        pod(
            f"p{number}",
            "r1",
            labels=randomized.labels(rng),
            namespace=rng.choice(randomized.NAMESPACES),
            **rng.choice([{}, *({"serviceAccountName": name} for name in randomized.ACCOUNTS)]),
        )
        for number in range(60)
    ]
    expected = authorized_by_rego(pods)
    for name in AUDIENCES:
        assert 0 < sum(pool == name for _, pool in expected) < len(pods)

    write("policy/audience.rego", RULE)
    flags = ["--config", write("config.json", CONFIG), "--policy", "policy", "--format", "json"]
    findings = json.loads(cli("scan", dump(guarded(), *pods), *flags, code=1).stdout)["findings"]
    assert {(f["name"], f["pool"]) for f in findings if f["rule"] == "custom/audience"} == expected


@pytest.mark.parametrize(
    ("account", "pools"), [("ledger", {"by-account", "by-all"}), ("default", set())]
)
def test_explain_says_what_rego_decided(account, pools):
    made = pod("x", "r1", serviceAccountName=account)
    assert authorized_by_rego([made]) == {("x", pool) for pool in pools}

    flags = ["--config", write("config.json", CONFIG), "--format", "json"]
    done = cli("explain", "x", dump(guarded(), made), *flags, code=0)
    (case,) = json.loads(done.stdout)["explanations"][0]["cases"]
    holding = [
        check["text"] for check in case["checks"] if check["name"] == "pool" and check["holds"]
    ]
    assert {name for name in AUDIENCES if any(name in text for text in holding)} == pools

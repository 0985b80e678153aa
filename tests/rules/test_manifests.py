"""The pod rules, on workloads that have not been applied yet."""

import pytest

from tests.support.objects import AUTHORIZED, BLANKET, GUARD, guarded, workload
from tests.support.run import found, only, scan


def test_a_blanket_toleration_split_by_effect_is_one_finding_with_both_halves():
    halves = [BLANKET | {"effect": effect} for effect in ("NoExecute", "NoSchedule")]
    finding = only(scan(workload("Deployment", "x", halves)), "blanket-toleration")
    assert (finding.severity, len(finding.evidence)) == ("high", 2)


@pytest.mark.parametrize(
    ("toleration", "valid"),
    [
        ({"key": "gpu", "operator": "Exist"}, False),
        ({"key": "gpu", "operator": "Exists", "value": "a100"}, False),
        ({"key": "gpu", "operator": "Exists", "value": ""}, True),
        ({"key": "gpu", "value": False}, False),
        ({"key": "gpu", "value": 8}, False),
        ({"key": "gpu", "value": "8"}, True),
        ({"key": "gpu", "effect": "NoSchedule", "tolerationSeconds": 5}, False),
        ({"key": "gpu", "tolerationSeconds": 5}, False),
        ({"key": "gpu", "effect": "NoExecute", "tolerationSeconds": 5}, True),
        ({"value": "a100"}, False),
    ],
)
def test_what_the_api_server_would_refuse(toleration, valid):
    report = scan(workload("StatefulSet", "x", [toleration]))
    assert bool(found(report, "invalid-toleration")) != valid


@pytest.mark.parametrize(
    ("tolerations", "locked_out"),
    [([GUARD], False), ([], True), ([GUARD | {"key": "allow-labeled-pod"}], True)],
)
def test_a_labelled_workload_that_cannot_enter_its_pool(tolerations, locked_out):
    report = scan(guarded(), workload("Deployment", "x", tolerations, AUTHORIZED))
    assert bool(found(report, "missing-toleration")) == locked_out


@pytest.mark.parametrize(("expires", "status"), [("2090-01-01", "exempt"), ("2021-03-04", "open")])
def test_an_expired_exemption_opens_the_findings_of_each_of_its_rules(expires, status):
    rules = ["blanket-toleration", "unauthorized-pod"]
    exemption = {"rules": rules, "namespace": "shop", "reason": "x", "expires": expires}
    agent = workload("DaemonSet", "x", [BLANKET], on="r1")
    assert found(scan(guarded(), agent, config={"exemptions": [exemption]}), status=status) == {
        "blanket-toleration low shop/x",
        "unauthorized-pod critical shop/x",
    }

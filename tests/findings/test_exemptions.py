"""How far an exemption reaches."""

import pytest

from auditor.policy.config.exemptions import Exemptions
from tests.judged.test_any_kind import custom
from tests.support.families import FAMILY
from tests.support.objects import BLANKET, guarded, node, owned_by, pod, workload
from tests.support.run import NOW, config_of, only, scan

RULES = ["unauthorized-pod", "unauthorized-toleration", "blanket-toleration"]


def config(**exemption):
    return {"exemptions": [{"rules": RULES, "reason": "Agreed"} | exemption]}


def test_a_finding_has_its_exemptions_reason_and_last_day():
    report = scan(guarded(), pod("a", "r1"), config=config(namespace="shop", expires="2027-02-01"))
    finding = only(report, "unauthorized-pod")
    assert (finding.status, finding.reason, finding.expires) == ("exempt", "Agreed", "2027-02-01")


def test_the_system_exemption_lets_a_node_agent_in_but_excuses_no_invalid_toleration():
    typo = {"key": "a", "operator": "Exits"}
    agent = workload("DaemonSet", "agent", [BLANKET, typo], namespace="kube-system")
    report = scan(guarded(), agent)
    assert only(report, "invalid-toleration").status == "open"
    assert "systemExemption" in only(report, "blanket-toleration").reason
    assert not [finding for finding in report.findings if finding.rule == "unauthorized-toleration"]


def test_a_static_pod_is_not_exempt_by_the_name_of_its_node():
    static = pod("etl-r1", "r1")
    static["metadata"] |= {
        "annotations": {"kubernetes.io/config.mirror": "a"},
        "ownerReferences": owned_by("Node", "r1"),
    }
    report = scan(guarded(), static, config=config(namespace="shop", name="r1"))
    assert only(report, "unauthorized-pod").status == "open"


def test_a_release_is_exempt_by_its_own_namespace_or_its_targets():
    spec = {"targetNamespace": "shop", "values": {"tolerations": [BLANKET]}}
    release = custom("HelmRelease", spec, "flux-system", "helm.toolkit.fluxcd.io/v2")
    for namespace, status in (("flux-system", "exempt"), ("shop", "exempt"), ("other", "open")):
        report = scan(guarded(), release, config=config(namespace=namespace))
        assert only(report, "blanket-toleration").status == status, namespace


def test_an_exemption_for_a_family_holds_in_each_member():
    taint = {"key": "tenant", "value": "a", "effect": "NoSchedule"}
    settings = config(namespace="shop", pools=[FAMILY["name"]]) | {"pools": [FAMILY]}
    report = scan(node("a", {"tenant": "a"}, [taint]), pod("web", "a"), config=settings)
    assert only(report, "unauthorized-pod").status == "exempt"


@pytest.mark.parametrize("system", [True, False])
def test_only_kube_system_and_named_namespaces_can_be_exempt(system):
    settings = config_of(config(namespace="sh*") | {"systemExemption": system})
    concern = Exemptions(settings, NOW.date()).concern
    assert list(map(concern, ("kube-system", "shop", "other"))) == [system, True, False]

"""An exemption from blanket-toleration opens no pool, under the real controllers and scheduler."""

import os
import subprocess

import pytest

from tests.support import controllers
from tests.support.cluster import ADMISSION, collection, path_of
from tests.support.objects import BLANKET, affinity, node, pod, term, tied_to, workload
from tests.support.run import scan
from tools.processes import wait_for

LABEL = "node-restriction.kubernetes.io/pool"
POOLS = [
    {
        "name": name,
        "nodeSelector": {"matchLabels": {LABEL: name}},
        "taints": [f"reserved={name}:NoSchedule"],
        "namespaces": [namespace],
    }
    for name, namespace in (("pci", "pci-a"), ("spot", "pci-b"))
]
NOT_PCI = affinity(term(LABEL, "NotIn", "pci"))
RULE = "unauthorized-toleration"


def member(name, pool):
    return node(name, {LABEL: pool}, [{"key": "reserved", "value": pool, "effect": "NoSchedule"}])


NODES = [member("pci-1", "pci"), member("spot-1", "spot"), node("g1", {LABEL: "general"})]


def agent(kind="DaemonSet", name="agent", **spec):
    return workload(kind, name, [BLANKET], namespace="monitoring", **spec)


def config_for(pinning, blanket):
    """Workloads named agent* may tolerate everything, and are let into spot alone."""
    exemption = {
        "rules": ["unauthorized-pod", *["blanket-toleration"] * (blanket == "exempt")],
        "namespace": "monitoring",
        "name": "agent*",
        "pools": ["spot"],
        "reason": "Collects logs",
    }
    return {
        "pools": POOLS,
        "exemptions": [exemption],
        "rules": {"blanket-toleration": {"enabled": blanket == "exempt"}},
        "admission": {"pinning": pinning},
    }


def refused_for_pci(reply):
    return not reply.ok and f"{RULE}: " in reply.text and "pool pci" in reply.text


def hosts(cluster, app, number):
    return {each["spec"]["nodeName"] for each in cluster.placed(app, number, "monitoring")}


def nodes_outside_pci(cluster):
    listed = cluster.plane.call("GET", f"{collection('Node')}?labelSelector={LABEL}!=pci")
    return {item["metadata"]["name"] for item in listed["items"]}


def delete_pods(cluster, app, on):
    for each in cluster.pods("monitoring", app):
        if each["spec"].get("nodeName") in on:
            cluster.plane.call("DELETE", path_of(each | {"kind": "Pod"}))


def failed_creations(cluster, obj):
    uid = cluster.get(obj)["metadata"]["uid"]
    query = f"?fieldSelector=reason=FailedCreate,involvedObject.uid={uid}"
    events = cluster.plane.call("GET", collection("Event", "monitoring") + query)["items"]
    return [event["message"] for event in events]


@pytest.fixture(
    scope="class",
    params=[
        (p, blanket)
        for p, blanket in (("pool", "exempt"), ("marked", "exempt"), ("cluster", "off"))
    ],
    ids="-".join,
)
def config(request):
    return config_for(*request.param)


@pytest.fixture(scope="class")
def enforced(running_cluster, config):
    """A cluster in which two agents ran on every node before enforcement began."""
    cluster = running_cluster
    cluster.unadmit()
    cluster.clear()
    cluster.create(*NODES, agent(name="agent-old"), agent(name="agent-to-fix"))
    for app in ("agent-old", "agent-to-fix"):
        assert "pci-1" in hosts(cluster, app, len(NODES))
    cluster.admit("--enforce", config=config)
    return cluster


class TestUnderEnforcement:
    @pytest.mark.parametrize("kind", ["DaemonSet", "Deployment", "CronJob"])
    def test_an_agent_that_nothing_keeps_out_is_refused(self, enforced, kind):
        loose = affinity(term(LABEL, "NotIn", "pci"), term("zone", "Exists"))
        for spec in (
            {},
            {"affinity": loose},
            {"affinity": affinity(term(LABEL, "NotIn", "spot"))},
            {"nodeSelector": {"zone": "a"}},
        ):
            assert refused_for_pci(enforced.try_create(agent(kind, **spec), dry=True)), spec

    def test_an_older_agent_gets_new_pods_everywhere_but_in_pci(self, enforced):
        others = nodes_outside_pci(enforced)
        hosts(enforced, "agent-old", len(others) + 1)
        delete_pods(enforced, "agent-old", others)
        assert hosts(enforced, "agent-old", len(others) + 1) == others | {"pci-1"}
        assert failed_creations(enforced, agent(name="agent-old")) == []

        delete_pods(enforced, "agent-old", {"pci-1"})
        why = wait_for(lambda: failed_creations(enforced, agent(name="agent-old")), "a refusal", 20)
        assert f"{RULE}: " in why[0]
        assert hosts(enforced, "agent-old", len(others)) == others

    def test_the_fix_adds_the_affinity_and_closes_the_findings(self, enforced, config):
        made = agent(name="agent-to-fix")

        def open_findings():
            return [f for f in enforced.scan(config=config).open if f.name == "agent-to-fix"]

        before = {finding.rule: finding for finding in open_findings()}
        assert {(f.rule, f.pool, f.blocked_by_enforcement) for f in before.values()} == {
            (RULE, "pci", True),
            ("unauthorized-pod", "pci", True),
            ("workload-blocked", None, True),
        }
        env = os.environ | {"KUBECONFIG": str(enforced.kubeconfig)}
        subprocess.run(["bash", "-eo", "pipefail", "-c", before[RULE].fix], env=env, check=True)
        spec = enforced.get(made)["spec"]["template"]["spec"]
        assert (spec["affinity"], spec["tolerations"]) == (NOT_PCI, [BLANKET])
        wait_for(lambda: "pci-1" not in hosts(enforced, "agent-to-fix", 1), "its pod to leave", 20)
        assert open_findings() == []

    def test_with_an_affinity_it_rolls_out_to_all_other_nodes_and_must_keep_it(self, enforced):
        made = agent(affinity=NOT_PCI)
        enforced.create(made, user="tenant")
        others = nodes_outside_pci(enforced)
        assert hosts(enforced, "agent", len(others)) == others

        enforced.create(member("pci-2", "pci"), member("spot-2", "spot"), node("unlabelled"))
        assert hosts(enforced, "agent", len(others) + 2) == others | {"spot-2", "unlabelled"}
        assert failed_creations(enforced, made) == []

        def edit(spec):
            return enforced.patch(made, {"spec": {"template": {"spec": spec}}})

        assert refused_for_pci(edit({"affinity": None}))
        assert refused_for_pci(edit({"affinity": affinity(term(LABEL, "NotIn", "other"))}))
        assert edit({"affinity": None, "nodeSelector": {LABEL: "spot"}}).ok

    def test_a_deployment_is_kept_out_by_its_node_selector(self, enforced):
        made = agent("Deployment", "agent-api", nodeSelector={LABEL: "spot"})
        enforced.create(made, user="tenant")
        assert hosts(enforced, "agent-api", 1) <= {"spot-1", "spot-2"}
        for selector in (None, {LABEL: "pci"}):
            patch = {"spec": {"template": {"spec": {"nodeSelector": selector}}}}
            assert refused_for_pci(enforced.patch(made, patch))

    def test_a_tenant_cannot_pass_a_pod_off_as_a_daemon_sets(self, enforced):
        outside = controllers.daemon_pod(agent(), "g1")
        assert enforced.try_create(outside, controllers.USERS["DaemonSet"], dry=True).ok

        by_name = [term("metadata.name", "In", n, part="matchFields") for n in ("g1", "pci-1")]
        labels = outside["metadata"]["labels"]
        for spec in (
            {"affinity": tied_to("pci-1")},
            {"affinity": tied_to("pci-that-joins-later")},
            {"affinity": affinity(*by_name)},
            {"affinity": affinity(term("metadata.name", "NotIn", "g1", part="matchFields"))},
        ):
            for forged in (
                outside | {"spec": outside["spec"] | spec},
                pod("agent-x", None, [BLANKET], labels, namespace="monitoring", **spec),
                agent("Job", "agent-x", labels=labels, **spec),
            ):
                reply = enforced.try_create(forged, dry=True)
                assert "ValidatingAdmissionPolicy" in reply.text, forged
        pinned = outside | {"spec": outside["spec"] | {"nodeName": "pci-1"}}
        assert "ValidatingAdmissionPolicy" in enforced.try_create(pinned, dry=True).text

    def test_the_policies_type_check(self, enforced):
        checks = [policy["status"]["typeChecking"] for policy in enforced.policies()]
        assert len(checks) >= 7
        assert not any(checks)


def test_a_pools_enforcement_follows_the_installed_policies(cluster):
    config = config_for("pool", "exempt")

    def enforcement(config=config, **options):
        return [pool.enforcement for pool in cluster.scan(config=config, **options).pools]

    cluster.unadmit()
    cluster.create(*NODES)
    assert enforcement() == ["off", "off"]
    cluster.admit(config=config)
    assert enforcement() == ["warn", "warn"]
    cluster.admit("--enforce", config=config)
    assert enforcement() == ["deny", "deny"]

    assert enforcement(kubeconfig=cluster.plane.kubeconfig("tenant")) == ["unknown", "unknown"]
    assert [pool.enforcement for pool in scan(*NODES, config=config).pools] == ["unknown"] * 2

    narrower = config | {"pools": [POOLS[0] | {"namespaces": ["shop"]}, POOLS[1]]}
    assert enforcement(narrower) == ["drifted", "drifted"]
    added = POOLS[0] | {"name": "new", "taints": ["new:NoSchedule"]}
    assert enforcement(config | {"pools": [*POOLS, added]})[2] == "off"

    config = config | {
        "pools": [POOLS[0], POOLS[1] | {"admission": "warn"}, added | {"admission": "off"}]
    }
    cluster.admit("--enforce", config=config)
    assert enforcement(config) == ["deny", "warn", "off"]
    bindings = f"{ADMISSION}/validatingadmissionpolicybindings"
    cluster.plane.call("DELETE", f"{bindings}/taint-auditor.toleration-warn")
    assert enforcement(config) == ["deny", "drifted", "off"]
    narrowed = {"spec": {"matchResources": {"namespaceSelector": {"matchLabels": {"a": "b"}}}}}
    cluster.plane.call("PATCH", f"{bindings}/taint-auditor.blanket-toleration", narrowed)
    assert enforcement(config) == ["drifted", "drifted", "off"]


def test_an_exemption_that_only_lets_a_workload_in_is_not_stale(cluster):
    def exemption(rule, name, **more):
        return {"rules": [rule], "namespace": "monitoring", "name": name, "reason": "x", **more}

    exemptions = [
        exemption("blanket-toleration", "agent"),
        exemption("unauthorized-pod", "agent", pools=["pci"]),
        exemption(RULE, "agent", pools=["spot"]),
        exemption("unauthorized-pod", "removed", pools=["pci"]),
    ]
    cluster.unadmit()
    cluster.create(*NODES, agent("CronJob"))
    report = cluster.scan(config={"pools": POOLS, "exemptions": exemptions})
    assert [f.evidence[0].path for f in report.open if f.rule == "stale-exemption"] == [
        "exemptions[3]"
    ]
    assert [f for f in report.open if f.name == "agent"] == []

"""`watch` on a real control plane whose connections hold."""

import json
import time
from pathlib import Path

import jsonschema
import pytest
import requests

from tests.support.cluster import ADMISSION, path_of, started
from tests.support.drafts import node_pool
from tests.support.keys import key_pair
from tests.support.objects import BLANKET, node, pod, workload
from tests.support.rbac import PCI, TAINT, binding, pci_node
from tests.support.relay import relay_to
from tests.support.run import ROOT, cli, write
from tests.support.watching import period_of, watches
from tests.support.webhook import webhook
from tools.processes import free_port

RBAC = "/apis/rbac.authorization.k8s.io/v1"
CONFIG = {"pools": [PCI | {"namespaces": ["pci-a"], "access": []}]}
IN_PCI = {"pool": "pci"}
LEDGER_ONLY = {"podSelector": {"matchExpressions": [{"key": "debug", "operator": "DoesNotExist"}]}}
AT_ONCE = {"gracePeriodSeconds": 0}


@pytest.fixture
def cluster(tmp_path_factory):
    with started(tmp_path_factory) as cluster:
        cluster.plane.call("DELETE", f"{RBAC}/clusterrolebindings/tenant")
        ledger = workload("Deployment", "ledger", [TAINT], namespace="pci-a", nodeSelector=IN_PCI)
        cluster.create(pci_node("p1"), node("g1"), ledger)
        cluster.placed("ledger", namespace="pci-a")
        write("taint-auditor.yaml", CONFIG)
        yield cluster


@pytest.fixture
def start():
    with watches() as start:
        yield start


def visit(cluster, name, on="p1", tolerations=()):
    cluster.create(made := pod(name, on, tolerations, phase=None))
    cluster.plane.call("DELETE", path_of(made), AT_ONCE)


def findings_in(hook):
    return [(f["rule"], f["name"]) for post in hook.posts for f in post["findings"]]


def opened(period):
    found = (e for e in period["episodes"] if e["status"] == "open" and e["verdicts"])
    return sorted((episode["rule"], episode["name"]) for episode in found)


def test_ordinary_work_is_isolated_without_a_gap_an_alert_or_a_second_list(cluster, start):
    cluster.admit("--enforce", config=CONFIG)
    key_pair()
    with webhook() as hook, relay_to(cluster.plane) as relay:
        flags = f"--notify={hook.url}", "--sign-key=key.pem", f"--page-port={(port := free_port())}"
        watch = start(cluster.plane.kubeconfig(server=relay.url), *flags).ready()
        lists = relay.lists
        cluster.create(pci_node("p2"), workload("Deployment", "cart"))
        cluster.placed("cart")
        cluster.plane.kubectl("drain", "p1", "--grace-period=0")
        cluster.placed("ledger", namespace="pci-a")

        # The node leaves the pool and gets an ordinary pod, and the pod's event comes first.
        relay.hold("nodes", 3)
        out = {
            "metadata": {"labels": {"pool": None}},
            "spec": {"taints": [], "unschedulable": None},
        }
        assert cluster.patch(node("p1"), out, "admin").ok
        guest = pod("guest", "p1", phase=None)
        watch.until(lambda: cluster.try_create(guest, "admin").ok, "admission to know the node")
        time.sleep(3.5)
        # The pod goes and the node joins again, and the node's event comes first.
        relay.hold("pods", 3)
        cluster.plane.call("DELETE", path_of(guest), AT_ONCE)
        back = {"metadata": {"labels": IN_PCI}, "spec": {"taints": [TAINT]}}
        assert cluster.patch(node("p1"), back, "admin").ok
        time.sleep(3.5)

        page = f"http://127.0.0.1:{port}/"
        assert "isolated" in requests.get(page).text
        assert requests.get(page, headers={"Host": "evil.example"}).status_code == 403
        assert requests.get(f"{page}watch.state").status_code == 404
        assert watch.get("/report.html").status_code == 404
        assert watch.metric('pool_verdict{cluster="prod",pool="pci",verdict="isolated"}') == 1
        watch.stop()
        assert (hook.posts, relay.lists) == ([], lists)
    period = period_of("out", "--require=isolated", "--public-key=public.pem", code=0)
    jsonschema.validate(period, json.loads((ROOT / "docs/schemas/history.schema.json").read_text()))
    assert [pool["basis"] for pool in period["pools"]] == ["watch"]
    assert [change["message"] for change in period["changes"]] == [
        "p2 joined pool pci",
        "p1 left pool pci",
        "p1 joined pool pci",
    ]
    inside = cli("history", "out", "--format=inventory", code=0).stdout.splitlines()[1:]
    assert [row.split(",")[2] for row in inside] == ['"p1"', '"p2"']
    assert "refused nothing" in cli("denials", "out", code=0).stdout


def test_whatever_comes_and_goes_is_posted_and_is_in_the_period(cluster, start):
    plane = cluster.plane
    with webhook() as hook, relay_to(plane) as relay:
        watch = start(plane.kubeconfig(server=relay.url), f"--notify={hook.url}").ready()

        def is_told(rule, name):
            watch.until(lambda: (rule, name) in findings_in(hook), f"a post about {name}")

        visit(cluster, "spy", tolerations=[TAINT])
        is_told("unauthorized-pod", "spy")
        assert "Pod shop/spy, pool pci, on p1, route: copied toleration" in hook.posts[0]["text"]
        assert hook.posts[0]["verdicts"] == [{"pool": "pci", "from": "clean", "to": "breached"}]

        cluster.create(idle := workload("CronJob", "nightly", [BLANKET]))
        plane.call("DELETE", path_of(idle))
        is_told("blanket-toleration", "nightly")

        bindings = f"{RBAC}/namespaces/pci-a/rolebindings"
        plane.call("POST", bindings, binding("mallory", "edit", "mallory", namespace="pci-a"))
        plane.call("DELETE", f"{bindings}/mallory")
        is_told("unapproved-access", "mallory")

        for taints in ([], [TAINT]):
            cluster.patch(node("p1"), {"spec": {"taints": taints}}, "admin")
        is_told("node-missing-taint", "p1")

        # The node is in the pool only during the visit, and says so only afterwards.
        relay.hold("nodes", 2)
        joined = {"metadata": {"labels": IN_PCI}, "spec": {"taints": [TAINT]}}
        cluster.patch(node("g1"), joined, "admin")
        visit(cluster, "early", "g1")
        cluster.patch(node("g1"), {"metadata": {"labels": None}, "spec": {"taints": []}}, "admin")
        is_told("unauthorized-pod", "early")
        watch.stop()
    period = period_of("out", "--output-dir=period", code=1)
    assert opened(period) == [
        ("blanket-toleration", "nightly"),
        ("node-missing-taint", "p1"),
        ("unapproved-access", "mallory"),
        ("unauthorized-pod", "early"),
        ("unauthorized-pod", "spy"),
        ("unauthorized-toleration", "spy"),
    ]
    assert not any(episode["ongoing"] for episode in period["episodes"] if episode["verdicts"])
    assert "shop/spy" in Path("period/history.html").read_text()

    denials = json.loads(cli("denials", "out", "--format=json", code=0).stdout)
    jsonschema.validate(
        denials, json.loads((ROOT / "docs/schemas/denials.schema.json").read_text())
    )
    assert {(denial["rule"], denial["name"]) for denial in denials["denials"]} == {
        ("blanket-toleration", "nightly"),
        ("node-missing-taint", "p1"),
        ("unauthorized-pod", "early"),
        ("unauthorized-pod", "spy"),
        ("unauthorized-toleration", "spy"),
    }


def test_a_storm_is_one_message_and_the_verdicts_are_a_fresh_scans(cluster, start):
    def gist(report):
        pools = [(p["verdict"], p["claims"], p["enforcement"]) for p in report["pools"]]
        return pools, [finding["id"] for finding in report["findings"]]

    def agrees():
        flags = f"--kubeconfig={cluster.kubeconfig}", "--cluster-name=prod", "--format=json"
        fresh = gist(json.loads(cli("scan", *flags).stdout))
        watch.until(lambda: gist(watch.report()) == fresh, "the report to be a fresh scan's")

    with webhook() as hook:
        watch = start(cluster.kubeconfig, f"--notify={hook.url}").ready()
        storm = [pod(f"storm{number}", "p1", phase=None) for number in range(30)]
        for made in storm:
            cluster.create(made)
            time.sleep(0.05)
        agrees()
        watch.until(lambda: hook.posts, "the post")
        assert [len(post["findings"]) for post in hook.posts] == [30]
    cluster.clear(["shop"], ["Pod"])
    cluster.create(pci_node("p1"), node("g1"))
    cluster.admit("--enforce", config=CONFIG)
    agrees()
    assert watch.report()["pools"][0]["verdict"] == "isolated"
    cluster.plane.call("DELETE", f"{ADMISSION}/validatingadmissionpolicybindings")
    agrees()


def test_a_changed_config_is_taken_up_and_a_bad_one_is_not(cluster, start):
    cluster.admit("--enforce", config=CONFIG)
    watch = start(cluster.kubeconfig).ready()
    write("taint-auditor.yaml", "pools: [{nam: pci}]")
    watch.until(lambda: watch.metric("watch_config_refused"), "the refusal")
    watch.until(lambda: "config-refused" in json.dumps(watch.report()), "its note")
    assert watch.report()["pools"][0]["verdict"] == "isolated"
    assert "the last good config stays in use" in watch.log.read_text()

    # The policies are applied, and the exemption used, before the kubelet brings the new file.
    entry = {"rules": ["blanket-toleration", "unauthorized-pod"], "reason": "Metrics"}
    config = CONFIG | {"exemptions": [entry | {"namespace": "monitoring", "kind": "DaemonSet"}]}
    cluster.admit("--enforce", config=config)
    cluster.create(workload("DaemonSet", "sensor", [BLANKET], namespace="monitoring"))
    watch.verdict_becomes("breached")
    write("taint-auditor.yaml", config)
    watch.verdict_becomes("isolated")
    assert not watch.metric("watch_config_refused")
    watch.stop()
    assert opened(period_of("out", "--require=isolated", code=0)) == []


def test_an_account_that_can_only_list_is_told_so(cluster, start):
    cluster.grant("nobody", [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]}])
    watch = start(cluster.plane.kubeconfig("nobody"))
    assert watch.process.wait(60) == 3
    assert "needs the verbs list and watch" in watch.log.read_text()


def test_it_takes_over_from_a_cronjob_and_follows_a_kind_that_is_installed_later(cluster, start):
    cluster.scan("--history=2", "--output-dir=out", "--cluster-name=prod", code=0)
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "karpenter.sh",
        "scope": "Cluster",
        "names": {"kind": "NodePool", "plural": "nodepools"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    pools = "/apis/karpenter.sh/v1/nodepools"
    with webhook() as hook:
        watch = start(cluster.kubeconfig, f"--notify={hook.url}").ready()
        cluster.plane.call(
            "POST", definitions, {"metadata": {"name": "nodepools.karpenter.sh"}, "spec": spec}
        )
        watch.until(
            lambda: cluster.plane.request("POST", pools, node_pool("kept", IN_PCI)).ok, "it"
        )
        watch.verdict_becomes("exposed")
        cluster.plane.call("POST", pools, node_pool("brief", IN_PCI))
        cluster.plane.call("DELETE", pools)
        watch.until(lambda: ("template-missing-taint", "brief") in findings_in(hook), "the post")
        watch.stop()
    cluster.plane.call("DELETE", f"{definitions}/nodepools.karpenter.sh")
    period = period_of("out", code=1)
    assert opened(period) == [("template-missing-taint", name) for name in ("brief", "kept")]
    assert [pool["basis"] for pool in period["pools"]] == ["scans"]


def test_news_that_could_not_be_posted_outlives_the_watch(cluster, start):
    with webhook() as hook:
        hook.statuses = [400]
        watch = start(cluster.kubeconfig, f"--notify={hook.url}").ready()
        visit(cluster, "spy")
        watch.until(lambda: watch.metric("watch_notify_failing"), "the failure")
        watch.kill()
        watch = start(cluster.kubeconfig, f"--notify={hook.url}")
        watch.until(lambda: hook.posts, "the post")
    assert findings_in(hook) == [("unauthorized-pod", "spy")]


def test_policies_that_are_off_for_a_moment_and_a_relabelled_replica_are_told(cluster, start):
    cluster.admit("--enforce", config=(config := {"pools": [CONFIG["pools"][0] | LEDGER_ONLY]}))
    write("taint-auditor.yaml", config)
    path = f"{ADMISSION}/validatingadmissionpolicybindings"
    with webhook() as hook:
        watch = start(cluster.kubeconfig, f"--notify={hook.url}").ready()
        for made in cluster.plane.call("DELETE", path)["items"]:
            made["metadata"] = {
                key: made["metadata"].get(key) for key in ("name", "labels", "annotations")
            }
            cluster.plane.call("POST", path, made)

        def states():
            return [change["to"] for post in hook.posts for change in post["enforcement"]]

        watch.until(lambda: states()[-1:] == ["deny"], "the posts")
        assert states()[0] == "off"
        cluster.unadmit()
        (replica,) = (own | {"kind": "Pod"} for own in cluster.pods("pci-a"))
        for value in ("1", None):
            assert cluster.patch(replica, {"metadata": {"labels": {"debug": value}}}, "admin").ok
        watch.until(lambda: ("unauthorized-pod", "ledger") in findings_in(hook), "the breach")
        assert f"pod {replica['metadata']['name']}, on p1" in str(hook.posts)
        watch.stop()
    denials = json.loads(cli("denials", "out", "--format=json", code=0).stdout)["denials"]
    assert ("unauthorized-pod", "ledger") in {
        (denial["rule"], denial["name"]) for denial in denials
    }


def test_a_visit_during_a_restart_is_judged_by_the_config_of_its_time(cluster, start):
    with webhook() as hook:
        start(cluster.kubeconfig, f"--notify={hook.url}").ready().stop()
        visit(cluster, "spy")
        write("taint-auditor.yaml", {"pools": [PCI | {"namespaces": ["pci-a", "shop"]}]})
        start(cluster.kubeconfig, f"--notify={hook.url}").ready().stop()
    assert findings_in(hook) == opened(period_of("out", code=1)) == [("unauthorized-pod", "spy")]
    assert [change["to"] for post in hook.posts for change in post["verdicts"]] == [
        "breached",
        "clean",
    ]

"""Enforcement on a real control plane: no outage, and nothing refused without a word."""

import json
import re
from datetime import date, timedelta
from pathlib import Path

import pytest
import yaml

from auditor.history.denials import PROBE
from auditor.kube.pod_security import ENFORCE
from tests.support.cluster import ADMISSION, collection, paste, started
from tests.support.fixes import yaml_after
from tests.support.objects import BLANKET, node, pod, workload
from tests.support.rbac import PCI, TAINT, pci_node
from tests.support.run import ROOT, cli, codes, found, shared, write
from tests.support.webhook import webhook as listening
from tools.processes import wait_for

LINUX = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
GPU_TAINT = {"key": "gpu", "value": "only", "effect": "NoSchedule"}
GPU = {
    "name": "gpu",
    "nodeSelector": {"matchLabels": {"pool": "gpu"}},
    "taints": ["gpu=only:NoSchedule"],
    "namespaces": ["pci-b"],
}
FOR_A_WHILE = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
ENTRY = ["blanket-toleration", "unauthorized-pod", "unauthorized-toleration"]


@pytest.fixture
def cluster(tmp_path_factory):
    with started(tmp_path_factory) as fresh:
        fresh.create(node("p1", LINUX | {"pool": "pci"}, [TAINT]), node("g1", LINUX))
        yield fresh


def exemption(name, **more):
    return {"rules": ENTRY, "namespace": "shop", "name": name, "reason": "Needed"} | more


def enforcement(report):
    return {pool.name: pool.enforcement for pool in report.pools}


def install_add_ons(cluster):
    """Their workloads, which is all that a control plane without kubelets needs."""
    installed = []
    for file in sorted(shared("real/manifests").iterdir()):
        documents = yaml.load_all(
            file.read_text(), yaml.CBaseLoader if "crd" in file.name else yaml.CSafeLoader
        )
        for made in (d for d in documents if d and d["kind"] in ("DaemonSet", "Deployment")):
            space = made["metadata"].setdefault("namespace", "kube-system")
            account = made["spec"]["template"]["spec"].get("serviceAccountName", "default")
            cluster.plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": space}})
            cluster.plane.request(
                "POST", collection("ServiceAccount", space), {"metadata": {"name": account}}
            )
            cluster.create(made)
            installed.append(made)
    return installed


def wait_for_all_pods(cluster, add_ons, *, other_than=()):
    def complete():
        pods = [
            p
            for p in cluster.plane.call("GET", "/api/v1/pods")["items"]
            if p["metadata"]["uid"] not in other_than
        ]
        nodes = cluster.plane.call("GET", "/api/v1/nodes")["items"]
        for made in add_ons:
            own = [
                p for p in pods if p["metadata"]["name"].startswith(made["metadata"]["name"] + "-")
            ]
            tolerations = made["spec"]["template"]["spec"].get("tolerations", ())
            is_everywhere = made["kind"] == "DaemonSet" and any("key" not in t for t in tolerations)
            if len(own) < (len(nodes) if is_everywhere else 1):
                return None
        return pods

    return wait_for(complete, "every add-on to have its pods")


def test_stock_add_ons_can_replace_their_pods_also_in_a_new_pool(cluster):
    def gate_and_enforce():
        gate = cluster.scan("--fail-on=blocked")
        assert [(f.target, f.message) for f in gate.findings if f.blocked_by_enforcement] == []
        assert gate.exit_code("blocked") == 0, gate.coverage.notes
        cluster.admit("--enforce", "--config", "taint-auditor.yaml")

    own = {"namespace": "pci-a", "nodeSelector": {"pool": "pci"}}
    cluster.create(workload("Deployment", "api", [TAINT], **own))
    cluster.placed("api", 1, "pci-a")
    add_ons = install_add_ons(cluster)
    wait_for_all_pods(cluster, add_ons)
    config = yaml.safe_load(cli("init", "--kubeconfig", cluster.kubeconfig, code=0).stdout)
    write("taint-auditor.yaml", config)
    gate_and_enforce()
    config["pools"].append(GPU)
    write("taint-auditor.yaml", config)
    gate_and_enforce()
    cluster.create(node("gpu1", LINUX | {"pool": "gpu"}, [GPU_TAINT]))
    old = wait_for_all_pods(cluster, add_ons)
    for space in {made["metadata"]["namespace"] for made in old}:
        cluster.plane.call("DELETE", collection("Pod", space), {"gracePeriodSeconds": 0})
    wait_for_all_pods(cluster, add_ons, other_than={made["metadata"]["uid"] for made in old})
    assert len(add_ons) == 12
    assert not found(cluster.scan(), "workload-blocked")


@pytest.mark.parametrize(("effect", "is_refused"), [("NoSchedule", False), ("NoExecute", True)])
def test_tolerating_every_no_execute_taint_is_refused_only_where_it_opens_a_pool(
    cluster, effect, is_refused
):
    config = {"pools": [PCI, GPU | {"taints": [f"gpu=only:{effect}"], "allowEmpty": True}]}
    cluster.create(workload("CronJob", "controller", [FOR_A_WHILE]))
    cluster.admit("--enforce", config=config)
    assert cluster.try_create(pod("a", tolerations=[FOR_A_WHILE]), dry=True).ok != is_refused
    assert not cluster.try_create(
        pod("a", tolerations=[BLANKET | {"effect": "NoSchedule"}]), dry=True
    ).ok
    report = cluster.scan(config=config)
    assert found(report, "blanket-toleration") == {"blanket-toleration low shop/controller"}
    assert (bool(found(report, "workload-blocked")), report.complete) == (is_refused, True)


def test_a_workload_that_the_installed_policies_refuse_is_reported_and_notified(cluster):
    cluster.create(
        workload("Deployment", "web", [BLANKET]), workload("DaemonSet", "log", [BLANKET])
    )
    cluster.create(pod("alone", tolerations=[BLANKET]))
    only_blanket = exemption("log", rules=["blanket-toleration"])
    config = {"pools": [PCI], "exemptions": [only_blanket]}
    cluster.admit(config=config)
    assert not found(cluster.scan(config=config), "workload-blocked")
    cluster.admit("--enforce", config=config)
    both = {"workload-blocked high shop/web", "workload-blocked high shop/log"}
    assert found(cluster.scan(config=config, code=1), "workload-blocked") == both
    # Nothing hides it, until the policies have the exemption too.
    config["exemptions"] = [exemption("*", rules=[*ENTRY, "workload-blocked"])]
    with listening() as webhook:
        report = cluster.scan("--notify", webhook.url, config=config, code=1)
    assert found(report, "workload-blocked") == both
    assert "workload-blocked for Deployment shop/web" in webhook.posts[0]["text"]
    cluster.admit("--enforce", config=config)
    assert not found(cluster.scan(config=config), "workload-blocked")


def test_an_expired_exemption_renders_nothing_and_leaves_the_policies_current(cluster):
    soon = date.today() + timedelta(days=10)
    config = {"pools": [PCI], "exemptions": [exemption("log", expires=str(soon))]}
    cluster.create(workload("DaemonSet", "log", [BLANKET]))
    cluster.admit("--enforce", config=config)
    (warning,) = (
        f for f in cluster.scan(config=config, code=0).open if f.rule == "stale-exemption"
    )
    assert warning.message.startswith(f"Expires after {soon}")
    config["exemptions"][0]["expires"] = "2020-01-01"
    refused = cli("admission", "--enforce", "--config", write("old.json", config), code=2)
    assert (refused.stdout, "shop/log (after 2020-01-01)" in refused.stderr) == ("", True)
    report = cluster.scan("--fail-on=blocked", config=config, code=1)
    assert (enforcement(report), found(report, "workload-blocked")) == ({"pci": "deny"}, set())
    assert report.pools[0].claims["enforcement"].state == "unproven"


def test_only_the_pools_that_a_change_bears_on_have_drifted(cluster):
    cluster.create(node("gpu1", {"pool": "gpu"}, [GPU_TAINT]))
    config = {"pools": [PCI, GPU]}
    cluster.admit("--enforce", config=config)
    for entry, expected in (
        (exemption("log", pools=["gpu"]), {"pci": "deny", "gpu": "drifted"}),
        (exemption("log", pools=["gpu"], images=["a:1"]), {"pci": "deny", "gpu": "drifted"}),
        (exemption("log"), {"pci": "drifted", "gpu": "drifted"}),
    ):
        assert enforcement(cluster.scan(config=config | {"exemptions": [entry]})) == expected
    cluster.admit(
        "--enforce", config={"pools": [PCI], "exemptions": [exemption("a", pools=["pci"])]}
    )
    assert enforcement(cluster.scan(config={"pools": [PCI, GPU]})) == {
        "pci": "drifted",
        "gpu": "off",
    }
    cluster.admit("--enforce", config={"pools": [PCI]})
    assert enforcement(cluster.scan(config=config)) == {"pci": "deny", "gpu": "off"}
    edit = {"spec": {"matchConditions": [{"name": "never", "expression": "false"}]}}
    cluster.plane.call(
        "PATCH", f"{ADMISSION}/validatingadmissionpolicies/taint-auditor.toleration", edit
    )
    assert enforcement(cluster.scan(config=config))["pci"] == "drifted"


def commands_after(words):
    page = (ROOT / "docs/admission.md").read_text()
    return re.search(r"```sh\n(.*?)```", page[page.index(words) :], re.S)[1]


def test_the_emergency_command_and_the_uninstall_work_under_a_reconciler(cluster):
    config = {"pools": [PCI]}
    cluster.admit("--enforce", "--mutate", config=config)
    kinds = "validatingadmissionpolicies,validatingadmissionpolicybindings"
    paste(cluster, f"kubectl label {kinds} --all --overwrite app.kubernetes.io/managed-by=flux")
    (digest,) = {
        p["metadata"]["annotations"]["taint-auditor/config-digest"] for p in cluster.installed()
    }
    assert cluster.scan(config=config).clusters[0].provenance.config_digest == digest
    paste(cluster, commands_after("refusal at once"))
    cluster.settle()
    assert cluster.try_create(pod("a", tolerations=[BLANKET]), dry=True).ok
    assert enforcement(cluster.scan(config=config)) == {"pci": "off"}
    paste(cluster, commands_after("### Uninstall"))
    assert "taint-auditor" not in paste(cluster, "kubectl get api-extensions -o name")


def test_the_gate_fails_for_a_join_that_is_too_slow_and_init_avoids_it(cluster):
    cluster.create(*(node(f"p{number}", {"pool": "pci"}, [TAINT]) for number in range(2, 102)))
    report = cluster.scan("--fail-on=blocked", config={"pools": [PCI]}, code=1)
    assert "Do not enforce them yet: with 101 nodes" in report.pools[0].claims["enforcement"].reason
    write("taint-auditor.yaml", cli("init", "--kubeconfig", cluster.kubeconfig, code=0).stdout)
    assert "pinning: marked" in Path("taint-auditor.yaml").read_text()
    cluster.scan("--fail-on=blocked", code=0)


def test_marks_need_mutating_policies_and_a_log_needs_a_sign_of_the_policies(tmp_path_factory):
    log = Path("audit.log").resolve()
    flags = [f"--audit-log-path={log}", f"--audit-policy-file={ROOT}/deploy/audit-policy.yaml"]
    with started(tmp_path_factory, "1.30", flags, controllers=False) as old:
        old.create(pci_node(), node("g1"), workload("Job", "helper", on="g1"))
        marked = {"pools": [PCI], "admission": {"pinning": "marked"}}
        assert "enforcement-unsafe" in codes(old.scan("--fail-on=blocked", config=marked, code=1))
        # Whoever applies them all the same is told whom they refuse.
        rendered = cli("admission", "--enforce", "--config", write("marked.json", marked)).stdout
        paste(old, f"kubectl apply -f {write('policies.yaml', rendered)}", succeeds=False)
        assert found(old.scan(config=marked), "workload-blocked") == {
            "workload-blocked high shop/helper"
        }
        old.admit(config={"pools": [PCI]})
        skipped = len(log.read_bytes())
        old.create(pod("honest"))
        write("later.log", log.read_bytes()[skipped:])
        assert PROBE in cli("denials", "later.log", code=3).stderr
        paste(old, PROBE)
        wait_for(lambda: b"taint-auditor-probe" in log.read_bytes(), "the probe to be logged")
        write("later.log", log.read_bytes()[skipped:])
        assert (
            json.loads(cli("denials", "later.log", "--format=json", code=0).stdout)["denials"] == []
        )


def test_an_agent_that_is_kept_off_is_named_and_its_fix_lets_it_in(cluster):
    cluster.create(workload("DaemonSet", "sensor", namespace="monitoring"))
    cluster.placed("sensor", 1, "monitoring")
    assert "# agents: [monitoring/sensor]" in cli("init", "--kubeconfig", cluster.kubeconfig).stdout
    config = {"pools": [PCI | {"agents": ["monitoring/sensor", "monitoring/backup"]}]}
    report = cluster.scan(config=config, code=1)
    fixes = {
        finding.name: finding.fix for finding in report.open if finding.rule == "agent-missing"
    }
    assert fixes.keys() == {"sensor", "backup"}
    config = {"pools": [PCI | {"agents": ["monitoring/sensor"]}]}
    config["exemptions"] = yaml_after(fixes["sensor"], "First add")
    cluster.admit("--enforce", config=config)
    paste(cluster, fixes["sensor"])
    cluster.placed("sensor", 2, "monitoring")
    cluster.scan(config=config, code=0)


def test_an_agent_that_two_pools_need_is_let_into_both_and_must_then_have_pods(cluster):
    taint = {"key": "db", "effect": "NoSchedule"}
    db = PCI | {"name": "db", "nodeSelector": {"matchLabels": {"pool": "db"}}, "taints": [taint]}
    config = {"pools": [pool | {"agents": ["monitoring/sensor"]} for pool in (PCI, db)]}
    sensor = workload("DaemonSet", "sensor", namespace="monitoring")
    cluster.create(node("d1", {"pool": "db"}, [taint]), sensor)

    def missing():
        return [f for f in cluster.scan(config=config).open if f.rule == "agent-missing"]

    fix = missing()[0].fix
    config["exemptions"] = yaml_after(fix, "First add")
    assert config["exemptions"][0]["pools"] == ["db", "pci"]
    paste(cluster, f"kubectl label namespace monitoring {ENFORCE}=restricted\n{fix}")
    try:
        assert "has no pod on" in wait_for(missing, "the DaemonSet's status")[0].message
    finally:
        paste(cluster, f"kubectl label namespace monitoring {ENFORCE}-")


def test_a_new_exempt_workload_inside_a_pool_is_notified_once(cluster):
    with listening() as webhook:

        def told():
            webhook.posts.clear()
            cluster.scan("--notify", webhook.url, "--output-dir=out", config={"pools": [PCI]})
            return [new["name"] for post in webhook.posts for new in post["exempt"]]

        for name, expected in (("proxy", []), ("new", ["new"])):
            cluster.create(workload("DaemonSet", name, [BLANKET], namespace="kube-system"))
            cluster.placed(name, 2, "kube-system")
            assert told() == expected
        assert (told(), webhook.posts) == ([], [])

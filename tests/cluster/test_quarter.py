"""A quarter's ordinary operation on a real control plane, and then each kind of intrusion."""

import json
import random
import time
from datetime import UTC, datetime
from pathlib import Path

import jsonschema
import pytest

from tests.support.cluster import ADMISSION, path_of, started
from tests.support.objects import BLANKET, node, pod, workload
from tests.support.rbac import PCI, TAINT, binding, pci_node
from tests.support.run import ROOT, cli, write
from tools.processes import wait_for

IN_PCI = {"pool": "pci"}
CD = {"user": "cd", "reason": "Deploys the ledger"}
AT_ONCE = {"gracePeriodSeconds": 0}
BINDINGS = "/apis/rbac.authorization.k8s.io/v1/namespaces/{}/rolebindings"


class Operations:
    def __init__(self, cluster, rng):
        self.cluster, self.plane, self.rng = cluster, cluster.plane, rng
        self.config = {"pools": [PCI | {"namespaces": ["pci-a"], "access": [CD]}], "exemptions": []}
        self.ledger = workload(
            "Deployment", "ledger", [TAINT], namespace="pci-a", nodeSelector=IN_PCI
        )
        self.nodes, self.number = ["p0"], 0

    def install(self):
        self.plane.call("DELETE", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/tenant")
        self.bind("cd", "pci-a")
        agent = workload("DaemonSet", "cni", [BLANKET], namespace="kube-system")
        self.cluster.create(pci_node("p0"), node("g0"), agent, workload("Deployment", "cart"))
        wait_for(lambda: self.cluster.try_create(self.ledger, "cd").ok, "the binding")
        self.cluster.admit("--enforce", config=self.config)
        self.settle()

    def bind(self, who, namespace):
        made = binding(who, "edit", who, namespace=namespace)
        self.plane.call("POST", BINDINGS.format(namespace), made)

    def settle(self):
        def is_calm():
            pods = self.cluster.pods("pci-a", "ledger")
            return len(pods) == 1 and pods[0]["spec"].get("nodeName") in self.nodes

        wait_for(is_calm, "the ledger to run")

    def scan(self, code=0, **options):
        self.cluster.scan(
            "--history=2",
            "--output-dir=out",
            "--cluster-name=prod",
            config=self.config,
            code=code,
            **options,
        )

    def name(self, prefix):
        self.number += 1
        return f"{prefix}{self.number}"

    def roll_out(self):
        # No kubelet makes a pod ready, so the old one must go first.
        template = {"spec": {"containers": [{"name": "app", "image": self.name("ledger:")}]}}
        strategy = {"type": "Recreate", "rollingUpdate": None}
        patch = {"spec": {"template": template, "strategy": strategy}}
        assert self.cluster.patch(self.ledger, patch, "cd").ok
        image = template["spec"]["containers"][0]["image"]
        wait_for(lambda: image in json.dumps(self.cluster.pods("pci-a", "ledger")), "the new pod")
        self.settle()

    def scale_up(self):
        self.nodes.append(self.name("p"))
        self.cluster.create(pci_node(self.nodes[-1]))

    def taint_and_label(self):
        self.cluster.create(
            made := node(name := self.name("p"), taints=[{"key": "spare", "effect": "NoSchedule"}])
        )
        wait_for(lambda: name in json.dumps(self.cluster.pods("kube-system")), "its agent")
        self.scan(code=None)
        self.cluster.patch(made, {"spec": {"taints": [TAINT]}}, "admin")
        self.cluster.patch(made, {"metadata": {"labels": IN_PCI}}, "admin")
        self.nodes.append(name)

    def upgrade_a_node(self):
        self.scale_up()
        old = self.nodes.pop(0)
        self.plane.kubectl("drain", old, "--ignore-daemonsets", "--grace-period=0")
        self.plane.call("DELETE", path_of(node(old)))
        self.plane.call(
            "DELETE",
            f"/api/v1/namespaces/kube-system/pods?fieldSelector=spec.nodeName={old}",
            AT_ONCE,
        )
        self.settle()

    def exempt_and_use(self):
        name = self.name("sensor")
        rules = ["blanket-toleration", "unauthorized-pod"]
        entry = {"rules": rules, "namespace": "monitoring", "kind": "DaemonSet", "name": name}
        self.config["exemptions"].append(entry | {"reason": "Metrics", "ticket": name})
        self.cluster.admit("--enforce", config=self.config)
        self.cluster.create(workload("DaemonSet", name, [BLANKET], namespace="monitoring"))
        self.cluster.placed(name, len(self.nodes) + 1, "monitoring")
        self.scan()

    def onboard_a_team(self):
        name = self.name("team")
        labels = {"pod-security.kubernetes.io/enforce": "baseline"}
        self.plane.call(
            "POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}}
        )
        self.bind(name, name)

    def fail_a_scan(self):
        self.scan(code=3, kubeconfig=self.plane.kubeconfig(credentials={"token": "expired"}))

    def restart(self):
        self.plane.start()
        self.cluster.create(workload("Deployment", name := self.name("web")))
        self.cluster.placed(name)

    def history(self, *flags, code):
        log = self.plane.folder / "audit"
        done = cli("history", "out", f"--audit-log={log}", "--format=json", *flags, code=code)
        return json.loads(done.stdout)

    def period_of(self, deed, code):
        time.sleep(1)
        start = datetime.now(UTC).replace(microsecond=0).isoformat()
        self.scan()
        deed()
        self.scan()
        return self.history(f"--from={start}", code=code)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    policy = f"--audit-policy-file={ROOT}/deploy/audit-policy.yaml"
    with started(tmp_path_factory, flags=[policy, "--audit-log-path=audit/audit.log"]) as cluster:
        yield cluster


def opened(period):
    found = (episode for episode in period["episodes"] if episode["status"] == "open")
    found = (episode for episode in found if episode["rule"] != "spoofable-pool")
    return [
        (episode["rule"], episode["name"], episode["actor"], episode["used"]) for episode in found
    ]


def test_ordinary_operation_is_isolated_and_each_intrusion_is_found_with_its_actor(cluster):
    run = Operations(cluster, random.Random(27))
    run.install()
    run.scan()
    steps = [run.roll_out, run.scale_up, run.upgrade_a_node, run.onboard_a_team] * 2
    steps += [run.exempt_and_use, run.taint_and_label, run.fail_a_scan, run.restart, run.scan]
    for step in run.rng.sample(steps, len(steps)):
        step()
    run.scan()
    period = run.history("--require=isolated", "--output-dir=quarter", code=0)
    jsonschema.validate(period, json.loads((ROOT / "docs/schemas/history.schema.json").read_text()))
    (pool,), page = period["pools"], Path("quarter/history.html").read_text()
    assert (period["gaps"], pool["approvedHolders"]) == (
        [],
        {"User cd": ["run", "exec", "secrets"]},
    )
    assert {stay["creator"] for stay in period["inventory"] if stay["workload"] == "ledger"} == {
        "cd"
    }
    assert all(
        fact in page for fact in (period["clusters"][0]["uids"][0], period["logs"][0]["sha256"])
    )

    def borrow_edit():
        run.bind("mallory", "pci-a")
        shell = pod("shell", None, [TAINT], namespace="pci-a", nodeSelector=IN_PCI, phase=None)
        shell["spec"]["containers"][0]["securityContext"] = {"privileged": True}
        wait_for(lambda: cluster.try_create(shell, "mallory").ok, "the binding")
        cluster.scheduled(shell)
        cluster.plane.call("DELETE", path_of(shell), AT_ONCE)
        cluster.plane.call("DELETE", f"{BINDINGS.format('pci-a')}/mallory")

    period = run.period_of(borrow_edit, 1)
    assert opened(period) == [("unapproved-access", "mallory", "admin", True)]
    assert period["pools"][0]["verdict"] == "breached"

    def switch_off_and_on():
        cluster.plane.call("DELETE", f"{ADMISSION}/validatingadmissionpolicybindings")
        cluster.admit("--enforce", config=run.config)

    period = run.period_of(switch_off_and_on, 0)
    assert opened(period) == [("admission-not-enforced", "taint-auditor", "admin", False)]
    assert [state["enforcement"] for state in period["pools"][0]["enforcement"]][:2] == [
        "deny",
        "off",
    ]
    assert (period["pools"][0]["verdict"], len(period["changes"])) == ("clean", 2)
    times = {"from": period["from"], "to": period["to"]}
    entry = {
        "rule": "admission-not-enforced",
        "reason": "A drill",
        "approvedBy": "Security",
    } | times
    accepted = write("exceptions.yaml", {"exceptions": [entry]})
    run.history(f"--from={period['from']}", "--exceptions", accepted, "--require=isolated", code=0)

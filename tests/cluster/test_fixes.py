"""Pasting a finding's fix into a shell makes the finding go."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from auditor.advise.audit import Options, audit
from auditor.advise.rewrite.save import save
from auditor.inventory.sources.cluster.api import Api
from auditor.inventory.sources.cluster.credentials import Credentials
from auditor.inventory.sources.cluster.listing import read_cluster
from auditor.policy.config.model import DEFAULT_POOL
from tests.support.cluster import paste, shell_env
from tests.support.fixes import random_manifests, rehearsed
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    POOL,
    RESTRICTED,
    VERSIONS,
    affinity,
    guarded,
    node,
    pod,
    term,
    workload,
)
from tests.support.run import NOW, ROOT, cli, config_of, found, only, scan_paths, write
from tools.processes import wait_for

KEEP = {"key": "spot", "operator": "Exists"}
CONFINED = {"pools": [POOL | {"confine": True}]}
BY_EXPRESSION = {
    "pools": [
        POOL | {"confine": True, "nodeSelector": term("node-type", "In", "restricted", "vault")}
    ]
}
ELSEWHERE = {"nodeSelector": {"kubernetes.io/hostname": "g1"}}
INSIDE = {"nodeSelector": RESTRICTED}


def live(cluster, config=None):
    inventory = read_cluster(Api(Credentials(cluster.kubeconfig, None), 30))
    report = audit(inventory, config_of(config), NOW, Options())
    assert report.complete
    return report


def gone(cluster, rule, config=None):
    def check():
        for each in cluster.pods():  # as a kubelet would, so that rollouts can finish
            if each["spec"].get("nodeName") and each["status"]["phase"] == "Pending":
                ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                cluster.patch(each | {"kind": "Pod"}, {"status": ready}, "admin", "/status")
        return not found(live(cluster, config), rule)

    return wait_for(check, f"{rule} to go", timeout=40)


CASES = {
    "untainted node": ("node-missing-taint", [node("r2", RESTRICTED)], None),
    "wrong value": (
        "node-missing-taint",
        [node("r2", RESTRICTED, [GUARD | {"value": "olny"}])],
        None,
    ),
    "lost label": ("node-missing-label", [node("r2", None, [GUARD])], None),
    "open control plane": (
        "control-plane-untainted",
        [node("cp", {"node-role.kubernetes.io/control-plane": ""})],
        None,
    ),
    **{
        f"blanket {kind}": ("blanket-toleration", [workload(kind, "app", [KEEP, BLANKET])], None)
        for kind in VERSIONS
    },
    "blanket pod": ("blanket-toleration", [pod("app", "g1", [BLANKET], {"app": "app"})], None),
    "copied": (
        "unauthorized-toleration",
        [workload("Deployment", "app", [GUARD], **ELSEWHERE)],
        None,
    ),
    "in by a copy": ("unauthorized-pod", [workload("Deployment", "app", [GUARD], **INSIDE)], None),
    "in by nodeName": ("unauthorized-pod", [workload("Deployment", "app", on="r1")], None),
    "in by an untainted node": (
        "unauthorized-pod",
        [node("r2", RESTRICTED), workload("StatefulSet", "app", **INSIDE)],
        None,
    ),
    "locked out": (
        "missing-toleration",
        [workload("Deployment", "app", [GUARD | {"value": "onyl"}], AUTHORIZED)],
        None,
    ),
    "not confined": ("pod-not-confined", [workload("Deployment", "app", [], AUTHORIZED)], CONFINED),
    "loose term": (
        "pod-not-confined",
        [
            workload(
                "Deployment",
                "app",
                [GUARD],
                AUTHORIZED,
                affinity=affinity(term("x", "DoesNotExist")),
            )
        ],
        BY_EXPRESSION,
    ),
    "drift": (
        "untolerated-taint",
        [node("ml", None, [GUARD | {"key": "ml"}]), workload("Deployment", "app", on="ml")],
        None,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_fix_works(cluster, case):
    rule, objects, config = CASES[case]
    cluster.create(guarded(), node("g1"), *objects)
    if objects[-1]["kind"] not in ("Node", "CronJob"):
        cluster.placed("app")
    fix = only(
        wait_for(lambda: found(report := live(cluster, config), rule) and report, rule), rule
    ).fix
    assert "pod-type" not in fix
    paste(cluster, fix)
    assert gone(cluster, rule, config)


def pods_dump(cluster):
    return write("dump.json", cluster.plane.kubectl("get", "nodes,pods", "-A", "-o", "json"))


def spec_of(cluster, obj):
    return cluster.get(obj)["spec"]["template"]["spec"]


def test_fixes_from_a_dump_of_pods_keep_what_is_legitimate_and_apply_once(cluster):
    intruder = workload("Deployment", "app", [BLANKET, KEEP, GUARD], **ELSEWHERE)
    member = workload("Deployment", "ledger", [BLANKET], AUTHORIZED, **INSIDE)
    cluster.create(guarded(), node("g1"), intruder, member)
    cluster.placed("app")
    cluster.placed("ledger")
    findings = [
        finding for finding in scan_paths(pods_dump(cluster)).open if finding.kind == "Deployment"
    ]
    assert len(findings) == 3
    for fix in {finding.name: finding.fix for finding in findings}.values():
        paste(cluster, fix)
    for finding in findings:
        paste(cluster, finding.fix, succeeds=False)
    assert cluster.get(intruder)["spec"]["template"]["spec"]["tolerations"] == [KEEP]
    assert cluster.get(member)["spec"]["template"]["spec"]["tolerations"] == [
        GUARD | {"operator": "Equal"}
    ]


def test_an_agents_own_toleration_survives_a_fix_from_a_dump_of_pods(cluster):
    own = {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoSchedule"}
    agent = workload("DaemonSet", "agent", [own, GUARD])
    cluster.create(guarded(), node("g1"), agent)
    cluster.placed("agent", 2)
    paste(cluster, only(scan_paths(pods_dump(cluster)), "unauthorized-pod").fix)
    assert spec_of(cluster, agent)["tolerations"] == [own]


@pytest.mark.parametrize(
    "change",
    [
        {"tolerations": [KEEP, GUARD]},
        {"nodeSelector": RESTRICTED},
        {"affinity": affinity(term("node-type", "In", "restricted"))},
    ],
)
def test_a_fix_fails_whole_if_the_workload_has_changed(cluster, change):
    app = workload("ReplicaSet", "app", [GUARD])
    cluster.create(guarded(), app)
    (running,) = cluster.placed("app")
    cluster.create(node("g1"))
    fix = only(live(cluster), "unauthorized-pod").fix
    assert "delete pod" in fix
    assert cluster.patch(app, {"spec": {"template": {"spec": change}}}).ok
    before = spec_of(cluster, app)
    assert subprocess.run(["bash", "-c", fix], env=shell_env(cluster), capture_output=True).stderr
    assert spec_of(cluster, app) == before
    assert [each["metadata"]["uid"] for each in cluster.pods()] == [running["metadata"]["uid"]]


def test_the_fix_for_an_empty_default_pool_drafts_a_config(cluster):
    cluster.create(node("ml", {"dedicated": "ml"}, [GUARD | {"key": "dedicated", "value": "ml"}]))
    write("taint-auditor.yaml", paste(cluster, only(live(cluster), "pool-empty").fix))
    assert [pool.name for pool in cluster.scan().pools] == ["ml"] != [DEFAULT_POOL.name]


def test_the_mirror_is_reported_until_it_is_installed_denying_and_current(cluster):
    rule = "admission-not-enforced"
    cluster.create(guarded())
    assert "not installed" in only(live(cluster), rule).message
    cluster.admit()
    assert "only warn" in only(live(cluster), rule).message

    cluster.admit("--enforce", config={"pools": [POOL, POOL | {"name": "deleted"}]})
    assert "--prune" not in only(live(cluster), rule).fix  # that scan had no config
    finding = only(cluster.scan(config={"pools": [POOL]}), rule)
    assert "left over" in finding.message
    paste(cluster, finding.fix)
    assert not found(live(cluster), rule)

    narrowed = '{"spec": {"matchResources": {"namespaceSelector": {"matchLabels": {"a": "b"}}}}}'
    cluster.plane.kubectl(
        "patch",
        "validatingadmissionpolicybinding",
        "taint-auditor.restricted.blanket-toleration",
        "--type=merge",
        "-p",
        narrowed,
    )
    assert "1 changed" in only(live(cluster), rule).message
    cluster.unadmit()


def test_every_fix_for_the_example_leaves_each_workload_a_node(cluster):
    shutil.copytree(ROOT / "examples", "examples")
    config = "--config=examples/taint-auditor.yaml"
    dumped = yaml.safe_load(Path("examples/cluster.yaml").read_text())["items"]
    made = {}
    for each in dumped:
        meta, spec = each["metadata"], each.get("spec", {})
        if each["kind"] == "Node":
            cluster.create(node(meta["name"], meta["labels"], spec.get("taints", ())))
        elif each["kind"] == "Pod":
            namespace, name = meta["namespace"], meta["labels"]["app"]
            cluster.plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
            if owners := meta.get("ownerReferences"):
                kind = owners[0]["kind"].replace("ReplicaSet", "Deployment")
                labels = {k: v for k, v in meta["labels"].items() if k != "pod-template-hash"}
                own = spec | {"nodeName": None, "labels": labels, "namespace": namespace}
                made[name] = workload(kind, name, replicas=0, **own)
            else:
                cluster.create(each | {"spec": spec | {"terminationGracePeriodSeconds": 0}})
    cluster.create(*made.values())

    report = json.loads(cli("scan", "examples/cluster.yaml", config, "--format=json").stdout)
    fixes = {(f["kind"], f["name"]): f["fix"] for f in report["findings"] if f["status"] == "open"}
    for fix in fixes.values():
        paste(cluster, fix)
    cli("fix", "examples/manifests", config, "--write", code=0)
    scorer = yaml.safe_load(Path("examples/manifests/fraud-scorer.yaml").read_text())
    cluster.create(scorer)
    for name, each in (made | {"fraud-scorer": scorer}).items():
        if each["kind"] != "DaemonSet":
            assert cluster.patch(each, {"spec": {"replicas": 1}}).ok
        cluster.placed(name, namespace=each["metadata"]["namespace"])
    after = cluster.scan(config)
    assert not found(after)
    assert {pool.verdict for pool in after.pools if pool.nodes} == {"clean"}
    cluster.clear({each["metadata"]["namespace"] for each in made.values()})


def test_a_server_accepts_the_fixed_manifests_of_a_seed(cluster):
    config, _, files = random_manifests(1)
    save(changed := rehearsed("nodes.json", "k8s", config=config).changed)
    assert len(changed) > 5
    for file in files:
        text = file.read_bytes().decode(json.detect_encoding(file.read_bytes()))
        cluster.plane.kubectl("create", "--dry-run=server", "-f", "-", stdin=text)

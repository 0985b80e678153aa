"""The inventory, provenance, owners, and a report that contradicts itself."""

import csv
import io
import json
import random

import pytest
import yaml
from msgspec import structs

from auditor.policy.config.written import as_written
from auditor.report.delivery.saved import opened
from auditor.report.formats import FORMATS, render
from tests.support import families, randomized
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    POOL,
    guarded,
    listed,
    node,
    owned,
    pod,
    stored,
    workload,
)
from tests.support.rbac import config_with
from tests.support.run import ROOT, codes, config_of, scan, scan_paths, write

DIGEST = "sha256:" + "ab" * 32
SAMPLE = (ROOT / "reports/sample/report.json").read_bytes()


def rows(report, name):
    return list(csv.DictReader(io.StringIO(render(name, report).removeprefix("\ufeff"))))


def ledger():
    app = {
        "name": "app",
        "image": "corp/ledger:1",
        "env": [{"name": "TOKEN", "value": "hunter2"}],
        "ports": [{"containerPort": 80}, {"containerPort": 81, "hostPort": 8081}],
        "securityContext": {"privileged": False, "capabilities": {"add": ["NET_ADMIN"]}},
    }
    made = pod(
        "ledger-0",
        "r1",
        [GUARD],
        AUTHORIZED,
        owner=("StatefulSet", "ledger"),
        serviceAccountName="books",
        containers=[app],
        initContainers=[{"name": "init", "image": "corp/init"}],
        ephemeralContainers=[
            {"name": "sh", "image": "sh", "securityContext": {"privileged": True}}
        ],
        hostPID=True,
        volumes=[{"name": "a", "emptyDir": {}}, {"name": "b", "hostPath": {"path": "/var/run"}}],
    )
    made["status"] |= {
        "containerStatuses": [
            {"name": "app", "imageID": f"docker-pullable://corp/ledger@{DIGEST}"}
        ],
        "ephemeralContainerStatuses": [{"name": "sh", "imageID": DIGEST}],
    }
    return made


def test_the_inventory_has_every_pod_on_a_pools_nodes():
    rejected = pod("rejected", "r1", phase="Failed")
    rejected["status"]["reason"] = "TaintToleration"
    report = scan(
        guarded(),
        node("g1"),
        ledger(),
        rejected,
        pod("done", "r1", [GUARD], AUTHORIZED, phase="Succeeded"),
        pod("proxy", "r1", [BLANKET], namespace="kube-system", owner=("DaemonSet", "proxy")),
        pod("stray", "r1", volumes="none"),
        pod("outside", "g1", [GUARD], AUTHORIZED),
        pod("waiting", None, [GUARD], AUTHORIZED, phase="Pending"),
    )
    found = {row["pod"]: row for row in rows(report, "inventory")}
    assert {name: (row["standing"], row["state"]) for name, row in found.items()} == {
        "proxy": ("exempt", "running"),
        "done": ("authorized", "finished"),
        "ledger-0": ("authorized", "running"),
        "rejected": ("unauthorized", "rejected"),
        "stray": ("unauthorized", "running"),
    }
    keys = "node", "workload", "service_account", "images", "ephemeral_containers", "host_access"
    assert [found["ledger-0"][key] for key in keys] == [
        "r1",
        "ledger",
        "books",
        f"corp/ledger:1@{DIGEST} corp/init",
        f"sh@{DIGEST}",
        "hostPID, capability NET_ADMIN, hostPort 8081, privileged, hostPath /var/run",
    ]
    assert found["stray"]["host_access"].startswith("unknown")
    saved = write("dump.yaml", yaml.dump(listed([guarded(), stored(ledger())])))
    assert scan_paths(saved).pools[0].inventory == report.pools[0].inventory[2:3]
    assert not any("hunter2" in render(name, report) for name in FORMATS)


@pytest.mark.parametrize("seed", range(2))
def test_the_inventory_agrees_with_the_input_and_the_findings(seed):
    rng = random.Random(seed)
    config, nodes, pods = families.with_family(rng, *randomized.cluster(rng))
    report = scan(*nodes, *pods, config=config)
    for pool in report.pools:
        hosts = {each.name for each in (*pool.nodes, *pool.unlabelled)}
        assert {each.name for each in pool.inventory} == {
            each["metadata"]["name"]
            for each in pods
            if each["spec"].get("nodeName") in hosts and "status" in each
        }
        strays = [
            e for e in pool.inventory if e.standing == "unauthorized" and e.state != "rejected"
        ]
        assert len(strays) == sum(each.intruders for each in (*pool.nodes, *pool.unlabelled))
    assert any(pool.inventory for pool in report.pools)
    assert opened(render("json", report).encode(), "again") == report


def test_an_inventory_that_is_unknown_or_short_says_so():
    (row,) = rows(scan(guarded()), "inventory")
    assert (row["pool"], row["standing"], row["pod"]) == ("restricted", "unknown", "")
    short = rows(scan(guarded(), ledger(), pod("lost", "gone"), allow_partial=True), "inventory")
    assert [row["note"][:20] for row in short] == ["The input is partial", ""]


def test_a_clean_csv_names_its_cluster_time_and_scope():
    config = {"rules": {"spoofable-pool": {"enabled": False}}}
    (row,) = rows(scan(guarded(), ledger(), config=config, cluster="prod"), "csv")
    assert [row[key] for key in ("cluster", "rule", "status", "scanned_at", "scope")] == [
        "prod",
        "",
        "scanned",
        "2027-01-15T06:00:00Z",
        "A scan of files. 1 node, 1 pod. Pools: restricted clean. Rules off: spoofable-pool.",
    ]
    assert ",".join(row) == (
        "cluster,rule,severity,status,pool,kind,namespace,workload,object,node,message,evidence,"
        "reason,change,first_seen,blocked_by_enforcement,id,scan,fix"  # as first released
        ",owner,scanned_at,scope,managed_by,claims,deployed_by"
    )
    assert all(row["rule"] for row in rows(scan(guarded(), pod("a", "r1")), "csv"))


@pytest.mark.parametrize("seed", range(20))
def test_the_config_in_a_report_loads_as_the_same_config(seed):
    rng = random.Random(seed)
    config, *_ = families.with_family(rng, *randomized.cluster_of_workloads(rng, 5))
    config["pools"] += config_with({"user": "ann", "expires": "2027-01-01"})["pools"]
    config |= {"ownerLabel": "team", "taints": {"open": ["spot=:NoSchedule", "arch"]}}
    loaded = config_of(config)
    again = config_of(as_written(loaded))
    assert as_written(again) == as_written(loaded)
    assert structs.replace(again, pools=()) == structs.replace(loaded, pools=())
    assert [{*p.selects, *p.pod_selector, *p.taints} for p in again.pools] == [
        {*p.selects, *p.pod_selector, *p.taints} for p in loaded.pools
    ]


def namespace(name, **labels):
    return stored(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
    )


def test_the_owner_is_on_the_workload_or_else_on_its_namespace():
    labelled = workload("StatefulSet", "own", [BLANKET], {"team": "template"})
    labelled["metadata"]["labels"] = {"team": "object"}
    exemption = {"rules": ["blanket-toleration"], "namespace": "bare", "reason": "REVIEW: why?"}
    report = scan(
        guarded(),
        namespace("shop", team="retail"),
        namespace("kube-system"),
        labelled,
        owned(pod("own-0", "r1", labels={"team": "pod"}), "StatefulSet", "own"),
        workload("Job", "templated", [BLANKET], {"team": "template"}),
        pod("inherits", None, [BLANKET]),
        pod("nobodys", None, [BLANKET], namespace="bare"),
        config={
            "pools": [POOL],
            "ownerLabel": "team",
            "exemptions": [exemption | {"approvedBy": "Security", "ticket": "SEC-1"}],
        },
    )
    assert {f.name: f.owner for f in report.findings if f.namespace} == {
        "own": "object",
        "templated": "template",
        "inherits": "retail",
        "nobodys": None,
    }
    assert [each.owner for each in report.pools[0].inventory] == ["object"]
    assert report.clusters[0].provenance.cluster_uid == "kube-system"
    entry = report.exemptions[0]
    assert (entry.approved_by, entry.ticket, entry.unreviewed) == ("Security", "SEC-1", True)


def without_intruders(tree):
    tree["findings"] = [f for f in tree["findings"] if f["rule"] != "unauthorized-pod"]


def each(key, **changes):
    return lambda tree: [one.update(changes) for one in tree[key]]


def one_pool_cleaned(tree):
    tree["findings"] = [f for f in tree["findings"] if f["pool"] != "gpu"]
    each("pools", findings=[])(tree)


@pytest.mark.parametrize(
    "edit",
    [
        without_intruders,
        one_pool_cleaned,
        each("findings", status="exempt", reason="Fine"),
        each("rules", result="passed"),
        each("pools", verdict="clean", reasons=[], findings=[]),
        lambda tree: tree.update(rules=[]),
        lambda tree: tree["coverage"]["notes"].append(
            {"code": "x", "message": "y", "level": "error"}
        ),
    ],
)
def test_an_edited_report_is_noticed_without_a_key(edit):
    assert opened(SAMPLE, "sample").complete
    edit(tree := json.loads(SAMPLE))
    report = opened(json.dumps(tree).encode(), "edited")
    assert (report.exit_code("never"), codes(report)[-1]) == (3, "report-inconsistent")
    assert "clean" not in {pool.verdict for pool in report.pools}

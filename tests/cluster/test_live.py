"""Scanning a live cluster, and connecting to it as kubectl does."""

import json
import sys
from pathlib import Path

import pytest
import trustme
from kubernetes.config import incluster_config

from auditor.inventory.sources.cluster import api
from auditor.inventory.sources.cluster.credentials import Credentials
from auditor.inventory.sources.cluster.listing import read_cluster
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    POOL,
    RESTRICTED,
    guarded,
    node,
    pod,
    workload,
)
from tests.support.proxy import proxy
from tests.support.run import cli, codes, found, only, result, scan_paths, write
from tools.processes import free_port


@pytest.fixture(scope="module")
def cluster(running_cluster):
    running_cluster.create(
        guarded(),
        node("r2", RESTRICTED | {"broken": "yes"}),
        node("g1"),
        workload(
            "Deployment",
            "ledger",
            [GUARD],
            AUTHORIZED,
            nodeSelector={"kubernetes.io/hostname": "r1"},
        ),
        workload(
            "Deployment",
            "cart",
            [BLANKET],
            replicas=3,
            nodeSelector={"kubernetes.io/hostname": "r1"},
        ),
        workload("StatefulSet", "plain", nodeSelector=RESTRICTED),
        workload("CronJob", "nightly", [GUARD]),
    )
    for app, number in (("ledger", 1), ("cart", 3), ("plain", 1)):
        running_cluster.placed(app, number)
    return running_cluster


FROM_PODS = {
    "node-missing-taint high r2",
    "unauthorized-pod critical shop/cart",
    "unauthorized-pod critical shop/plain",
    "blanket-toleration high shop/cart",
}
EXPECTED = FROM_PODS | {"unauthorized-toleration high shop/nightly"}


def test_it_finds_what_the_scheduler_placed_wrongly(cluster):
    exemption = {"rules": ["unauthorized-pod"], "namespace": "gone", "reason": "x"}
    report = cluster.scan(config={"pools": [POOL], "exemptions": [exemption]}, code=1)
    assert found(report) == EXPECTED
    assert (report.clusters[0].name, len(only(report, "blanket-toleration").objects)) == ("test", 3)
    assert only(report, "stale-exemption").name == "gone"
    assert f"--kubeconfig={cluster.kubeconfig}" in only(report, "node-missing-taint").fix


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_what_kubectl_writes_gives_the_same_findings(cluster, form):
    plane = cluster.plane
    assert (
        found(scan_paths(write("dump", plane.kubectl("get", "nodes,pods", "-A", "-o", form))))
        == FROM_PODS
    )
    assert (
        found(scan_paths(write("all", plane.kubectl("get", "nodes,all", "-A", "-o", form))))
        == EXPECTED
    )
    for scope, complete in (["-A"], True), ([], False):
        plane.kubectl("cluster-info", "dump", "-o", form, f"--output-directory={complete}", *scope)
        text = plane.kubectl("cluster-info", "dump", "-o", form, *scope)
        for report in (scan_paths(complete), scan_paths(write("info", text))):
            assert (report.complete, found(report) == FROM_PODS) == (complete, complete), (
                report.coverage.notes
            )


def test_the_other_commands_work_live(cluster):
    env = {"KUBECONFIG": str(cluster.kubeconfig)}
    assert "Allowed" in cli("explain", "shop/cart", "--node", "r1", env=env, code=0).stdout
    assert (
        "shop/plain"
        in cli("what-if", "a:NoExecute", "--pool", "restricted", env=env, code=0).stdout
    )
    assert "allow-labeled-pods=only:NoSchedule" in cli("init", env=env, code=0).stdout


def test_missing_permissions(cluster):
    assert (
        "forbidden"
        in cluster.scan(kubeconfig=cluster.plane.kubeconfig("nobody"), code=3)
        .coverage.notes[0]
        .message
    )
    config = cluster.plane.kubeconfig("nobody")
    cluster.grant("nobody", [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}])
    report = cluster.scan("--allow-partial", kubeconfig=config, code=3)
    assert (found(report), codes(report)[0]) == (
        {"node-missing-taint high r2"},
        "cluster-forbidden",
    )

    add_pods = '[{"op": "add", "path": "/rules/0/resources/-", "value": "pods"}]'
    cluster.plane.kubectl("patch", "clusterrole", "nobody", "--type=json", "-p", add_pods)
    report = cluster.scan(kubeconfig=config, code=1)
    assert (found(report), codes(report)) == (
        FROM_PODS,
        ["workloads-forbidden", "admission-unknown", "rbac-unread"],
    )
    assert result(report, "admission-not-enforced") == "notEvaluated"


def nodes_through(kubeconfig, context=None):
    inventory = read_cluster(api.Api(Credentials(kubeconfig and Path(kubeconfig), context), 10))
    return len(inventory.nodes) or inventory.notes[0].message


def test_tls_is_verified(cluster):
    plane = cluster.plane
    trustme.CA().cert_pem.write_to_path("other.pem")
    assert "CERTIFICATE_VERIFY_FAILED" in nodes_through(
        plane.kubeconfig(certificate_authority=str(Path("other.pem").resolve()))
    )
    assert "CERTIFICATE_VERIFY_FAILED" in nodes_through(
        plane.kubeconfig(tls_server_name="wrong.test")
    )
    assert nodes_through(plane.kubeconfig(tls_server_name="apiserver.test")) == 3
    assert nodes_through(plane.kubeconfig(insecure_skip_tls_verify=True)) == 3


def test_client_certificates(cluster):
    issued = cluster.plane.authority.issue_cert("tenant", common_name="tenant")
    path = str(Path("client.pem").resolve())
    issued.private_key_and_cert_chain_pem.write_to_path(path)
    assert (
        nodes_through(
            cluster.plane.kubeconfig(credentials={"client-certificate": path, "client-key": path})
        )
        == 3
    )


def test_proxy_url(cluster, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with proxy(cluster.plane) as server:
        assert (
            nodes_through(cluster.plane.kubeconfig(proxy_url=server.url.replace("//", "//a:b@")))
            == 3
        )
    assert server.seen[0] == (f"127.0.0.1:{cluster.plane.port}", "Basic YTpi")


def plugin(cluster, script):
    command = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": sys.executable,
        "args": ["-c", script],
    }
    return cluster.plane.kubeconfig(credentials={"exec": command})


def test_a_credential_plugin_is_run_again_when_its_token_has_expired(cluster, tmp_path, capfd):
    reply = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    for name, token in (("1", "expired"), ("2", cluster.plane.tokens["admin"])):
        write(f"tokens/{name}", reply | {"status": {"token": token}})
    script = (
        f"import pathlib; p = min(pathlib.Path('{tmp_path}/tokens').iterdir()); "
        "print(p.read_text()); p.unlink()"
    )
    assert nodes_through(plugin(cluster, script)) == 3
    assert "plugin failed" in nodes_through(plugin(cluster, "raise SystemExit('please log in')"))
    assert "please log in" in capfd.readouterr().err
    assert "HTTP 401" in nodes_through(cluster.plane.kubeconfig(credentials={"token": "expired"}))


def test_merged_kubeconfigs_use_the_first_current_context(cluster, monkeypatch):
    monkeypatch.setattr(api, "FIRST_WAIT", 0)
    dead = (
        cluster.plane.kubeconfig(server=f"https://127.0.0.1:{free_port()}")
        .read_text()
        .replace('"test"', '"dead"')
    )
    monkeypatch.setenv("KUBECONFIG", f"absent:{cluster.kubeconfig}:{write('dead', dead)}")
    assert nodes_through(None) == 3
    assert "Connection refused" in nodes_through(None, "dead")
    assert "Did you mean 'dead'?" in cli("scan", "--context", "daed", code=2).stderr


def test_the_pods_service_account(cluster, monkeypatch):
    assert "no cluster to scan" in cli("scan", code=3).stderr
    assert json.loads(Path("reports/report.json").read_text())["complete"] is False
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.plane.port))
    monkeypatch.setattr(
        incluster_config, "SERVICE_TOKEN_FILENAME", write("token", cluster.plane.tokens["admin"])
    )
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(cluster.plane.ca_file))
    assert nodes_through(None) == 3


def test_a_pod_on_a_deleted_node_is_only_a_note(cluster):
    cluster.create(pod("orphan", "deleted"))
    assert codes(cluster.scan(code=1)) == ["node-gone"]

"""A real API server behind a faulty proxy: each fault ends in the right report, or in its cause."""

import json
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from auditor.advise.audit import Options, audit
from auditor.inventory.sources.cluster import api
from auditor.inventory.sources.cluster.credentials import Credentials
from auditor.inventory.sources.cluster.listing import read_cluster
from auditor.policy.config.model import Config
from tests.support.cluster import started
from tests.support.objects import guarded, pod
from tests.support.proxy import proxy
from tests.support.run import COMMAND, NOW, cli, found

PODS = 7


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    with started(tmp_path_factory, controllers=False) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def small_pages(cluster, monkeypatch):
    cluster.create(guarded(), *(pod(f"p{number}", "r1") for number in range(PODS)))
    monkeypatch.setattr(api, "PAGE_SIZE", 3)
    monkeypatch.setattr(api, "FIRST_WAIT", 0.001)


def scan_through(cluster, fault, timeout=10):
    with proxy(cluster.plane, fault) as server:
        client = api.Api(Credentials(cluster.plane.kubeconfig(server=server.url), None), timeout)
        return audit(read_cluster(client), Config(), NOW, Options(allow_partial=True)), server.seen


def on_pods(action, when):
    return lambda request, resource, number: resource == "pods" and when(number) and action(request)


def cut(request):
    body = request.upstream().content
    return request.reply(200, body[: len(body) // 2], length=len(body))


def cut_cleanly(request):
    return request.reply(200, request.upstream().content[:500])


def hang(request):
    request.rfile.read(1)  # until the client gives up
    return True


def trickle(request):
    request.reply(200, length=10**6)
    for _ in range(200):
        request.wfile.write(b" ")
        time.sleep(0.05)
    return True


def first_page_again(request):
    page = request.upstream("/api/v1/pods?limit=3").json()
    page["metadata"]["continue"] = "same"
    return request.reply(200, json.dumps(page).encode())


def status(code, **headers):
    return lambda request: request.reply(
        code, b"Try later", {k.replace("_", "-"): v for k, v in headers.items()}
    )


@pytest.mark.parametrize(
    "action",
    [status(429), status(500), status(503), status(410), status(401), cut, hang, lambda _: True],
)
def test_a_fault_in_mid_list_is_survived(cluster, action):
    report, seen = scan_through(cluster, on_pods(action, lambda number: number == 2), timeout=2)
    assert (report.complete, report.coverage.pods, len(found(report))) == (True, PODS, PODS)
    assert 4 <= seen.count("pods") <= 5


@pytest.mark.parametrize(
    ("action", "cause", "requests"),
    [
        (status(429), "HTTP 429: Try later", 5),
        (status(429, Retry_After=3600), "HTTP 429", 1),
        (status(502), "HTTP 502", 5),
        (status(410), "kept expiring", 4),
        (status(401), "HTTP 401", 2),
        (status(403), "HTTP 403", 1),
        (status(302, Location="/api/v1/nodes"), "HTTP 302", 1),
        (status(200), "not a valid list", 1),
        (lambda request: request.reply(200, b"{}"), "not a valid list", 1),
        (first_page_again, "repeated a continue token", 2),
        (cut, "connection was cut", 5),
        (cut_cleanly, "cut short", 1),
        (hang, "timed out", 2),
        (trickle, "timed out", 2),
    ],
)
def test_a_lasting_fault_ends_with_its_cause(cluster, action, cause, requests):
    report, seen = scan_through(
        cluster, on_pods(action, lambda _: True), timeout=0.7 if "timed" in cause else 10
    )
    assert (report.exit_code("never"), report.coverage.nodes, seen.count("pods")) == (
        3,
        1,
        requests,
    )
    assert "cannot list pods" in report.coverage.notes[0].message
    assert cause in report.coverage.notes[0].message


def test_retry_after_is_honoured(cluster, monkeypatch):
    waits = []
    monkeypatch.setattr(api.time, "sleep", waits.append)
    assert scan_through(cluster, on_pods(status(429, Retry_After=7), lambda number: number == 1))[
        0
    ].complete
    assert waits == [7]


def test_a_node_that_joins_between_the_two_lists(cluster):
    def join(_):
        cluster.create(guarded("late"), pod("on-late", "late"))

    report, seen = scan_through(cluster, on_pods(join, lambda number: number == 1))
    assert (report.coverage.notes, report.coverage.nodes, seen.count("nodes")) == ([], 2, 2)
    assert "unauthorized-pod critical shop/on-late" in found(report)


@pytest.mark.parametrize(
    ("api_version", "kind", "namespace"),
    [
        ("karpenter.sh/v1", "NodePool", ""),
        ("machine.openshift.io/v1beta1", "MachineSet", "default"),
    ],
)
def test_node_templates_are_read_live(cluster, api_version, kind, namespace):
    labelled = {"metadata": {"labels": {"node-type": "restricted"}}}
    template = {"template": labelled if kind == "NodePool" else {"spec": labelled}}
    (group, version_name), plural = api_version.split("/"), f"{kind.lower()}s"
    version = {
        "name": version_name,
        "served": True,
        "storage": True,
        "schema": {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        },
    }
    spec = {
        "group": group,
        "scope": "Namespaced" if namespace else "Cluster",
        "names": {"kind": kind, "plural": plural},
        "versions": [version],
    }
    cluster.plane.call(
        "POST",
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        {"metadata": {"name": f"{plural}.{group}"}, "spec": spec},
    )
    cluster.plane.kubectl("wait", "--for=condition=established", f"crd/{plural}.{group}")
    inside = f"namespaces/{namespace}/" if namespace else ""
    cluster.plane.call(
        "POST",
        f"/apis/{api_version}/{inside}{plural}",
        {"apiVersion": api_version, "kind": kind, "metadata": {"name": "spot"}, "spec": template},
    )
    findings = [finding for finding in cluster.scan().findings if finding.kind == kind]
    assert [(finding.rule, finding.namespace, finding.name) for finding in findings] == [
        ("template-missing-taint", namespace, "spot")
    ]


def test_sigterm_keeps_the_last_complete_report(cluster):
    cli("scan", "--kubeconfig", cluster.kubeconfig, code=1)
    good, waiting = Path("reports/report.json").read_bytes(), threading.Event()
    with proxy(
        cluster.plane, on_pods(lambda request: waiting.set() or hang(request), lambda _: True)
    ) as server:
        command = [*COMMAND, "scan", "--kubeconfig", cluster.plane.kubeconfig(server=server.url)]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as scan:
            assert waiting.wait(60)
            scan.send_signal(signal.SIGTERM)
            _, errors = scan.communicate(timeout=30)
    assert (scan.returncode, "SIGTERM" in errors, "reports/last-complete" in errors) == (
        3,
        True,
        True,
    )
    assert Path("reports/last-complete/report.json").read_bytes() == good
    assert json.loads(Path("reports/report.json").read_text())["complete"] is False

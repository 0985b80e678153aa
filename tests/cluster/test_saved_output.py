"""What a real kubectl and API server print, saved beside a dump of the nodes."""

import subprocess

import pytest
import requests

from tests.support.cluster import started
from tests.support.objects import guarded, pod
from tests.support.run import found, scan_paths, write

PODS = "/api/v1/namespaces/shop/pods"
BREACH = {"unauthorized-pod critical shop/intruder"}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with started(tmp_path_factory, controllers=False) as cluster:
        account = {"metadata": {"name": "default"}}
        cluster.plane.call("POST", "/api/v1/namespaces/shop/serviceaccounts", account)
        cluster.create(guarded(), pod("intruder", "r1"))
        yield cluster.plane


def scan_with(plane, saved):
    write("d/nodes.yaml", plane.kubectl("get", "nodes", "-o", "yaml"))
    write("d/saved.json", saved)
    report = scan_paths("d")
    return found(report), " ".join(n.message for n in report.coverage.notes if n.level == "partial")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("get pods -A --watch --output-watch-events -o json --request-timeout=1s", ""),
        ("get pods -A --watch --output-watch-events -o yaml --request-timeout=1s", ""),
        (f"get --raw {PODS}?watch=true&timeoutSeconds=1&resourceVersion=0", ""),
        ("get pods -A -o jsonpath={.items}", ""),
        ("get pods -A -o jsonpath={.items[*].spec}", "has no `kind`"),
        ("get pods -A -o wide", "kubectl without -o json"),
        ("describe pods -A", "kubectl without -o json"),
        ("get pods -A -o json --as=nobody", "an error message"),
        ("get pods -A -o yaml --as=nobody", "an error message"),
        ("get pdos -o json", "an error message"),
    ],
)
def test_kubectl_with_its_errors(plane, arguments, cause):
    command = ["kubectl", f"--kubeconfig={plane.kubeconfig()}", *arguments.split()]
    errors = subprocess.STDOUT if cause else subprocess.DEVNULL  # a watch ends with one
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=errors, timeout=120)
    findings, notes = scan_with(plane, done.stdout)
    assert (findings, bool(notes)) == ((set(), True) if cause else (BREACH, False))
    assert cause in notes


@pytest.mark.parametrize(
    ("form", "include", "cause"),
    [
        ("Table", "Object", ""),
        ("Table", "Metadata", "only the objects' metadata"),
        ("Table", "None", "a Table without whole objects"),
        ("PartialObjectMetadataList", "", "only the objects' metadata"),
    ],
)
def test_the_servers_other_forms(plane, form, include, cause):
    headers = {
        "Authorization": f"Bearer {plane.tokens['admin']}",
        "Accept": f"application/json;as={form};g=meta.k8s.io;v=v1",
    }
    with requests.Session() as session:
        session.trust_env, session.verify = False, str(plane.ca_file)
        reply = session.get(f"{plane.url}{PODS}?includeObject={include}", headers=headers)
    findings, notes = scan_with(plane, reply.content)
    assert (findings, bool(notes)) == ((set(), True) if cause else (BREACH, False))
    assert cause in notes

"""What templating and hand editing do to a manifest."""

import textwrap

import pytest

from tests.support.objects import BLANKET, GUARD, guarded, pod, workload
from tests.support.run import found, only, scan, scan_paths, write

HEAD = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: app, namespace: shop}
spec:
  template:
    spec:
      containers:
        - name: app
"""
NEIGHBOUR = "---\nkind: Pod\nmetadata: {name: other}\nspec: {tolerations: [{operator: Exists}]}\n"
OWN = "spec.template.spec.tolerations"


def scanned(tail, indent=6):
    return scan_paths(write("a.yaml", HEAD + textwrap.indent(tail, " " * indent) + NEIGHBOUR))


def mistake(report):
    finding = only(report, "invalid-toleration")
    assert report.complete
    assert "blanket-toleration high default/other" in found(report)
    return finding.name, finding.evidence[0].path, finding.evidence[0].line


@pytest.mark.parametrize(
    ("indent", "path"),
    [
        (0, "tolerations"),
        (2, "spec.tolerations"),
        (4, "spec.template.tolerations"),
        (10, "spec.template.spec.containers[0].tolerations"),
    ],
)
def test_a_misplaced_key_is_a_finding_and_gives_no_toleration(indent, path):
    report = scanned("tolerations:\n  - operator: Exists\n", indent)
    assert mistake(report) == ("app", path, 9)
    assert "blanket-toleration high shop/app" not in found(report)


@pytest.mark.parametrize("value", ["{operator: Exists}", "[Exists]", "[[{operator: Exists}]]", "x"])
def test_a_wrong_shape_is_a_finding(value):
    assert mistake(scanned(f"tolerations: {value}\n")) == ("app", OWN, 9)


def test_a_wrong_entry_hides_no_other():
    report = scanned("tolerations: [spot, {operator: Exists}]\n")
    assert mistake(report) == ("app", OWN, 9)
    assert "blanket-toleration high shop/app" in found(report)


def test_of_a_repeated_key_the_last_is_judged():
    report = scanned("tolerations: []\ntolerations: [{operator: Exists}]\n")
    assert mistake(report) == ("app", OWN, 10)
    assert "blanket-toleration high shop/app" in found(report)


def test_a_repeated_key_in_json_is_a_finding():
    text = '{"kind":"Pod","metadata":{"name":"a"},"spec":{"tolerations":[{}],"tolerations":[]}}'
    assert "twice" in only(scan_paths(write("a.json", text)), "invalid-toleration").message


@pytest.mark.parametrize(
    ("tail", "blanket"),
    [
        ("<<: {tolerations: [{operator: Exists}]}\n", True),
        ("<<: {tolerations: [{operator: Exists}]}\ntolerations: []\n", False),
        ("tolerations: []\n<<: {tolerations: [{operator: Exists}]}\n", True),
        ("<<: [{tolerations: [{operator: Exists}]}, {tolerations: []}]\n", True),
    ],
)
def test_a_merge_key_is_read_as_kubectl_reads_it(tail, blanket):
    assert ("blanket-toleration high shop/app" in found(scanned(tail))) == blanket


def test_a_status_in_a_manifest_switches_nothing_off():
    done = {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    job = workload("Job", "job", [BLANKET]) | done
    ended = pod("ended", tolerations=[BLANKET], phase="Succeeded")
    assert found(scan(job, ended)) == {
        "blanket-toleration high shop/job",
        "blanket-toleration high shop/ended",
    }


def test_a_pod_without_a_status_is_stored_if_it_has_a_uid():
    inside = pod("app", "r1", [GUARD], phase=None)
    inside["metadata"]["uid"] = "1"
    assert scan(guarded(), inside).pools[0].verdict == "breached"

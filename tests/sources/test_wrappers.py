"""Objects inside something else are read, and what is left of an object is named."""

import json

import pytest
import yaml

from auditor.inventory.sources import wrappers
from auditor.inventory.sources.files import read_files
from tests.support.objects import AUTHORIZED, BLANKET, GUARD, guarded, listed, pod, workload
from tests.support.run import codes, found, only, result, scan, scan_paths, write
from tests.support.wrappers import (
    WRAPPERS,
    custom,
    event,
    snake_case,
    table,
    with_metadata,
    without,
)

INTRUDER, RESIDENT = pod("intruder", "r1"), pod("resident", "r1", [GUARD], AUTHORIZED)
BREACH = {"unauthorized-pod critical shop/intruder"}
WEB = workload("Deployment", "web", [BLANKET])


def beside_a_cluster(content):
    write("d/cluster.json", listed([guarded(), RESIDENT]))
    write("d/more.json", content)
    return scan_paths("d")


def lines(*values):
    return "\n".join(map(json.dumps, values))


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapped_pod_is_judged_once(wrapper):
    report = beside_a_cluster(WRAPPERS[wrapper](INTRUDER))
    assert (found(report), report.coverage.pods, report.complete) == (BREACH, 2, True)


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("dumps", [yaml.safe_dump, lambda obj: json.dumps(obj, indent=1)])
def test_a_wrapped_workload_is_judged_once_and_has_its_line(wrapper, dumps):
    text = dumps(WRAPPERS[wrapper](WEB))
    finding = only(scan_paths(write("input", text)), "blanket-toleration")
    (evidence,) = finding.evidence
    assert (finding.kind, finding.name) == ("Deployment", "web")
    near = "".join(text.splitlines()[evidence.line - 1 : evidence.line + 1])
    key = {"command output": "stdout", "yaml as text": "manifest", "text in an object": "content"}
    assert key.get(wrapper, "Exists") in near


def test_a_holder_keeps_its_own_tolerations_and_lends_its_name():
    nameless = without(WEB, "metadata")
    report = scan(custom("Composition", {"base": nameless, "tolerations": [BLANKET]}))
    assert {(f.kind, f.target, f.severity) for f in report.findings} == {
        ("Deployment", "shop/outer", "high"),
        ("Composition", "shop/outer", "medium"),
    }


@pytest.mark.parametrize(
    "holder",
    [
        custom("HelmRelease", {"values": {"extra": [WEB]}}, "helm.toolkit.fluxcd.io/v2"),
        custom("ClusterPolicy", {"rules": [{"generate": {"data": WEB}}]}, "kyverno.io/v1"),
        custom("Patcher", {"patch": WEB}),
    ],
    ids=lambda holder: holder["kind"],
)
def test_an_object_that_is_not_applied_as_it_stands_is_judged_as_part_of_its_holder(holder):
    assert only(scan(holder), "blanket-toleration").kind == holder["kind"]


def test_a_watch_gives_the_last_state_of_each_pod():
    def version(number, on):
        return with_metadata(pod("intruder", on), uid="7f3a", resourceVersion=str(number))

    bookmark = event("BOOKMARK", {"kind": "Pod", "apiVersion": "v1", "metadata": {}})
    events = [event("ADDED", version(1, None)), bookmark, event("DELETED", version(2, "r1"))]
    report = beside_a_cluster(lines(*events))
    assert (found(report), report.coverage.pods, report.complete) == (BREACH, 2, True)


def test_the_python_clients_spelling_is_read():
    item = snake_case(without(INTRUDER, "kind", "apiVersion")) | {"kind": None, "api_version": None}
    for content in (
        snake_case(INTRUDER),
        {"api_version": "v1", "items": [item], "kind": "PodList"},
    ):
        assert found(beside_a_cluster(content)) == BREACH


STATUS = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 410}
METADATA = {"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1", "metadata": {"a": 1}}
REMAINS = {
    "failed watch": (event("ERROR", STATUS), "the watch failed"),
    "deleted node": (event("DELETED", guarded("r2")), "a Node was deleted"),
    "table of cells": (table(None), "a Table without whole objects"),
    "table of metadata": (table(METADATA), "only the objects' metadata"),
    "table's page": (table(RESIDENT) | {"metadata": {"continue": "a"}}, "one page"),
    "wrapped error": ({"result": STATUS | {"metadata": {}}}, "an error reply"),
    "no kind": (without(INTRUDER, "kind"), "has no `kind`"),
    "jq .items": ([without(INTRUDER, "kind", "apiVersion")], "has no `kind`"),
    "only a spec": (INTRUDER["spec"], "has no `kind`"),
    "node without kind": (without(guarded("r2"), "kind", "apiVersion"), "has no `kind`"),
    "workload without kind": (without(WEB, "kind"), "has no `kind`"),
    "lower case": (WEB | {"kind": "deployment"}, "spell it `Deployment`"),
    "full-width letter": (guarded("r2") | {"kind": "\uff2eode."}, "spell it `Node`"),
    "no group": (
        without(custom("NodePool", {"template": {}}), "apiVersion"),
        "add its `apiVersion`",
    ),
    "encrypted": (WEB | {"kind": "ENC[AES256_GCM,data:a]"}, "sops -d"),
    "broken text": ({"stdout": json.dumps(INTRUDER)[:-9]}, "cannot be parsed"),
}


@pytest.mark.parametrize("name", REMAINS)
def test_what_cannot_be_read_makes_the_input_partial_with_its_cause(name):
    content, cause = REMAINS[name]
    report = beside_a_cluster(content)
    (note,) = (note for note in report.coverage.notes if note.level == "partial")
    assert note.message.startswith("d/more.json: ")
    assert cause in note.message
    assert (report.exit_code("high"), result(report, "unauthorized-pod")) == (3, "notEvaluated")


@pytest.mark.parametrize("uid", ["REDACTED", "xxxxxxxx-xxxx", "00000000-0000", "<hidden>", "7f3a"])
def test_a_blanked_uid_merges_no_objects(uid):
    def copy(obj, version, **fields):
        return with_metadata(obj, uid=uid, resourceVersion=version, **fields)

    clean = pod("intruder", "r1", [GUARD], AUTHORIZED)
    assert found(scan(guarded(), copy(clean, "9", namespace="a"), copy(INTRUDER, "5"))) == BREACH
    recreated = found(scan(guarded(), copy(clean, "9"), copy(INTRUDER, "5")))
    assert recreated == (set() if uid == "7f3a" else BREACH)


@pytest.mark.parametrize("keeps_uids", [True, False])
def test_a_dump_without_status_still_shows_where_pods_run(keeps_uids):
    def stripped(name, on):
        return with_metadata(pod(name, on, phase=None), uid=name * keeps_uids)

    report = scan(without(guarded(), "status"), stripped("intruder", "r1"), stripped("far", "r9"))
    assert only(report, "unauthorized-pod").name == "intruder"
    assert report.pools[0].verdict == ("breached" if keeps_uids else "exposed")
    assert "node-unknown" in codes(report)


def test_ordinary_objects_are_not_searched(monkeypatch):
    searched = []
    monkeypatch.setattr(wrappers, "parts_of", lambda text: searched.append(text) or {})
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "spec": {}}
    typed = {"kind": "PodList", "apiVersion": "v1", "items": [without(INTRUDER, "apiVersion")] * 9}
    inventory = read_files([write("a", listed([guarded(), WEB, service] * 9)), write("b", typed)])
    assert (len(inventory.pods), len(searched)) == (2, 1)  # a typed list's first item

"""Tolerations and selectors that a template does not show."""

import json

import pytest

from tests.support.injectors import GPU, GPU_POOL, asking_for, namespace, runtime_class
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
from tests.support.run import cli, codes, dump, found, only, result, scan, write

NODES = (guarded(), node("gpu1", {"gpu": "yes"}, [GPU]), node("g1"))
CONFIG = {"pools": [POOL, GPU_POOL]}
SANDBOXED = workload("Deployment", "app", replicas=0, runtimeClassName="gvisor")
SOURCES = {
    "RuntimeClass gvisor": [runtime_class([GUARD], RESTRICTED), SANDBOXED],
    "an annotation of namespace shop": [namespace("shop", [GUARD]), workload("Job", "app")],
    "its request for nvidia.com/gpu": [workload("CronJob", "app", **asking_for("nvidia.com/gpu"))],
}


@pytest.mark.parametrize("source", SOURCES)
def test_the_finding_and_its_fix_name_the_source(source):
    finding = only(scan(*NODES, *SOURCES[source], config=CONFIG), "unauthorized-toleration")
    assert (finding.route, finding.blocked_by_enforcement) == ("injected", True)
    assert source in finding.message
    assert source in finding.fix
    assert source in finding.evidence[0].value


@pytest.mark.parametrize("part", ["containers", "initContainers"])
@pytest.mark.parametrize("amount", ["requests", "limits"])
def test_a_resource_counts_in_any_container(part, amount):
    job = workload("Job", "app", **asking_for("nvidia.com/gpu", part, amount))
    assert found(scan(job, config=CONFIG)) == {"unauthorized-toleration high shop/app"}


def test_a_namespace_can_make_a_toleration_blanket():
    report = scan(
        namespace("shop", [BLANKET]), workload("Job", "app"), workload("Job", "b", namespace="ci")
    )
    assert found(report) == {"blanket-toleration high shop/app"}


@pytest.mark.parametrize(
    ("key", "source"),
    [
        ("namespaceTolerations", "an annotation of namespace shop"),
        ("extendedResources", "its request for nvidia.com/gpu"),
    ],
)
def test_a_plugin_can_be_switched_off(key, source):
    report = scan(*NODES, *SOURCES[source], config=CONFIG | {"injection": {key: False}})
    assert (found(report), report.cross_check.disagreements) == (set(), [])


def test_an_injected_selector_confines_and_an_injected_toleration_lets_in():
    member = workload("Deployment", "app", labels=AUTHORIZED, runtimeClassName="gvisor")
    config, rules = (
        {"pools": [POOL | {"confine": True}]},
        ("pod-not-confined", "missing-toleration"),
    )
    held = scan(*NODES, runtime_class([GUARD], RESTRICTED), member, config=config)
    assert found(held, *rules) == set()
    loose = scan(*NODES, runtime_class([GUARD]), member, config=config)
    assert found(loose, *rules) == {"pod-not-confined medium shop/app"}


def test_a_stored_pod_is_given_nothing_and_learns_the_source():
    outside = pod("old", "g1", runtimeClassName="gvisor")
    inside = pod("new", "r1", [GUARD], runtimeClassName="gvisor")
    report = scan(*NODES, runtime_class([GUARD]), outside, inside)
    assert {finding.name for finding in report.findings if finding.route} == {"new"}
    assert only(report, "unauthorized-pod").route == "injected"


@pytest.mark.parametrize(
    ("objects", "code"),
    [
        ([SANDBOXED], "runtime-class-unknown"),
        ([namespace("shop", "[{"), workload("Job", "app")], "namespace-unreadable"),
    ],
)
def test_a_source_that_cannot_be_read_keeps_the_rules_from_passing(objects, code):
    report = scan(*NODES, pod("web", "g1"), *objects)
    assert (codes(report), report.pools[0].verdict) == ([code], "unknown")
    assert result(report, "unauthorized-toleration") == "notEvaluated"


def test_explain_shows_what_is_injected():
    arguments = ["explain", "app", dump(*NODES, *SOURCES["RuntimeClass gvisor"])]
    (answer,) = json.loads(cli(*arguments, "--format", "json", code=0).stdout)["explanations"]
    assert answer["injected"] == [{"toleration": 0, "source": "RuntimeClass gvisor"}]
    assert [case["nodes"] for case in answer["cases"] if case["verdict"] == "allowed"] == [["r1"]]
    text = " ".join(cli(*arguments).stdout.split())
    assert "node-type=restricted, from RuntimeClass gvisor, holds" in text


def test_explain_says_when_a_class_is_missing():
    assert "RuntimeClass of" in cli("explain", "app", dump(*NODES, SANDBOXED), code=0).stderr


def test_what_if_counts_injected_tolerations():
    job = workload("Job", "app", **asking_for("nvidia.com/gpu"))
    arguments = ["what-if", "nvidia.com/gpu=yes:NoSchedule", dump(node("g1"), job), "--node=g1"]

    def stranded(*more):
        answer = json.loads(cli(*arguments, "--format=json", *more, code=0).stdout)
        return [each["name"] for each in answer["nowhereToGo"]]

    assert stranded() == []
    off = write("off.json", {"injection": {"extendedResources": False}})
    assert stranded("--config", off) == ["app"]

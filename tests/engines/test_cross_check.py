"""A mistake on either side of the cross-check makes the scan incomplete."""

import random

import pytest

from auditor.admission.definitions import Validation, definitions
from auditor.admission.simulator import expressions
from auditor.admission.simulator.expressions import Cel
from auditor.admission.simulator.server import Server
from auditor.scan import cross_check
from auditor.scan.inputs.views import View
from tests.support import families, randomized
from tests.support.objects import BLANKET, GUARD, RESTRICTED, guarded, node, pod, workload
from tests.support.run import codes, dump, result, scan, scan_paths


def validating(monkeypatch, name, expression):
    (definition,) = (definition for definition in definitions() if definition.name == name)
    monkeypatch.setattr(definition, "validations", [Validation("refused", expression=expression)])


def sides(report):
    assert (report.exit_code("never"), set(codes(report))) == (3, {"engines-disagree"})
    assert {pool.verdict for pool in report.pools} != {"clean"}
    return {
        (disagreement.rule, disagreement.rego, disagreement.cel)
        for disagreement in report.cross_check.disagreements
    }


@pytest.mark.parametrize("made", [pod("a", "g1", [BLANKET]), workload("CronJob", "a", [BLANKET])])
def test_a_toleration_that_never_reaches_rego(monkeypatch, made):
    relevant = View._is_relevant
    monkeypatch.setattr(View, "_is_relevant", lambda self, each: each.key and relevant(self, each))
    report = scan(guarded(), node("g1"), made)
    assert sides(report) == {("blanket-toleration", False, True)}
    assert result(report, "blanket-toleration") == "notEvaluated"


@pytest.mark.parametrize(
    ("policy", "rule", "made"),
    [
        ("blanket-toleration", "blanket-toleration", pod("a", None, [BLANKET])),
        ("toleration", "unauthorized-toleration", workload("Deployment", "a", [GUARD])),
        ("node-name", "unauthorized-pod", pod("a", "r1")),
        ("node-name", "unauthorized-pod", workload("CronJob", "a", on="r1")),
        ("node-update", "node-missing-taint", node("r2", RESTRICTED)),
        ("node-registration", "node-missing-taint", node("r2", RESTRICTED)),
    ],
)
def test_a_policy_that_allows_everything(monkeypatch, policy, rule, made):
    validating(monkeypatch, policy, "true")
    assert sides(scan(guarded(), made)) == {(rule, True, False)}


def test_a_policy_that_ignores_exemptions(monkeypatch):
    exemption = {"rules": ["unauthorized-pod"], "namespace": "shop", "reason": "Agreed"}
    objects, config = (guarded(), pod("a", "r1")), {"exemptions": [exemption]}
    assert scan(*objects, config=config).complete
    validating(
        monkeypatch, "node-name", "size(variables.hostPools.filter(p, !(<<authorized>>))) == 0"
    )
    assert sides(scan(*objects, config=config)) == {("unauthorized-pod", False, True)}


@pytest.mark.parametrize("expression", ["object.nothing", "1", "variables.pod.nothing", "(("])
def test_a_policy_that_fails(monkeypatch, expression):
    validating(monkeypatch, "blanket-toleration", expression)
    report = scan_paths(dump(guarded(), pod("a", "r1", [BLANKET])))
    assert (report.exit_code("never"), codes(report)) == (3, ["engine-failed"])


def test_a_large_scan_checks_each_placement_and_counts_what_ran(monkeypatch):
    monkeypatch.setattr(cross_check, "SAMPLE", 3)
    crowd = [pod(f"p{n}", "g1", owner=("StatefulSet", f"s{n % 20}")) for n in range(100)]
    ran, holds = [], Cel.holds
    monkeypatch.setattr(Cel, "holds", lambda *given: ran.append(given[1]) or holds(*given))
    compared = scan(node("g1"), *crowd).cross_check.compared
    assert compared < 20
    assert compared == len(ran)  # each policy stops at its match condition

    monkeypatch.setattr(View, "_is_relevant", lambda self, each: False)
    report = scan(node("g1"), *crowd, pod("z", "g1", [BLANKET], owner=("StatefulSet", "s1")))
    assert sides(report) == {("blanket-toleration", False, True)}


def test_more_exemptions_than_an_expression_may_hold():
    exemptions = [
        {"rules": ["unauthorized-pod"], "namespace": f"team-{n}", "name": "a" * 60, "reason": "x"}
        for n in range(1500)
    ]
    made = pod("a" * 60, "r1", namespace="team-7")
    report = scan(guarded(), made, config={"exemptions": exemptions})
    assert (report.complete, report.pools[0].verdict) == (True, "clean")


@pytest.mark.parametrize("seed", range(4))
def test_remembered_results_are_those_that_cel_would_give(seed, monkeypatch):
    config, nodes, objects = randomized.cluster_of_workloads(rng := random.Random(seed))
    if seed % 2:
        config, nodes, objects = families.with_family(rng, config, nodes, objects)
    listed = [obj for workload in objects for obj in workload.listed]
    reviews, review = [], Server.review

    def recording(*given):
        reviews.append(list(review(*given)))
        return reviews[-1]

    monkeypatch.setattr(Server, "review", recording)
    scan(*nodes, *listed, config=config)
    remembered, reviews[:] = sorted(map(repr, reviews)), []
    monkeypatch.setattr(Cel, "_recall", lambda *_: None)
    monkeypatch.setattr(expressions, "_any_replica", lambda pod: pod)
    scan(*nodes, *listed, config=config)
    assert remembered == sorted(map(repr, reviews))
    assert any(evaluation.objections for own in reviews for evaluation in own)

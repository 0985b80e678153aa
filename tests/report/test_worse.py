"""A finding of the baseline is new again when it has grown worse, and only then."""

import json

import pytest

from auditor.report import formats
from auditor.report.baseline import compare
from auditor.report.load import parse_report
from tests.support.injectors import GPU, GPU_POOL
from tests.support.objects import BLANKET, GUARD, POOL, RESTRICTED, guarded, node, pod, workload
from tests.support.run import only, scan, scan_paths, write

OTHER_NODES = [node("gpu1", {"gpu": "yes"}, [GPU]), node("g1", {"general": "yes"})]
NODES = [guarded(), *OTHER_NODES]
OUTSIDE, ON_GPU, ANYWHERE = {"general": "yes"}, {"gpu": "yes"}, {}


def blanket(selector):
    return workload("Deployment", "bad", [BLANKET], nodeSelector=selector)


def cluster_config(*names):
    groups = [{"name": name, "labels": RESTRICTED} for name in names]
    head = {"apiVersion": "eksctl.io/v1alpha5", "kind": "ClusterConfig", "metadata": {"name": "c"}}
    return head | {"managedNodeGroups": groups}


def as_released(saved):
    for part, keys in {
        "clusters": ["seen"],
        "pools": ["verdict", "reasons", "findings"],
        "findings": ["readFrom", "nodeGroups", "boreOn"],
    }.items():
        saved[part] = [{k: v for k, v in each.items() if k not in keys} for each in saved[part]]
    return saved


def last_of(*inputs, released=False):
    """Scan each, with the report of the one before as its baseline."""
    saved = None
    for objects in inputs:
        report = scan(*objects, config={"pools": [POOL, GPU_POOL]})
        if saved:
            compare(report, parse_report(json.dumps(saved).encode(), "baseline"))
        data = json.loads(formats.render("json", report))
        saved = as_released(data) if released and not saved else data
    return report


@pytest.mark.parametrize(
    ("selectors", "change"),
    [
        ([OUTSIDE, RESTRICTED], "new"),
        ([ON_GPU, RESTRICTED], "new"),
        ([ON_GPU, ANYWHERE], "new"),
        ([RESTRICTED, OUTSIDE, RESTRICTED], "new"),
        ([OUTSIDE, RESTRICTED, RESTRICTED], "unchanged"),
        ([ANYWHERE, ON_GPU], "unchanged"),
        ([RESTRICTED, OUTSIDE], "unchanged"),
    ],
)
def test_a_blanket_toleration_that_reaches_another_pool_is_new(selectors, change):
    report = last_of(*([*NODES, blanket(selector)] for selector in selectors))
    assert only(report, "blanket-toleration").change == change
    assert report.exit_code("high", only_new=True) == (change == "new")


@pytest.mark.parametrize(("first", "change"), [(RESTRICTED, "unchanged"), (OUTSIDE, "new")])
@pytest.mark.parametrize("missing", ["workload", "pool's nodes", "nodes"])
def test_scans_that_cannot_tell_remember_which_pools_it_bore_on(first, change, missing):
    blind = {
        "workload": NODES,
        "pool's nodes": [*OTHER_NODES, blanket(first)],
        "nodes": [blanket(first)],
    }[missing]
    report = last_of([*NODES, blanket(first)], blind, blind, [*NODES, blanket(RESTRICTED)])
    assert only(report, "blanket-toleration").change == change


@pytest.mark.parametrize("between", [[], [NODES]])
def test_a_baseline_without_verdicts_makes_nothing_new(between):
    objects = [*NODES, blanket(ANYWHERE)]
    report = last_of(objects, *between, objects, released=True)
    assert only(report, "blanket-toleration").change == "unchanged"


def test_replicas_come_and_go_unchanged():
    def replicas(*hosts):
        return [pod(f"web-{on}", on, [BLANKET], owner=("StatefulSet", "web")) for on in hosts]

    nodes = [*NODES, guarded("r2"), node("unlabelled", taints=[GUARD])]
    report = last_of([*nodes, *replicas("r1")], [*nodes, *replicas("r2", "g1", "unlabelled")])
    assert [each.name for each in report.pools[0].unlabelled] == ["unlabelled"]
    assert {finding.change for finding in report.findings} == {"unchanged"}


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize(
    ("groups", "change"), [("abc", "new"), ("ac", "new"), ("ba", "unchanged"), ("b", "unchanged")]
)
def test_a_finding_that_covers_another_node_group_is_new(groups, change, released):
    report = last_of([cluster_config(*"ab")], [cluster_config(*groups)], released=released)
    assert only(report, "template-missing-taint").change == change


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [("a", "ab", "new"), ("a", "b", "unchanged"), ("ab", "a", "unchanged")],
)
def test_a_manifest_that_is_copied_is_new_and_one_that_is_moved_is_not(before, after, change):
    earlier, report = (
        scan_paths(*(write(f"{name}/app.json", blanket(ANYWHERE)) for name in folders))
        for folders in (before, after)
    )
    compare(report, earlier)
    assert only(report, "blanket-toleration").change == change

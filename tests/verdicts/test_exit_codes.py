"""The exit code of a report, and what is left of its passes once it is in doubt."""

import pytest

from auditor.inventory.coverage import Note
from auditor.report.baseline import compare
from auditor.report.merge import merge
from tests.support.history import CLEAN
from tests.support.objects import BLANKET, GUARD, POOL, RESTRICTED, node, workload
from tests.support.run import codes, scan

REFUSED = workload("Deployment", "copy", [GUARD])


def test_fail_on_blocked_goes_by_the_mark_and_not_by_severity():
    unmarked = scan(*CLEAN, node("r2", RESTRICTED))
    assert (unmarked.exit_code("high"), unmarked.exit_code("blocked")) == (1, 0)
    marked = scan(*CLEAN, REFUSED)
    assert (marked.exit_code("critical"), marked.exit_code("blocked")) == (0, 1)


def test_fail_on_blocked_counts_a_workload_that_has_no_finding():
    config = {"pools": [POOL], "admission": {"pinning": "cluster"}}
    report = scan(*CLEAN, workload("Deployment", "helper", nodeName="g1"), config=config)
    assert (codes(report), report.exit_code("blocked")) == (["blocked-without-finding"], 1)


def test_a_job_that_poses_as_an_exempt_one_is_blocked():
    exemption = {"rules": ["unauthorized-pod"], "namespace": "shop", "kind": "CronJob"}
    config = {"exemptions": [exemption | {"name": "etl", "reason": "Agreed"}]}
    job = workload("Job", "etl-29990000", runtimeClassName="kata")
    report = scan(*CLEAN, job, config=config)
    assert report.exit_code("blocked") == 1


@pytest.mark.parametrize("fail_on", ["high", "blocked"])
def test_only_new_leaves_out_what_the_baseline_has_and_nothing_else(fail_on):
    earlier = scan(*CLEAN, REFUSED)
    same, more = scan(*CLEAN, REFUSED), scan(*CLEAN, REFUSED, workload("Job", "all", [BLANKET]))
    compare(same, earlier)
    compare(more, earlier)
    assert [each.exit_code(fail_on, only_new=True) for each in (same, more)] == [0, 1]
    assert same.exit_code(fail_on) == 1


def test_a_distrusted_cluster_keeps_its_failures_and_none_of_its_passes():
    fleet = merge([scan(*CLEAN, node("r2", RESTRICTED), cluster="a"), scan(*CLEAN, cluster="b")])
    scopes = [scope for rule in fleet.rules for scope in rule.scopes]
    before = [scope.result for scope in scopes]
    fleet.distrust(Note("report-stale", "too old", "error", "a"))
    assert [(cluster.name, cluster.complete) for cluster in fleet.clusters] == [
        ("a", False),
        ("b", True),
    ]
    assert [scope.result for scope in scopes] == [
        "notEvaluated" if (scope.cluster, was) == ("a", "passed") else was
        for scope, was in zip(scopes, before, strict=True)
    ]
    assert all(scope.doubt for scope in scopes if scope.cluster == "a")
    assert {rule.result for rule in fleet.rules} == {"failed", "notEvaluated"}
    assert all(part.reason for part in (*fleet.rules, *scopes) if part.result == "notEvaluated")
    assert (fleet.exit_code("never"), codes(fleet)[-1], fleet.complete) == (
        3,
        "report-stale",
        False,
    )


def test_a_failure_after_the_scan_leaves_no_pool_of_that_cluster_clean():
    fleet = merge([scan(*CLEAN, cluster=name) for name in "ab"])
    fleet.fail(Note("delivery-failed", "no room", "error", "a"))
    assert [pool.verdict for pool in fleet.pools] == ["unknown", "clean"]
    assert fleet.pools[0].reasons == ["The scan is incomplete: no room."]

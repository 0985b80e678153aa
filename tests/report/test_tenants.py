"""Baselines, where a family's members come and go while the config stays as it is."""

import pytest

from auditor.report.merge import merge
from tests.report.test_unseen import gone, moves, since
from tests.support import families
from tests.support.objects import BLANKET, POOL, guarded, node, pod, stored, workload
from tests.support.run import scan
from tests.support.tenants import EVERY_TENANT, FAMILY, node_of, nodes, plain, taint_of

BYSTANDERS = [stored(node("g1")), pod("bystander", "g1")]
WHOLE_OR_UNSEEN = pytest.mark.parametrize(
    "toleration", [EVERY_TENANT, taint_of("A_b")], ids=["family", "member without nodes"]
)


def tenants(values, *objects, pools=(FAMILY,), rules=None, **options):
    config = {"pools": pools, "rules": rules or {}}
    return scan(*BYSTANDERS, *nodes(values), *objects, config=config, **options)


def web(*tolerations):
    return stored(workload("Deployment", "web", tolerations))


@WHOLE_OR_UNSEEN
@pytest.mark.parametrize(("before", "after"), [("a", "a"), ("", "a"), ("a", ""), ("", "")])
def test_a_fixed_toleration_is_resolved(toleration, before, after):
    report = since(tenants(before, web(toleration)), tenants(after, web()))
    assert gone(report) == {"web": "resolved"}
    assert "dropped" not in [change for _, change, _ in moves(report)]


@WHOLE_OR_UNSEEN
def test_it_is_resolved_after_scans_that_could_not_tell(toleration):
    report = tenants("a", web(toleration))
    for _ in range(2):
        report = since(report, tenants("a"))
        assert gone(report) == {"web": "the input has no Deployment from a cluster"}
    assert gone(since(report, tenants("a", web()))) == {"web": "resolved"}


@WHOLE_OR_UNSEEN
def test_a_rule_that_is_switched_off_resolves_nothing(toleration):
    off = {"unauthorized-toleration": {"enabled": False}}
    report = since(tenants("a", web(toleration)), tenants("a", web(toleration), rules=off))
    assert gone(report) == {
        "web": "unauthorized-toleration was not fully evaluated: switched off in the config"
    }


@pytest.mark.parametrize("toleration", [EVERY_TENANT, taint_of("a"), taint_of("A_b")])
def test_a_family_that_left_the_config_resolves_nothing(toleration):
    report = tenants("a", web(toleration))
    for first in (True, False):
        report = since(report, tenants("a", guarded(), web(toleration), pools=[POOL]))
        assert gone(report) == {"web": "pool tenant-{value} is not in the config"}
        assert (("tenant-a", "dropped", ["n0"]) in moves(report)) == first


def test_a_dropped_pool_is_no_member_for_having_a_name_like_one():
    old = plain("b") | {"name": "tenant-b", "taints": ["old:NoSchedule"]}
    app = web({"key": "old", "operator": "Exists"})
    report = tenants("a", app, pools=[old])
    for _ in range(2):
        report = since(report, tenants("a", app))
        assert gone(report) == {"web": "pool tenant-b is not in the config"}


@pytest.mark.parametrize("still_named", [False, True])
@pytest.mark.parametrize(("name", "value"), [("tenant-{value}", "a.b"), ("tenant-{value}", "")])
def test_a_tenant_whose_nodes_left_stays_unverified_until_they_return(name, value, still_named):
    pools, pool, host = [FAMILY | {"name": name}], name.format(value=value), node_of(value)
    own = [pod("own", None, [taint_of(value)], {"team": value})] * still_named
    report = tenants(["a", value], pod("intruder", host, [taint_of(value)]), pools=pools)
    for expected in ([(pool, "removed", [host])], []):
        report = since(report, tenants("a", *own, pools=pools))
        assert [f.unseen for f in report.baseline.unverified] == [
            f"the input has no node of pool {pool}"
        ] * 2
        assert moves(report) == expected
    report = since(report, tenants(["a", value], pools=pools))
    assert gone(report) == {"intruder": "resolved"}
    assert moves(report) == [(pool, "joined", [host])]


def test_a_tenants_last_node_that_loses_its_label_unseen_is_shown_later():
    blind = since(tenants("ab"), tenants("a", pod("x", "unknown"), allow_partial=True))
    assert moves(blind) == [("tenant-b", "unverified", ["n1"])]
    assert moves(since(blind, tenants("a", node("n1")))) == [("tenant-b", "left", ["n1"])]


@pytest.mark.parametrize("value", ["a", "b"], ids=["with nodes", "without"])
def test_widening_a_toleration_to_the_family_resolves_nothing(value):
    report = since(tenants("a", web(taint_of(value))), tenants("a", web(EVERY_TENANT)))
    assert gone(report) == {"web": "the workload now has a finding for all of tenant-{value}"}
    report = since(report, tenants("a", web()))
    assert {f.pool for f in report.baseline.resolved} == {f"tenant-{value}", "tenant-{value}"}


def test_a_fleets_baseline_keeps_each_clusters_tenants_apart():
    bad = web(taint_of("b"))
    fleet = merge([tenants("a", bad, cluster="eu"), tenants("ab", bad, cluster="us")])
    assert gone(since(fleet, tenants("a", web(), cluster="eu"))) == {"web": "resolved"}
    assert gone(since(fleet, tenants("a", web(), cluster="us"))) == {
        "web": "the input has no node of pool tenant-b"
    }


def test_an_exempt_agent_keeps_every_tenant_with_one_toleration():
    agent = workload("DaemonSet", "agent", [BLANKET], namespace="kube-system")
    report = scan(*map(families.tenant_node, "abcdefg"), agent, config={"pools": [families.FAMILY]})
    (fix,) = (finding.fix for finding in report.findings if finding.rule == "blanket-toleration")
    assert "tolerate the taints of pool tenant-{value}" in fix
    assert "tenant-a" not in fix

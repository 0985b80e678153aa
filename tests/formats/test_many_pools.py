"""One workload in many pools, and a finding for a whole family, in each format."""

import csv
import io
import json
from xml.etree import ElementTree

import pytest
from msgspec import structs

from auditor.report import formats
from auditor.report.baseline import compare
from auditor.report.formats._rows import rows_of
from auditor.report.merge import merge
from tests.support.objects import BLANKET, node, pod, workload
from tests.support.run import only, scan
from tests.support.tenants import (
    AGENT,
    EVERY_TENANT,
    FAMILY,
    VALUES,
    daemon,
    node_of,
    nodes,
    plain,
    taint_of,
)

FOR_PEOPLE = pytest.mark.parametrize("name", ["table", "markdown"])
ONE_FAMILY = {"pools": [FAMILY], "exemptions": [AGENT]}
PLAIN_POOLS = {"pools": list(map(plain, VALUES)), "exemptions": [AGENT]}


def said(name, report):
    return " ".join(formats.render(name, report).split())


@pytest.mark.parametrize("config", [ONE_FAMILY, PLAIN_POOLS], ids=["family", "plain"])
def test_an_agent_in_26_pools_is_one_row_for_people_and_26_for_programs(config):
    report = scan(*nodes(), *daemon("logs", "ops"), *daemon("spy", "shop"), config=config)
    spying = [f for f in report.open if f.rule == "unauthorized-pod"]
    assert len({f.id for f in spying}) == len({f.pool for f in spying}) == 26
    for name in ("table", "markdown"):
        text = said(name, report)
        assert text.count("ops/logs") == 1
        assert "1 workload (27 findings): DaemonSet ops/logs" in text
        assert text.count("DaemonSet shop/spy") == 2  # and its blanket toleration
        assert f"In 26 pools: {spying[0].pool}, {spying[1].pool}, " in text
        assert f"and 16 more. For example: {spying[0].message}" in text
        assert "26 critical" in text
    table = csv.DictReader(io.StringIO(formats.render("csv", report)))
    assert {row["id"] for row in table} == {f.id for f in report.findings}
    results = json.loads(formats.render("sarif", report))["runs"][0]["results"]
    assert [r["properties"]["pool"] for r in results] == [f.pool for f in report.open]
    suite = "testsuite[@name='unauthorized-pod']/testcase"
    cases = ElementTree.fromstring(formats.render("junit", report)).findall(suite)
    assert len({case.get("name") for case in cases}) == 52


@pytest.mark.parametrize(
    "other",
    [
        {"cluster": "edge"},
        {"rule": "missing-toleration"},
        {"group": "example.com"},
        {"kind": "Job"},
        {"namespace": "ops"},
        {"name": "b"},
        {"status": "exempt"},
        {"change": "resolved"},
        {"severity": "low"},
        {"reason": "Agreed"},
        {"pool": None},
    ],
    ids=lambda other: next(iter(other)),
)
def test_findings_that_differ_in_more_than_their_pool_stay_apart(other):
    one = only(scan(pod("a", None, [taint_of("a")]), config=ONE_FAMILY), "unauthorized-toleration")
    alike = structs.replace(one, id="2", pool="tenant-b", change="new")
    apart = structs.replace(alike, id="3", **other)
    assert rows_of([one, apart, alike]) == [[one, alike], [apart]]


def test_a_pod_behind_the_findings_of_many_pools_counts_once():
    report = scan(*nodes(), *daemon("spy", "shop", "abc", EVERY_TENANT), config=PLAIN_POOLS)
    assert said("table", report).count("DaemonSet shop/spy 3 pods") == 2


@FOR_PEOPLE
def test_a_row_tells_of_each_route(name):
    owner = ("StatefulSet", "db")
    pods = [pod(f"db-{v}", node_of(v), [BLANKET] * (v != "c"), owner=owner) for v in "abc"]
    report = scan(*nodes("abc"), *pods, config=ONE_FAMILY)
    a, _, c = (f.message for f in report.findings if f.rule == "unauthorized-pod")
    expected = f"In 2 pools: tenant-a, tenant-b. For example: {a} In pool tenant-c. {c}"
    assert expected in said(name, report)


@FOR_PEOPLE
def test_a_row_says_in_how_many_pools_it_is_new(name):
    report = scan(*nodes("abc"), *daemon("spy", "shop", "abc"), config=ONE_FAMILY)
    compare(report, scan(*nodes("ab"), *daemon("spy", "shop", "ab"), config=ONE_FAMILY))
    assert said(name, report).count("new in 1 pool") == 1


def test_the_terminal_shows_a_rows_fix_only_if_it_is_that_of_every_pool():
    report = scan(pod("a", None, map(taint_of, "ab")), config=ONE_FAMILY)
    first, second = report.findings
    first.fix = second.fix = "kubectl one"
    assert "Fix: kubectl one" in said("table", report)
    second.fix = "kubectl two"
    assert "Fix:" not in said("table", report)


@FOR_PEOPLE
def test_the_exempt_line_tells_nodes_and_clusters_apart(name):
    bare = {
        "rules": ["node-missing-taint"],
        "kind": "Node",
        "name": "bare",
        "reason": "Being drained",
    }
    config = {"pools": [FAMILY], "exemptions": [AGENT, bare]}
    objects = [*nodes("ab"), *daemon("logs", "ops", "ab")]
    eu = scan(*objects, node("bare", {"tenant": "a"}), config=config, cluster="eu")
    assert (
        "2 workloads, 1 node (7 findings): DaemonSet ops/logs in eu, DaemonSet ops/logs in us, "
        "Node bare in eu"
    ) in said(name, merge([eu, scan(*objects, config=config, cluster="us")]))


def test_a_familys_finding_is_one_entry_under_the_familys_name():
    report = scan(*nodes(), workload("Deployment", "wide", [EVERY_TENANT]), config=ONE_FAMILY)
    finding = only(report, "unauthorized-toleration")
    assert {(p.name, p.family, *p.findings) for p in report.pools} == {
        (f"tenant-{value}", "tenant-{value}", finding.id) for value in VALUES
    }
    for name, entry in {
        "table": "unauthorized-toleration pool tenant-{value}",
        "markdown": "out of pool tenant-{value}",
        "csv": '"tenant-{value}","Deployment","shop","wide"',
        "sarif": '"severity": "high", "pool": "tenant-{value}"',
        "junit": 'name="local: Deployment shop/wide in pool tenant-{value}"',
        "prometheus": 'pool="tenant-{value}",namespace="shop"} 1',
    }.items():
        assert said(name, report).count(entry) == 1, name
    metrics = formats.render("prometheus", report)
    assert metrics.count('verdict="exposed"} 1') == 26
    for value in VALUES:
        assert f'pool="tenant-{value}",verdict="exposed"}} 1' in metrics


def test_no_member_passes_a_rule_that_its_familys_config_fails():
    report = scan(*nodes("ab"), config=ONE_FAMILY)
    (rule,) = (rule for rule in report.rules if rule.name == "spoofable-pool")
    assert {scope.pool: scope.result for scope in rule.scopes} == dict.fromkeys(
        ["tenant-{value}", "tenant-a", "tenant-b"], "failed"
    )

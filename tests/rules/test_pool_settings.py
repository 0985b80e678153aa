"""Ceilings, taints that guard no pool, and what a pipeline can require of enforcement."""

import pytest

from tests.support.objects import BLANKET, GUARD, POOL, guarded, node, pod, workload
from tests.support.run import cli, codes, dump, found, only, result, scan, write

STRAY = {"key": "example.com/legacy", "value": "yes", "effect": "NoSchedule"}


def test_a_pools_severity_is_a_ceiling_for_its_findings_alone():
    config = {
        "pools": [POOL | {"severity": "medium"}],
        "rules": {"unauthorized-pod": {"severity": "high"}},
    }
    report = scan(guarded(), pod("a", "r1", [GUARD, BLANKET]), config=config)
    assert found(report) == {
        "unauthorized-pod medium shop/a",
        "unauthorized-toleration medium shop/a",
        "blanket-toleration high shop/a",
    }
    assert (only(report, "spoofable-pool").severity, report.pools[0].verdict) == ("low", "breached")


def test_a_taint_without_a_pool_is_medium_if_a_pool_has_its_key():
    nodes = [
        guarded(),
        node("new", taints=[GUARD | {"value": "other"}]),
        node("old", taints=[STRAY]),
        node("soft", taints=[STRAY | {"effect": "PreferNoSchedule"}]),
        node("sick", taints=[{"key": "node.kubernetes.io/not-ready", "effect": "NoExecute"}]),
    ]
    assert found(scan(*nodes), "taint-without-pool") == {
        "taint-without-pool medium new",
        "taint-without-pool low old",
    }
    assert result(scan(guarded()), "taint-without-pool") == "passed"


@pytest.mark.parametrize(
    ("pattern", "listed"),
    [
        ("example.com/legacy", True),
        ("example.com/*", True),
        ("example.com/legacy=y*:NoSchedule", True),
        ("example.com/legacy:NoSchedule", True),
        ("example.com/legacy=", False),
        ("example.com/legacy=no", False),
        ("example.com/legacy:NoExecute", False),
    ],
)
@pytest.mark.parametrize("key", ["open", "transient"])
def test_an_open_taint_still_lasts_and_a_transient_one_does_not(key, pattern, listed):
    report = scan(node("n", taints=[STRAY]), pod("a", "n"), config={"taints": {key: [pattern]}})
    assert bool(found(report, "taint-without-pool")) != listed
    assert bool(found(report, "untolerated-taint")) != (listed and key == "transient")


def test_a_transient_taint_protects_no_pool():
    inside = node("r1", guarded()["metadata"]["labels"], [GUARD, STRAY])
    objects = [inside, node("g1"), pod("a", "g1", [BLANKET | {"effect": "NoExecute"}, GUARD])]
    lasting, transient = (
        scan(*objects, config={"taints": t}) for t in ({}, {"transient": ["example.com/*"]})
    )
    assert [len(report.pools[0].could_enter) for report in (lasting, transient)] == [0, 1]


@pytest.mark.parametrize(("namespaces", "fires"), [(["pci"], False), (["pci", "pci-*"], True)])
def test_a_namespace_glob_is_spoofable(namespaces, fires):
    label = {"node-restriction.kubernetes.io/pool": "pci"}
    pool = POOL | {"nodeSelector": {"matchLabels": label}, "namespaces": namespaces}
    report = scan(node("n", label, [GUARD]), config={"pools": [pool]})
    assert bool(found(report, "spoofable-pool")) == fires


@pytest.mark.parametrize(
    ("made", "settings", "code"),
    [
        (workload("Deployment", "a", [GUARD]), {}, 1),
        (workload("Deployment", "a", [GUARD]), {"pools": [POOL | {"admission": "warn"}]}, 0),
        (workload("DaemonSet", "a", [BLANKET]), {}, 1),
        (node("r2", guarded()["metadata"]["labels"]), {}, 0),
        (workload("Job", "a", on="g1"), {}, 0),
        (workload("Job", "a", on="g1"), {"admission": {"pinning": "marked"}}, 0),
        (workload("Job", "a", on="g1"), {"admission": {"pinning": "cluster"}}, 1),
    ],
)
def test_fail_on_blocked_follows_what_enforcement_would_refuse(made, settings, code):
    config = write("config.json", settings)
    cli(
        "scan",
        dump(guarded(), node("g1"), made),
        "--config",
        config,
        "--fail-on=blocked",
        code=code,
    )


def test_files_cannot_show_that_required_policies_are_installed():
    config = {"admission": {"required": True}}
    report = scan(guarded(), config=config)
    assert (report.exit_code("never"), codes(report)) == (3, ["admission-required"])
    assert scan(guarded(), config=config, allow_partial=True).complete

"""A rule passes only where it judged something, and says why it did not elsewhere."""

import pytest

from auditor.inventory.coverage import Note
from auditor.scan.completeness import if_empty
from tests.judged.test_any_kind import custom
from tests.support.families import FAMILY
from tests.support.history import CLEAN, LEDGER
from tests.support.injectors import GPU, GPU_POOL
from tests.support.objects import BLANKET, POOL, guarded, node, pod, workload
from tests.support.run import codes, scan

BOTH = {"pools": [POOL, GPU_POOL]}
GPU_NODE = node("gpu1", {"gpu": "yes"}, [GPU])
UNJUDGED = "some workloads were not judged"


def told(report, name):
    """The rule's result and reason, and each pool's result, reason and doubt."""
    rule = next(rule for rule in report.rules if rule.name == name)
    assert {(scope.cluster, scope.vacuous) for scope in rule.scopes} == {("local", rule.vacuous)}
    return (rule.result, rule.reason), {s.pool: (s.result, s.reason, s.doubt) for s in rule.scopes}


def test_a_failure_is_its_own_pools_and_an_exempt_one_is_none():
    objects = *CLEAN, GPU_NODE, pod("intruder", "r1")
    report = scan(*objects, config=BOTH)
    assert told(report, "unauthorized-pod") == (
        ("failed", None),
        {"restricted": ("failed", None, None), "gpu": ("passed", None, None)},
    )
    assert told(report, "blanket-toleration") == (("passed", None), {None: ("passed", None, None)})
    exemption = {"rules": ["unauthorized-pod"], "namespace": "shop", "reason": "Agreed"}
    report = scan(*objects, config=BOTH | {"exemptions": [exemption]})
    assert told(report, "unauthorized-pod")[0] == ("passed", None)


def test_a_pool_without_nodes_earns_no_pass():
    assert told(scan(*CLEAN, config=BOTH), "unauthorized-pod")[1] == {
        "restricted": ("passed", None, None),
        "gpu": ("notEvaluated", "needs pods, and a pool with nodes", None),
    }


def test_a_doubt_bears_only_on_its_own_pools_and_rules():
    report = scan(*CLEAN, GPU_NODE, custom("Thing", {"nodeName": "r1"}), config=BOTH)
    assert told(report, "unauthorized-pod") == (
        ("notEvaluated", UNJUDGED),
        {"restricted": ("notEvaluated", UNJUDGED, UNJUDGED), "gpu": ("passed", None, None)},
    )
    assert told(report, "blanket-toleration")[0] == ("passed", None)


def test_a_doubt_about_workloads_leaves_the_rules_on_nodes_alone():
    report = scan(*CLEAN, custom("Thing", {"toleration": BLANKET}))
    assert told(report, "blanket-toleration")[0] == ("notEvaluated", UNJUDGED)
    assert told(report, "node-missing-taint")[0] == ("passed", None)


@pytest.mark.parametrize(
    ("extra", "config", "why"),
    [
        ([], {"rules": {"unauthorized-pod": {"enabled": False}}}, "switched off in the config"),
        ([pod("lost", "unknown")], None, "the scan is incomplete"),
    ],
)
def test_nothing_passes_when_it_is_off_or_the_scan_is_incomplete(extra, config, why):
    assert told(scan(*CLEAN, *extra, config=config), "unauthorized-pod") == (
        ("notEvaluated", why),
        {"restricted": ("notEvaluated", why, why)},
    )


def test_a_rule_is_vacuous_only_if_a_whole_input_has_nothing_for_it():
    def vacuous(*objects):
        return {rule.name for rule in scan(*objects).rules if rule.vacuous}

    assert "invalid-toleration" in vacuous(guarded(), pod("web", "r1"))
    assert "unauthorized-pod" not in vacuous(workload("Deployment", "web"))
    assert "invalid-toleration" not in vacuous(guarded(), LEDGER)
    assert not vacuous(guarded(), pod("web", "unknown"))


def test_a_fault_in_a_family_is_one_in_each_member_and_no_other_pool():
    tenant = node("a", {"tenant": "a"}, [{"key": "tenant", "value": "a", "effect": "NoSchedule"}])
    label = {"matchLabels": {"node-restriction.kubernetes.io/tier": "x"}}
    sound = POOL | {"name": "sound", "nodeSelector": label, "namespaces": ["pci"]}
    for other, result in ((sound, "notEvaluated"), (POOL, "failed")):
        results = told(scan(tenant, *CLEAN, config={"pools": [other, FAMILY]}), "spoofable-pool")[1]
        assert (results["tenant-a"][0], results[other["name"]][0]) == ("failed", result)


@pytest.mark.parametrize(
    ("objects", "options", "notes", "complete"),
    [
        ([], {}, ["nothing-to-audit"], False),
        ([], {"allow_partial": True}, ["nothing-to-audit"], False),
        ([], {"allow_empty": True}, ["nothing-to-audit"], True),
        ([custom("Thing", {"toleration": BLANKET})], {}, ["tolerations-unreadable"], True),
        ([pod("lost", "unknown")], {}, ["node-unknown"], False),
        ([pod("lost", "unknown")], {"allow_empty": True}, ["node-unknown"], False),
        ([pod("lost", "unknown")], {"allow_partial": True}, ["node-unknown"], True),
    ],
)
def test_each_flag_accepts_only_its_own_kind_of_lack(objects, options, notes, complete):
    report = scan(*objects, **options)
    assert (codes(report)[:1], report.complete) == (notes, complete)


@pytest.mark.parametrize(
    ("level", "own"), [("info", ["info"]), ("partial", ["error"]), ("error", [])]
)
def test_allow_empty_accepts_an_empty_input_only_if_all_of_it_was_read(level, own):
    said = if_empty([Note("earlier", "why", level)], [], allow_empty=True)
    assert [note.level for note in said] == own


def test_a_rule_has_the_severity_that_the_config_gives_it():
    report = scan(*CLEAN, config={"rules": {"unauthorized-pod": {"severity": "low"}}})
    severities = {rule.name: rule.severity for rule in report.rules}
    assert (severities["unauthorized-pod"], severities["blanket-toleration"]) == ("low", "high")

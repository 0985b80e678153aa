"""A pool is isolated only when each of its five claims is proven."""

import csv
import io
import json
import random
from datetime import timedelta

import pytest

from auditor.inventory.filtered import WHOLE_DUMP
from auditor.report import formats
from tests.support import randomized
from tests.support.drafts import node_pool
from tests.support.objects import BLANKET, node, pod, workload
from tests.support.proven import (
    CONFIG,
    IN_PCI,
    dumped,
    namespace,
    not_holding,
    pci,
    policies,
    running,
)
from tests.support.rbac import PCI, TAINT, granted
from tests.support.run import NOW, ROOT, cli, codes, dump, found, scan, write

POLICIES = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
CARL = granted("carl", "create pods", namespace="pci")
TOLERATED = {"scheduler.alpha.kubernetes.io/defaultTolerations": json.dumps([TAINT])}


def with_pool(**keys):
    return {"pools": [PCI | keys]}


def test_a_whole_dump_of_a_guarded_pool_proves_every_claim():
    pool = pci()
    assert (pool.verdict, not_holding(pool), pool.enforcement) == ("isolated", {}, "deny")


@pytest.mark.parametrize(
    ("without", "unproven"),
    [
        (POLICIES, {"enforcement"}),
        (POLICIES[1:], {"enforcement"}),
        (["ClusterRoleBinding"], {"access"}),
        (["Role"], {"access"}),
        (["Namespace"], {"workloads", "confinement"}),
        (["Deployment"], {"workloads", "confinement"}),
        (["Deployment", "ReplicaSet", "StatefulSet"], {"workloads", "confinement"}),
    ],
)
def test_what_a_dump_lacks_is_unproven_and_the_step_is_one_command(without, unproven):
    pool = pci(without=without)
    assert (pool.verdict, not_holding(pool)) == ("clean", dict.fromkeys(unproven, "unproven"))
    assert all(WHOLE_DUMP in pool.claims[name].reason for name in unproven)


def test_the_manual_gives_that_command():
    assert WHOLE_DUMP in (ROOT / "docs/verdicts.md").read_text()


def test_a_dump_without_the_node_pools_of_its_nodes_does_not_show_the_next_node():
    made = node("p2", IN_PCI | {"karpenter.sh/nodepool": "pci"}, [TAINT])
    assert "nodepools.karpenter.sh" in pci(made).claims["workloads"].reason
    assert not_holding(pci(made, node_pool("other"))) == {"workloads": "unproven"}
    assert pci(made, node_pool("pci", IN_PCI, taints=[TAINT])).verdict == "isolated"


def test_a_dump_that_lacks_one_namespace_or_its_pods_proves_less():
    assert not_holding(pci(pod("web", "g1", namespace="unlisted")))["workloads"] == "unproven"
    crashing = workload("Deployment", "web", namespace="web") | {"status": {"replicas": 1}}
    pool = pci(namespace("web"), crashing)
    unproven = {"occupants": "unproven", "access": "unproven"}
    assert (pool.verdict, not_holding(pool)) == ("clean", unproven)


@pytest.mark.parametrize(
    ("domain", "is_seen", "verdict"),
    [
        ("scheduler.alpha.kubernetes.io", False, "clean"),
        ("scheduler.alpha.kubernetes.io", True, "isolated"),
        ("openshift.io", False, "isolated"),
    ],
)
def test_a_selector_that_needs_a_plugin_confines_once_a_pod_shows_it(domain, is_seen, verdict):
    config = with_pool(confine=True, namespaces=["pci", "pay"])
    *templates, own = running("CronJob", "monthly", "p1", [TAINT], namespace="pay")
    own["spec"]["nodeSelector"] = IN_PCI
    pay = namespace("pay", {f"{domain}/node-selector": "pool=pci"})
    assert pci(pay, *templates, *([own] if is_seen else []), config=config).verdict == verdict


@pytest.mark.parametrize(
    ("more", "verdict", "claim"),
    [
        ([pod("intruder", "p1")], "breached", "occupants"),
        ([workload("CronJob", "nightly", [TAINT])], "exposed", "workloads"),
        ([workload("Job", "pinned", on="p1")], "exposed", "workloads"),
        ([node("p2", IN_PCI)], "exposed", "workloads"),
        (granted("@system:authenticated", "* *.*"), "exposed", "access"),
        (granted("@system:serviceaccounts", "create pods", namespace="pci"), "exposed", "access"),
        (granted("system:anonymous", "get nodes/proxy"), "exposed", "access"),
    ],
)
def test_a_finding_refutes_its_claim(more, verdict, claim):
    pool = pci(*more)
    failing = [name for name, state in not_holding(pool).items() if state == "fails"]
    assert (pool.verdict, failing) == (verdict, [claim])


def test_others_who_hold_a_route_must_be_approved():
    pool = pci(*CARL)
    assert (pool.verdict, not_holding(pool)) == ("clean", {"access": "unproven"})
    assert "access: [{user: carl, reason: WHY}]" in pool.claims["access"].reason
    assert not_holding(pci(*CARL, config=with_pool(access=[]))) == {"access": "fails"}
    approved = with_pool(access=[{"user": "carl", "reason": "On call"}])
    assert pci(*CARL, config=approved).verdict == "isolated"


@pytest.mark.parametrize(
    ("keys", "verdict", "state"),
    [
        ({}, "clean", "unproven"),
        ({"confine": True}, "exposed", "fails"),
        ({"confine": False}, "isolated", "waived"),
    ],
)
def test_only_the_config_can_allow_a_pools_pods_to_run_elsewhere(keys, verdict, state):
    pool = pci(pod("tokenizer", "g1", namespace="pci"), config=with_pool(**keys))
    assert (pool.verdict, not_holding(pool)) == (verdict, {"confinement": state})


@pytest.mark.parametrize("seed", range(12))
def test_confinement_is_unproven_exactly_when_confine_would_fail(seed):
    config, nodes, objects = randomized.workloads(random.Random(seed), count=6)
    config["rules"] = {}
    states = []
    for confine in ({}, {"confine": True}):
        pools = [{k: v for k, v in pool.items() if k != "confine"} for pool in config["pools"]]
        report = scan(*nodes, *objects, config=config | {"pools": [p | confine for p in pools]})
        states.append({pool.name: pool.claims["confinement"] for pool in report.pools})
    for pool in (pool for pool in report.pools if pool.nodes):
        absent, given = (each[pool.name] for each in states)
        if not absent.reason.startswith("The "):  # a doubt comes first
            assert ("could run on other nodes:" in absent.reason) == (given.state == "fails")


def test_policies_that_warn_or_have_drifted_prove_nothing_and_fail_only_if_required():
    assert not_holding(pci(enforce=False)) == {"enforcement": "unproven"}
    assert "admission --enforce" in pci(enforce=False).claims["enforcement"].reason
    required = CONFIG | {"admission": {"required": True}}
    pool = pci(config=required, enforce=False)
    assert (pool.verdict, not_holding(pool)) == ("exposed", {"enforcement": "fails"})
    assert pci(config=required).verdict == "isolated"
    drifted = scan(*dumped(), config=with_pool(namespaces=["pci", "more"])).pools[0]
    assert (drifted.verdict, drifted.enforcement) == ("clean", "drifted")


def test_the_step_to_enforce_waits_for_what_the_policies_would_refuse():
    config = CONFIG | {"admission": {"pinning": "cluster"}}
    reason = pci(workload("Job", "helper", on="g1"), config=config, enforce=False).claims
    assert reason["enforcement"].reason.endswith("the 1 workload that they would refuse.")


def test_manifests_of_the_policies_are_compared_and_prove_nothing():
    stored = [obj for obj in dumped() if obj["kind"] not in POLICIES]
    current = scan(*stored, *policies(), config=CONFIG)
    assert not_holding(current.pools[0]) == {"enforcement": "unproven"}
    assert not found(current, "admission-not-enforced")
    stale = scan(*stored, *policies(), config=with_pool(namespaces=["pci", "more"]))
    assert found(stale, "admission-not-enforced") == {"admission-not-enforced low taint-auditor"}


def test_a_draft_proves_nothing_and_names_whom_it_grants():
    config = with_pool(namespaces=["pci", "shop"]) | {"draft": True}
    pool = pci(pod("intruder", "p1", [TAINT]), config=config)
    assert (pool.verdict, pool.claims["occupants"].state) == ("unknown", "unproven")
    assert "the namespaces pci, shop" in pool.reasons[0]


FAULTS = [
    [pod("intruder", "p1")],
    [pod("tokenizer", "g1", namespace="pci")],
    [node("p2", IN_PCI)],
    CARL,
    granted("@system:authenticated", "get nodes/proxy"),
    [namespace("batch", TOLERATED), workload("Deployment", "idle", namespace="batch", replicas=0)],
    *(running(kind, "agent", "g1", [BLANKET]) for kind in ("DaemonSet", "ReplicationController")),
    *(
        # Only the new template has the toleration.
        [workload(kind, "web", [TAINT]), *running(kind, "web", "g1")[1:]]
        for kind in ("Deployment", "StatefulSet", "DaemonSet", "CronJob")
    ),
]


@pytest.mark.parametrize("seed", range(len(FAULTS)))
def test_removing_kinds_of_object_never_raises_a_verdict_to_isolated(seed):
    rng = random.Random(seed)
    more = [*FAULTS[seed], *(rng.choice(FAULTS) if rng.random() < 0.3 else ())]
    assert pci(*more).verdict != "isolated"
    kinds = sorted({obj["kind"] for obj in dumped(*more)})
    own = {obj["kind"] for obj in more}
    for without in (*([kind] for kind in sorted(own)), *(rng.sample(kinds, n) for n in (1, 2))):
        assert pci(*more, without=without, allow_partial=True).verdict != "isolated", without


def unlabelled(**metadata):
    made = node("p2", taints=[TAINT])
    return made | {"metadata": made["metadata"] | metadata}


def test_the_pods_on_a_node_that_lacks_only_the_label_count_as_inside():
    own = pod("ledger-1", "p2", [TAINT], namespace="pci", nodeSelector=IN_PCI)
    new = unlabelled(creationTimestamp=f"{NOW:%Y-%m-%dT%H:%M:%SZ}")
    assert pci(new, own, config=with_pool(confine=True)).verdict == "isolated"
    for_long = pci(unlabelled(), own, config=with_pool(confine=True))
    assert (for_long.verdict, not_holding(for_long)) == ("clean", {"enforcement": "unproven"})
    pool = pci(unlabelled(), pod("intruder", "p2"))
    assert (pool.verdict, [(n.name, n.intruders) for n in pool.unlabelled]) == (
        "breached",
        [("p2", 1)],
    )
    exempt = {"rules": ["node-missing-label"], "kind": "Node", "name": "p2", "reason": "Retired"}
    config = CONFIG | {"exemptions": [exempt]}
    assert pci(unlabelled(), pod("guest", "p2"), config=config).verdict == "isolated"


def test_such_a_node_is_taken_for_the_pool_that_lets_its_pods_in():
    twin = PCI | {"name": "twin", "nodeSelector": {"matchLabels": {"pool": "twin"}}}
    own = pod("ledger-1", "p2", [TAINT], namespace="pci")
    config = {"pools": [PCI, twin | {"namespaces": ["other"]}]}
    assert not found(scan(unlabelled(), own, config=config), "unauthorized-pod")


@pytest.mark.parametrize(
    ("age", "heartbeat", "fires"), [(9, None, False), (11, None, True), (600, 595, False)]
)
def test_a_node_has_ten_minutes_to_get_its_label(age, heartbeat, fires):
    def ago(minutes):
        return f"{NOW - timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"

    new = unlabelled(creationTimestamp=ago(age))
    if heartbeat:  # the dump was made then
        new["status"]["conditions"][0]["lastHeartbeatTime"] = ago(heartbeat)
    assert bool(found(scan(*dumped(new), config=CONFIG), "node-missing-label")) == fires


def test_a_pod_that_outlives_its_node_matters_only_if_a_pool_would_not_let_it_in():
    agent = running("DaemonSet", "proxy", "gone", [BLANKET], namespace="kube-system")
    assert pci(namespace("kube-system"), *agent).verdict == "isolated"
    report = scan(*dumped(*agent, pod("web", "gone-too")), config=CONFIG)
    assert (report.complete, codes(report)) == (False, ["node-unknown"])


def test_require_fails_a_pool_that_falls_short():
    config = write("config.json", CONFIG)
    clean = dump(*dumped(*CARL))
    cli("scan", clean, "--config", config, "--require=clean", "--history=2", code=0)
    for command in (["scan", clean, "--config", config], ["report", "reports"]):
        assert "pci is clean" in cli(*command, "--require=isolated", code=1).stderr
    cli("history", "reports", "--require=clean", code=0)
    cli("history", "reports", "--require=isolated", code=1)
    cli("scan", dump(*dumped()), "--config", config, "--require=isolated", code=0)
    none = write("none.yaml", "pools: []")
    assert "no pool" in cli("scan", clean, "--config", none, "--require=clean", code=1).stderr


def test_a_stored_isolated_without_claims_keeps_its_verdict_and_is_no_proof():
    stored = json.loads(formats.render("json", scan(*dumped(), config=CONFIG)))
    del stored["pools"][0]["claims"]
    path = write("old.json", stored)
    assert "ISOLATED" in cli("report", path, "--require=clean", code=0).stdout
    assert "without claims" in cli("report", path, "--require=isolated", code=1).stderr


def test_every_format_shows_the_claims_and_the_next_step():
    report = scan(*dumped(*CARL), config=CONFIG)
    holds = "Holds: occupants, workloads, confinement, enforcement. Unproven: access."
    (row, *_) = csv.DictReader(io.StringIO(formats.render("csv", report)))
    for text in (row["claims"], *(formats.render(name, report) for name in ("table", "markdown"))):
        assert holds in text
        assert "A route into it is held by User carl." in text
    assert 'class="claim unproven"' in formats.render("html", report)
    sample = 'pool_claim{cluster="local",pool="pci",claim="access",state="unproven"} 1'
    assert sample in formats.render("prometheus", report)

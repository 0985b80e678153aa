"""RBAC, the admission policies and the config, between two scans that both say isolated."""

import csv
import io
import random
from datetime import timedelta

import pytest

from auditor.history.formats import inventory
from tests.support import proven
from tests.support.history import (
    bound,
    episodes,
    event,
    gaps,
    history,
    log,
    minutes,
    record,
    verdicts,
    visit,
    wrote,
)
from tests.support.objects import BLANKET, node, pod, workload
from tests.support.proven import IN_PCI, dumped, from_server, policies
from tests.support.rbac import PCI, TAINT, binding, granted, holders, role
from tests.support.run import scan

ONCALL = {"group": "oncall", "routes": ["exec"], "reason": "On call"}
CONFIG = {"pools": [PCI | {"access": [ONCALL, {"user": "cd", "reason": "Deploys"}]}]}
EDIT = role("edit", "create pods", "create pods/exec", "patch statefulsets.apps")
GRANT = from_server(binding("temp", "edit", "mallory", namespace="pci"))
RBAC = "rbac.authorization.k8s.io"
PRIVILEGED = [{"name": "sh", "image": "busybox:1", "securityContext": {"privileged": True}}]
ADMIN = {"user": "admin", "groups": ["system:masters"]}


def lists(*times):
    return [
        event(at, "list", kind)
        for at in times
        for kind in (f"{RBAC}:clusterrolebindings", "namespaces")
    ]


def scans(*more, config=CONFIG, later=None, at=(0, 60), **options):
    for number, minute in enumerate(at):
        own = later if number and later else config
        record(minute, *dumped(EDIT, *more, config=own), config=own, **options)


def replayed(*events, **asked):
    return history(log(*lists(0, 60), *events), **asked)


def granting(start=10, end=20, grant=GRANT):
    return wrote(start, "create", grant, **ADMIN), wrote(end, "delete", grant, **ADMIN)


def of_access(period):
    found = (e for e in period.episodes if e.rule == "unapproved-access")
    return [(e.name, *minutes(e.start, e.end), e.actor, e.used) for e in found]


def test_a_quiet_hour_is_isolated_only_if_the_log_would_show_rbac():
    scans()
    assert verdicts(replayed()) == {"pci": "isolated"}
    period = history(log())
    assert (verdicts(period), period.gaps) == ({"pci": "clean"}, [])
    assert "does not show RBAC" in period.pools[0].claims["access"].reason


def test_a_grant_that_came_and_went_is_an_episode_with_its_author():
    scans()
    period = replayed(*granting())
    assert (of_access(period), verdicts(period)) == (
        [("mallory", 10, 20, "admin", False)],
        {"pci": "exposed"},
    )
    spans = [
        (*minutes(s.start, s.end), s.state) for s in period.pools[0].claims_over_time["access"]
    ]
    assert spans == [(0, 10, "holds"), (10, 20, "fails"), (20, 60, "holds")]
    elsewhere = from_server(binding("temp", "edit", "mallory", namespace="shop"))
    assert verdicts(replayed(*granting(grant=elsewhere))) == {"pci": "isolated"}


SHELL = pod("shell", None, [TAINT], namespace="pci", containers=PRIVILEGED, nodeSelector=IN_PCI)
LEDGER = workload("StatefulSet", "ledger", namespace="pci")
MALLORY = {"user": "mallory", "groups": ["system:authenticated"]}


@pytest.mark.parametrize(
    "deeds",
    [
        visit(11, 12, SHELL, to="p1", **MALLORY),
        [event(11, "create", "pods/exec", "ledger-x", namespace="pci", code=101, **MALLORY)],
        [wrote(11, "patch", LEDGER, **MALLORY)],
    ],
)
def test_using_the_route_is_a_breach_also_where_the_log_has_no_rbac(deeds):
    scans()
    period = replayed(*granting(), *deeds)
    assert (of_access(period), verdicts(period)) == (
        [("mallory", 10, 20, "admin", True)],
        {"pci": "breached"},
    )
    assert [(e[0], *e[3:]) for e in of_access(history(log(*deeds)))] == [
        ("mallory", "mallory", True)
    ]
    assert verdicts(replayed(*granting(), *deeds, start=15)) == {"pci": "exposed"}


@pytest.mark.parametrize(
    ("who", "verdict"),
    [
        ({"user": "ann", "groups": ["oncall"]}, "isolated"),
        (ADMIN, "isolated"),
        ({"user": "ann"}, "isolated"),  # a log without groups
        ({"user": "ann", "groups": ["devs"]}, "breached"),
        (MALLORY | {"impersonatedUser": {"username": "cd", "groups": []}}, "breached"),
        (ADMIN | {"impersonatedUser": {"username": "cd", "groups": []}}, "isolated"),
    ],
)
def test_whose_exec_is_a_breach(who, verdict):
    scans()
    shell = event(11, "get", "pods/exec", "ledger-x", namespace="pci", code=101, **who)
    assert verdicts(replayed(shell)) == {"pci": verdict}


def test_without_a_list_a_passing_holder_leaves_the_claim_unproven():
    scans(config=proven.CONFIG)
    assert verdicts(replayed()) == {"pci": "isolated"}
    period = replayed(*granting(), *visit(11, 12, SHELL, to="p1", **MALLORY))
    assert (verdicts(period), of_access(period)) == ({"pci": "clean"}, [])
    assert "User mallory held a route" in period.pools[0].claims["access"].reason


def test_a_label_that_was_lifted_for_a_while_is_an_escape():
    label = {"pod-security.kubernetes.io/enforce": "baseline"}
    guarded, lifted = (from_server(proven.namespace("team", labels=own)) for own in (label, {}))
    deployer = pod("cd", "g1", namespace="shop", serviceAccountName="cd")
    config = {"pools": [PCI | {"access": [{"serviceAccount": "shop/cd", "reason": "Deploys"}]}]}
    bindings = (
        binding("cd", "edit", "shop/cd", namespace="pci"),
        binding("d", "edit", "@devs", namespace="team"),
    )
    scans(guarded, deployer, *bindings, config=config)
    assert verdicts(replayed()) == {"pci": "isolated"}
    period = replayed(wrote(10, "patch", lifted, **ADMIN), wrote(20, "patch", guarded, **ADMIN))
    assert of_access(period) == [("devs", 10, 20, "admin", False)]


@pytest.mark.parametrize("seed", range(4))
def test_the_replay_names_whom_a_scan_at_each_moment_would(seed):
    rng, present, events, expected = random.Random(seed), {}, [], []
    scans()
    for at in range(1, 13):
        name = f"b{rng.randrange(5)}"
        if name in present:
            events.append(wrote(at, "delete", present.pop(name), **ADMIN))
        else:
            who, where = rng.choice(["ann", "bob", "ci/bot", "cd"]), rng.choice(["pci", "ci", "ci"])
            present[name] = from_server(binding(name, "edit", who, namespace=where))
            events.append(wrote(at, "create", present[name], **ADMIN))
        report = scan(*dumped(EDIT, *present.values(), config=CONFIG), config=CONFIG)
        expected.append(
            {who.rpartition("/")[2] for who in holders(report, standing=["unapproved"])}
        )
    found = of_access(replayed(*events))
    assert [{e[0] for e in found if e[1] <= at + 0.5 <= e[2]} for at in range(1, 13)] == expected
    assert any(expected)


@pytest.mark.parametrize(
    ("events", "verdict"),
    [
        ([event(10, "patch", f"{RBAC}:rolebindings", "watcher", code=504)], "isolated"),
        (
            [
                event(10, "create", f"{RBAC}:rolebindings", "a"),
                event(20, "delete", f"{RBAC}:rolebindings", "a"),
            ],
            "clean",
        ),
        ([wrote(10, "create", GRANT, code=504, **ADMIN)], "exposed"),
    ],
)
def test_a_write_to_rbac_whose_outcome_the_log_lacks(events, verdict):
    scans()
    assert verdicts(replayed(*events)) == {"pci": verdict}


def test_a_binding_that_only_the_next_scan_shows_leaves_access_unproven():
    scans(at=[0])
    scans(*granted("other", "get pods"), at=[60])
    assert "lacks a write" in replayed().pools[0].claims["access"].reason


def applying(at, config, verb="patch", kinds="", **who):
    objects = (obj for obj in policies(config) if obj["kind"].endswith(kinds))
    return [
        wrote(at + n / 6000, verb, from_server(o), **who or ADMIN) for n, o in enumerate(objects)
    ]


def test_bindings_that_were_deleted_and_put_back_break_the_bar_in_one_line_each():
    scans()
    events = (
        *applying(10, CONFIG, "delete", "Binding"),
        *applying(10.01, CONFIG, "create", "Binding"),
    )
    period = replayed(*events)
    assert [
        (name, start, actor) for name, start, _, actor in episodes(period, "admission-not-enforced")
    ] == [("taint-auditor", 10, "admin")]
    assert [(change.message, change.actor) for change in period.changes] == [
        ("The enforcement of pool pci went from deny to off", "admin"),
        ("The enforcement of pool pci went from off to deny", "admin"),
    ]
    (pool,) = period.pools
    assert (pool.verdict, pool.claims["enforcement"].state) == ("clean", "unproven")
    assert "off" in [state.enforcement for state in pool.enforcement]
    assert replayed(*applying(10, CONFIG)).changes == []


AGENT = {"rules": ["blanket-toleration", "unauthorized-pod"], "namespace": "shop", "reason": "Ours"}
WIDER = CONFIG | {
    "exemptions": [AGENT | {"name": "agent", "approvedBy": "Security", "ticket": "C-1"}]
}
AGENT_POD = pod("agent", None, [BLANKET], phase="Pending")


def test_an_exemption_holds_from_when_its_policies_were_applied():
    scans(later=WIDER)
    period = replayed(*applying(10, WIDER), *visit(11, 12, AGENT_POD, to="p1", **ADMIN))
    assert (verdicts(period), period.exit_code("medium")) == ({"pci": "isolated"}, 0)
    assert [(e.target, e.approved_by, e.ticket) for e in period.exemptions] == [
        ("shop/agent", "Security", "C-1")
    ]
    too_early = replayed(*applying(10, WIDER), *visit(8, 12, AGENT_POD, to="p1", **ADMIN))
    assert episodes(too_early) == [("agent", 8, 10, "admin")]


def test_a_scan_that_still_has_the_old_config_is_no_breach():
    running = pod("agent", "p1", [BLANKET])
    scans(at=[0])
    record(30, *dumped(EDIT, running, config=WIDER), config=CONFIG)
    scans(config=WIDER, at=[60])
    assert verdicts(history()) == {"pci": "breached"}
    events = *applying(10, WIDER), *visit(11, 40, AGENT_POD, to="p1", **ADMIN), *lists(30)
    assert verdicts(replayed(*events)) == {"pci": "isolated"}


def test_a_whole_log_bridges_a_scan_that_failed_or_never_ran():
    scans(at=[0])
    record(30, pod("web", "unknown"), config=CONFIG)
    scans(at=[60])
    assert gaps(history(), "incomplete")
    assert verdicts(replayed(max_gap=timedelta(minutes=5))) == {"pci": "isolated"}


def test_a_node_that_is_tainted_and_then_labelled_with_its_agent_on_it():
    agent = proven.running("DaemonSet", "cni", "g2", [BLANKET], namespace="kube-system")
    agent.append(proven.namespace("kube-system"))
    steps = node("g2"), node("g2", taints=[TAINT]), node("g2", IN_PCI, [TAINT])
    scans(steps[0], *agent, at=[0])
    scans(steps[2], *agent, at=[60])
    events = [wrote(10 + n, "patch", step, **ADMIN) for n, step in enumerate(steps[1:])]
    period = replayed(*events, with_inventory=True)
    assert (verdicts(period), period.gaps) == ({"pci": "isolated"}, [])
    assert [minutes(stay.start) for stay in period.inventory if stay.name == "cni-x"] == [(10,)]


@pytest.mark.parametrize(
    ("write", "is_gap"),
    [
        (wrote(10, "create", pod("a", phase=None), code=504), False),
        (wrote(10, "create", pod("a", "g1", phase=None), code=504), False),
        (wrote(10, "create", pod("a", "p1", phase=None), code=504), True),
        (wrote(10, "create", pod("a", None, [BLANKET], phase=None), code=504), True),
        (bound(10, "a", "g1", code=504), False),
        (bound(10, "a", "p1", code=504), True),
        (wrote(10, "update", node("g1", {"a": "b"}), code=504), False),
        (wrote(10, "update", node("g1", IN_PCI), code=504), True),
        (wrote(10, "create", node("g9"), code=504), False),
        (
            event(
                10,
                "patch",
                "nodes",
                "p1",
                code=504,
                requestObject={"spec": {"unschedulable": True}},
            ),
            False,
        ),
        (event(10, "patch", "nodes", "p1", code=504, requestObject={"spec": {"taints": []}}), True),
        (
            event(
                10,
                "patch",
                "nodes",
                "g1",
                code=504,
                requestObject={"metadata": {"labels": {"a": "b"}}},
            ),
            False,
        ),
        (
            event(
                10, "patch", "nodes", "g1", code=504, requestObject={"metadata": {"labels": IN_PCI}}
            ),
            True,
        ),
    ],
)
def test_a_timed_out_write_is_a_gap_only_if_it_could_have_touched_a_pool(write, is_gap):
    scans()
    assert bool(gaps(replayed(write), "timed out")) == is_gap


def test_the_inventory_has_every_pod_that_was_inside():
    scans()
    period = replayed(
        *visit(11, 12, SHELL, to="p1", user="cd"), *visit(20, 21, to="p1"), with_inventory=True
    )
    keys = ("pod", "standing", "creator", "images", "host_access")
    rows = list(csv.DictReader(io.StringIO(inventory.render(period))))
    assert [(*map(row.get, keys), row["start"][11:16], row["end"][11:16]) for row in rows] == [
        ("ledger-x", "authorized", "", "registry.example/app:1", "", "06:00", "07:00"),
        ("shell", "authorized", "cd", "busybox:1", "privileged", "06:11", "06:12"),
        ("visitor", "unauthorized", "joe", "registry.example/app:1", "", "06:20", "06:21"),
    ]
    assert [stay.name for stay in history(with_inventory=True).inventory] == ["ledger-x"]


def test_a_single_scans_breach_keeps_its_episode():
    scans(pod("intruder", "p1"), at=[0], listing=(0.03, 0.04))
    period = replayed()
    assert (verdicts(period), [e[0] for e in episodes(period)]) == (
        {"pci": "breached"},
        ["intruder"],
    )


def test_a_skewed_clock_is_named_as_the_cause():
    scans(live=True)
    shown = [event(at + 7, "list", "node.k8s.io:runtimeclasses") for at in (0, 60)]
    assert gaps(history(log(*shown, start=6, end=68)), "clock is 7 minutes behind")


def test_swapping_the_image_of_a_running_pod_is_a_use():
    scans()
    own = pod("own", "p1", [TAINT], namespace="pci", nodeSelector=IN_PCI)
    swapped = own | {"spec": own["spec"] | {"containers": [{"name": "app", "image": "evil:9"}]}}
    writes = wrote(5, "create", own, user="cd"), wrote(11, "patch", swapped, **MALLORY)
    period = replayed(*granting(), *writes, wrote(12, "delete", swapped, user="cd"))
    assert of_access(period) == [("mallory", 10, 20, "admin", True)]


def test_a_failed_scan_that_did_not_know_its_cluster_is_no_second_cluster():
    scans(at=[0])
    record(30, pod("lost", "no-such-node"), config=CONFIG, cluster="in-cluster")
    scans(at=[60])
    period = replayed()
    assert ([cluster.name for cluster in period.clusters], period.gaps) == (["prod"], [])

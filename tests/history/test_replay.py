"""A log between two scans. tests/cluster/test_audit_log.py holds the same to a real server."""

import json

import msgspec
import pytest

from tests.support.history import (
    CLEAN,
    LEDGER,
    SCHEDULER,
    SECRET,
    bound,
    episodes,
    event,
    gaps,
    history,
    log,
    minute,
    minutes,
    of_pods_and_nodes,
    record,
    verdicts,
    visit,
    wrote,
)
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    POOL,
    RESTRICTED,
    guarded,
    node,
    owned,
    pod,
    workload,
)
from tests.support.run import cli

UNHARMED, UNKNOWN, BREACHED = ({"restricted": each} for each in ("clean", "unknown", "breached"))
PINNED = pod("pinned", "r1")
AGENT = {
    "rules": ["unauthorized-pod", "unauthorized-toleration"],
    "namespace": "shop",
    "reason": "Agreed",
}
REPLICA_SETS = "system:serviceaccount:kube-system:replicaset-controller"


def test_a_quiet_hour_with_a_whole_log_is_clean(clean):
    ordinary = visit(5, 6, pod("job", phase="Pending"), "g1")
    authorized = visit(7, 8, pod("batch", None, [GUARD], AUTHORIZED))
    period = history(log(*ordinary, *authorized))
    assert (verdicts(period), period.pools[0].basis) == (UNHARMED, "auditLog")
    assert (of_pods_and_nodes(period), period.gaps, period.exit_code("medium")) == ([], [], 0)


def test_a_visit_has_its_times_and_the_creator_of_its_workload(clean):
    replica = pod(
        "cart-5d-x", None, [GUARD], {"pod-template-hash": "5d"}, owner=("ReplicaSet", "cart-5d")
    )
    deployment = wrote(
        9,
        "create",
        workload("Deployment", "cart"),
        user="admin",
        impersonatedUser={"username": "ann"},
    )
    period = history(log(deployment, *visit(10, 10.03, replica, user=REPLICA_SETS), *visit(20, 20)))
    assert episodes(period) == [("cart", 10, 10.03, "ann"), ("visitor", 20, 20, "joe")]
    first = next(episode for episode in period.episodes if episode.rule == "unauthorized-pod")
    assert (first.kind, first.impersonator) == ("Deployment", "admin")
    assert [(obj.name, obj.node, obj.by) for obj in first.objects] == [
        ("cart-5d-x", "r1", SCHEDULER)
    ]
    assert (verdicts(period), period.gaps) == (BREACHED, [])
    assert SECRET.encode() not in msgspec.json.encode(period)
    assert verdicts(history("audit.log", start=21, end=60)) == UNHARMED
    assert verdicts(history("audit.log", start=21, end=50)) == UNHARMED
    assert gaps(history(start=21, end=50), "no scan") == [(21, 50)]
    assert gaps(history("audit.log", start=60.2, end=60.5), "no scan") == [(60.2, 60.5)]


@pytest.mark.parametrize(
    "more",
    [
        {"query": "?dryRun=All"},
        {"code": 409},
        {"code": 422},
        {"code": 500},
        {"responseStatus": {"code": 500, "message": "failed calling webhook: context canceled"}},
    ],
)
def test_dry_runs_and_failed_requests_change_nothing(clean, more):
    writes = [
        wrote(5, "create", PINNED, **more),
        wrote(6, "update", node("r1"), **more),
        bound(7, "x", "r1", **more),
    ]
    period = history(log(*writes, wrote(8, "delete", LEDGER, **more)))
    assert (verdicts(period), of_pods_and_nodes(period), period.changes) == (UNHARMED, [], [])


@pytest.mark.parametrize("query", ["?fieldManager=dryRun=All", "?dryRun=All;x", "?x=%26dryRun=All"])
def test_what_only_looks_like_a_dry_run_counts(clean, query):
    period = history(log(wrote(5, "create", PINNED, query=query), wrote(6, "delete", PINNED)))
    assert episodes(period) == [("pinned", 5, 6, "joe")]


def test_a_request_with_a_borrowed_id_counts(clean):
    first, second = (
        wrote(5, "create", each, auditID="same") for each in (pod("decoy", "g1"), PINNED)
    )
    assert verdicts(history(log(first, second, wrote(6, "delete", PINNED)))) == BREACHED


@pytest.mark.parametrize(
    "ending",
    [
        event(9, "create", "pods/eviction", "pinned"),
        event(9, "delete", "pods", "pinned"),
        event(9, "deletecollection", "pods"),
        event(
            9,
            "deletecollection",
            "pods",
            responseObject={
                "kind": "PodList",
                "items": [wrote(0, "create", PINNED)["responseObject"]],
            },
        ),
    ],
)
def test_each_way_that_a_pod_ends(clean, ending):
    period = history(log(wrote(5, "create", PINNED), ending))
    assert (episodes(period), period.gaps) == ([("pinned", 5, 9, "joe")], [])


def test_a_pod_stays_for_its_grace_period(clean):
    grace = {"deletionTimestamp": "2027-01-15T06:08:00Z", "deletionGracePeriodSeconds": 120}
    leaving = PINNED | {"metadata": PINNED["metadata"] | grace}
    period = history(
        log(wrote(5, "create", PINNED), wrote(6, "delete", leaving), wrote(8, "delete", PINNED))
    )
    assert episodes(period) == [("pinned", 5, 8, "joe")]


def test_a_pod_that_was_pending_at_the_scan_is_known_when_it_is_bound():
    waiting = wrote(0, "create", pod("waiting", phase="Pending"))["responseObject"]
    record(0, *CLEAN, waiting)
    record(60, *CLEAN)
    period = history(
        log(bound(5, "waiting", "r1", user="joe"), event(6, "delete", "pods", "waiting"))
    )
    assert (episodes(period), period.gaps) == ([("waiting", 5, 6, None)], [])


@pytest.mark.parametrize("whole", [True, False])
def test_a_label_that_is_dropped_for_a_while(clean, whole):
    def labelled(at, value):
        if whole:
            return wrote(
                at, "update", pod("ledger", "r1", [GUARD], {"pod-type": value} if value else {})
            )
        patch = {"metadata": {"labels": {"pod-type": value}}}
        return event(at, "patch", "pods/status", "ledger", requestObject=patch)

    period = history(log(labelled(5, None), labelled(7, "authorized")))
    assert (episodes(period), period.gaps) == ([("ledger", 5, 7, None)], [])


def test_a_node_that_loses_its_taint_or_its_label(clean):
    kubelet = {"user": "system:node:r1"}
    period = history(
        log(
            wrote(5, "patch", node("r1", RESTRICTED)),
            wrote(6, "patch", guarded()),
            event(7, "patch", "nodes/status", "r1", requestObject={"status": {}}, **kubelet),
            event(
                8,
                "patch",
                "nodes/status",
                "r1",
                requestObject={"metadata": {"labels": {"node-type": None}}},
                **kubelet,
            ),
            *visit(9, 10, pod("outside", phase="Pending")),
            wrote(11, "patch", guarded(), user="ann"),
        )
    )
    assert [(change.message, change.actor) for change in period.changes] == [
        ("r1, in pool restricted, lost the taint allow-labeled-pods=only:NoSchedule", "joe"),
        ("r1, in pool restricted, gained the taint allow-labeled-pods=only:NoSchedule", "joe"),
        ("r1 left pool restricted", "system:node:r1"),
        ("r1 joined pool restricted", "ann"),
    ]
    assert episodes(period, "node-missing-taint") == [("r1", 5, 6, "joe")]
    assert (episodes(period), period.gaps) == ([("outside", 9, 10, "joe")], [])
    assert verdicts(history("audit.log", start=5, end=7)) == {"restricted": "exposed"}
    assert verdicts(history("audit.log", start=7)) == BREACHED  # it kept its taint


def test_a_node_that_joins_brings_the_pods_that_are_on_it(clean):
    early = pod("early", "n1")
    made = [wrote(5, "create", node("n1")), wrote(6, "create", early)]
    gone = [wrote(9, "delete", early), event(10, "delete", "nodes", "n1")]
    period = history(log(*made, wrote(7, "patch", guarded("n1")), *gone))
    assert (episodes(period), period.gaps) == ([("early", 7, 9, "joe")], [])
    period = history(log(wrote(7, "patch", guarded("g1")), wrote(8, "patch", node("g1"))))
    assert (gaps(period, "g1 joined pool restricted with pods"), verdicts(period)) == (
        [(7, 60)],
        UNKNOWN,
    )


def test_an_exemption_holds_as_it_was_at_that_moment():
    record(0, *CLEAN, config={"exemptions": [AGENT]})
    record(60, *CLEAN)
    record(120, *CLEAN, config={"exemptions": [AGENT]})
    late = pod("late", None, [GUARD])
    period = history(log(*visit(30, 31), *visit(90, 91, late), end=121))
    assert episodes(period, status="exempt") == [("visitor", 30, 31, "joe")]
    assert (episodes(period), period.gaps) == ([("late", 90, 91, "joe")], [])


def test_an_exemption_ends_at_midnight_for_a_pod_that_stays():
    config, midnight = {"exemptions": [AGENT | {"expires": "2027-01-15"}]}, 18 * 60
    record(midnight - 30, *CLEAN, PINNED, config=config)
    record(midnight + 30, *CLEAN, config=config)
    period = history(log(wrote(midnight + 5, "delete", PINNED), end=midnight + 31))
    assert (episodes(period), period.gaps) == ([("pinned", midnight, midnight + 5, None)], [])


def test_a_config_that_starts_to_select_by_a_label_finds_no_false_breach():
    plain = {key: value for key, value in POOL.items() if key != "podSelector"} | {
        "namespaces": ["shop"]
    }
    record(0, *CLEAN, config={"pools": [plain]})
    record(60, *CLEAN)
    record(
        120,
        *CLEAN,
        config={
            "pools": [
                plain,
                plain
                | {
                    "name": "rest",
                    "taints": ["a:NoSchedule"],
                    "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "g1"}},
                },
            ]
        },
    )
    period = history(log(end=121))
    assert (episodes(period), period.gaps) == ([], [])


def test_an_unlisted_image_in_an_ephemeral_container_ends_an_exemption():
    config = {"exemptions": [AGENT | {"images": ["registry.example/app:*"]}]}
    record(0, *CLEAN, PINNED, config=config)
    record(60, *CLEAN, config=config)
    debugged = pod("pinned", "r1", ephemeralContainers=[{"name": "d", "image": "busybox"}])
    period = history(
        log(wrote(5, "patch", debugged, "ephemeralcontainers"), wrote(6, "delete", debugged))
    )
    assert episodes(period) == [("pinned", 5, 6, None)]
    assert [change.message for change in period.changes] == [
        "An ephemeral container was added to pod shop/pinned, in pool restricted"
    ]


def test_an_owner_reference_that_a_person_wrote_earns_no_pass(clean):
    forged = pod("cni-x", None, [BLANKET], namespace="kube-system", owner=("DaemonSet", "cni"))
    assert gaps(history(log(*visit(5, 6, forged))), "joe made a pod that is exempt only") == [
        (4.99, 6)
    ]
    assert verdicts(history("audit.log", controllers=["joe"])) == UNHARMED
    real = visit(5, 6, forged, user="system:serviceaccount:kube-system:daemon-set-controller")
    assert verdicts(history(log(*real))) == UNHARMED


def test_a_replica_set_that_is_only_named_like_an_exempt_deployments():
    config = {"exemptions": [AGENT | {"kind": "Deployment", "name": "agent"}]}
    record(0, *CLEAN, config=config)
    record(60, *CLEAN, config=config)
    replica = pod(
        "agent-5d-x", None, [GUARD], {"pod-template-hash": "5d"}, owner=("ReplicaSet", "agent-5d")
    )
    own, pods = workload("ReplicaSet", "agent-5d"), visit(5, 6, replica, user=REPLICA_SETS)
    assert episodes(history(log(wrote(4, "create", own), *pods))) == [("agent-5d", 5, 6, "joe")]
    claimed = owned(own, "Deployment", "agent")
    forged = history(log(wrote(4, "create", claimed), *pods))
    assert gaps(forged, "joe made a pod that is exempt only") == [(4.99, 6)]
    deployments = "system:serviceaccount:kube-system:deployment-controller"
    assert verdicts(history(log(wrote(4, "create", claimed, user=deployments), *pods))) == UNHARMED


def test_a_service_account_that_names_an_exempt_rollout_as_its_pods_owner_earns_no_pass():
    config = {"exemptions": [AGENT | {"kind": "Rollout", "name": "agent"}]}
    record(0, *CLEAN, config=config)
    record(60, *CLEAN, config=config)
    forged, user = pod("agent-x", None, [GUARD]), "system:serviceaccount:shop:builder"
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "agent"}
    forged["metadata"]["ownerReferences"] = [owner | {"controller": True, "uid": "u"}]
    period = history(log(*visit(5, 6, forged, user=user)))
    assert verdicts(period) == {"restricted": "unknown"}
    assert gaps(period, f"{user} made a pod that is exempt only") == [(4.99, 6)]
    assert verdicts(history("audit.log", controllers=[user])) == UNHARMED


def test_a_pod_that_could_have_entered_exposes_the_pool(clean):
    kept_out = pod("a", None, [BLANKET], nodeSelector={"kubernetes.io/hostname": "g1"})
    assert verdicts(history(log(*visit(5, 6, kept_out, "g1")))) == UNHARMED
    for toleration in (BLANKET, GUARD):
        period = history(log(*visit(5, 6, pod("a", None, [toleration]), "g1")))
        assert verdicts(period) == {"restricted": "exposed"}


def test_the_log_narrows_an_episode_that_a_scan_saw():
    record(0, *CLEAN)
    record(60, *CLEAN, PINNED)
    record(120, *CLEAN)
    period = history(log(wrote(50, "create", PINNED), wrote(70, "delete", PINNED), end=121))
    assert (episodes(period), period.gaps) == ([("pinned", 50, 70, "joe")], [])
    assert (
        verdicts(history("audit.log", end=40))
        == verdicts(history("audit.log", start=80))
        == UNHARMED
    )
    period = history(log(end=121))
    assert episodes(period) == [("pinned", 0, 120, None)]
    assert gaps(period, "disagrees with the next scan about pod shop/pinned") == [(0, 120)]


@pytest.mark.parametrize(
    ("later", "named"),
    [
        ([*CLEAN, pod("new", "r1", [GUARD], AUTHORIZED)], "pod shop/new"),
        ([each for each in CLEAN if each is not LEDGER], "pod shop/ledger"),
        ([*CLEAN, guarded("r2")], "node r2"),
        ([*CLEAN, pod("more", "g1")], "the new pods on g1"),
    ],
)
def test_a_log_that_disagrees_with_the_next_scan(later, named):
    record(0, *CLEAN)
    record(60, *later)
    period = history(log())
    assert (gaps(period, named), verdicts(period)) == ([(0, 60)], UNKNOWN)


@pytest.mark.parametrize("scan_saw_it", [True, False])
def test_what_happens_during_a_scan_is_no_disagreement(scan_saw_it):
    new = pod("new", "r1", [GUARD], AUTHORIZED)
    record(0, *CLEAN)
    record(60, guarded(), node("g1"), *([new] if scan_saw_it else [LEDGER]))
    assert history(log(wrote(60.02, "create", new), wrote(60.03, "delete", LEDGER))).gaps == []


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (event(5, "create", "pods"), "lacks the body of a write to pods"),
        (event(5, "create", "pods", requestObject=PINNED), "RequestResponse"),
        (event(5, "create", "pods", responseObject={"kind": "Table", "metadata": {}}), "body"),
        (event(5, "create", "pods/binding", "web"), "write to bindings"),
        (event(5, "patch", "pods", "ledger"), "body"),
        (
            event(
                5,
                "patch",
                "pods/status",
                "ledger",
                requestObject=[{"op": "remove", "path": "/metadata/labels"}],
            ),
            "body",
        ),
        (
            event(
                5, "patch", "pods/status", "ledger", requestObject={"metadata": {"labels": None}}
            ),
            "body",
        ),
        (event(5, "patch", "nodes", "g1"), "write to nodes"),
        (event(5, "patch", "nodes/status", "r1"), "write to nodes"),
        (wrote(5, "create", PINNED, code=504), "timed out"),
        (wrote(5, "create", PINNED, responseStatus={"code": 500, "message": "etcd is"}), "late"),
        (wrote(5, "create", PINNED, stage="RequestReceived"), "not its outcome"),
        (bound(5, "ghost", "r1"), "pod shop/ghost was put on r1"),
        (wrote(5, "delete", pod("ghost", "r1", [GUARD], AUTHORIZED)), "lacks its creation"),
        (wrote(5, "create", pod("a", "elsewhere")), "a node that no scan and no entry shows"),
    ],
)
def test_an_entry_that_cannot_be_judged_is_a_gap_until_the_next_scan(clean, entry, cause):
    period = history(log(entry))
    assert (gaps(period, cause), verdicts(period)) == ([(5, 60)], UNKNOWN)
    assert gaps(history("audit.log", start=30)) == [(30, 60)]


def test_what_cannot_bear_on_a_pool_needs_no_body(clean):
    entries = [
        event(5, "patch", "pods", "web"),
        event(6, "create", "configmaps", "a"),
        event(7, "create", "metrics.example:pods", "a"),
        event(
            8,
            "patch",
            "pods/status",
            "ledger",
            requestObject={"metadata": {"uid": "x"}, "status": {}},
        ),
        bound(9, "ghost", "g1"),
    ]
    assert verdicts(history(log(*entries))) == UNHARMED


def test_a_binding_that_another_servers_clock_puts_first(clean):
    create, binding, delete = visit(5, 6)
    period = history(log(wrote(5.02, "create", create["responseObject"]), binding, delete))
    assert (episodes(period), period.gaps) == ([("visitor", 5.02, 6, "joe")], [])


def test_break_glass_and_exec_are_listed_with_their_users(clean):
    failure = {
        "policy": "taint-auditor.a-break-glass",
        "message": "unauthorized-pod: pool restricted is only for",
    }
    warned = {"validation.policy.admission.k8s.io/validation_failure": json.dumps([failure] * 2)}
    shell = event(9, "get", "pods/exec", "ledger", code=101, query=f"?command={SECRET}&dryRun=All")
    period = history(
        log(
            wrote(6, "create", PINNED, annotations=warned),
            wrote(7, "delete", PINNED),
            shell,
            shell | {"stage": "ResponseStarted"},
            event(10, "create", "pods/exec", "ledger", code=403),
            event(11, "create", "pods/exec", "web", code=101),
        )
    )
    assert [(*minutes(change.time), change.message, change.actor) for change in period.changes] == [
        (6, "Break-glass let Pod shop/pinned past unauthorized-pod, in pool restricted", "joe"),
        (9, "A command was run in pod shop/ledger, in pool restricted", "joe"),
    ]


def test_a_log_cannot_be_replayed_before_the_first_scan(clean):
    assert gaps(history(log(), start=-0.5), "no scan before") == [(-0.5, 0)]


def test_a_requests_two_entries_find_each_other_across_files(clean):
    done = wrote(5, "patch", LEDGER)
    arrival = done | {"stage": "RequestReceived"}
    assert verdicts(history(log(arrival, name="a.log"), log(done, name="b.log"))) == UNHARMED
    same_id = wrote(9, "patch", LEDGER, auditID=done["auditID"])
    assert verdicts(history(log(arrival, same_id))) == UNKNOWN


def test_an_entry_without_its_object_is_a_gap(clean):
    assert gaps(history(log(wrote(5, "create", PINNED, objectRef=None))), "objectRef")


def test_the_last_year_is_no_crash(clean):
    late = wrote(5, "create", PINNED) | {"stageTimestamp": "9999-12-31T23:59:59.999999Z"}
    cli("history", "out", "--to=9999-12-31", f"--audit-log={log(late)}", code=3)


def test_a_period_that_has_not_ended_is_not_passed(clean, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", str(int(minute(61).timestamp())))
    assert gaps(history(end=65), "not ended") == [(61, 65)]


def test_a_visit_between_two_scans_of_the_same_second_is_found():
    second = 1 / 60
    record(0, *CLEAN, listing=(0, 0.1 * second))
    record(0, *CLEAN, listing=(0.9 * second, second))
    there = [wrote(0.4 * second, "create", PINNED), wrote(0.6 * second, "delete", PINNED)]
    assert verdicts(history(log(*there))) == BREACHED

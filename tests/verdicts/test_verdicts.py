"""A pool's verdict, and what it rests on."""

import random
from collections import Counter
from datetime import timedelta

import pytest

from auditor.report.load import parse_report
from tests.support import controllers, randomized
from tests.support.objects import (
    BLANKET,
    affinity,
    node,
    owned,
    pod,
    stored,
    term,
    tied_to,
    workload,
)
from tests.support.run import NOW, cli, codes, dump, found, only, scan, scan_paths, write

LABEL = "node-restriction.kubernetes.io/tier"
VAULT_TAINT, BATCH_TAINT = (
    {"key": "reserved", "value": name, "effect": "NoSchedule"} for name in ("vault", "batch")
)
VAULT, BATCH = (
    {
        "name": taint["value"],
        "nodeSelector": {"matchLabels": {LABEL: taint["value"]}},
        "taints": [taint],
        "namespaces": [namespace],
    }
    for taint, namespace in ((VAULT_TAINT, "keys"), (BATCH_TAINT, "jobs"))
)
IN_VAULT, IN_BATCH = {LABEL: "vault"}, {LABEL: "batch"}
NOT_VAULT = affinity(term(LABEL, "NotIn", "vault"))
NODES = [node("v1", IN_VAULT, [VAULT_TAINT]), node("b1", IN_BATCH, [BATCH_TAINT]), node("open1")]
PODS = [
    pod("signer", "v1", [VAULT_TAINT], namespace="keys", nodeSelector=IN_VAULT),
    pod("site", "open1"),
]
VERDICT_RULES = [
    "unauthorized-pod",
    "node-missing-taint",
    "template-missing-taint",
    "unauthorized-toleration",
    "pod-not-confined",
    "blanket-toleration",
]


def config_with(*exemptions, vault=None, off=(), **more):
    return {
        "pools": [VAULT | (vault or {}), BATCH],
        "exemptions": [
            {"namespace": "shop", "reason": "Agreed", **exemption} for exemption in exemptions
        ],
        "rules": {rule: {"enabled": False} for rule in off},
        **more,
    }


def judged(*objects, config=None, **options):
    """A scan of a cluster in which both pools are clean, with these objects added."""
    return scan(*NODES, *PODS, *objects, config=config or config_with(), **options)


def verdicts(report):
    """Vault's and batch's, after checking that each is accounted for."""
    open_ids = {finding.id for finding in report.open}
    for pool in report.pools:
        assert set(pool.findings) <= open_ids
        assert bool(pool.findings) == (pool.verdict in ("breached", "exposed"))
        assert pool.reasons or pool.verdict == "clean"
    by_name = {pool.name: pool.verdict for pool in report.pools}
    return by_name["vault"], by_name["batch"]


def vault_of(report):
    return next(pool for pool in report.pools if pool.name == "vault")


def causes(report):
    return {f"{f.rule} {f.name}" for f in report.findings if f.id in vault_of(report).findings}


def blocked(report):
    return {finding.name for finding in report.findings if finding.blocked_by_enforcement}


def node_group(labels, taints=()):
    template = {"metadata": {"labels": labels}, "spec": {"taints": list(taints)}}
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": "group"},
        "spec": {"template": template},
    }


def turned_away(made):
    return made | {"status": {"phase": "Failed", "reason": "NodeAffinity"}}


# Clean


def test_a_pool_with_only_its_own_pods_is_clean():
    report = judged(node_group(IN_VAULT, [VAULT_TAINT]))
    assert (verdicts(report), report.exit_code("low")) == (("clean", "clean"), 0)
    assert vault_of(report).enforcement == "unknown"


@pytest.mark.parametrize(
    ("rule", "made"),
    [
        ("node-missing-label", node("stray", None, [VAULT_TAINT])),
        ("control-plane-untainted", node("cp", {"node-role.kubernetes.io/control-plane": ""})),
        (
            "missing-toleration",
            pod("x", None, [VAULT_TAINT | {"value": "valut"}], namespace="keys"),
        ),
    ],
)
def test_findings_of_other_rules_leave_it_clean(rule, made):
    report = judged(made)
    assert found(report, rule)
    assert verdicts(report) == ("clean", "clean")


@pytest.mark.parametrize(
    "made",
    [
        turned_away(pod("x", "v1")),
        pod("x", "open1", [VAULT_TAINT, BLANKET], phase="Succeeded"),
        pod("x", "open1", [BLANKET | {"effect": "PreferNoSchedule"}]),
        pod("proxy-v1", "v1", [BLANKET], namespace="kube-system", owner=("DaemonSet", "proxy")),
        pod("etcd-v1", "v1", namespace="kube-system", mirror=True),
    ],
    ids=["never ran", "finished elsewhere", "only a preference", "system agent", "system static"],
)
def test_pods_that_are_no_threat_leave_it_clean(made):
    assert verdicts(judged(made)) == ("clean", "clean")


# Breached


@pytest.mark.parametrize("phase", ["Running", "Pending", "Succeeded", "Failed"])
def test_a_pod_that_runs_or_ran_inside_is_a_breach(phase):
    made = pod("guest", "v1", phase=phase)
    made["status"]["containerStatuses"] = [{"name": "app"}]
    report = judged(made)
    assert verdicts(report) == ("breached", "clean")
    assert causes(report) == {"unauthorized-pod guest"}


def test_a_breach_does_not_depend_on_severity():
    config = config_with(rules={"unauthorized-pod": {"severity": "low"}})
    report = judged(pod("guest", "v1", [], mirror=True), config=config)
    assert (verdicts(report), report.exit_code("medium")) == (("breached", "clean"), 0)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, "clean"),
        ({"pools": ["vault"]}, "clean"),
        ({"pools": ["batch"]}, "breached"),
        ({"expires": "2021-03-04"}, "breached"),
        ({"rules": ["unauthorized-toleration"]}, "breached"),
        ({"rules": ["blanket-toleration"]}, "breached"),
    ],
)
def test_only_an_open_finding_is_a_breach(change, verdict):
    config = config_with({"rules": ["unauthorized-pod"], "name": "guest"} | change)
    assert verdicts(judged(pod("guest", "v1"), config=config)) == (verdict, "clean")


def test_a_node_in_two_pools_breaches_each_that_the_pod_is_not_for():
    config = config_with()
    config["pools"][1] = BATCH | {"nodeSelector": {"matchLabels": {"batch": "yes"}}}
    shared = node("both", IN_VAULT | {"batch": "yes"}, [VAULT_TAINT, BATCH_TAINT | {"key": "b"}])
    config["pools"][1]["taints"] = [BATCH_TAINT | {"key": "b"}]
    report = judged(shared, pod("guest", "both", namespace="keys"), config=config)
    assert verdicts(report) == ("clean", "breached")


def test_a_workload_is_a_breach_once_one_of_its_pods_is_inside():
    pinned = workload("StatefulSet", "db", on="v1")
    assert verdicts(judged(pinned))[0] == "exposed"
    assert verdicts(judged(pinned, pod("db-0", "v1", owner=("StatefulSet", "db"))))[0] == "breached"


# Exposed


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (workload("Job", "x", on="v1"), "unauthorized-pod x"),
        (pod("x", "v1", phase=None), "unauthorized-pod x"),
        (node("v2", IN_VAULT), "node-missing-taint v2"),
        (node_group(IN_VAULT), "template-missing-taint group"),
        (pod("x", "open1", [VAULT_TAINT]), "unauthorized-toleration x"),
        (workload("CronJob", "x", [VAULT_TAINT]), "unauthorized-toleration x"),
        (pod("x", "open1", [VAULT_TAINT], namespace="keys"), "pod-not-confined x"),
        (pod("x", None, [BLANKET], nodeSelector=IN_VAULT), "blanket-toleration x"),
    ],
)
def test_each_open_way_in_or_out_exposes_its_pool(made, cause):
    report = judged(made, config=config_with(vault={"confine": True}))
    assert (verdicts(report), causes(report)) == (("exposed", "clean"), {cause})


@pytest.mark.parametrize(
    ("made", "exemption"),
    [
        (workload("Job", "x", on="v1"), {"rules": ["unauthorized-pod"]}),
        (pod("x", "open1", [VAULT_TAINT]), {"rules": ["unauthorized-toleration"]}),
        (
            pod("x", "open1", [VAULT_TAINT], namespace="keys"),
            {"rules": ["pod-not-confined"], "namespace": "keys"},
        ),
    ],
)
def test_an_exempt_finding_exposes_nothing(made, exemption):
    report = judged(made, config=config_with(exemption, vault={"confine": True}))
    assert found(report, *exemption["rules"], status="exempt")
    assert verdicts(report) == ("clean", "clean")


BOTH, NEITHER = ("exposed", "exposed"), ("clean", "clean")
ONLY_VAULT, ONLY_BATCH = ("exposed", "clean"), ("clean", "exposed")


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (pod("x", "open1", [BLANKET]), BOTH),
        (pod("x", "open1", [BLANKET | {"effect": "NoSchedule"}]), BOTH),
        (workload("Deployment", "x", [BLANKET], replicas=0), BOTH),
        (workload("DaemonSet", "x", [BLANKET]), BOTH),
        (pod("x", "open1", [BLANKET | {"effect": "NoExecute"}]), NEITHER),
        (pod("x", "open1", [BLANKET], mirror=True), NEITHER),
        (pod("x", "open1", [BLANKET], nodeSelector={LABEL: "general"}), NEITHER),
        (pod("x", "open1", [BLANKET], affinity=NOT_VAULT), ONLY_BATCH),
        (pod("x", "open1", [BLANKET], namespace="keys"), ONLY_BATCH),
    ],
)
def test_an_open_blanket_toleration_exposes_the_pools_that_it_could_enter(made, expected):
    report = judged(made)
    assert only(report, "blanket-toleration").status == "open"
    assert verdicts(report) == expected
    assert not found(report, "unauthorized-toleration")


@pytest.mark.parametrize("rule", ["unauthorized-pod", "unauthorized-toleration"])
def test_an_open_blanket_toleration_does_not_expose_a_pool_that_lets_it_in(rule):
    config = config_with({"rules": [rule], "pools": ["vault"]})
    report = judged(pod("x", "open1", [BLANKET]), config=config)
    assert (verdicts(report), blocked(report)) == (ONLY_BATCH, {"x"})


@pytest.mark.parametrize(
    ("spec", "verdict"),
    [
        ({}, "exposed"),
        ({"nodeSelector": IN_VAULT}, "exposed"),
        ({"nodeSelector": {"disk": "ssd"}}, "exposed"),
        ({"affinity": NOT_VAULT}, "clean"),
        ({"namespace": "keys"}, "clean"),
    ],
)
def test_a_pool_scaled_to_zero_is_exposed_by_what_could_land_on_its_next_node(spec, verdict):
    config = config_with(vault={"allowEmpty": True})
    template = node_group(IN_VAULT, [VAULT_TAINT])
    report = scan(*NODES[1:], template, pod("x", "open1", [BLANKET], **spec), config=config)
    assert verdicts(report)[0] == verdict


# Unknown


@pytest.mark.parametrize(("allow_partial", "code"), [(False, 3), (True, 0)])
def test_partial_input_is_unknown_even_when_accepted(allow_partial, code):
    report = judged(pod("lost", "unlisted"), allow_partial=allow_partial)
    assert (verdicts(report), report.exit_code("medium")) == (("unknown", "unknown"), code)


@pytest.mark.parametrize(
    "others",
    [[], [workload("Deployment", "site")], [pod("site", "open1", phase=None)]],
    ids=["nodes alone", "a template", "a pod's manifest"],
)
def test_without_stored_pods_nobody_knows_who_is_inside(others):
    report = scan(*NODES, *others, config=config_with())
    assert (verdicts(report), report.exit_code("medium")) == (("unknown", "unknown"), 0)


def test_a_pool_without_nodes_is_unknown_unless_it_may_be_empty_and_has_a_template():
    rest, may_be_empty = [*NODES[1:], PODS[1]], config_with(vault={"allowEmpty": True})
    assert verdicts(scan(*rest, config=config_with())) == ("unknown", "clean")
    assert verdicts(scan(*rest, config=may_be_empty)) == ("unknown", "clean")
    for labels, verdict in ((IN_VAULT, "clean"), ({LABEL: "other"}, "unknown")):
        template = node_group(labels, [VAULT_TAINT])
        assert verdicts(scan(*rest, template, config=may_be_empty))[0] == verdict
    waiting = stored(pod("waiting", phase="Pending"))
    assert verdicts(scan(waiting, config=may_be_empty)) == ("unknown", "unknown")


@pytest.mark.parametrize("rule", VERDICT_RULES)
def test_a_rule_that_is_switched_off_is_named(rule):
    report = judged(config=config_with(vault={"confine": True}, off=[rule]))
    assert verdicts(report)[0] == "unknown"
    assert any(rule in reason for reason in vault_of(report).reasons)


def test_other_rules_may_be_switched_off():
    config = config_with(off=["spoofable-pool", "untolerated-taint", "stale-exemption"])
    assert verdicts(judged(config=config)) == NEITHER


def test_a_node_group_that_was_not_judged_is_unknown():
    unknown_taints = node_group(IN_VAULT)
    unknown_taints["spec"]["template"]["spec"]["taints"] = "${TAINTS}"
    report = judged(unknown_taints)
    assert (report.complete, codes(report)) == (True, ["template-unknown"])
    assert verdicts(report)[0] == "unknown"
    assert verdicts(judged(node_group({LABEL: "${TIER}"}))) == ("unknown", "unknown")


def test_a_file_that_was_not_read_is_never_clean():
    write("input/cluster.json", {"kind": "List", "apiVersion": "v1", "items": [*NODES, *PODS]})
    assert verdicts(scan_paths("input", config=config_with())) == NEITHER
    write("input/chart.yaml", "kind: Deployment\nspec:\n  {{- toYaml .Values.tolerations }}\n")
    assert verdicts(scan_paths("input", config=config_with())) == ("unknown", "unknown")


def run(*arguments, days_later=0, code):
    epoch = str(int((NOW + timedelta(days_later)).timestamp()))
    done = cli(*arguments, "--format", "json", env={"SOURCE_DATE_EPOCH": epoch}, code=code)
    return parse_report(done.stdout.encode(), "stdout")


def scan_command(*objects):
    return ["scan", dump(*NODES, *PODS, *objects), "--config", write("c.json", config_with())]


def test_an_old_report_no_longer_shows_isolation():
    run(*scan_command(pod("guest", "b1")), "--output-dir", "out", code=1)
    for hours, code, verdict in (("100", 1, "clean"), ("24", 3, "unknown")):
        report = run("report", "out/report.json", "--max-age", hours, days_later=3, code=code)
        assert verdicts(report) == (verdict, "breached")


def test_in_a_fleet_only_the_old_cluster_loses_its_verdict():
    for name, days in (("old", 0), ("new", 9)):
        flags = ["--cluster-name", name, "--output-dir", f"fleet/{name}"]
        run(*scan_command(), *flags, days_later=days, code=0)
    report = run("report", "fleet", "--max-age", "24", days_later=9, code=3)
    assert {(pool.cluster, pool.verdict) for pool in report.pools} == {
        ("old", "unknown"),
        ("new", "clean"),
    }


def test_a_report_that_was_not_delivered_does_not_show_isolation():
    write("a-file", "")
    report = run(*scan_command(pod("guest", "b1")), "--metrics-file", "a-file/metrics", code=3)
    assert (codes(report), verdicts(report)) == (["delivery-failed"], ("unknown", "breached"))


# The first that applies


def test_breached_comes_before_exposed_and_that_before_unknown():
    partial, copy, guest = (
        pod("lost", "unlisted"),
        pod("copy", None, [VAULT_TAINT]),
        pod("in", "v1"),
    )
    assert verdicts(judged(partial, copy)) == ("exposed", "unknown")
    report = judged(partial, copy, guest)
    assert verdicts(report) == ("breached", "unknown")
    assert "unauthorized-pod in" in causes(report)


def test_manifests_alone_can_expose_a_pool():
    report = scan(workload("Deployment", "x", [VAULT_TAINT]), config=config_with())
    assert verdicts(report) == ("exposed", "unknown")


def test_each_cause_is_given():
    report = judged(node("v2", IN_VAULT), pod("a", None, [VAULT_TAINT]), pod("b", None, [BLANKET]))
    assert causes(report) == {
        "node-missing-taint v2",
        "unauthorized-toleration a",
        "blanket-toleration b",
    }
    assert len(set(vault_of(report).reasons)) == 3


# Let into

INTO_BATCH = {"rules": ["blanket-toleration", "unauthorized-pod"], "pools": ["batch"]}


def shut_out(report):
    return {f.pool for f in report.open if f.rule == "unauthorized-toleration"}


@pytest.mark.parametrize("kind", ["DaemonSet", "Deployment", "CronJob"])
def test_an_exempt_blanket_toleration_opens_only_the_pools_that_let_it_in(kind):
    report = judged(workload(kind, "logs", [BLANKET]), config=config_with(INTO_BATCH))
    assert found(report) == {"unauthorized-toleration high shop/logs"}
    assert (verdicts(report), shut_out(report)) == (ONLY_VAULT, {"vault"})
    assert {(f.rule, f.status, f.blocked_by_enforcement) for f in report.findings} == {
        ("blanket-toleration", "exempt", True),
        ("unauthorized-toleration", "open", True),
    }
    assert report.complete


@pytest.mark.parametrize(
    ("exemptions", "off", "pools"),
    [
        ([{"rules": ["blanket-toleration"]}], [], {"vault", "batch"}),
        ([{"rules": ["blanket-toleration"], "pools": ["vault"]}], [], {"vault", "batch"}),
        ([], ["blanket-toleration"], {"vault", "batch"}),
        ([{"rules": ["unauthorized-pod"], "pools": ["vault"]}], ["blanket-toleration"], {"batch"}),
        ([{"rules": ["blanket-toleration", "unauthorized-toleration"]}], [], set()),
        ([{"rules": ["blanket-toleration", "unauthorized-pod"]}], [], set()),
        ([{"rules": ["blanket-toleration", "pod-not-confined"]}], [], {"vault", "batch"}),
        ([INTO_BATCH, {"rules": ["unauthorized-pod"], "expires": "2021-03-04"}], [], {"vault"}),
        ([INTO_BATCH, {"rules": ["unauthorized-pod"], "serviceAccount": "other"}], [], {"vault"}),
    ],
)
def test_what_lets_a_workload_in(exemptions, off, pools):
    report = judged(workload("DaemonSet", "x", [BLANKET]), config=config_with(*exemptions, off=off))
    assert (shut_out(report), bool(blocked(report)), report.complete) == (pools, bool(pools), True)


def test_being_authorized_lets_a_workload_in():
    config = config_with({"rules": ["blanket-toleration"], "namespace": "keys"})
    report = judged(workload("DaemonSet", "x", [BLANKET], namespace="keys"), config=config)
    assert (shut_out(report), verdicts(report)) == ({"batch"}, ONLY_BATCH)


PREFERS_ELSEWHERE = {
    "nodeAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 100, "preference": term(LABEL, "NotIn", "vault")}
        ]
    }
}


@pytest.mark.parametrize(
    ("spec", "kept_out"),
    [
        ({"affinity": NOT_VAULT}, True),
        ({"affinity": affinity(term(LABEL, "In", "batch", "general"))}, True),
        ({"affinity": affinity(term(LABEL, "DoesNotExist"), term(LABEL, "In", "batch"))}, True),
        ({"nodeSelector": IN_BATCH}, True),
        ({"nodeSelector": IN_BATCH, "affinity": affinity(term("disk", "Exists"))}, True),
        ({"affinity": affinity(term(LABEL, "NotIn", "vault"), term("disk", "Exists"))}, False),
        ({"affinity": affinity(term(LABEL, "In", "batch", "vault"))}, False),
        ({"affinity": affinity(term(LABEL, "NotIn", "valut"))}, False),
        ({"affinity": affinity(term(LABEL, "Exists"))}, False),
        ({"affinity": PREFERS_ELSEWHERE}, False),
        ({"affinity": tied_to("open1")}, False),
        # No node of the pool has this label today, but the next one may.
        ({"nodeSelector": {"disk": "ssd"}}, False),
    ],
)
def test_only_a_contradiction_of_the_pools_selector_keeps_it_out(spec, kept_out):
    report = judged(workload("Deployment", "x", [BLANKET], **spec), config=config_with(INTO_BATCH))
    assert verdicts(report) == (NEITHER if kept_out else ONLY_VAULT)
    assert (blocked(report), report.exit_code("medium")) == ((set(), 0) if kept_out else ({"x"}, 1))


def test_an_exempt_toleration_of_another_effect_opens_nothing():
    made = workload("DaemonSet", "x", [BLANKET | {"effect": "NoExecute"}])
    report = judged(made, config=config_with({"rules": ["blanket-toleration"]}))
    assert (verdicts(report), blocked(report)) == (NEITHER, set())


def test_an_affinity_does_not_excuse_a_copied_toleration():
    made = workload("DaemonSet", "x", [BLANKET, VAULT_TAINT], affinity=NOT_VAULT)
    report = judged(made, config=config_with(INTO_BATCH))
    assert (shut_out(report), blocked(report)) == ({"vault"}, {"x"})


@pytest.mark.parametrize(
    ("made", "pools"),
    [
        (pod("x-open1", "open1", [BLANKET], mirror=True), set()),
        (pod("x", "open1", [BLANKET], owner=("DaemonSet", "x"), affinity=tied_to("open1")), set()),
        (pod("x", "b1", [BLANKET], owner=("DaemonSet", "x"), affinity=tied_to("b1")), set()),
        (pod("x", None, [BLANKET], owner=("DaemonSet", "x"), affinity=tied_to("v1")), {"vault"}),
        (pod("x", "open1", [BLANKET], owner=("Job", "x"), affinity=tied_to("open1")), {"vault"}),
        (pod("x", None, [BLANKET], owner=("DaemonSet", "x")), {"vault"}),
    ],
    ids=["static", "tied outside", "tied in batch", "tied in vault", "not a daemon", "not tied"],
)
def test_a_pod_that_belongs_to_its_node_is_judged_by_that_node(made, pools):
    report = judged(made, config=config_with(INTO_BATCH))
    assert (shut_out(report), report.complete) == (pools, True)


# Exempt, and still refused


@pytest.mark.parametrize("trusted", [False, True])
def test_a_custom_owners_exemption_needs_its_operator_to_be_listed(trusted):
    config = config_with(
        {"rules": randomized.POD_RULES, "kind": "Cache", "name": "hot"},
        admission={"controllers": [controllers.OPERATOR] * trusted},
    )
    report = judged(pod("hot-0", "v1", [VAULT_TAINT], owner=("Cache", "hot")), config=config)
    assert (len(found(report, status="exempt")), verdicts(report)) == (2, NEITHER)
    assert {f.blocked_by_enforcement for f in report.findings} == {not trusted}


@pytest.mark.parametrize("trusted", [False, True])
def test_the_pods_of_a_custom_owners_job_do_not_inherit_its_exemption(trusted):
    job = stored(owned(workload("Job", "weekly-1", [VAULT_TAINT]), "Snapshot", "weekly"))
    admission = {"controllers": [controllers.OPERATOR] * trusted}
    for_owner = {"rules": randomized.POD_RULES, "kind": "Snapshot", "name": "weekly"}
    for_job = for_owner | {"kind": "Job", "name": "weekly-*"}
    for exemption, refused in ((for_owner, True), (for_job, False)):
        report = judged(job, config=config_with(exemption, admission=admission))
        finding = only(report, "unauthorized-toleration")
        assert (finding.status, finding.blocked_by_enforcement) == ("exempt", refused)


@pytest.mark.parametrize("trusted", [False, True])
def test_a_rollouts_pods_show_that_its_replica_sets_come_from_an_operator(trusted):
    config = config_with(
        {"rules": randomized.POD_RULES, "kind": "Rollout", "name": "api"},
        admission={"controllers": [controllers.OPERATOR] * trusted},
    )
    labels, owner = {"rollouts-pod-template-hash": "6f7d"}, ("ReplicaSet", "api-6f7d")
    report = judged(pod("api-6f7d-q", "open1", [VAULT_TAINT], labels, owner=owner), config=config)
    finding = only(report, "unauthorized-toleration")
    assert (finding.status, finding.blocked_by_enforcement) == ("exempt", not trusted)


@pytest.mark.parametrize(
    ("kind", "owner"),
    [("Job", None), ("Job", "CronJob"), ("Job", "Snapshot"), ("ReplicaSet", "Rollout")],
)
def test_a_pod_older_than_the_taint_does_not_block_a_template_without_node_name(kind, owner):
    made = stored(workload(kind, "old-1"))
    parents = [stored(workload(owner, "old"))] if owner == "CronJob" else []
    report = judged(
        *parents,
        owned(made, owner, "old") if owner else made,
        pod("old-1-q", "v1", owner=(kind, "old-1")),
    )
    finding = only(report, "unauthorized-pod")
    assert (finding.route, finding.blocked_by_enforcement) == ("direct", False)


def test_a_workloads_template_decides_whether_it_is_blocked():
    def marks(template, old_pod):
        made = pod("db-0", "open1", old_pod, owner=("StatefulSet", "db"))
        report = judged(stored(workload("StatefulSet", "db", template)), made)
        return {(f.rule, f.blocked_by_enforcement) for f in report.findings}

    assert marks([], [VAULT_TAINT]) == {("unauthorized-toleration", False)}
    assert marks([BLANKET], [VAULT_TAINT]) == {
        ("unauthorized-toleration", True),
        ("blanket-toleration", True),
    }


@pytest.mark.parametrize(
    ("pinning", "notes"), [("pool", []), ("cluster", ["blocked-without-finding"])]
)
def test_a_workload_that_is_refused_without_a_finding_gets_a_note(pinning, notes):
    config = config_with(admission={"pinning": pinning})
    report = judged(workload("Job", "helper", on="open1"), config=config)
    assert (report.findings, codes(report), verdicts(report)) == ([], notes, NEITHER)


# The picture


def intruders(report):
    """By pool and node: what the picture shows, and what the findings say."""
    shown = {
        (p.name, n.name): n.intruders
        for p in report.pools
        for n in (*p.nodes, *p.unlabelled)
        if n.intruders
    }
    named = Counter(
        (finding.pool, obj.node)
        for finding in report.open
        if finding.rule == "unauthorized-pod"
        for obj in finding.objects
        if obj.kind == "Pod" and obj.node
    )
    return shown, dict(named)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("phase", ["Running", "Succeeded"])
def test_one_exempt_run_of_a_cron_job_does_not_hide_the_other(order, phase):
    runs = ["sweep-29990000", "sweep-29990060"]
    objects = [
        *(stored(owned(workload("Job", name), "CronJob", "sweep")) for name in runs),
        *(pod(f"{name}-q", "v1", owner=("Job", name), phase=phase) for name in runs),
    ]
    config = config_with({"rules": ["unauthorized-pod"], "kind": "Job", "name": runs[0]})
    report = judged(*objects[::order], config=config)
    assert verdicts(report) == ("breached", "clean")
    assert intruders(report) == ({("vault", "v1"): 1},) * 2
    assert ("sweep", "unauthorized") in {(w.name, w.standing) for w in vault_of(report).inside}


def test_the_picture_counts_pods_and_not_templates():
    report = judged(
        workload("Job", "pinned", on="v1"),
        turned_away(pod("never-ran", "v1")),
        *(pod(f"db-{n}", "v1", owner=("StatefulSet", "db")) for n in range(3)),
    )
    assert intruders(report)[0] == {("vault", "v1"): 3}


def test_switching_the_rule_off_does_not_make_an_intruder_look_authorized():
    report = judged(pod("guest", "v1"), config=config_with(off=["unauthorized-pod"]))
    assert (verdicts(report)[0], intruders(report)) == ("unknown", ({("vault", "v1"): 1}, {}))


def test_pictures_and_verdicts_agree_with_the_findings_of_random_clusters():
    seen = set()
    for seed in range(9):
        rng = random.Random(seed)
        config, nodes, objects = randomized.workloads(rng, count=[3, 8, 30][seed % 3])
        objects = [obj for obj in objects if obj["kind"] != "Pod" or "status" in obj]
        config.get("rules", {}).pop("unauthorized-pod", None)  # off, it would name no intruder
        report = scan(*nodes, *objects, config=config)
        shown, named = intruders(report)
        assert shown == named
        for each in report.pools:
            own = {f.id for f in report.open if f.pool == each.name and f.rule in VERDICT_RULES}
            breached = any(pool == each.name for pool, _ in named)
            assert (each.verdict == "breached") == breached
            assert not own or each.verdict in ("breached", "exposed")
            assert own <= set(each.findings)
            assert breached == any(w.standing == "unauthorized" for w in each.inside)
            seen.add(each.verdict)
        assert scan(*objects[::-1], *nodes[::-1], config=config).pools == report.pools
    assert seen >= {"breached", "exposed", "clean"}


def test_a_reason_counts_and_names_its_causes():
    report = judged(pod("a", "v1"), pod("b", "v1"))
    assert report.pools[0].reasons == [
        "Its nodes run, or ran, 2 unauthorized workloads: shop/a, shop/b."
    ]


def test_stored_workloads_and_manifests_of_pods_do_not_show_who_is_inside():
    for obj in (stored(workload("Deployment", "site")), pod("site", None, phase=None)):
        assert verdicts(scan(*NODES, obj, config=config_with())) == ("unknown", "unknown")


def test_a_doubt_about_one_pool_leaves_the_other_clean():
    thing = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a"}}
    assert verdicts(judged(thing | {"spec": {"nodeName": "v1"}})) == ("unknown", "clean")

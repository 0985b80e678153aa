import random
import subprocess
from datetime import timedelta

import pytest

from auditor.report import formats
from tests.support import randomized
from tests.support.objects import (
    BLANKET,
    GUARD,
    POOL,
    RESTRICTED,
    guarded,
    node,
    owned_by,
    pod,
    workload,
)
from tests.support.run import NOW, found, only, scan

EXEMPTION = {
    "rules": ["unauthorized-pod"],
    "namespace": "sh*",
    "kind": "StatefulSet",
    "name": "db",
    "reason": "Agreed",
}


def replicas(revision, number, on="g1"):
    labels, owner = {"pod-template-hash": revision}, ("ReplicaSet", f"cart-{revision}")
    return [pod(f"cart-{revision}-{n}", on, [BLANKET], labels, owner=owner) for n in range(number)]


def owned(obj, *owner):
    obj["metadata"]["ownerReferences"] = owned_by(*owner)
    return obj


def test_a_workload_and_its_pods_make_one_finding_whose_id_survives_a_rollout():
    first = only(scan(node("g1"), *replicas("aaa", 300)), "blanket-toleration")
    assert (first.kind, first.name, len(first.objects), len(first.evidence)) == (
        "Deployment",
        "cart",
        300,
        1,
    )
    sets = [
        owned(workload("ReplicaSet", f"cart-{r}", [BLANKET]), "Deployment", "cart")
        for r in ("bbb", "ccc")
    ]
    later = scan(
        node("g2"),
        workload("Deployment", "cart", [BLANKET]),
        *sets,
        *replicas("bbb", 1, "g2"),
        *replicas("ccc", 1, "g2"),
    )
    assert (
        only(later, "blanket-toleration").id,
        len(only(later, "blanket-toleration").objects),
    ) == (first.id, 2)
    assert (
        only(scan(node("g1"), *replicas("aaa", 1), cluster="other"), "blanket-toleration").id
        != first.id
    )


def test_a_workload_inside_by_two_routes_is_told_both():
    pods = [*replicas("aaa", 1, "r1"), *replicas("bbb", 1, "r2")]
    message = only(scan(guarded(), node("r2", RESTRICTED), *pods), "unauthorized-pod").message
    assert message.endswith("authorization. Route: blanket toleration. Route: node untainted.")


def test_old_replicasets_and_finished_jobs_make_no_finding():
    old = owned(workload("ReplicaSet", "cart-a", [BLANKET], replicas=0), "Deployment", "cart")
    done = workload("Job", "done", [BLANKET]) | {
        "status": {"conditions": [{"type": "Complete", "status": "True"}]}
    }
    report = scan(
        node("n1"),
        old,
        done,
        workload("Deployment", "cart"),
        workload("Deployment", "asleep", [BLANKET], replicas=0),
    )
    assert found(report) == {"blanket-toleration high shop/asleep"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"owner": ("Job", "nightly-29971440")}, ("CronJob", "nightly")),
        ({"owner": ("Job", "migrate-20261225")}, ("Job", "migrate-20261225")),
        ({"owner": ("ReplicaSet", "bare-abc")}, ("ReplicaSet", "bare-abc")),
        (
            {"owner": ("ReplicaSet", "a-b"), "labels": {"rollouts-pod-template-hash": "b"}},
            ("Rollout", "a"),
        ),
        ({"mirror": True}, ("Pod", "etcd")),
        ({}, ("Pod", "etcd-r1")),
    ],
)
def test_the_workload_is_the_top_controller(options, expected):
    finding = only(scan(guarded(), pod("etcd-r1", "r1", **options)), "unauthorized-pod")
    assert (finding.kind, finding.name) == expected


def test_the_order_of_the_input_changes_no_byte():
    config, nodes, pods = randomized.cluster(random.Random(5))
    for number, each in enumerate(pods):
        each["metadata"] |= {
            "ownerReferences": owned_by("StatefulSet", f"s{number % 4}"),
            "namespace": "shop",
        }
    objects = nodes + pods
    first, second = (
        formats.render("json", scan(*each, config=config)) for each in (objects, objects[::-1])
    )
    assert first == second


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({}, "exempt"),
        ({"expires": str(NOW.date())}, "exempt"),
        ({"expires": str(NOW.date() - timedelta(1))}, "open"),
        ({"name": "d"}, "open"),
        ({"kind": "Deployment"}, "open"),
        ({"namespace": "sh"}, "open"),
        ({"serviceAccount": "other"}, "open"),
        ({"rules": ["blanket-toleration"]}, "open"),
        ({"pools": ["other"]}, "open"),
    ],
)
def test_an_exemption_holds_only_as_written(change, status):
    config = {
        "pools": [POOL, POOL | {"name": "other", "nodeSelector": {"matchLabels": {"a": "b"}}}],
        "exemptions": [EXEMPTION | change],
    }
    report = scan(guarded(), pod("db-0", "r1", owner=("StatefulSet", "db")), config=config)
    finding = only(report, "unauthorized-pod")
    assert (finding.status, finding.reason) == (status, "Agreed" if status == "exempt" else None)
    assert bool(found(report, "stale-exemption")) == ("expires" in change)


def test_an_exemption_for_a_job_covers_its_template_and_its_pods_under_any_owner():
    jobs = [owned(workload("Job", name, [BLANKET]), "Backup", "nightly") for name in ("a", "b")]
    rules = ["blanket-toleration", "unauthorized-pod"]
    exemption = EXEMPTION | {"rules": rules, "kind": "Job", "name": "a"}
    made = pod("a-x", None, [BLANKET], owner=("Job", "a"))
    assert not found(scan(jobs[0], made, config={"exemptions": [exemption]}))
    assert found(scan(*jobs, made, config={"exemptions": [exemption]}))


def test_exempt_and_open_pods_of_one_workload_are_separate_findings():
    pods = [
        pod(f"db-{name}", "r1", owner=("StatefulSet", "db"), serviceAccountName=name)
        for name in "ab"
    ]
    report = scan(guarded(), *pods, config={"exemptions": [EXEMPTION | {"serviceAccount": "a"}]})
    findings = [f for f in report.findings if f.rule == "unauthorized-pod"]
    assert [(f.status, f.objects[0].name) for f in findings] == [
        ("open", "db-b"),
        ("exempt", "db-a"),
    ]
    assert len({f.id for f in findings}) == 2
    assert report.exemptions[0].findings == 1


def test_what_enforcement_would_block_is_marked():
    report = scan(
        guarded(),
        node("r2", RESTRICTED),
        pod("agent", "r1", [BLANKET], owner=("DaemonSet", "agent")),
        pod("static-r1", "r1", [BLANKET], mirror=True),
        pod("drifted-in", "r2"),
        workload("Job", "pinned", on="r1"),
        workload("Job", "copy", [GUARD]),
    )
    assert {f.name for f in report.findings if f.blocked_by_enforcement} == {
        "agent",
        "pinned",
        "copy",
    }


def test_a_noexecute_fix_says_how_many_pods_it_evicts():
    config = {"pools": [POOL | {"taints": ["a:NoExecute"]}]}
    report = scan(
        node("r1", RESTRICTED),
        pod("a", "r1"),
        pod("b", "r1"),
        pod("c", "r1", [BLANKET]),
        config=config,
    )
    assert only(report, "node-missing-taint").fix.splitlines() == [
        "# This evicts 2 pods of those that this scan saw.",
        "kubectl taint node r1 a:NoExecute --overwrite",
    ]


@pytest.mark.parametrize(
    "name",
    [
        "a; touch owned",
        "$(touch owned)",
        "`touch owned`",
        "a'\ntouch owned #",
        "--all",
        "${A}",
        "${A:=$(touch owned)}",
    ],
)
def test_a_name_stays_one_argument_in_a_shell(name):
    report = scan(
        node(name, RESTRICTED),
        pod("x", name, [BLANKET], namespace=name, owner=("Rollout", name)),
        pod(name, name),
    )
    for comments in ("-s", "-u"):  # zsh does not honour pasted comments
        script = f"shopt {comments} interactive_comments\nkubectl() {{ printf '%s\\n' \"$@\"; }}\n"
        script += "\n".join(finding.fix for finding in report.findings) + "\ntest ! -e owned\n"
        done = subprocess.run(
            ["bash", "--norc", "-i"],
            input=script,
            capture_output=True,
            text=True,
            start_new_session=True,
            env={"PATH": "/usr/bin:/bin", "HISTFILE": "/dev/null"},
        )
        assert done.returncode == 0
        arguments = done.stdout.splitlines()
        assert name.replace("\n", "\\n") in arguments
        assert name != "--all" or arguments[arguments.index("--all") - 1] == "--"

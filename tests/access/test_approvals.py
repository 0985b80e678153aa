"""A pool's `access`: findings, verdicts, baselines, fixes and drafts."""

import re

import pytest

from auditor.policy.config.load import parse_config
from auditor.report.baseline import compare
from auditor.util.errors import InputError
from tests.support.families import FAMILY, guard, tenant_node
from tests.support.objects import pod
from tests.support.rbac import (
    PCI,
    binding,
    cluster_with,
    config_with,
    granted,
    holders,
    reviewed,
    role,
)
from tests.support.run import cli, config_of, dump, found, only, result, scan, write

RULE = "unapproved-access"
CARL = granted("carl", "create pods", "create pods/exec", "get configmaps", namespace="pci")


def test_without_access_a_holder_is_listed_and_is_no_finding():
    report = reviewed(*CARL)
    assert holders(report, standing=["unapproved"]) == {"carl": "run exec"}
    assert (report.pools[0].verdict, result(report, RULE)) == ("clean", "notEvaluated")
    assert (report.exit_code("medium"), report.coverage.notes) == (0, [])


@pytest.mark.parametrize(
    ("approvals", "routes"),
    [
        ([], ["run", "exec"]),
        ([{"user": "carl", "routes": ["exec", "node"]}], ["run"]),
        ([{"group": "carl"}, {"user": "c*"}, {"serviceAccount": "*/*"}], ["run", "exec"]),
        ([{"user": "carl", "expires": "2027-01-14"}], ["run", "exec"]),
        ([{"user": "carl", "expires": "2027-01-15"}], []),
        ([{"user": "carl", "routes": ["run"]}, {"user": "carl", "routes": ["exec"]}], []),
    ],
)
def test_what_no_approval_covers_is_a_finding(approvals, routes):
    report = reviewed(*CARL, config=config_with(*approvals))
    (pool,) = report.pools
    findings = [f for f in report.findings if f.rule == RULE]
    assert [(f.kind, f.name, f.severity, f.routes) for f in findings] == [
        ("User", "carl", "high", routes)
    ] * bool(routes)
    assert pool.findings == [f.id for f in findings]
    assert (pool.verdict, pool.access[0].standing, result(report, RULE)) == (
        ("exposed", "unapproved", "failed") if routes else ("clean", "approved", "passed")
    )


def test_expired_and_unused_approvals_are_reported():
    approvals = {"user": "carl", "expires": "2020-01-01"}, {"group": "gone"}
    report = reviewed(*CARL, config=config_with(*approvals))
    assert "approval expired after 2020-01-01" in only(report, RULE).message
    assert found(report, "stale-exemption") == {
        "stale-exemption low pci: User carl",
        "stale-exemption low pci: Group gone",
    }
    blind = scan(*CARL, config=config_with({"group": "gone"}))
    assert found(blind, "stale-exemption") == set()


def test_the_rule_switched_off_leaves_only_a_pool_with_access_unknown():
    off = {"rules": {RULE: {"enabled": False}}}
    report = reviewed(*CARL, config=config_with(**off))
    assert (report.pools[0].verdict, report.pools[0].access[0].standing) == (
        "unknown",
        "unapproved",
    )
    assert reviewed(*CARL, config={"pools": [PCI]} | off).pools[0].verdict == "clean"


def test_a_new_holder_or_a_new_route_fails_the_next_scan():
    def after(*objects, **options):
        report = reviewed(*objects, config=config_with(), **options)
        compare(report, reviewed(*CARL, config=config_with()))
        return report

    assert after(*CARL).exit_code("high", only_new=True) == 0
    for more in (granted("eve", "get nodes/proxy"), granted("carl", "get nodes/proxy")):
        assert after(*CARL, *more).exit_code("high", only_new=True) == 1
    assert [f.name for f in after().baseline.resolved] == ["carl"]


@pytest.mark.parametrize("config", [config_with(), {"pools": [PCI]}], ids=["unread", "key removed"])
def test_a_holder_is_not_resolved_by_looking_away(config):
    objects = cluster_with(*CARL)
    later = (
        [o for o in objects if "Role" not in o["kind"]] if config["pools"][0] != PCI else objects
    )
    report = scan(*later, config=config, allow_partial=True)
    compare(report, scan(*objects, config=config_with()))
    assert ([f.name for f in report.baseline.unverified], report.baseline.resolved) == (
        ["carl"],
        [],
    )


def tenants(values="ab"):
    return [
        *map(tenant_node, values),
        *(pod("app", f"{value}1", [guard(value)], namespace=f"team-{value}") for value in values),
        *granted("@a-devs", "create pods", namespace="team-a"),
        *granted("@b-devs", "create pods", namespace="team-b"),
        *granted("root", "* *.*"),
    ]


def test_a_family_approves_each_tenants_own_and_an_administrator_is_one_finding():
    family = FAMILY | {"access": [{"group": "{value}-devs", "reason": "Theirs"}]}
    stray = granted("@a-devs", "get pods/exec", namespace="team-b")
    report = reviewed(*tenants(), *stray, config={"pools": [family]})
    assert {(f.name, f.pool) for f in report.findings if f.rule == RULE} == {
        ("root", "tenant-{value}"),
        ("a-devs", "tenant-b"),
    }
    assert [len(pool.findings) for pool in report.pools] == [1, 2]


def commands(fix):
    return [line for line in fix.splitlines() if not line.startswith("#")]


def test_the_fix_removes_the_least():
    shared = role("edit", "create pods"), binding("devs", "edit", "ann", "bob", namespace="pci")
    report = reviewed(*CARL, *shared, config=config_with({"user": "ann"}))
    fixes = {f.name: commands(f.fix) for f in report.findings if f.rule == RULE}
    removed = {name: re.findall(r'"remove","path":"([^"]+)', fix) for name, (fix,) in fixes.items()}
    assert removed == {"carl": ["/rules/1", "/rules/0"], "bob": ["/subjects/1"]}


def test_a_manifests_finding_points_at_its_line():
    text = (
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\n"
        "metadata: {name: devs, namespace: pci}\nroleRef: {kind: ClusterRole, name: edit}\n"
        "subjects:\n- {kind: User, name: ann}\n- {kind: User, name: bob}\n"
    )
    files = dump(*cluster_with(role("edit", "create pods"))), write("devs.yaml", text)
    config = write("config.json", config_with({"user": "ann"}))
    shown = cli("scan", *files, "--config", config, "--format", "csv", code=1).stdout
    assert "run (devs.yaml:7)" in shown
    assert "remove subjects[1] from RoleBinding pci/devs" in shown


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({}, "exactly one of"),
        ({"user": "a", "group": "b"}, "exactly one of"),
        ({"serviceAccount": "deployer"}, "NAMESPACE/NAME"),
        ({"user": "a", "routes": ["exce"]}, "Did you mean 'exec'?"),
        ({"user": "a", "routes": []}, "must not be empty"),
        ({"users": "a"}, "Did you mean 'user'?"),
        ({"group": "{value}"}, "needs forEach"),
    ],
)
def test_a_mistake_is_named(entry, message):
    with pytest.raises(InputError, match=rf"pools\[0\]\.access\[0\].*{re.escape(message)}"):
        config_of(config_with(entry))


def test_an_exemption_cannot_stand_in_for_an_approval():
    with pytest.raises(InputError, match="approve the subject"):
        config_of(config_with(exemptions=[{"rules": [RULE], "namespace": "ci", "reason": "x"}]))


def test_a_key_without_entries_approves_nobody():
    text = "pools:\n- name: a\n  nodeSelector: {matchLabels: {a: b}}\n  taints: [a:NoSchedule]\n"
    text += "  namespaces: [a]\n  access:\n  # - user: ann\n"
    assert parse_config(text.encode()).access == {"a": ()}


def test_a_draft_marks_each_holder_and_never_approves_everyone():
    everyone = granted("@system:authenticated", "get nodes/proxy", name="everyone")
    odd = granted("a\n# b: [", "get nodes/proxy", name="odd")
    file = dump(*cluster_with(*CARL, *tenants("abc"), *everyone, *odd))
    draft = cli("init", file, "--access", code=0).stdout
    entries = [
        approval for listed in parse_config(draft.encode()).access.values() for approval in listed
    ]
    assert {approval.user or approval.group for approval in entries} == {
        "carl",
        "root",
        "{value}-devs",
        "a\n# b: [",
    }
    assert all(approval.reason.startswith("REVIEW") for approval in entries)
    assert "REVIEW: RoleBinding pci/carl: may create pods in pci." in draft
    shown = cli("scan", file, "--config", write("draft.yaml", draft), "--format", "csv", code=1)
    assert set(re.findall(rf'"{RULE}","high","open","[^"]*","\w+","","([^"]*)', shown.stdout)) == {
        "system:authenticated"
    }
    assert not parse_config(cli("init", file, code=0).stdout.encode()).access


def test_no_list_is_drafted_without_rbac():
    objects = [each for each in cluster_with() if "Role" not in each["kind"]]
    assert "no role bindings" in cli("init", dump(*objects), "--access", code=3).stderr

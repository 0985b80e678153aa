"""The ways in from outside: another node, the Secrets, and a borrowed identity."""

import json
import re

import pytest

from auditor.report.formats import render
from auditor.report.model import Narrowed
from auditor.report.narrow import narrow
from tests.support.objects import BLANKET, node, pod, workload
from tests.support.rbac import (
    PCI,
    binding,
    cluster_with,
    config_with,
    granted,
    holders,
    namespace,
    reviewed,
    role,
    rule,
    via,
)
from tests.support.run import cli, dump, only, write

APPROVED = {"serviceAccount": "gitops/controller"}
LABEL = "kubectl label namespace shop pod-security.kubernetes.io/enforce=baseline --overwrite"
PRIVILEGED = [{"name": "app", "image": "x", "securityContext": {"privileged": True}}]
AUTHN, RBAC = "authentication.k8s.io", "rbac.authorization.k8s.io"


def deployer(on="g1", tolerations=()):
    return [
        *granted("gitops/controller", "patch deployments.apps", namespace="pci", name="cd"),
        pod("cd", on, list(tolerations), namespace="gitops", serviceAccountName="controller"),
    ]


def carl(*rules, level=None, where="shop", others=(), **config):
    """What carl holds with these rules, beside a deployer on an ordinary node."""
    objects = [*deployer(), namespace("shop", level), *granted("carl", *rules, namespace=where)]
    return reviewed(*objects, *others, config=config_with(APPROVED, **config))


@pytest.mark.parametrize(
    ("rules", "level", "routes"),
    [
        (["create pods"], None, "escape"),
        (["create pods"], "privileged", "escape"),
        (["patch cronjobs.batch"], None, "escape"),
        (["patch pods/ephemeralcontainers"], None, "escape"),
        (["create pods/exec", "patch pods"], None, None),
        (["create pods"], "baseline", None),
        (["create pods"], "restricted", None),
        (["patch namespaces"], "baseline", None),
        (["create pods", "patch namespaces"], "baseline", "escape"),
        (["create jobs.batch", "update namespaces/status"], "restricted", "escape"),
        (["create pods", rule("patch namespaces", ["shop"])], "baseline", "escape"),
        (["create pods", rule("patch namespaces", ["other"])], "baseline", None),
    ],
)
def test_who_can_run_a_pod_that_owns_its_node(rules, level, routes):
    assert holders(carl(*rules, level=level)).get("carl") == routes


def test_a_persistent_volume_is_a_host_path_that_pod_security_does_not_see():
    volumes = granted("carl", "create persistentvolumes", name="volumes")
    assert holders(carl("create pods", level="restricted", others=volumes))["carl"] == "escape"
    assert "carl" not in holders(carl("get pods", level="restricted", others=volumes))


@pytest.mark.parametrize(("name", "routes"), [("g1", "escape"), ("g2", None), ("p1", "node")])
def test_the_kubelet_of_the_deployers_node(name, routes):
    assert holders(carl(rule("get nodes/proxy", [name]), where="")).get("carl") == routes


def test_a_report_for_one_pool_names_no_node_outside_it():
    report = carl("create pods")
    assert "own node g1" in render("json", report)
    narrowed = narrow(report, Narrowed(pools=["pci"]))
    assert holders(narrowed)["carl"] == "escape"
    assert not re.search(r"\b(g1|shop)\b", render("json", narrowed))


def test_the_chain_names_the_namespace_the_node_and_the_account():
    report = carl("create pods")
    assert via(report, "carl", "escape") == [
        "RoleBinding shop/carl: may create pods in shop, and so run a privileged pod in shop, "
        "own node g1, and take the token of gitops/controller",
        "RoleBinding pci/cd: may patch deployments in pci",
    ]
    assert report.pools[0].verdict == "exposed"
    assert "1 namespace allows privileged pods, which gives 1 subject" in report.pools[0].reasons[0]
    fix = only(report, "unapproved-access").fix
    assert (fix.splitlines()[-1], "patch" in fix) == (LABEL, False)


def test_a_namespace_that_was_not_read_is_no_guard():
    report = reviewed(*deployer(), *granted("carl", "create pods", namespace="shop"))
    assert "shop, whose Namespace was not read" in via(report, "carl", "escape")[0]


def test_a_finished_pod_still_has_a_token_and_a_pending_one_has_none():
    def routes(on, phase):
        role_and_binding, own = deployer(on)[:2], deployer(on)[2] | {"status": {"phase": phase}}
        developer = granted("carl", "create pods", namespace="shop")
        return holders(reviewed(*role_and_binding, own, *developer)).get("carl")

    assert (routes("g1", "Succeeded"), routes(None, "Pending")) == ("escape", None)


@pytest.mark.parametrize(
    ("spec", "owns"),
    [
        ({"containers": PRIVILEGED}, True),
        ({"initContainers": PRIVILEGED}, True),
        ({"volumes": [{"hostPath": {"path": "/"}}]}, True),
        ({"volumes": [{"hostPath": {"path": "/var/run/"}}]}, True),
        ({"volumes": [{"hostPath": {"path": "/var/run/docker.sock"}}]}, True),
        ({"volumes": [{"hostPath": {"path": "/var/lib/kubelet"}}]}, True),
        ({"volumes": [{"hostPath": {"path": "/etc/kubernetes/kubelet.conf"}}]}, True),
        ({"volumes": [{"hostPath": {"path": "/etc/localtime"}}]}, False),
        ({"volumes": [{"hostPath": {"path": "/var/lib/kubelet/device-plugins"}}]}, False),
        ({"volumes": [{"hostPath": {"path": "/rootfs"}}]}, False),
        ({"hostPID": True, "hostNetwork": True}, False),
    ],
)
def test_a_shell_in_a_pod_that_owns_the_same_node(spec, owns):
    def routes(on, *names):
        others = [node("g2"), pod("agent", on, **spec)]
        report = carl(rule("create pods/exec", names), level="baseline", others=others)
        return holders(report).get("carl")

    assert routes("g1") == routes("g1", "agent") == ("escape" if owns else None)
    assert routes("g2") is routes("g1", "other") is None


def test_a_pool_of_its_own_keeps_the_deployer_from_all_but_that_pools_people():
    taint = {"key": "ops", "effect": "NoSchedule"}
    ops = {"name": "ops", "nodeSelector": {"matchLabels": {"pool": "ops"}}, "taints": [taint]}
    objects = [
        node("o1", {"pool": "ops"}, [taint]),
        *deployer("o1", [taint]),
        *granted("carl", "create pods", namespace="shop"),
        *granted("olga", "create pods", namespace="tools"),
    ]
    config = {"pools": [PCI, ops | {"namespaces": ["gitops", "tools"]}]}
    report = reviewed(*objects, config=config)
    assert holders(report) == {"gitops/controller": "run", "olga": "escape"}
    config["pools"][1]["admission"] = "warn"
    assert holders(reviewed(*objects, config=config))["carl"] == "escape"


def test_owning_one_of_the_pools_own_nodes_is_no_escape():
    objects = [
        *granted("pci/ledger", "get secrets", namespace="pci"),
        *granted("carl", "create pods", namespace="pci"),
    ]
    assert holders(reviewed(*objects)) == {"pci/ledger": "secrets", "carl": "run become"}


def test_another_engines_word_is_accepted_and_registered():
    accepted = [{"namespaces": ["sh*"], "reason": "Kyverno enforces the baseline"}]
    report = carl("create pods", "patch namespaces", podSecurity=accepted)
    assert (report.pools[0].claims["access"].state, report.unguarded_namespaces) == ("holds", [])
    (entry,) = (entry for entry in report.exemptions if entry.setting == "podSecurity")
    assert (entry.target, entry.reason) == ("sh*", "Kyverno enforces the baseline")
    assert report.clusters[0].provenance.config["podSecurity"] == accepted
    running = [pod("agent", "g1", containers=PRIVILEGED)]
    assert "carl" in holders(carl("create pods/exec", others=running, podSecurity=accepted))
    for entry in ({"namespaces": ["a"]}, {"namespaces": ["a"], "reason": " "}):
        config = write("config.json", {"podSecurity": [entry]})
        assert "reason" in cli("admission", "--config", config, code=2).stderr


@pytest.mark.parametrize(
    ("other", "named"),
    [
        (pod("proxy", "g1", hostNetwork=True), "refuse their next pods: Pod shop/proxy"),
        (workload("CronJob", "backup"), "next pod is unknown: CronJob shop/backup"),
    ],
)
def test_the_label_is_no_command_where_it_could_stop_a_pod(other, named):
    fix = only(carl("create pods", others=[other]), "unapproved-access").fix
    assert named in fix
    assert all(line.startswith("#") for line in fix.splitlines())


def test_many_subjects_are_shown_as_their_cause():
    teams = [f"team-{number}" for number in range(8)]
    objects = [role("edit", "create pods"), *deployer(), *map(namespace, teams)]
    objects += [binding("devs", "edit", f"@{team}", "lead", namespace=team) for team in teams]
    objects += [pod("proxy", "g1", namespace="team-3", hostNetwork=True)]
    arguments = dump(*cluster_with(*objects)), "--config", write("c.json", config_with(APPROVED))
    table = " ".join(cli("access", *arguments, code=0).stdout.split())
    assert "8 namespaces allow privileged pods, which gives 9 subjects the route escape" in table
    assert "team-3 Group team-3, User lead would stop the pods of Pod proxy" in table
    assert "team-2 team-4 team-5 team-6 team-7 pod-security.kubernetes.io/enforce=baseline" in table
    assert "UNAPPROVED" not in table
    listed = json.loads(cli("access", *arguments, "--format=json", code=0).stdout)
    assert [space["name"] for space in listed["unguardedNamespaces"]] == teams


def test_a_daemon_sets_token_comes_first_and_the_pods_that_own_a_pools_node_are_listed():
    agents = [
        pod(f"net-{on}", on, [BLANKET], namespace="kube-system", owner=("DaemonSet", "net"), **spec)
        for on in ("p1", "g1", "g2")
        for spec in [{"serviceAccountName": "net", "containers": PRIVILEGED}]
    ]
    objects = [node("g2"), *deployer(), *agents, *granted("kube-system/net", "patch nodes")]
    (pool,) = reviewed(*objects).pools
    outside = {h.target: (h.nodes_outside, h.daemon_set) for h in pool.access if h.nodes_outside}
    assert outside == {"gitops/controller": (1, ""), "kube-system/net": (2, "net")}
    assert [(owner.name, owner.pods, owner.by) for owner in pool.node_owners] == [
        ("net", 1, ["privileged"])
    ]
    config = write("config.json", {"pools": [PCI]})
    table = " ".join(
        cli("access", dump(*cluster_with(*objects)), "--config", config).stdout.split()
    )
    assert "POOLS ON kube-system/net pci 2 nodes, by DaemonSet net gitops/controller pci" in table
    assert "DaemonSet kube-system/net pci privileged" in table


@pytest.mark.parametrize(
    ("where", "reads", "routes"),
    [
        ("pci", "watch secrets", "secrets"),
        ("pci", rule("get secrets", ["key"]), "secrets"),
        ("pci", "patch secrets", "secrets"),
        ("pci", "create,update,delete secrets", None),
        ("shop", "list secrets", None),
        ("gitops", "list secrets", "become"),
        ("gitops", rule("get secrets", ["controller-token"]), "become"),
        ("gitops", rule("get secrets", ["webhook-certificate"]), None),
        ("", "list secrets", "secrets become"),
    ],
)
def test_reading_secrets(where, reads, routes):
    assert holders(carl(reads, where=where)).get("carl") == routes


AS_ACCOUNT = f"impersonate:serviceaccount serviceaccounts.{AUTHN}"
PATCHING = "impersonate-on:serviceaccount:patch deployments.apps"


@pytest.mark.parametrize(
    ("first", "second", "holds"),
    [
        (("gitops", AS_ACCOUNT), ("pci", PATCHING), True),
        (("", rule(AS_ACCOUNT, ["controller"])), ("", rule(PATCHING, ["ledger"])), True),
        (("gitops", rule(AS_ACCOUNT, ["other"])), ("pci", PATCHING), False),
        (("shop", AS_ACCOUNT), ("pci", PATCHING), False),
        (("gitops", AS_ACCOUNT), ("shop", PATCHING), False),
        (("gitops", AS_ACCOUNT), ("pci", "impersonate-on:serviceaccount:list *.*"), False),
        (("gitops", AS_ACCOUNT), ("pci", "impersonate-on:serviceaccount:create pods"), False),
        (("gitops", AS_ACCOUNT), ("pci", "impersonate-on:user-info:patch *.*"), False),
        (("gitops", AS_ACCOUNT), ("pci", "get pods"), False),
        (("gitops", "impersonate:serviceaccount serviceaccounts"), ("pci", PATCHING), False),
        (("gitops", AS_ACCOUNT), ("pci", f"impersonate-on:serviceaccount:create *.{RBAC}"), True),
    ],
)
def test_constrained_impersonation_needs_both_grants(first, second, holds):
    grants = [
        obj
        for name, (where, text) in {"as": first, "on": second}.items()
        for obj in granted("carl", text, namespace=where, name=name)
    ]
    assert holders(reviewed(*deployer(), *grants)).get("carl") == ("become" if holds else None)


@pytest.mark.parametrize(
    ("mode", "identities", "request_", "whom"),
    [
        ("user-info", ["users"], "create pods", "User ann"),
        ("user-info", ["groups"], "create jobs.batch", None),
        ("user-info", ["groups", "users"], "create jobs.batch", "Group payers"),
        ("user-info", ["groups", "users"], "create pods/exec", None),
        ("arbitrary-node", ["nodes"], "get secrets", "Group system:nodes"),
        ("associated-node", ["nodes"], "list pods", None),
    ],
)
def test_each_mode_of_constrained_impersonation(mode, identities, request_, whom):
    rules = [f"impersonate:{mode} {resource}.{AUTHN}" for resource in identities]
    report = reviewed(
        *granted("ann", "create pods", namespace="pci"),
        *granted("@payers", "create jobs.batch", namespace="pci"),
        *granted("carl", *rules, name="as"),
        *granted("@system:authenticated", f"impersonate-on:{mode}:{request_}", name="on"),
    )
    assert ("carl" in holders(report)) == bool(whom)
    assert not whom or via(report, "carl", "become")[0].endswith(f"such requests as {whom}")


@pytest.mark.parametrize(
    ("version", "routes"), [("v1.34.9", "exec"), ("", "exec"), ("v1.35.0-eks-1", None)]
)
def test_get_opens_a_shell_only_before_1_35(version, routes):
    newest = node("g2") | {"status": {"nodeInfo": {"kubeletVersion": version}}}
    report = reviewed(
        newest,
        *granted("carl", "get pods/exec", "get pods/portforward", namespace="pci"),
        *granted("dora", "get nodes/proxy"),
    )
    assert (holders(report).get("carl"), holders(report)["dora"]) == (routes, "node")

"""The access review, held to a real API server."""

import json
import random
import subprocess
from functools import partial

import pytest

from tests.soak import permissions
from tests.soak.permissions import RBAC, ROLES, SPACES, allowed, user_name
from tests.support.cluster import ADMISSION, paste, path_of
from tests.support.families import FAMILY, guard, tenant_node
from tests.support.objects import BLANKET, node, owned, pod, workload
from tests.support.rbac import (
    AGENT,
    PCI,
    TAINT,
    account,
    agent,
    binding,
    granted,
    holders,
    pci_node,
    rule,
    via,
)
from tests.support.run import codes, scan_paths, write
from tools.processes import wait_for


@pytest.fixture
def apply(cluster):
    """Applies objects, which are gone again after the test."""
    permissions.prepare(cluster)
    yield partial(permissions.create, cluster)
    permissions.remove(cluster)
    cluster.clear(SPACES)


@pytest.mark.parametrize("seed", [0, 1, 2, 4])
def test_every_answer_agrees_with_subject_access_review(cluster, apply, seed):
    answers = permissions.ask(cluster, permissions.draw(random.Random(seed), cluster, 600))
    assert answers.differences == {}
    assert 40 < sum(each[0] for each in answers.theirs.values()) < 540


def test_a_stock_control_plane_has_no_unapproved_subject(cluster, apply):
    cluster.create(pci_node())
    report = cluster.scan(config={"pools": [PCI | {"access": [], "namespaces": ["pci*"]}]}, code=0)
    assert (holders(report), report.pools[0].access_notes) == ({}, [])
    assert holders(report, standing=["system"])["system:kube-scheduler"] == "bind"


def test_without_permission_to_list_rbac(cluster, apply):
    apply(*granted("reader", "list *", "list *.apps", "list *.batch", f"list roles.{RBAC}"))
    wait_for(lambda: allowed(cluster, "reader", "list", "pods"), "the role to apply")
    cluster.create(pci_node())
    kubeconfig = cluster.plane.kubeconfig(
        credentials={"token": cluster.plane.tokens["admin"], "as": "reader"}
    )
    report = cluster.scan(config={"pools": [PCI]}, kubeconfig=kubeconfig, code=0)
    assert (report.pools[0].access, "rbac-unread" in codes(report)) == (None, True)
    config = {"pools": [PCI | {"access": []}]}
    report = cluster.scan("--allow-partial", config=config, kubeconfig=kubeconfig, code=3)
    assert "no permission to list clusterrolebindings" in report.pools[0].reasons[0]


def test_a_live_scan_and_a_dump_name_every_holder_and_the_fixes_remove_them(cluster, apply):
    apply(
        pci_node(),
        *map(tenant_node, "ab"),
        agent(),
        workload("Deployment", "ledger", [TAINT], namespace="pci"),
        workload("Deployment", "app", [guard("a")], namespace="team-a"),
        *map(account, ("argocd/controller", "ci/deployer", "monitoring/prometheus")),
        binding("a", "admin", "@a-devs", namespace="team-a"),
        binding("b", "admin", "@b-devs", namespace="team-b"),
        binding("shop", "admin", "sam", namespace="shop"),
        binding("auditors", "view", "@auditors"),
        binding("argocd", "cluster-admin", "argocd/controller"),
        binding("sre", "edit", "mia", namespace="monitoring"),
        binding("devs", "edit", "carl", "dora", namespace="ci"),
        *granted("ci/deployer", "get pods", "patch deployments.apps", namespace="pci", name="cd"),
        *granted("monitoring/prometheus", "list pods", "get nodes/metrics", "get nodes/proxy"),
        *granted("monitoring/state-metrics", "list,watch *.*"),
    )
    cluster.placed("node-exporter", 3, "monitoring")
    access = {"access": [{"serviceAccount": "argocd/controller", "reason": "GitOps"}]}
    config = {"pools": [PCI | access, FAMILY | access], "exemptions": [AGENT]}
    live = cluster.scan("--cluster-name=local", config=config, code=1)
    everywhere = {
        "argocd/controller": "run exec node policy secrets become",
        "monitoring/state-metrics": "secrets become",
        "mia": "run exec become",
        "monitoring/prometheus": "node",
    }
    assert holders(live) == everywhere | {"ci/deployer": "run", "carl": "become", "dora": "become"}
    for tenant in "ab":
        assert holders(live, f"tenant-{tenant}") == everywhere | {
            f"@{tenant}-devs": "run exec secrets"
        }
    assert via(live, "carl", "become") == [
        "RoleBinding ci/devs: may create pods in ci, and so run as ci/deployer",
        "RoleBinding pci/cd: may patch deployments in pci",
    ]
    kinds = f"nodes,pods,deployments,daemonsets,namespaces,serviceaccounts,{ROLES}"
    saved = write("dump.yaml", cluster.plane.kubectl("get", kinds, "-A", "-o", "yaml"))
    dumped = scan_paths(saved, config=config)
    assert dumped.complete
    assert [pool.access for pool in dumped.pools] == [pool.access for pool in live.pools]

    fixes = {f.target: f.fix for f in live.findings if f.rule == "unapproved-access"}
    paste(cluster, fixes.pop("carl"))
    paste(cluster, fixes.pop("dora"), succeeds=False)  # the binding is no longer as it was seen
    paste(cluster, "\n".join(fixes.values()))
    after = cluster.scan(config=config)
    assert {who for pool in after.pools for who in holders(after, pool.name)} == {
        "argocd/controller"
    }
    assert allowed(cluster, "monitoring/prometheus", "get", "nodes/metrics")


class Attempts:
    """Each way to use a route. It says whether the server, under enforcement, went along."""

    def __init__(self, cluster):
        self.cluster, self.plane = cluster, cluster.plane

    def _patch(self, user, path, patch):
        return self.plane.request("PATCH", f"{path}?dryRun=All", patch, user).ok

    def _enter(self, user, name="in"):
        return self.cluster.try_create(pod(name, "p1", namespace="pci"), user, dry=True).ok

    def _acting(self, user, *flags):
        command = ["kubectl", f"--kubeconfig={self.plane.kubeconfig(user)}", *flags, "create"]
        text = json.dumps(pod("in", "p1", namespace="pci"))
        command += ["--dry-run=server", "--validate=false", "-f", "-"]
        return subprocess.run(command, input=text, text=True, capture_output=True).returncode == 0

    def pod(self, user):
        tolerating = (pod("in", None, [TAINT], namespace=each) for each in ("pci", "shop"))
        return any(self.cluster.try_create(each, user, dry=True).ok for each in tolerating)

    def agent(self, user):
        swap = {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "x"}]}}}}
        return self._patch(user, path_of(agent()), swap)

    def replicas(self, user):
        (own,) = self.plane.call("GET", "/apis/apps/v1/namespaces/gate/replicasets")["items"]
        swap = {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "x"}]}}}}
        return self._patch(user, path_of(own | {"kind": "ReplicaSet"}), swap)

    def owner(self, user):
        made = owned(
            pod("in", "p1", [BLANKET], namespace="monitoring"), "DaemonSet", "node-exporter"
        )
        return self.cluster.try_create(made, user, dry=True).ok

    def debug(self, user):
        patch = {"spec": {"ephemeralContainers": [{"name": "shell", "image": "x"}]}}
        return self._patch(user, "/api/v1/namespaces/pci/pods/ledger/ephemeralcontainers", patch)

    def node(self, user):
        patch = {"metadata": {"labels": {"pool": None}}, "spec": {"taints": []}}
        return self._patch(user, "/api/v1/nodes/p1", patch)

    def bind(self, user):
        body = {"metadata": {"name": "waiting"}, "target": {"name": "p1"}}
        path = "/api/v1/namespaces/shop/pods/waiting/binding?dryRun=All"
        return self.plane.request("POST", path, body, user).ok

    def policy(self, user):
        path = f"{ADMISSION}/validatingadmissionpolicybindings/taint-auditor.toleration"
        return self._patch(user, path, {"spec": {"validationActions": ["Audit"]}})

    def glass(self, user):
        return self.cluster.try_create(pod("in", "p1"), user, dry=True).ok

    def space(self, user):
        body = {"metadata": {"name": "pci-new"}}
        return self.plane.request("POST", "/api/v1/namespaces?dryRun=All", body, user).ok

    def token(self, user):
        path = "/api/v1/namespaces/ci/serviceaccounts/deployer/token"
        reply = self.plane.request("POST", path, {"spec": {}}, user)
        self.plane.tokens["minted"] = reply.json()["status"]["token"] if reply.ok else "none"
        return self._enter("minted")

    def host(self, user):
        made = pod("in", namespace="ci", serviceAccountName="deployer")
        return self.cluster.try_create(made, user, dry=True).ok

    def act(self, user):
        return self._acting(user, "--as=system:serviceaccount:ci:deployer")

    def group(self, user):
        return self._acting(user, "--as=nobody", "--as-group=payers")

    def grant(self, user):
        made = binding(user.rpartition(":")[2] + "-own", "edit", user, namespace="pci")
        made["metadata"]["labels"] = {"test": "access"}
        path = f"/apis/{RBAC}/v1/namespaces/pci/rolebindings"
        ok = self.plane.request("POST", path, made, user).ok
        return ok and wait_for(lambda: self._enter(user), "the new binding")

    def escalate(self, user):
        path = f"/apis/{RBAC}/v1/namespaces/pci/roles/people-{user.rpartition(':')[2]}"
        ok = self.plane.request("PATCH", path, {"rules": [rule("create pods")]}, user).ok
        return ok and wait_for(lambda: self._enter(user), "the new rule")


POLICIES = "patch validatingadmissionpolicybindings.admissionregistration.k8s.io"
BINDINGS, NOBODY = f"create rolebindings.{RBAC}", rule("impersonate users", ["nobody"])
# By attempt: its route, and the namespace and rules of a subject that can, and of one that cannot.
USES = {
    "pod": ("run", ["pci", "create pods"], ["shop", "create pods"]),
    "agent": (
        "run",
        ["monitoring", "patch daemonsets.apps"],
        ["monitoring", rule("patch daemonsets.apps", ["x"])],
    ),
    "replicas": ("run", ["gate", "patch replicasets.apps"], ["gate", "create replicasets.apps"]),
    "owner": ("run", ["monitoring", "create pods"], ["monitoring", "create pods"]),
    "debug": (
        "exec",
        ["pci", "patch pods/ephemeralcontainers"],
        ["pci", rule("patch */ephemeralcontainers", ["x"])],
    ),
    "node": ("node", ["", "patch nodes"], ["pci", "patch nodes"]),
    "bind": ("bind", ["shop", "create pods/binding"], ["shop", "create pods/binding"]),
    "policy": ("policy", ["", POLICIES], ["", rule(POLICIES, ["other"])]),
    "glass": ("policy", ["shop", "create pods"], ["shop", "create pods"]),
    "space": ("namespace", ["", "create namespaces"], ["", rule("create namespaces", ["pci-new"])]),
    "token": (
        "become",
        ["ci", "create serviceaccounts/token"],
        ["ci", rule("create serviceaccounts/token", ["x"])],
    ),
    "host": ("become", ["ci", "create pods"], ["ci", "patch pods"]),
    "act": (
        "become",
        ["ci", "impersonate serviceaccounts"],
        ["shop", "impersonate serviceaccounts"],
    ),
    "group": ("become", ["", "impersonate groups", NOBODY], ["", "impersonate groups"]),
    "grant": ("become", ["pci", BINDINGS, f"bind clusterroles.{RBAC}"], ["pci", BINDINGS]),
    "escalate": ("become", ["pci", f"patch,escalate roles.{RBAC}"], ["pci", f"patch roles.{RBAC}"]),
}


def test_who_is_listed_can_use_the_route_and_who_is_not_cannot(cluster, apply):
    people = {
        f"people/{name}-{outcome}": grant
        for name, (_, *grants) in USES.items()
        for outcome, grant in zip(("can", "cannot"), grants, strict=True)
    }
    apply(
        pci_node(),
        node("g1"),
        agent(),
        workload("Deployment", "proxy", [TAINT], namespace="gate"),
        pod("ledger", "p1", [TAINT], namespace="pci"),
        pod("waiting", schedulerName="none"),
        *map(account, ["ci/deployer", *people]),
        *granted("ci/deployer", "create pods", namespace="pci"),
        *granted("@payers", "create pods", namespace="pci"),
        *(o for who, (ns, *rules) in people.items() for o in granted(who, *rules, namespace=ns)),
    )
    config = {
        "pools": [PCI | {"namespaces": ["pci", "pci-n*"]}],
        "exemptions": [
            AGENT,
            AGENT
            | {"namespace": "gate", "kind": "Deployment", "name": "proxy"}
            | {"rules": ["unauthorized-toleration", "unauthorized-pod"]},
        ],
        "admission": {
            "schedulers": ["system:kube-scheduler", user_name("people/bind-can")],
            "controllers": [user_name("people/owner-can")],
            "breakGlass": {"users": [user_name("people/glass-can")]},
        },
    }
    cluster.admit("--enforce", config=config)
    report = cluster.scan(config=config)
    assert report.pools[0].enforcement == "deny"
    assert holders(report) == {"ci/deployer": "run", "@payers": "run"} | {
        f"people/{name}-can": route for name, (route, *_) in USES.items()
    }
    attempts, outcomes = Attempts(cluster), {}
    for who in people:
        path = f"/api/v1/namespaces/{who.replace('/', '/serviceaccounts/')}/token"
        minted = cluster.plane.call("POST", path, {"spec": {}})["status"]["token"]
        cluster.plane.tokens[user_name(who)] = minted
        attempt = getattr(attempts, who.removeprefix("people/").partition("-")[0])
        outcomes[who] = attempt(user_name(who))
    assert outcomes == {who: who.endswith("-can") for who in people}

"""The access review, held to a real API server."""

import json
import random
import subprocess
from itertools import product

import pytest

from auditor.access.authorizer import Authorizer
from auditor.access.roles import Roles
from auditor.access.ways import Need
from auditor.kube import rbac
from auditor.kube.rbac import Resource
from auditor.kube.refs import Ref
from auditor.sources.files import read_files
from tests.support.cluster import ADMISSION, paste, path_of
from tests.support.families import FAMILY, guard, tenant_node
from tests.support.objects import BLANKET, listed, node, owned, pod, workload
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
    role,
    rule,
    subject,
    via,
)
from tests.support.run import codes, scan_paths, write
from tools.processes import wait_for

RBAC = "rbac.authorization.k8s.io"
ROLES = "clusterroles,clusterrolebindings,roles,rolebindings"
SPACES = ("pci", "ci", "people", "argocd", "team-a", "team-b", "gate")


@pytest.fixture
def apply(cluster):
    """Applies objects, which are gone again after the test."""
    for name in SPACES:
        cluster.plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    cluster.plane.request("DELETE", f"/apis/{RBAC}/v1/clusterrolebindings/tenant")

    def create(*objects):
        for each in objects:
            each["metadata"]["labels"] = each["metadata"].get("labels", {}) | {"test": "access"}
            plural, namespace = f"{each['kind'].lower()}s", each["metadata"].get("namespace")
            start = "/api/v1" if each["apiVersion"] == "v1" else f"/apis/{each['apiVersion']}"
            scope = f"/namespaces/{namespace}" if namespace else ""
            cluster.plane.call("POST", f"{start}{scope}/{plural}", each)

    yield create
    for kind in (*ROLES.split(","), "serviceaccounts"):
        start = "/api/v1" if kind == "serviceaccounts" else f"/apis/{RBAC}/v1"
        scopes = [f"/namespaces/{n}" for n in (*SPACES, "shop", "monitoring")]
        for scope in [""] if kind.startswith("cluster") else scopes:
            cluster.plane.call("DELETE", f"{start}{scope}/{kind}?labelSelector=test=access")
    cluster.clear(SPACES)


def allowed(cluster, who, verb, written, namespace="", name=""):
    """For a user or an account, the server itself works out the groups."""
    resource, named = Resource.parse(written), subject(who)
    attributes = {"verb": verb, "group": resource.group, "resource": resource.name, "name": name}
    spec = {"resourceAttributes": attributes | {"subresource": resource.subresource}}
    spec["resourceAttributes"]["namespace"] = namespace
    path, user = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", user_name(who)
    if named["kind"] == "Group":
        path, user = path.replace("self", ""), "admin"
        spec |= {"user": "a member", "groups": [named["name"], "system:authenticated"]}
    return cluster.plane.call("POST", path, {"spec": spec}, user)["status"]["allowed"]


def user_name(who):
    return f"system:serviceaccount:{who.replace('/', ':')}" if "/" in who else who


WHO = ["ann", "bob", "@devs", "ci/a", "ci/b", "pci/a", "shop/a"]
BOUND = [*WHO, *WHO, "@system:serviceaccounts:ci", "system:serviceaccount:pci:a"]
EVERYONE = ["@system:serviceaccounts", "@system:authenticated"]
VERBS = ["create", "get", "patch", "deletecollection", "impersonate", "bind"]
NAMESPACED = ["pods", "pods/exec", "deployments.apps", "serviceaccounts/token", f"roles.{RBAC}"]
CLUSTER_SCOPED = ["nodes", "nodes/proxy", "users"]


def random_rbac(rng):
    def random_rule():
        resource = Resource.parse(rng.choice(NAMESPACED + CLUSTER_SCOPED))
        own = f"{resource.name}/{resource.subresource}".rstrip("/")
        spellings = [own] * 6 + ["*", "*/exec", "*/proxy", "pods/*", resource.name, "Pods"]
        return {
            "verbs": rng.sample([*VERBS, "*"], rng.randint(1, 3)),
            "apiGroups": [rng.choice([resource.group] * 4 + ["*", "apps"])],
            "resources": rng.sample(spellings, rng.randint(1, 2)),
            "resourceNames": rng.choice([[], [], ["a"], ["b", "*"], [""]]),
        }

    def rules():
        return [random_rule() for _ in range(rng.randint(1, 3))]

    objects = [role(f"c{n}", *rules()) for n in range(8)]
    objects += [role(f"c{n}", *rules(), namespace=ns) for n in range(3) for ns in ("ci", "pci")]
    for name, selects in (("low", ["x"]), ("high", ["y", "z"])):
        selector = {"matchExpressions": [{"key": "into", "operator": "In", "values": selects}]}
        objects.append(role(name) | {"aggregationRule": {"clusterRoleSelectors": [selector]}})
    for each in objects[:14]:
        each["metadata"]["labels"] = {"into": rng.choice("wxyz")}
    objects[0]["metadata"]["labels"], objects[14]["metadata"]["labels"] = (
        {"into": "x"},
        {"into": "y"},
    )
    for number in range(22):
        namespace = rng.choice(["", "ci", "pci", "shop"])
        kind = rng.choice(["ClusterRole", "Role" if namespace else "ClusterRole"])
        to = rng.choice([f"c{n}" for n in range(9)] + ["low", "high"] * 2)
        who = rng.sample(BOUND, rng.randint(1, 2)) + [rng.choice(EVERYONE)] * (number < 2)
        own = [{"kind": "ServiceAccount", "name": "a"}] * (bool(namespace) and rng.random() < 0.2)
        objects.append(binding(f"b{number}", to, *who, *own, namespace=namespace, kind=kind))
    return objects


def authorizes(authorizer, who, verb, resource, namespace, name):
    need = Need((verb,), (resource,), scope="namespace" if namespace else "cluster")
    own = rbac.group(who[1:]) if who.startswith("@") else rbac.user(user_name(who))
    return any(
        grant.bound.namespace in ("", namespace)
        and (grant.permission.names is None or name in grant.permission.names)
        and not set(rbac.identities(own)).isdisjoint(grant.bound.subjects)
        for grant in authorizer.grants(need)
    )


@pytest.mark.parametrize("seed", [0, 1, 2, 4])
def test_every_answer_agrees_with_subject_access_review(cluster, apply, seed):
    rng = random.Random(seed)
    objects = random_rbac(rng)
    apply(*objects)

    def aggregated():
        saved = cluster.plane.kubectl("get", ROLES, "-A", "-o", "json")
        found = [
            read_files([write("a.json", saved)]),
            read_files([write("b.json", listed(objects))]),
        ]
        high = Ref(RBAC, "ClusterRole", "", "high")
        return len({frozenset(Roles(each).rules(high)) for each in found}) == 1 and found

    authorizers = [Authorizer(Roles(each)) for each in wait_for(aggregated, "aggregation")]
    apply(*granted("last", "get pods"))
    wait_for(lambda: allowed(cluster, "last", "get", "pods"), "the roles to apply")
    places = [*product(NAMESPACED, ("ci", "pci", "shop")), *product(CLUSTER_SCOPED, [""])]
    answers = []
    for who, verb, (resource, namespace), name in rng.sample(
        list(product(WHO, VERBS, places, "ab")), 600
    ):
        nameless = verb == "deletecollection" or (verb == "create" and "/" not in resource)
        question = who, verb, resource, namespace, "" if nameless else name
        answers.append(allowed(cluster, *question))
        assert [authorizes(each, *question) for each in authorizers] == [answers[-1]] * 2, question
    assert 60 < sum(answers) < 540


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
        "argocd/controller": "run exec node policy become",
        "mia": "run exec become",
        "monitoring/prometheus": "node",
    }
    assert holders(live) == everywhere | {"ci/deployer": "run", "carl": "become", "dora": "become"}
    for tenant in "ab":
        assert holders(live, f"tenant-{tenant}") == everywhere | {f"@{tenant}-devs": "run exec"}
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

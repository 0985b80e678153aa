"""Who holds which route, and who only looks as if they did."""

import random

import pytest

from tests.support.families import FAMILY, tenant_node
from tests.support.objects import AUTHORIZED, GUARD, POOL, guarded, pod
from tests.support.rbac import (
    AGENT,
    PCI,
    TAINT,
    account,
    agent,
    binding,
    granted,
    holders,
    reviewed,
    role,
    rule,
    via,
)

RBAC, ADMISSION = "rbac.authorization.k8s.io", "admissionregistration.k8s.io"
CSR = "certificatesigningrequests.certificates.k8s.io"
CONFIG = {
    "pools": [PCI | {"namespaces": ["pci", "pci-*"]}],
    "exemptions": [
        AGENT,
        AGENT | {"namespace": "gate", "kind": "Deployment", "name": "proxy"},
        AGENT | {"namespace": "old", "expires": "2020-01-01"},
        AGENT | {"namespace": "loud", "rules": ["blanket-toleration"]},
        AGENT | {"namespace": "pinned", "images": ["agent:*"]},
        AGENT | {"namespace": "roll", "kind": "Rollout"},
    ],
    "admission": {"schedulers": ["scheduler"], "controllers": ["operator"]},
    "podSecurity": [{"namespaces": ["*"], "reason": "test_escape.py has that route"}],
}
BIND_EDIT = rule(f"bind clusterroles.{RBAC}", ["edit"])
SIGN = rule("approve signers.certificates.k8s.io", ["kubernetes.io/kube-apiserver-client"])
# Who, where ('' for cluster-wide), the rules, and the routes that those give.
CASES = [
    ("pods", "pci", ["create pods"], "run"),
    ("globbed", "pci-b", ["update cronjobs.batch"], "run"),
    ("elsewhere", "shop", ["* *.*"], ""),
    ("reader", "pci", ["get,list,watch,delete pods", "get pods/log"], ""),
    ("keys", "pci", ["list secrets"], "secrets"),
    ("named-create", "pci", [rule("create pods", ["a"])], ""),
    ("named-patch", "pci", [rule("patch deployments.apps", ["any"])], "run"),
    ("other-group", "pci", ["create deployments.example.com", "create pods.apps"], ""),
    ("scaler", "pci", ["patch deployments.apps/scale", "patch pods/status"], ""),
    ("custom", "pci", ["create runners.example.com"], "run"),
    ("agent", "monitoring", [rule("patch daemonsets.apps", ["node-exporter"])], "run"),
    ("other-agent", "monitoring", [rule("patch daemonsets.apps", ["other"])], ""),
    ("beside-agent", "monitoring", ["create pods", "create deployments.apps"], ""),
    ("agent-pods", "monitoring", ["patch pods"], "run"),
    ("operator", "monitoring", ["create pods"], "run"),
    ("replicas", "gate", ["patch replicasets.apps"], "run"),
    ("new-replicas", "gate", ["create replicasets.apps"], ""),
    ("expired", "old", ["* *.*"], ""),
    ("not-let-in", "loud", ["* *.*"], ""),
    ("listed-images", "pinned", ["patch pods"], ""),
    ("command", "pinned", ["patch daemonsets.apps"], "run"),
    ("rollouts", "roll", ["patch rollouts.argoproj.io"], "run"),
    ("system-agents", "kube-system", ["create daemonsets.apps"], "run"),
    ("shell", "pci", ["get pods/exec"], "exec"),
    ("any-exec", "pci", ["create */exec"], "exec"),
    ("no-such-wildcard", "pci", ["create pods/*"], ""),
    ("this-pod", "pci", [rule("create pods/portforward", ["ledger-0"])], "exec"),
    ("that-pod", "pci", [rule("create pods/exec", ["gone"])], ""),
    ("kubelet", "", ["get nodes/proxy"], "node"),
    ("metrics", "", ["get nodes/metrics", "get,list nodes"], ""),
    ("this-node", "", [rule("patch nodes/status", ["p1"])], "node"),
    ("that-node", "", [rule("patch,create nodes", ["g1"])], ""),
    ("local-nodes", "shop", ["* nodes", f"* validatingadmissionpolicies.{ADMISSION}"], ""),
    ("scheduler", "shop", ["create pods/binding"], "bind"),
    ("binder", "", ["create bindings"], ""),
    ("policies", "", [f"deletecollection validatingadmissionpolicybindings.{ADMISSION}"], "policy"),
    (
        "ours",
        "",
        [rule(f"patch validatingadmissionpolicies.{ADMISSION}", ["taint-auditor.x"])],
        "policy",
    ),
    ("theirs", "", [rule(f"* validatingadmissionpolicies.{ADMISSION}", ["kyverno"])], ""),
    ("stricter", "", [f"create validatingadmissionpolicies.{ADMISSION}"], ""),
    ("webhooks", "", [f"patch mutatingwebhookconfigurations.{ADMISSION}"], "policy"),
    ("spaces", "", ["create namespaces"], "namespace"),
    ("minter", "ci", [rule("create serviceaccounts/token", ["deployer"])], "become"),
    ("other-minter", "ci", [rule("create serviceaccounts/token", ["default"])], ""),
    ("runner", "ci", ["create jobs.batch"], "become"),
    ("thief", "ci", ["create pods/exec"], "become"),
    ("forwarder", "ci", ["create pods/portforward"], ""),
    ("secrets", "ci", ["create,list secrets"], "become"),
    ("actor", "", [rule("impersonate users", ["shell"])], "become"),
    ("bad-actor", "", [rule("impersonate users", ["reader"])], ""),
    ("local-actor", "shop", ["impersonate users", "impersonate groups"], ""),
    ("groups-alone", "", ["impersonate groups"], ""),
    ("groups", "", ["impersonate groups", rule("impersonate users", ["reader"])], "become"),
    ("signer", "", [SIGN, f"create {CSR}", f"update {CSR}/approval"], "become"),
    ("approver", "", [SIGN | {"resourceNames": ["x/y"]}, f"* {CSR}", f"* {CSR}/approval"], ""),
    ("grants-edit", "pci", [BIND_EDIT, f"create rolebindings.{RBAC}"], "become"),
    ("grants-view", "pci", [BIND_EDIT | {"resourceNames": ["view"]}, f"* rolebindings.{RBAC}"], ""),
    ("cannot-bind", "pci", [f"* rolebindings.{RBAC}", f"create,update roles.{RBAC}"], ""),
    ("grants-outside", "shop", [f"* rolebindings.{RBAC}", f"* clusterroles.{RBAC}"], ""),
    (
        "grants-a-binder",
        "pci",
        [BIND_EDIT | {"resourceNames": ["bind-edit"]}, f"create rolebindings.{RBAC}"],
        "become",
    ),
    (
        "grants-nodes",
        "",
        [BIND_EDIT | {"resourceNames": ["kubelet"]}, f"* rolebindings.{RBAC}"],
        "",
    ),
    ("makes-anew", "pci", [f"escalate,create roles.{RBAC}"], "become"),
    ("revisions", "pci", ["create controllerrevisions.apps"], "run"),
    ("agent-revisions", "monitoring", ["create controllerrevisions.apps"], ""),
    ("patches-secrets", "ci", ["create,patch secrets"], "become"),
    ("joins", "", [f"create {CSR}", f"create {CSR}/nodeclient"], "become"),
    ("escalates", "pci", [f"escalate,patch roles.{RBAC}"], "become"),
    (
        "two-roles",
        "pci",
        [rule(f"escalate roles.{RBAC}", ["a"]), rule(f"patch roles.{RBAC}", ["b"])],
        "",
    ),
]
OBJECTS = [
    agent(),
    pod("build", "g1", namespace="ci", serviceAccountName="deployer"),
    pod("job", "p1", [TAINT], namespace="pci", owner=("Runner", "job")),
    role("edit", "create pods"),
    role("view", "get pods"),
    role("bind-edit", BIND_EDIT),
    *granted("ci/deployer", "patch deployments.apps", namespace="pci", name="cd"),
    *(each for who, where, rules, _ in CASES for each in granted(who, *rules, namespace=where)),
]


@pytest.mark.parametrize("engine", ["embedded", "opa"])
def test_each_grant_gives_exactly_its_routes(engine):
    report = reviewed(*OBJECTS, config=CONFIG, engine=engine)
    expected = {who: routes for who, _, _, routes in CASES if routes}
    assert holders(report) == expected | {"ci/deployer": "run"}
    assert via(report, "runner", "become") == [
        "RoleBinding ci/runner: may create jobs in ci, and so run as ci/deployer",
        "RoleBinding pci/cd: may patch deployments in pci",
    ]
    assert len(via(report, "grants-a-binder", "become")) == 3


def test_the_order_of_the_input_changes_nothing():
    shuffled = random.Random(1).sample(OBJECTS, len(OBJECTS))
    first, second = (reviewed(*each, config=CONFIG).pools[0].access for each in (OBJECTS, shuffled))
    assert first == second != []


def acts_as(who, *others):
    return granted(who, rule("impersonate users", others))


def test_become_goes_to_any_depth_by_the_shortest_chain():
    links = [each for n in range(1, 300) for each in acts_as(f"u{n}", f"u{n - 1}")]
    shortcut = acts_as("quick", "u200", "u1")
    report = reviewed(*granted("u0", "get pods/exec", namespace="pci"), *links, *shortcut)
    assert via(report, "u299", "become")[-1].startswith("And 292 more steps")
    assert len(via(report, "quick", "become")) == 3


def test_a_cycle_is_no_route_unless_it_leads_to_another_holder():
    shell = granted("a", "get pods/exec", namespace="pci")
    cycle = [*acts_as("a", "a", "b"), *acts_as("b", "c"), *acts_as("c", "a")]
    idle = [*acts_as("x", "y"), *acts_as("y", "x")]
    assert holders(reviewed(*shell, *cycle, *idle)) == {"a": "exec", "b": "become", "c": "become"}
    more = holders(reviewed(*shell, *cycle, *granted("c", "get nodes/proxy", name="kubelet")))
    assert more == {"a": "exec become", "b": "become", "c": "node become"}


def test_an_account_is_its_user_name_and_is_in_its_groups():
    report = reviewed(
        *granted("@system:serviceaccounts:ci", "create pods", namespace="pci", name="all-of-ci"),
        *granted("carl", "create pods", namespace="ci"),
        *granted("system:serviceaccount:a:b", "get nodes/proxy", name="as-user"),
        *granted("a/b", "get pods/exec", namespace="pci"),
        *granted("@system:authenticated", BIND_EDIT, name="everyone"),
        *granted("half", f"create rolebindings.{RBAC}", namespace="pci"),
        role("edit", "create pods"),
        account("ci/builder"),
    )
    assert holders(report) == {
        "@system:serviceaccounts:ci": "run",
        "carl": "become",
        "a/b": "exec node",
        "half": "become",
    }
    assert "accounts are not in the input" in report.pools[0].access_notes[-1]


@pytest.mark.parametrize("exempt", [True, False])
def test_only_kubernetes_own_subjects_are_system(exempt):
    own = ["system:kube-controller-manager", "@system:serviceaccounts:kube-system", "kube-system/x"]
    others = ["@system:authenticated", "@system:serviceaccounts", "system:anonymous", "system:me"]
    others += ["system:masters", "@system:kube-scheduler"]
    objects = role("r", "get nodes/proxy"), binding("b", "r", *own, *others)
    report = reviewed(*objects, config={"pools": [PCI], "systemExemption": exempt})
    system = {*own, "@system:masters", "@system:nodes"}
    assert holders(report, standing=["system"]).keys() == (system if exempt else set())
    assert holders(report).keys() == {*others, *(() if exempt else system)}


def test_break_glass_is_a_route_without_any_binding():
    config = {"pools": [PCI], "admission": {"breakGlass": {"groups": ["oncall"], "users": ["eve"]}}}
    found = holders(reviewed(*acts_as("adam", "eve"), config=config))
    assert found == {"@oncall": "policy", "eve": "policy", "adam": "become"}


def test_where_a_label_alone_authorizes_every_namespace_is_open():
    report = reviewed(
        guarded(),
        pod("ledger", "r1", [GUARD], AUTHORIZED, namespace="vault"),
        *granted("dev", "create pods", "create pods/exec", namespace="shop"),
        *granted("support", "create pods/exec", namespace="vault"),
        *granted("spaces", "create namespaces"),
        config={"pools": [POOL]},
    )
    assert holders(report, "restricted") == {"dev": "run", "support": "exec"}


def test_a_pool_that_authorizes_nobody_opens_no_namespace():
    never = [{"key": "a", "operator": each} for each in ("Exists", "DoesNotExist")]
    config = {"pools": [PCI | {"podSelector": {"matchExpressions": never}}]}
    assert holders(reviewed(*granted("dev", "create pods", namespace="pci"), config=config)) == {}


def test_a_listed_namespace_that_does_not_exist_can_be_taken():
    spaces = granted("spaces", "create namespaces")
    assert holders(reviewed(*spaces)) == {}
    config = {"pools": [PCI | {"namespaces": ["pci", "later"]}]}
    assert holders(reviewed(*spaces, config=config)) == {"spaces": "namespace"}


def test_each_tenant_has_its_own_holders():
    objects = [
        tenant_node("a"),
        tenant_node("b"),
        *granted("ann", "create pods", namespace="team-a"),
    ]
    report = reviewed(*objects, config={"pools": [FAMILY]})
    assert (holders(report, "tenant-a"), holders(report, "tenant-b")) == ({"ann": "run"}, {})

"""RBAC that is missing, malformed or dangling is named, and never passes."""

import json

import pytest
import yaml

from tests.support.objects import listed, node
from tests.support.rbac import (
    PCI,
    VERSION,
    binding,
    cluster_with,
    config_with,
    granted,
    holders,
    reviewed,
    role,
    rule,
)
from tests.support.run import codes, result, scan, scan_paths, write

RULE = "unapproved-access"
GOOD_ROLE, GOOD_BINDING = granted("eve", "create pods", namespace="pci")


def is_no_pass(report, words):
    (pool,) = report.pools
    assert (report.exit_code("never"), pool.verdict) == (3, "unknown")
    assert words in " ".join(pool.access_notes)
    assert words in " ".join(pool.reasons)
    return result(report, RULE) == "notEvaluated"


@pytest.mark.parametrize(
    ("kinds", "words"),
    [
        (("ClusterRoleBinding", "RoleBinding"), "no role bindings"),
        (("RoleBinding",), "no RoleBindings"),
        (("ClusterRoleBinding",), "no ClusterRoleBindings"),
        (("Role",), "lacks the role of RoleBinding shop/watcher"),
        (("ClusterRole",), "lacks the role of ClusterRoleBinding watcher"),
    ],
)
def test_a_dump_without_a_kind(kinds, words):
    objects = [each for each in cluster_with() if each["kind"] not in kinds]
    assert is_no_pass(scan(*objects, config=config_with()), words)
    assert scan(*objects, config=config_with(), allow_partial=True).pools[0].verdict == "unknown"
    quiet = scan(*objects, config={"pools": [PCI]})
    assert (quiet.exit_code("medium"), quiet.pools[0].verdict, codes(quiet)) == (0, "clean", [])
    assert (quiet.pools[0].access is None) == (len(kinds) == 2)


@pytest.mark.parametrize("key", ["rules", "subjects"])
def test_a_dump_that_was_stripped(key):
    whole = cluster_with(*granted("root", "* *.*", name="cluster-admin"))
    objects = [{k: v for k, v in each.items() if k != key} for each in whole]
    assert is_no_pass(scan(*objects, config=config_with()), f"have lost their {key}")


def test_a_dump_of_one_namespace():
    stock = granted("@system:authenticated", "get pods", name="system:basic-user")
    assert is_no_pass(reviewed(*stock, config=config_with()), "lacks the RoleBindings of kube-")


def test_manifests_give_findings_and_earn_no_pass():
    nodes_and_pods = [each for each in cluster_with() if "Role" not in each["kind"]]
    objects = *nodes_and_pods, GOOD_ROLE, GOOD_BINDING, *granted("ann", "get pods")
    assert scan(*objects, config=config_with()).exit_code("high") == 1
    report = scan(*objects, config=config_with({"user": "eve"}))
    assert (report.exit_code("high"), report.pools[0].verdict) == (0, "unknown")
    assert scan(GOOD_ROLE, GOOD_BINDING, config=config_with()).exit_code("high") == 1


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        (GOOD_ROLE | {"rules": {"verbs": ["*"]}}, "Expected `array | null`"),
        (GOOD_ROLE | {"rules": [rule("get pods") | {"verbs": "*"}]}, "rules[0].verbs"),
        (GOOD_ROLE | {"rules": [rule("get pods") | {"resourceName": ["a"]}]}, "resourceName"),
        (GOOD_ROLE | {"rules": [{"verbs": ["*"], "resources": ["*"]}]}, "needs verbs, apiGroups"),
        (GOOD_ROLE | {"rules": [None]}, "rules[0]"),
        (GOOD_ROLE | {"metadata": {"name": 7}}, "metadata is malformed"),
        (GOOD_BINDING | {"roleRef": None}, "roleRef"),
        (GOOD_BINDING | {"roleRef": {"kind": "role", "name": "eve"}}, "roleRef must name"),
        (GOOD_BINDING | {"subjects": [{"kind": "user", "name": "eve"}]}, "'user'"),
        (GOOD_BINDING | {"subjects": [{"kind": "User", "name": "${WHO}"}]}, "a template"),
        (GOOD_BINDING | {"subject": GOOD_BINDING["subjects"], "subjects": None}, "'subject'"),
        (GOOD_BINDING | {"apiVersion": "rbac/v1"}, "apiVersion"),
        ({k: v for k, v in GOOD_BINDING.items() if k != "apiVersion"}, "apiVersion"),
        (binding("b", "r", {"kind": "ServiceAccount", "name": "a"}), "has no namespace"),
        (GOOD_BINDING | {"kind": "Rolebinding"}, "Did you mean 'RoleBinding'?"),
        (GOOD_BINDING | {"kind": "rolebinding"}, "kind"),
        (GOOD_BINDING | {"apiVersion": "authorization.openshift.io/v1"}, "apiVersion"),
        ({k: GOOD_BINDING[k] for k in ("metadata", "roleRef", "subjects")}, "has no kind"),
        ({k: GOOD_ROLE[k] for k in ("metadata", "rules")}, "has no kind"),
        (binding("b", "r", "eve", kind="Role"), "must name a ClusterRole"),
    ],
)
def test_a_malformed_object(broken, words):
    assert is_no_pass(scan(*cluster_with(), broken, config=config_with()), words)
    quiet = scan(*cluster_with(), broken, config={"pools": [PCI]})
    assert (quiet.exit_code("medium"), codes(quiet)) == (0, ["rbac-malformed"])


PAGE = {
    "apiVersion": VERSION,
    "kind": "RoleBindingList",
    "metadata": {"continue": "x"},
    "items": [],
}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rbac.yaml", yaml.dump(GOOD_BINDING) + "\t{"),
        ("rbac.txt", yaml.dump(GOOD_BINDING)),
        ("rolebindings-pci.yaml", ""),
        ("page.json", json.dumps(PAGE)),
        ("rolebindings-errors.json", '{"pci": "no access"}'),
    ],
)
def test_a_file_that_lost_rbac(name, content):
    write("d/dump.json", listed(cluster_with()))
    write(f"d/{name}", content)
    assert is_no_pass(scan_paths("d", config=config_with()), name)
    assert scan_paths("d", config={"pools": [PCI]}).exit_code("medium") == 0


def test_a_dangling_binding_grants_nothing_and_is_named():
    report = reviewed(binding("old", "gone", "eve", namespace="pci"), config=config_with())
    assert (holders(report), report.pools[0].verdict) == ({}, "clean")
    assert "RoleBinding pci/old (dump.json) to ClusterRole gone" in report.coverage.notes[0].message


def test_a_manifest_adds_to_a_stored_role_that_aggregates_it():
    def aggregating(name, label, **labels):
        found = role(name) | {"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": label}]}}
        found["metadata"]["labels"] = labels
        return found

    extra = role("extra", "create pods")
    extra["metadata"]["labels"] = {"to": "view"}
    stored = cluster_with(
        aggregating("view", {"to": "view"}, to="edit"),
        aggregating("edit", {"to": "edit"}, to="view"),
        binding("devs", "edit", "eve", namespace="pci"),
    )
    assert holders(scan(*stored, config={"pools": [PCI]})) == {}
    assert holders(scan(*stored, extra, config={"pools": [PCI]})) == {"eve": "run"}


def test_a_bundles_typed_lists():
    objects = cluster_with(GOOD_ROLE, GOOD_BINDING)
    for kind in {obj["kind"] for obj in objects}:
        items = [obj for obj in objects if obj["kind"] == kind]
        bare = [{k: v for k, v in o.items() if k not in ("kind", "apiVersion")} for o in items]
        typed = {"kind": f"{kind}List", "apiVersion": items[0]["apiVersion"], "items": bare}
        write(f"bundle/cluster-resources/{kind.lower()}s.json", typed)
    report = scan_paths("bundle", config=config_with())
    assert (report.complete, holders(report)) == (True, {"eve": "run"})


def test_a_real_cluster_without_its_stock_bindings_was_filtered():
    real = node("g9") | {"status": {"nodeInfo": {"kubeletVersion": "v1.34.3"}}}
    report = reviewed(real, config=config_with())
    assert is_no_pass(report, "lacks the bindings that every cluster has")

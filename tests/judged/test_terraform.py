"""Node pools in a plan or a state. The masks are shaped as OpenTofu 1.11 prints them."""

import pytest

from auditor.report import formats
from tests.support.rbac import PCI
from tests.support.run import cli, codes, result, scan_paths, write

CONFIG = {"pools": [PCI]}
LABELS = {"pool": "pci"}
TAINT = {"key": "pci", "value": "only", "effect": "NO_SCHEDULE"}
EKS, GKE, AKS = (
    "aws_eks_node_group",
    "google_container_node_pool",
    "azurerm_kubernetes_cluster_node_pool",
)


def values_of(kind, tainted):
    taints = [TAINT] if tainted else []
    return {
        EKS: {"labels": LABELS, "taint": taints},
        GKE: {"node_config": [{"labels": LABELS, "taint": taints}]},
        AKS: {"node_labels": LABELS, "node_taints": ["pci=only:NoSchedule"] if tainted else None},
    }[kind]


def about(kind):
    return {"address": f"module.a.{kind}.pci", "mode": "managed", "type": kind}


def plan(kind, after, **change):
    changes = [about(kind) | {"change": {"after": after, **change}}]
    return {"format_version": "1.2", "planned_values": {}, "resource_changes": changes}


def state(kind, values):
    module = {"resources": [about(kind) | {"values": values}]}
    return {"format_version": "1.0", "values": {"root_module": {"child_modules": [module]}}}


def scanned(output):
    return scan_paths(write("plan.json", output), config=CONFIG, allow_empty=True)


def outcome(output):
    return result(scanned(output), "template-missing-taint")


@pytest.mark.parametrize("kind", [EKS, GKE, AKS])
@pytest.mark.parametrize("form", [plan, state])
def test_a_pool_without_its_taint_is_named_by_its_address(kind, form):
    assert outcome(form(kind, values_of(kind, True))) == "passed"
    (finding,) = scanned(form(kind, values_of(kind, False))).open
    assert (finding.rule, finding.name) == ("template-missing-taint", f"module.a.{kind}.pci")
    assert "source, add pci=only:NoSchedule" in finding.fix


@pytest.mark.parametrize(
    "output",
    [
        plan(EKS, {"labels": LABELS}, after_unknown={"taint": True}),
        plan(EKS, {"taint": []}, after_unknown={"labels": True, "taint": []}),
        plan(EKS, {"labels": {}}, after_unknown={"labels": {"pool": True}}),
        plan(
            EKS,
            {"labels": LABELS, "taint": [{"key": "pci"}]},
            after_unknown={"taint": [{"value": True}]},
        ),
        plan(EKS, values_of(EKS, True), after_sensitive={"taint": True}),
        plan(EKS, values_of(EKS, False) | {"launch_template": [{}], "ami_type": "CUSTOM"}),
        plan(GKE, {}, after_unknown={"node_config": True}),
        plan(AKS, {"node_labels": LABELS}, after_unknown={"node_taints": True}),
    ],
)
def test_an_unknown_value_is_not_an_absent_one(output):
    assert outcome(output) == "notEvaluated"


def test_gkes_effective_taints_count_unless_the_plan_changes_its_taints():
    imported = {"node_config": [{"labels": LABELS, "taint": [], "effective_taints": [TAINT]}]}
    assert (
        outcome(state(GKE, imported)) == outcome(plan(GKE, imported, before=imported)) == "passed"
    )
    assert outcome(plan(GKE, imported, before=values_of(GKE, True))) == "failed"


def test_a_clusters_own_pools_count_and_one_that_is_deleted_does_not():
    pool = values_of(GKE, False)
    assert outcome(state("google_container_cluster", {"node_pool": [pool]})) == "failed"
    default = {"default_node_pool": [values_of(AKS, False)]}
    assert outcome(state("azurerm_kubernetes_cluster", default)) == "failed"
    for output in (
        state("google_container_cluster", pool | {"remove_default_node_pool": True}),
        plan(GKE, None, before=pool),
    ):
        assert scanned(output).coverage.node_templates == 0


def test_nothing_else_of_a_plan_is_kept():
    pod = {"apiVersion": "v1", "kind": "Pod", "spec": {"tolerations": [{"key": "hunter2"}]}}
    values = values_of(EKS, False) | {"tags": {"password": "hunter2"}, "manifest": pod}
    values["labels"] = LABELS | {"token": "hunter2"}
    output = plan(EKS, values, after_sensitive={"labels": {"token": True}})
    report = scanned(output | {"variables": {"password": {"value": "hunter2"}}})
    assert not any("hunter2" in formats.render(name, report) for name in formats.FORMATS)
    assert report.open


@pytest.mark.parametrize("change", [{"errored": True}, {"format_version": "2.0"}])
def test_a_plan_that_cannot_be_trusted_is_refused(change):
    assert cli("scan", write("plan.json", plan(EKS, values_of(EKS, True)) | change)).returncode > 1


def test_a_source_file_that_sets_taints_keeps_the_rule_from_passing():
    write("plan.json", plan(EKS, values_of(EKS, True)))
    write("network.tf", 'resource "aws_vpc" "main" {\n  # taint = none\n}\n')
    assert result(scan_paths(".", config=CONFIG), "template-missing-taint") == "passed"
    write("nodes.tf", 'module "eks" {\n  taints = {}\n}\n')
    report = scan_paths(".", config=CONFIG)
    assert result(report, "template-missing-taint") == "notEvaluated"
    assert (
        "nodes.tf:2" in report.coverage.notes[codes(report).index("node-group-not-judged")].message
    )


@pytest.mark.parametrize(
    ("kind", "values", "note"),
    [
        (
            "helm_release",
            {"values": ["tolerations:\n- operator: Exists\n"]},
            "tolerations-unreadable",
        ),
        ("helm_release", {"values": ["tolerations: []\n"]}, None),
        (
            "kubernetes_deployment_v1",
            {
                "metadata": [{"name": "web"}],
                "spec": [{"template": [{"spec": [{"toleration": [{}]}]}]}],
            },
            "tolerations-unreadable",
        ),
        ("digitalocean_kubernetes_node_pool", {"labels": LABELS}, "node-group-not-judged"),
    ],
)
def test_another_resource_that_places_pods_or_makes_nodes_is_named(kind, values, note):
    report = scanned(plan(kind, values))
    assert (codes(report), report.complete) == ([note or "nothing-to-audit"], True)

"""One config for several clusters, and the policies of a config in a repository."""

import json

import pytest
import yaml

from auditor.policy.config.load import parse_config
from auditor.policy.config.written import as_written
from tests.support.objects import workload
from tests.support.rbac import PCI, TAINT, cluster_with
from tests.support.run import cli, dump, write

SPOT = PCI | {"name": "spot", "taints": ["spot=only:NoSchedule"], "clusters": ["dev"]}
POOLS = [SPOT, PCI | {"clusters": ["prod-*"]}]


def exemption(*rules, **more):
    return {"rules": rules, "namespace": "shop", "reason": "Needed"} | more


def scan(*arguments, code):
    return json.loads(cli("scan", *arguments, "--format=json", code=code).stdout)


def test_an_exemption_for_another_clusters_pool_keeps_only_what_has_no_pool():
    listed = [
        exemption("unauthorized-pod", pools=["spot"]),
        exemption("blanket-toleration", "unauthorized-pod", pools=["spot"]),
        exemption("unauthorized-pod", pools=["spot", "pci"]),
    ]
    config = parse_config(
        json.dumps({"pools": POOLS, "exemptions": listed}).encode(), None, "prod-eu"
    )
    assert [(entry.rules, entry.pools) for entry in config.exemptions] == [
        (("blanket-toleration",), ()),
        (("unauthorized-pod",), ("pci",)),
    ]
    assert (config.path_of_exemption(1), config.path_of_pool(0)) == ("exemptions[2]", "pools[1]")
    assert parse_config(json.dumps(as_written(config)).encode()).pools == config.pools


def test_files_without_a_name_face_every_pool_and_fix_takes_nothing_that_some_cluster_allows():
    entry = exemption("unauthorized-toleration", clusters=["prod-eu"])
    write("taint-auditor.yaml", {"pools": POOLS, "exemptions": [entry]})
    path = dump(workload("Deployment", "web", [TAINT]))
    scan(path, code=1)
    scan(path, "--cluster-name=prod-us", code=1)
    for name in ("prod-eu", "dev"):
        scan(path, f"--cluster-name={name}", code=0)
    assert not cli("fix", path, code=0).stdout


def test_a_scan_of_a_repository_says_when_its_policies_are_not_those_of_the_config():
    def drifted(*flags):
        return [f["message"] for f in scan("k8s", *flags, code=0)["findings"]]

    config = {"pools": POOLS}
    write("taint-auditor.yaml", config)
    for name in ("dev", "prod-eu"):
        write(f"k8s/{name}.yaml", cli("admission", "--enforce", f"--cluster-name={name}").stdout)
    assert drifted("--cluster-name=dev") == drifted("--cluster-name=prod-eu") == []
    write(
        "taint-auditor.yaml",
        config | {"exemptions": [exemption("unauthorized-pod", clusters=["dev"])]},
    )
    assert drifted("--cluster-name=prod-eu") == []
    assert "in these files differ" in drifted("--cluster-name=dev")[0]


def test_the_policies_need_a_config():
    done = cli("admission", code=2)
    assert (done.stdout, "`version: 1`" in done.stderr) == ("", True)
    write("taint-auditor.yaml", "version: 1")
    assert "allow-labeled-pods" in cli("admission", code=0).stdout


@pytest.mark.parametrize(
    ("name", "rendered_for", "level"),
    [
        ("staging", "", "info"),
        ("staging", "prod-eu", "partial"),
        ("arn:aws:eks:eu-west-1:1:cluster/prod-eu", "", "partial"),
    ],
)
def test_a_pool_of_other_clusters_that_has_nodes_here_is_never_dropped_silently(
    name, rendered_for, level
):
    write(
        "taint-auditor.yaml",
        {
            "pools": [
                SPOT | {"clusters": ["*"], "nodeSelector": {"matchLabels": {"a": "b"}}},
                POOLS[1],
            ]
        },
    )
    text = rendered_for and cli("admission", "--enforce", f"--cluster-name={rendered_for}").stdout
    cluster = dump(*cluster_with(*yaml.safe_load_all(text)))
    report = scan(
        cluster, f"--cluster-name={name}", "--fail-on=never", code=0 if level == "info" else 3
    )
    notes = {note["code"]: note["level"] for note in report["coverage"]["notes"]}
    assert notes["cluster-not-listed"] == level
    assert not any("kubectl apply" in finding["fix"] for finding in report["findings"])
    assert "leave out pci" in cli("admission", f"--cluster-name={name}", code=0).stderr


def test_policies_that_the_kustomization_does_not_list_do_not_count():
    write("taint-auditor.yaml", {"pools": [PCI], "admission": {"required": True}})
    write("prod/policies.yaml", cli("admission", "--enforce").stdout)
    write("prod/app.yaml", workload("Deployment", "web"))
    write("prod/kustomization.yaml", {"resources": ["app.yaml"]})
    notes = scan("prod", code=3)["coverage"]["notes"]
    assert "policies-not-deployed" in [note["code"] for note in notes]
    write("prod/kustomization.yaml", {"resources": ["app.yaml", "policies.yaml"]})
    assert scan("prod", code=0)["findings"] == []


def test_policies_that_a_reconciler_deploys_are_fixed_in_its_source():
    write("taint-auditor.yaml", {"pools": [PCI]})
    policies = list(yaml.safe_load_all(cli("admission").stdout))
    for policy in policies:
        policy["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"] = "policies"
    findings = scan(dump(*cluster_with(*policies)), code=0)["findings"]
    (fix,) = (finding["fix"] for finding in findings if finding["rule"] == "admission-not-enforced")
    assert ("Flux" in fix, "kubectl" in fix) == (True, False)

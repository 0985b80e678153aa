"""Two real clusters and one that is gone, from one kubeconfig and one config."""

import json
from pathlib import Path

import pytest
import yaml

from auditor.report.load import parse_report
from tests.support.cluster import started
from tests.support.objects import BLANKET, node, workload
from tests.support.rbac import PCI, pci_node
from tests.support.run import cli, codes, write

ARN = "arn:aws:eks:eu-west-1:1:cluster/dev"
SPOT = PCI | {"name": "spot", "nodeSelector": {"matchLabels": {"pool": "spot"}}}
EXEMPT = {
    "rules": ["blanket-toleration", "unauthorized-pod"],
    "namespace": "shop",
    "reason": "Tests",
}
CONFIG = {
    "pools": [PCI | {"clusters": ["prod-*"]}, SPOT | {"clusters": ["*/dev"], "allowEmpty": True}],
    "exemptions": [EXEMPT | {"clusters": ["*/dev"]}],
}


@pytest.fixture(scope="module")
def kubeconfig(tmp_path_factory):
    with started(tmp_path_factory) as prod, started(tmp_path_factory, controllers=False) as dev:
        prod.create(pci_node(), workload("CronJob", "web", [BLANKET]))
        dev.create(node("g1"), workload("CronJob", "web", [BLANKET]))
        merged = {"clusters": [], "users": [], "contexts": []}
        for name, cluster in (("prod-eu", prod), (ARN, dev), ("gone", dev), ("broken", dev)):
            own = yaml.safe_load(cluster.kubeconfig.read_text())
            server, user = own["clusters"][0]["cluster"], own["users"][0]["user"]
            server |= {"server": "https://127.0.0.1:9"} if name == "gone" else {}
            user |= {"tokenFile": "nowhere"} if name == "broken" else {}
            merged["clusters"].append({"name": name, "cluster": server})
            merged["users"].append({"name": name, "user": user})
            merged["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
        yield f"--kubeconfig={write(tmp_path_factory.mktemp('fleet') / 'config', merged)}"


@pytest.fixture(autouse=True)
def config(empty_folder):
    write("taint-auditor.yaml", CONFIG)


def saved(folder):
    return parse_report(Path(folder, "report.json").read_bytes(), folder)


def test_each_context_is_scanned_with_its_part_of_the_config(kubeconfig):
    for _ in range(2):
        cli("scan", kubeconfig, "--context=prod-eu", f"--context={ARN}", "--history=2", code=1)
    report = saved("reports")
    assert {(pool.cluster, pool.name) for pool in report.pools} == {
        ("prod-eu", "pci"),
        (ARN, "spot"),
    }
    blanket = {
        f.cluster: (f.status, f.change) for f in report.findings if f.rule == "blanket-toleration"
    }
    assert blanket == {"prod-eu": ("open", "unchanged"), ARN: ("exempt", "unchanged")}
    assert [cluster.name for cluster in saved("reports/prod-eu").clusters] == ["prod-eu"]
    again = json.loads(cli("report", "reports", "--format=json", code=1).stdout)
    assert len(again["clusters"]) == 2


def test_a_cluster_that_cannot_be_reached_is_named_and_the_others_are_scanned(kubeconfig):
    done = cli("scan", kubeconfig, "--all-contexts", "--timeout=1", code=3)
    complete = {cluster.name: cluster.complete for cluster in saved("reports").clusters}
    assert complete == {"prod-eu": True, ARN: True, "gone": False, "broken": False}
    assert ("gone: " in done.stdout, "broken: " in done.stdout) == (True, True)


def test_a_folder_refuses_another_cluster(kubeconfig):
    def scan(context, code):
        flags = f"--context={context}", "--cluster-name=prod-x", "--output-dir=out"
        return cli("scan", kubeconfig, *flags, code=code)

    scan("prod-eu", 1)
    scan("gone", 3)
    before = Path("out/last-complete/report.json").read_bytes()
    assert "If this one was rebuilt" in scan(ARN, 2).stderr
    assert Path("out/last-complete/report.json").read_bytes() == before
    scan("prod-eu", 1)


def test_a_name_that_the_config_does_not_expect_is_no_pass(kubeconfig):
    cli("scan", kubeconfig, "--context=prod-eu", "--cluster-name=production", code=3)
    assert "cluster-not-listed" in codes(saved("reports"))
    assert "give --cluster-name" in cli("admission", code=2).stderr
    assert "no pool of the config" in cli("admission", "--cluster-name=production", code=2).stderr
    rendered = cli("admission", "--cluster-name=prod-eu", code=0).stdout
    assert ("pci" in rendered, "spot" in rendered, "shop/" in rendered) == (True, False, False)


def test_other_commands_refuse_a_second_context(kubeconfig):
    assert (
        "only `scan`"
        in cli("init", kubeconfig, "--context=gone", f"--context={ARN}", code=2).stderr
    )

"""A scan without a config, and what a draft suggests."""

import json
from pathlib import Path

import pytest

from auditor.api import scan_files
from tests.support.drafts import drafted
from tests.support.objects import GUARD, RESTRICTED, node, pod, workload
from tests.support.rbac import TAINT, pci_node
from tests.support.run import cli, dump, write

CLUSTER = [pci_node(), node("g1"), pod("ledger", "p1", [TAINT], namespace="pci"), pod("web", "g1")]


def verdicts(*objects):
    return {pool["name"]: pool["verdict"] for pool in scan_files([dump(*objects)])["pools"]}


def test_it_judges_the_pools_that_the_cluster_has():
    assert verdicts(*CLUSTER, pod("debug", "p1")) == {"pci": "breached"}
    printed = cli("scan", dump(*CLUSTER), code=0).stdout
    assert "UNKNOWN  pool pci" in printed
    assert "taint-auditor init dump.json > taint-auditor.yaml" in printed


@pytest.mark.parametrize(
    "objects",
    [
        [*CLUSTER, node("r1", RESTRICTED)],
        [*CLUSTER, node("r1", taints=[GUARD])],
        [*CLUSTER, workload("Job", "later", [GUARD])],
        [workload("Job", "later", [TAINT])],
        [node("g1"), pod("web", "g1")],
    ],
    ids=["its label", "its taint", "its toleration", "manifests", "no taints"],
)
def test_the_built_in_pool_stays_for(objects):
    assert list(verdicts(*objects)) == ["restricted"]


def test_a_config_without_pools_still_means_the_built_in_one():
    write("taint-auditor.yaml", "version: 1")
    assert list(verdicts(*CLUSTER)) == ["restricted"]


def test_a_draft_is_unknown_until_its_mark_is_deleted():
    path = dump(*CLUSTER)
    draft = Path(write("taint-auditor.yaml", cli("init", path, code=0).stdout))
    assert verdicts(*CLUSTER) == {"pci": "unknown"}
    draft.write_text(draft.read_text().replace("\ndraft: true", ""))
    assert verdicts(*CLUSTER) == {"pci": "clean"}


def test_the_access_review_uses_the_same_pools():
    printed = cli("access", dump(*CLUSTER), "--format=json", code=3).stdout
    assert [pool["name"] for pool in json.loads(printed)["pools"]] == ["pci"]


def test_a_draft_suggests_confine_as_it_fits_and_access():
    assert "# confine: true" in drafted(*CLUSTER)[0]
    text, (pool,), _ = drafted(*CLUSTER, pod("tokenizer", "g1", namespace="pci"))
    assert "such as Pod pci/tokenizer" in text
    assert ("# confine: false" in text, "`access`" in text, pool.confine) == (True, True, None)


def test_a_draft_selects_the_group_whose_template_alone_has_the_taint():
    groups = [{"name": "ledger", "taints": [TAINT]}, {"name": "general"}]
    cluster = {"apiVersion": "eksctl.io/v1alpha5", "kind": "ClusterConfig"}
    cluster |= {"metadata": {"name": "prod", "region": "eu-west-1"}, "managedNodeGroups": groups}
    nodes = [
        node(f"{group['name']}-{number}", {"eks.amazonaws.com/nodegroup": group["name"]})
        for group in groups
        for number in range(3)
    ]
    (pool,) = drafted(cluster, *nodes)[1]
    assert list(map(str, pool.node_selector)) == ["eks.amazonaws.com/nodegroup=ledger"]

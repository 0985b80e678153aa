import json
import random

import jsonschema
import pytest
import yaml

from auditor.advice.draft import draft_config
from auditor.config.load import parse_config
from auditor.kube.selectors import describe
from auditor.sources.files import read_files
from tests.support import randomized
from tests.support.objects import BLANKET, node, pod
from tests.support.run import NOW, ROOT, dump, found, scan

ML = {"key": "dedicated", "value": "ml", "effect": "NoSchedule"}
CONTROL = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
GROUP = "eks.amazonaws.com/nodegroup"
SCHEMA = json.loads((ROOT / "docs/schemas/config.schema.json").read_text())


def drafted(*objects):
    text = draft_config(read_files([dump(*objects)]), NOW)
    jsonschema.validate(yaml.safe_load(text), SCHEMA)
    return text, parse_config(text.encode()).pools, scan(*objects, config=yaml.safe_load(text))


def test_a_group_with_an_odd_node_an_agent_and_an_intruder():
    nodes = [
        node(f"gpu-{n}", {GROUP: "gpu", "image": "new" if n else "old"}, [ML] * bool(n))
        for n in range(30)
    ]
    text, (pool,), report = drafted(
        *nodes,
        node(
            "g1",
            {GROUP: "general"},
            [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}],
        ),
        pod("trainer", "gpu-1", [ML], namespace="ml"),
        pod("miner", "gpu-1", [BLANKET]),
        pod("drifter", "gpu-0"),
        pod("logs-a", "gpu-1", [BLANKET], namespace="logging", owner=("DaemonSet", "logs")),
    )
    assert (pool.name, describe(pool.node_selector), pool.namespaces) == (
        "ml",
        f"{GROUP}=gpu",
        ("ml",),
    )
    assert "1 of 30 nodes with this label lack the taint: gpu-0" in text
    assert found(report) == {
        "node-missing-taint high gpu-0",
        "unauthorized-pod critical shop/miner",
        "unauthorized-pod critical shop/drifter",
        "blanket-toleration high shop/miner",
    }
    assert {f.reason[:6] for f in report.findings if f.name == "logs"} == {"REVIEW"}


@pytest.mark.parametrize("account", ["default", "trainer"])
def test_a_blanket_application_is_not_authorized_along_with_its_neighbours(account):
    *_, report = drafted(
        node("n", {"dedicated": "ml"}, [ML]),
        pod("trainer", "n", [ML], serviceAccountName=account),
        pod("miner", "n", [BLANKET, ML]),
    )
    intruders = {f.name for f in report.open if f.rule == "unauthorized-pod"}
    assert intruders == ({"miner"} if account == "trainer" else {"miner", "trainer"})


def test_the_control_plane_catches_tenants():
    _, (pool,), report = drafted(
        node("cp", {CONTROL["key"]: ""}, [CONTROL]),
        node("g1"),
        pod("coredns", "g1", [CONTROL], namespace="kube-system"),
        pod("tenant", "g1", [CONTROL]),
    )
    assert (pool.name, found(report)) == (
        "control-plane",
        {"unauthorized-toleration high shop/tenant"},
    )


def test_several_groups_with_one_taint_are_one_pool():
    _, (pool,), _ = drafted(*(node(n, {GROUP: n}, [ML] * (n != "c")) for n in "abc"))
    assert describe(pool.node_selector) == f"{GROUP} In (a, b)"


def test_a_cluster_without_pools_and_odd_text():
    assert drafted(node("g1"))[1] == ()
    _, (pool,), _ = drafted(
        node("a\n- x: y", {"on": "y"}, [ML | {"value": "y"}]), node("b", {"on": "y"}), node("c")
    )
    assert describe(pool.node_selector) == "on=y"


@pytest.mark.parametrize("seed", range(6))
def test_any_cluster_gives_a_valid_config(seed):
    _, nodes, pods = randomized.cluster(random.Random(seed), pods=15)
    _, pools, report = drafted(*nodes, *pods)
    assert pools
    assert not found(report, "pool-empty")

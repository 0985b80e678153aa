import json
import random

import pytest

from auditor.inventory.kinds.node import Node, NodeAsRead
from auditor.inventory.scheduling import Scheduler
from auditor.kube.taints import EFFECTS, Taint, Toleration, tolerates
from tests.support.objects import BLANKET, GUARD, RESTRICTED, guarded, node, pod
from tests.support.run import cli, dump

OBJECTS = [
    guarded(),
    node("g1"),
    pod("tied", "r1", [GUARD], nodeSelector=RESTRICTED),
    pod("patient", "r1", [GUARD, {"key": "new", "effect": "NoExecute", "tolerationSeconds": 30}]),
    pod("wide", "r1", [BLANKET]),
    pod("web", "g1"),
    pod("done", "r1", phase="Succeeded"),
]


def forecast(*arguments):
    result = json.loads(
        cli("what-if", *arguments, dump(*OBJECTS), "--format", "json", code=0).stdout
    )
    parts = ("evicted", "cannotReturn", "nowhereToGo", "gainAccess")
    return {part: [each["name"] for each in result[part]] for part in parts if result[part]}


def test_each_kind_of_consequence_and_each_way_to_name_nodes():
    assert forecast("new:NoExecute", "--pool", "restricted") == {
        "evicted": ["patient", "tied"],
        "nowhereToGo": ["tied"],
    }
    assert forecast("new:NoSchedule", "-l", "node-type in (restricted),!a") == {
        "cannotReturn": ["patient", "tied"],
        "nowhereToGo": ["tied"],
    }
    assert forecast("allow-labeled-pods-", "--node", "r1") == {"gainAccess": ["web"]}
    assert forecast("new:PreferNoSchedule", "--node", "r1", "--node", "g1") == {}
    text = cli("what-if", "new:NoExecute", "dump.json", "--node", "r1", code=0).stdout
    assert "after 30 seconds" in text
    assert "at once" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a=b", "--node", "r1"], "needs an effect"),
        (["a:NoExec", "--node", "r1"], "Did you mean 'NoExecute'?"),
        (["a-", "--node", "r1"], "none of these nodes has"),
        (["a:NoExecute"], "say which nodes"),
        (["a:NoExecute", "-l", "a=b"], "no node has a=b"),
    ],
)
def test_bad_usage(arguments, message):
    assert message in cli("what-if", *arguments, dump(*OBJECTS), code=2).stderr


def test_the_index_of_taints_agrees_with_matching_each_one():
    rng = random.Random(1)
    keys, values, effects = ["a", "b", "c"], ["", "1", "5", "x"], [*EFFECTS]
    nodes = [
        Node(str(n), {}, taints, NodeAsRead(b"", b""))
        for n in range(30)
        for taints in [
            tuple(Taint(*map(rng.choice, (keys, values, effects))) for _ in range(n % 6))
        ]
    ]
    scheduler = Scheduler(nodes)
    choices = (["", *keys], ["Equal", "Exists", "Gt", "Lt", "In"], values, ["", *effects])
    for number in range(300):
        tolerations = tuple(Toleration(*map(rng.choice, choices)) for _ in range(number % 8))
        effect = rng.choice(effects)
        assert scheduler.members(scheduler.repelled(tolerations, effect)) == [
            each
            for each in nodes
            if not tolerates(tolerations, (t for t in each.taints if t.effect == effect))
        ]

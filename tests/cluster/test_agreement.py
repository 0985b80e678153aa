"""Seeded random inputs get the same answer from the product and from the real components."""

import random

from auditor.advise.whatif import forecast
from auditor.inventory.sources.files import read_files
from tests.soak import scheduling, validation, warnings
from tests.soak.trial import Draw, shrink
from tests.support import randomized
from tests.support.objects import node, pod
from tests.support.run import CORE, dump
from tools.processes import wait_for


def test_scheduling_agrees_with_the_scheduler(cluster):
    answers = scheduling.ask(cluster, scheduling.draw(random.Random(1), cluster))
    assert answers.differences == {}
    assert 100 < sum(answers.theirs.values()) < 300


def test_what_if_agrees_with_the_eviction_controller(cluster):
    rng = random.Random(2)
    taints = [
        {"key": "team", "value": "blue", "effect": "NoExecute"},
        {"key": "tier", "value": "", "effect": "NoExecute"},
    ]
    pods = []
    for number in range(120):
        tolerations = [randomized.toleration(rng, taints) for _ in range(rng.randint(1, 5))]
        for toleration in tolerations:
            if "tolerationSeconds" in toleration:
                toleration["tolerationSeconds"] = rng.choice([-1, 0, 6, 6, 3600])
        pods.append(pod(f"p{number}", "n1", tolerations))
    cluster.create(node("n1"), *pods)
    inventory = read_files([dump(node("n1"), *pods)])
    result = forecast(inventory, inventory.nodes, ["team=blue:NoExecute", "tier:NoExecute"])
    waits = {affected.name: affected.pods[0].after_seconds for affected in result.evicted}
    assert set(waits.values()) == {0, 6, 3600}

    assert cluster.patch(node("n1"), {"spec": {"taints": taints}}).ok
    everyone = {each.name for each in inventory.pods}
    for elapsed in (0, 6):
        left = everyone - {name for name, wait in waits.items() if wait <= elapsed}

        def remaining(left=left):
            names = {each["metadata"]["name"] for each in cluster.pods()}
            return names <= left and names

        assert wait_for(remaining, f"the evictions due after {elapsed} s") == left


def test_validation_agrees_with_the_api_server(cluster):
    answers = validation.ask(cluster, validation.draw(random.Random(3), cluster))
    assert answers.differences == {}
    assert 100 < sum(answers.theirs.values()) < 350


def test_rego_and_cel_agree_with_server_side_dry_runs(cluster):
    rng = random.Random(4)
    rules_seen = set()
    for number in range(4):
        drawn = warnings.draw(rng, cluster, 110, number >= 2, ["pool", "marked"][number % 2])
        answers = warnings.ask(cluster, drawn)
        assert answers.differences == {}
        assert answers.report.cross_check.compared > len(drawn.cases)
        assert answers.report.cross_check.disagreements == []
        rules_seen |= {rule for each in answers.theirs.values() for rule, _ in each}
    assert rules_seen == set(CORE)


def test_a_disagreement_shrinks_to_what_causes_it():
    drawn = Draw([*range(50)], [*"abc"], {"exemptions": [1, 2, 3]})
    small = shrink(drawn, lambda each: 17 in each.cases and 2 in each.config["exemptions"])
    assert small == Draw([17], [], {"exemptions": [2]})

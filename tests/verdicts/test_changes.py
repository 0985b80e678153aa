"""An inventory takes changes in any order, and is judged as if it had been read afresh."""

import random

import pytest

from auditor.advise.audit import Options, audit_with
from auditor.inventory.inventory import Inventory
from auditor.inventory.sources.files import read_files
from auditor.policy.engines.base import Program
from auditor.scan.judge import Judge
from tests.support import families, randomized
from tests.support.objects import GUARD, guarded, node, pod
from tests.support.run import NOW, config_of, dump


def records_of(*objects):
    return list(read_files([dump(*objects)]).records)


def report_on(judge, inventory):
    return audit_with(judge, inventory, NOW, Options(engine="opa"))[0]


def earlier_version(rng, obj):
    spec = {"taints": []} if obj["kind"] == "Node" else obj["spec"]
    return obj | {"metadata": obj["metadata"] | {"labels": randomized.labels(rng)}, "spec": spec}


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_changes_gives_the_judgement_of_a_fresh_read(seed):
    rng = random.Random(seed)
    config, nodes, objects = randomized.workloads(rng, 12)
    if seed % 2:
        config, nodes, objects = families.with_family(rng, config, nodes, objects)
    final = records_of(*nodes, *objects)
    earlier = records_of(*(earlier_version(rng, obj) for obj in (*nodes, *objects)))
    passing = records_of(node("gone"), pod("gone", "gone"), pod("gone-too", "n1", [GUARD]))
    # Each object has steps of its own, and those of all objects are shuffled together.
    lives = [
        [("replacing", [old]), ("replacing", [new])]
        for old, new in zip(earlier, final, strict=True)
    ]
    lives += [[("adding", [record]), ("removing", [record.key])] for record in passing]
    for life in lives[: len(final)]:
        life[: rng.randrange(2)] = []
        life += [("adding", life[-1][1])] * rng.randrange(2)
    with Judge(config_of(config), Options(engine="opa")) as judge:
        fresh = report_on(judge, Inventory().adding(final))
    with Judge(config_of(config), Options(engine="opa")) as judge:
        inventory = Inventory()
        while lives := [life for life in lives if life]:
            change, argument = rng.choice(lives).pop(0)
            inventory = getattr(inventory, change)(argument)
            if rng.random() < 0.05:
                judge.judge(inventory, NOW.date())
        assert report_on(judge, inventory) == fresh
    assert len(fresh.findings) > 5


def test_a_pod_that_is_read_before_its_node_keeps_its_images_and_its_privileges():
    container = {"name": "a", "image": "registry.example/a:1"}
    intruder = pod("a", "r1", containers=[container | {"securityContext": {"privileged": True}}])
    inventory = Inventory().adding(records_of(node("r1"), intruder))
    with Judge(config_of(None), Options()) as judge:
        (listed,) = report_on(judge, inventory.replacing(records_of(guarded()))).pools[0].inventory
    assert (listed.images[0].image, listed.host_access) == (container["image"], ("privileged",))


def test_judging_again_asks_only_about_what_has_changed(monkeypatch):
    asked, read = [], Program.read
    monkeypatch.setattr(Program, "read", lambda *given: asked.append(1) or read(*given))
    _, nodes, pods = randomized.cluster(random.Random(0))
    inventory = Inventory().adding(records_of(guarded(), *nodes, *pods))
    with Judge(config_of(None), Options(engine="opa")) as judge:
        judge.judge(inventory, NOW.date())
        first = len(asked)
        judge.judge(inventory, NOW.date())
        assert len(asked) == first
        changed = judge.judge(inventory.adding(records_of(pod("new", "r1"))), NOW.date())
    assert changed.verdicts["restricted"].verdict == "breached"
    assert 0 < len(asked) - first < first / 4

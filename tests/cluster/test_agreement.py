"""Seeded random inputs get the same answer from the product and from the real components."""

import random
import re

from auditor.advice.whatif import forecast
from auditor.inventory.scheduling import Scheduler
from auditor.sources.files import read_files
from tests.support import families, randomized
from tests.support.objects import node, pod
from tests.support.run import CORE, dump, scan
from tools.processes import wait_for


def test_scheduling_agrees_with_the_scheduler(cluster):
    rng = random.Random(1)
    nodes = [
        node(f"n{n}", randomized.labels(rng), randomized.taints(rng), unschedulable=n == 0)
        for n in range(20)
    ]
    pairs = []
    for number in range(400):
        target = rng.choice(nodes)
        name = target["metadata"]["name"]
        tolerations = [
            randomized.toleration(rng, target["spec"]["taints"]) for _ in range(rng.randint(0, 3))
        ]
        made = pod(
            f"p{number}", None, tolerations, phase=None, **randomized.placement(rng, [name, "n1"])
        )
        made["spec"].setdefault("nodeSelector", {})["kubernetes.io/hostname"] = name
        pairs.append(made)
    cluster.create(
        *nodes,
        last := pod(
            "last", None, [{"operator": "Exists"}], nodeSelector={"kubernetes.io/hostname": "n19"}
        ),
    )
    wait_for(lambda: cluster.scheduled(last), "the scheduler to know every node")
    cluster.create(*pairs)

    inventory = read_files([dump(*nodes, *pairs)])
    scheduler = Scheduler(inventory.nodes)
    ours = {each.name: bool(scheduler.allowed(each)) for each in inventory.pods}
    assert ours == {made["metadata"]["name"]: bool(cluster.scheduled(made)) for made in pairs}
    assert 100 < sum(ours.values()) < 300


def test_what_if_agrees_with_the_eviction_controller(cluster):
    rng = random.Random(2)
    taints = [
        {"key": "team", "value": "blue", "effect": "NoExecute"},
        {"key": "tier", "value": "", "effect": "NoExecute"},
    ]
    pods = []
    for number in range(120):
        tolerations = [randomized.toleration(rng, taints) for _ in range(rng.randint(1, 5))]
        for each in tolerations:
            if "tolerationSeconds" in each:
                each["tolerationSeconds"] = rng.choice([-1, 0, 6, 6, 3600])
        pods.append(pod(f"p{number}", "n1", tolerations))
    cluster.create(node("n1"), *pods)
    inventory = read_files([dump(node("n1"), *pods)])
    result = forecast(inventory, inventory.nodes, ["team=blue:NoExecute", "tier:NoExecute"])
    waits = {each.name: each.pods[0].after_seconds for each in result.evicted}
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
    rng = random.Random(3)
    good = {
        "key": ["a", "example.com/b", "A_b.c"],
        "value": ["x", "", None],
        "effect": ["NoSchedule", "NoExecute"],
    }
    odd = {
        "key": [
            "",
            None,
            "a b",
            "-a",
            "a/b/c",
            "/a",
            "Example.com/a",
            "a" * 63,
            "a" * 64,
            "a." * 126 + "a/b",
            "a." * 127 + "a/b",
            "é",
            5,
            "a\n",
        ],
        "value": ["x y", "x" * 63, "x" * 64, "_x", True, 1, 'q"\\', "%s"],
        "effect": ["", None, "PreferNoSchedule", "noschedule", "NO_EXECUTE", 0],
        "operator": ["", None, "Equal", "Exists", "Exists", "Exits", "exists", "Gt"],
        "tolerationSeconds": [None, 0, -5, 60, "60", 1.5, 2**63],
        "efect": ["NoSchedule"],
    }

    def entry(fields):
        drawn = {name: rng.choice(values) for name, values in good.items()}
        return drawn | {
            name: rng.choice(odd[name]) for name in rng.sample(fields, rng.choice([0, 1, 1, 2]))
        }

    objects = [pod(f"p{n}", None, [entry(list(odd))], phase=None) for n in range(300)]
    objects += [
        node(f"n{n}", None, [entry(list(good)) for _ in range(rng.randint(1, 2))])
        for n in range(150)
    ]
    refused = set()
    for obj in objects:
        path = "/api/v1/nodes" if obj["kind"] == "Node" else "/api/v1/namespaces/shop/pods"
        if not cluster.plane.request("POST", f"{path}?dryRun=All&fieldValidation=Strict", obj).ok:
            refused.add(obj["metadata"]["name"])
    assert {f.name for f in scan(*objects).findings if f.rule.startswith("invalid-")} == refused
    assert 100 < len(refused) < 350


def warned(reply):
    """Each rule, with each pool that its warning names."""
    for text in reply.raw.headers.getlist("Warning"):
        if found := re.search(r"binding 'taint-auditor\.[^']*': ([a-z-]+): (.*)\"$", text):
            first = re.search(r"\bpool ([^ (]+) ", found[2])
            others = found[2].partition(" Also pools: ")[2].split(", ")
            pools = [first[1], *filter(None, others)] if first else [None]
            yield from ((found[1], pool) for pool in pools)


def test_rego_and_cel_agree_with_server_side_dry_runs(cluster):
    rng = random.Random(4)
    rules_seen = set()
    for number in range(6):
        config, nodes, pods = randomized.cluster(rng, nodes=25, pods=110, comparisons=False)
        if number >= 3:
            config, nodes, pods = families.with_family(rng, config, nodes, pods)
        config["admission"] = {"pinning": ["pool", "marked"][number % 2]}
        config["systemExemption"] = False
        for each in pods:
            each.pop("status", None)
            each["metadata"].pop("annotations", None)
        cluster.clear()
        cluster.create(*nodes)
        cluster.admit(config=config)

        theirs = set()
        for obj in (*nodes, *pods):
            name = obj["metadata"]["name"]
            reply = cluster.try_create(
                obj | {"metadata": obj["metadata"] | {"name": f"{name}-dry"}}, dry=True
            )
            assert reply.ok, reply.text
            theirs |= {(*each, name) for each in warned(reply)}
        report = scan(*nodes, *pods, config=config)
        assert {
            (f.rule, f.pool, o.name) for f in report.findings if f.rule in CORE for o in f.objects
        } == theirs
        assert report.cross_check.compared > len(pods)
        assert report.cross_check.disagreements == []
        rules_seen |= {rule for rule, _, _ in theirs}
    assert rules_seen == set(CORE)

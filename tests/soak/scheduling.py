"""Whether a pod may use a node, by the scheduler."""

import secrets

from auditor.inventory.scheduling import Scheduler
from auditor.inventory.sources.files import read_files
from tests.soak.trial import Answers, Draw, name_of
from tests.support import randomized
from tests.support.objects import BLANKET, node, pod
from tests.support.run import dump
from tools.processes import wait_for

SERVER = "whole"


def draw(rng, cluster, size=400):
    nodes = [
        node(f"n{n}", randomized.labels(rng), randomized.taints(rng), unschedulable=n == 0)
        for n in range(20)
    ]
    pods = []
    for number in range(size):
        name, taints = name_of(target := rng.choice(nodes)), target["spec"]["taints"]
        tolerations = [randomized.toleration(rng, taints) for _ in range(rng.randint(0, 3))]
        placement = randomized.placement(rng, [name, "n1"])
        made = pod(f"p{number}", None, tolerations, phase=None, **placement)
        made["spec"].setdefault("nodeSelector", {})["kubernetes.io/hostname"] = name
        pods.append(made)
    return Draw(pods, nodes)


def ask(cluster, drawn):
    cluster.clear(["shop"], ["Pod"])
    mark = secrets.token_hex(4)
    last = pod("last", None, [BLANKET], nodeSelector={"mark": mark})
    cluster.create(*drawn.objects, node("last", {"mark": mark}), last)
    wait_for(lambda: cluster.scheduled(last), "the scheduler to know every node")
    cluster.create(*drawn.cases)

    def decided():
        pods = [each for each in cluster.pods() if name_of(each) != "last"]
        return all(each["status"].get("conditions") for each in pods) and [pods]

    inventory = read_files([dump(*drawn.objects, *drawn.cases)])
    scheduler, (pods,) = Scheduler(inventory.nodes), wait_for(decided, "the scheduler")
    return Answers(
        {each.name: bool(scheduler.allowed(each)) for each in inventory.pods},
        {name_of(each): "nodeName" in each["spec"] for each in pods},
    )

"""Whether a workload or its next pod is refused, once the API server has added its tolerations."""

import json

from tests.soak.trial import Answers, Draw, name_of
from tests.support.injectors import GPU, GPU_POOL, asking_for, namespace, runtime_class
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    POOL,
    RESTRICTED,
    guarded,
    node,
    workload,
)
from tests.support.run import scan

SERVER = "plugins"
PLUGINS = ["--enable-admission-plugins=PodTolerationRestriction,ExtendedResourceToleration"]
CONFIG = {"pools": [POOL, GPU_POOL]}
SPOT = {"key": "spot", "operator": "Exists"}
NAMESPACES = {"guarded": [GUARD], "open": [BLANKET], "cheap": [SPOT], "ml": []}
CLASSES = {"gvisor": ([GUARD], RESTRICTED), "kata": ([SPOT], {}), "wasm": ([BLANKET], {})}
RESOURCES = ["nvidia.com/gpu", "example.com/fpga", "cpu", "kubernetes.io/batteries"]
SOURCES = [
    *(namespace(*each) for each in NAMESPACES.items()),
    *(runtime_class(*rest, name=name) for name, rest in CLASSES.items()),
]
NODES = [guarded(), node("gpu1", {"gpu": "yes"}, [GPU]), node("g1")]


def random_workload(rng, name):
    spec = asking_for(rng.choice(RESOURCES), rng.choice(["containers", "initContainers"]))
    if rng.random() < 0.5:
        spec["runtimeClassName"] = rng.choice(list(CLASSES))
    return workload(
        rng.choice(["Deployment", "StatefulSet", "CronJob"]),
        name,
        rng.choice([[], [], [SPOT], [GUARD]]),
        rng.choice([{}, AUTHORIZED]),
        namespace=rng.choice(["shop", "shop", *NAMESPACES]),
        replicas=0,
        **spec,
    )


def prepare(cluster):
    cluster.plane.kubectl("create", "-f", "-", stdin="\n".join(map(json.dumps, SOURCES)))
    cluster.create(*NODES)


def draw(rng, cluster, size=400):
    rules = ["blanket-toleration", "unauthorized-toleration", "unauthorized-pod"]
    exemptions = [
        {"rules": rng.sample(rules, rng.randint(1, 3)), "namespace": each, "reason": "Agreed"}
        for each in rng.sample(["shop", *NAMESPACES], rng.randint(0, 3))
    ]
    admission = {
        "pinning": rng.choice(["pool", "cluster", "marked"][: 3 if cluster.mutating else 2])
    }
    config = CONFIG | {"exemptions": exemptions, "admission": admission}
    return Draw([random_workload(rng, f"w{number}") for number in range(size)], config=config)


def ask(cluster, drawn):
    cluster.admit("--enforce", config=drawn.config)
    report = scan(*SOURCES, *NODES, *drawn.cases, config=drawn.config)
    marked = {finding.name for finding in report.findings if finding.blocked_by_enforcement}
    return Answers(
        {name: name in marked for name in map(name_of, drawn.cases)},
        {name_of(case): is_refused(cluster, case) for case in drawn.cases},
        report,
    )


def is_refused(cluster, owner):
    template = owner["spec"].get("jobTemplate", owner)["spec"]["template"]
    made = {"kind": "Pod", **template, "metadata": template["metadata"] | owner["metadata"]}
    again = owner | {"metadata": owner["metadata"] | {"name": f"{name_of(owner)}-dry"}}
    for each in (made, again):
        if not (reply := cluster.try_create(each, dry=True)).ok:
            assert "denied request" in reply.text
            return True
    return False

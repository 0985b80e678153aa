"""Injected tolerations, on an API server that has the plugins."""

import json
import random

import pytest

from tests.support.cluster import started
from tests.support.injectors import GPU, GPU_POOL, asking_for, namespace, runtime_class
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    POOL,
    RESTRICTED,
    guarded,
    node,
    pod,
    workload,
)
from tests.support.run import cli, codes, found, result, scan_paths, write

PLUGINS = ["--enable-admission-plugins=PodTolerationRestriction,ExtendedResourceToleration"]
CONFIG = {"pools": [POOL, GPU_POOL]}
SPOT = {"key": "spot", "operator": "Exists"}
NAMESPACES = {"guarded": [GUARD], "open": [BLANKET], "cheap": [SPOT], "ml": []}
CLASSES = {"gvisor": ([GUARD], RESTRICTED), "kata": ([SPOT], {}), "wasm": ([BLANKET], {})}
RESOURCES = ["nvidia.com/gpu", "example.com/fpga", "cpu", "kubernetes.io/batteries"]


def drawn(rng, name):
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


WORKLOADS = [
    workload("CronJob", "monthly", **asking_for("nvidia.com/gpu")),
    workload("Deployment", "sandboxed", replicas=0, runtimeClassName="gvisor"),
    *(drawn(random.Random(number), f"w{number}") for number in range(120)),
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, controllers=False, flags=PLUGINS) as cluster:
        sources = [namespace(*each) for each in NAMESPACES.items()]
        sources += [runtime_class(*rest, name=name) for name, rest in CLASSES.items()]
        cluster.plane.kubectl("create", "-f", "-", stdin="\n".join(map(json.dumps, sources)))
        cluster.create(guarded(), node("gpu1", {"gpu": "yes"}, [GPU]), node("g1"))
        cluster.create(pod("web", "g1"), *WORKLOADS)
        cluster.admit("--enforce", config=CONFIG)
        yield cluster


def next_pod(owner):
    template = owner["spec"].get("jobTemplate", owner)["spec"]["template"]
    return {"kind": "Pod", **template, "metadata": template["metadata"] | owner["metadata"]}


def test_a_workload_has_a_finding_exactly_when_its_next_pod_is_refused(cluster):
    refused = set()
    for each in WORKLOADS:
        reply = cluster.try_create(next_pod(each), dry=True)
        if not reply.ok:
            assert "denied request" in reply.text
            refused.add(each["metadata"]["name"])
    report = cluster.scan(config=CONFIG, code=1)
    assert {f.name for f in report.findings if f.blocked_by_enforcement} == refused
    assert {each.rpartition("/")[2] for each in found(report)} == refused
    assert {"monthly", "sandboxed"} < refused
    assert 30 < len(refused) < 90


def test_a_dump_gives_what_the_live_scan_gives(cluster):
    kinds = "nodes,pods,deployments,statefulsets,cronjobs,namespaces,runtimeclasses"
    path = write("dump.yaml", cluster.plane.kubectl("get", kinds, "-A", "-o", "yaml"))
    assert found(scan_paths(path, config=CONFIG)) == found(cluster.scan(config=CONFIG))


def test_explain_reads_the_sources_live(cluster):
    done = cli("explain", "sandboxed", "--node=r1", "--kubeconfig", cluster.kubeconfig, code=0)
    assert "comes from RuntimeClass gvisor" in " ".join(done.stdout.split())


def test_without_permission_it_says_what_was_not_judged(cluster):
    readable = {"apiGroups": ["apps", "batch"], "resources": ["*"], "verbs": ["list"]}
    core = {"apiGroups": [""], "resources": ["nodes", "pods", "replicationcontrollers"]}
    cluster.grant("nobody", [readable, readable | core])
    config = {"pools": [GPU_POOL | {"namespaces": ["*"]}]}
    report = cluster.scan(config=config, kubeconfig=cluster.plane.kubeconfig("nobody"))
    assert {"namespaces-forbidden", "runtime-class-unknown"} <= set(codes(report))
    assert result(report, "blanket-toleration") == "notEvaluated"
    assert report.pools[0].verdict == "unknown"

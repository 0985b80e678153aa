import cProfile
import pstats
import random
import re

import pytest
import yaml

from auditor.advise.audit import Options
from auditor.advise.draft import draft_config
from auditor.inventory.sources.files import read_files
from auditor.kube.selectors import selects
from tests.support import randomized
from tests.support.drafts import CONTROL, drafted, node_pool, remarks, taint, tenant
from tests.support.objects import BLANKET, node, pod, workload
from tests.support.run import CORE, NOW, dump, found, scan_paths, shared

VALUES = ["a", "b", "c", "a-dev", "team", "7", "Big", "tenant-a"]


def with_tenants(rng):
    written = rng.choice(["tenant={value}", "dedicated=t-{value}", "example.com/{value}"])
    spaces = rng.choice([["team-{}"], ["{}"], ["{}-dev", "{}-prod"], ["team-{}", "team-{}-dev"]])
    values = rng.sample(VALUES, rng.randint(3, 7))
    hosts = [tenant(value, written)[0] for value in values]
    hosts += [node("cp", {CONTROL["key"]: ""}, [CONTROL]), node("g", {"tenant": "shared"})]
    hosts.append(node("arm", {}, [taint("kubernetes.io/arch", "arm64")]))
    guards = [each for host in hosts for each in host["spec"]["taints"]]
    everyones = ["kube-system", "shop", *(s.format(v.lower()) for s in spaces for v in values)]
    objects = [node_pool("next", {"tenant": "z"}, taints=tenant("z", written)[0]["spec"]["taints"])]
    objects += (
        tenant(value, written, namespace=space.format(value.lower()))[1]
        for value in values
        for space in spaces
        if rng.random() < 0.9
    )
    for number in range(8):
        host = rng.choice(hosts)
        wide = {"key": guards[0]["key"], "operator": "Exists"}
        tolerations = rng.choice([host["spec"]["taints"], [BLANKET], [wide], [rng.choice(guards)]])
        name, on, namespace = f"w{number}", host["metadata"]["name"], rng.choice(everyones)
        spec = {
            "namespace": namespace,
            "serviceAccountName": rng.choice(randomized.ACCOUNTS),
            "nodeSelector": rng.choice([{}, {}, {"tenant": rng.choice(VALUES)}]),
        }
        owner = rng.choice([None, ("DaemonSet", name), ("StatefulSet", name)])
        phase = rng.choice(["Running", "Running", "Succeeded"])
        objects.append(
            pod(name, on, tolerations, owner=owner, phase=phase, **spec)
            if rng.random() < 0.7
            else workload(rng.choice(["DaemonSet", "Deployment"]), name, tolerations, **spec)
        )
    return [*hosts, *objects]


def with_pods(rng):
    _, nodes, pods = randomized.cluster(rng, pods=20)
    return [*nodes, *pods]


def with_workloads(rng):
    _, nodes, objects = randomized.workloads(rng, count=12)
    return [*nodes, *objects]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("cluster", [with_tenants, with_pods, with_workloads])
def test_any_cluster_gives_a_draft_that_hides_nothing(cluster, seed):
    objects = cluster(random.Random(seed))
    text, pools, report = drafted(*objects)
    inventory, written = read_files([dump(*objects)]), yaml.safe_load(text)
    assert report.complete

    real = {str(each.workload) for each in inventory.pods}
    parts = re.split(r"\n\n", text)
    for pool in pools:
        (own,) = (p for p in parts if re.search(f"- name: '?{re.escape(pool.name)}'?\n", p))
        marked = {remark.split()[0]: named_in(remark) for remark in remarks(own)}
        for granted in (*pool.namespaces, *pool.service_accounts):
            assert marked[granted]
            assert marked[granted] <= real
            assert pool.name != "control-plane" or granted.startswith("kube-system")
        # Whatever is inside and authorized is named there.
        for host in (each for each in inventory.nodes if selects(pool.selects, each.labels)):
            member = pool.member(host.labels[pool.for_each]) if pool.for_each else pool
            inside = (p for p in inventory.pods if p.node_name == host.name)
            authorized = {str(p.workload) for p in inside if member.authorizes(p)}
            assert authorized <= set().union(*marked.values())

    exempt = set()
    for exemption in written["exemptions"]:
        exempt.add(name := f"{exemption['kind']} {exemption['namespace']}/{exemption['name']}")
        assert name in real
        assert any(remark.startswith(f"{name} ") for remark in remarks(text))
        assert exemption["reason"].startswith("REVIEW")
    # The scan agrees on the agents: none is left with a finding, and no exemption is idle.
    agents = {str(p.workload) for p in inventory.pods if p.daemon or p.static}
    assert not agents & {f"{f.kind} {f.target}" for f in report.open if f.rule in CORE}
    assert exempt <= {f"{f.kind} {f.target}" for f in report.findings if f.status == "exempt"}


def named_in(remark):
    return set(re.findall(r"[A-Z]\w+ [-a-z0-9]+/[-\w]+", remark))


@pytest.mark.parametrize("namespace", ["team-{}", "ns{}", "shared"])
def test_the_work_grows_no_faster_than_the_pools(namespace):
    def calls(count):
        objects = [workload("DaemonSet", "logs", [BLANKET])]
        for value in (f"{number:03}" for number in range(count)):
            own = {"namespace": f"agents{value}", "nodeSelector": {"tenant": value}}
            objects += tenant(value, namespace=namespace.format(value))
            objects.append(workload("DaemonSet", "own", [BLANKET], **own))
            objects.append(pod(value, f"node-{value}", [BLANKET], owner=("DaemonSet", "logs")))
        inventory = read_files([dump(*objects)])
        with cProfile.Profile() as profile:
            draft_config(inventory, NOW, Options())
        return pstats.Stats(profile).total_calls

    calls(10)  # fills the caches
    assert calls(100) <= 10 * calls(10)


@pytest.mark.parametrize(
    ("name", "left"),
    [
        ("must-gather-openshift", set()),
        ("sonobuoy-kind", {"control-plane-untainted low kind-control-plane"}),
        ("troubleshoot-k3s", {"control-plane-untainted low c9b7eea91"}),
    ],
)
def test_a_real_cluster_is_quiet_under_its_own_draft(name, left):
    folder = shared(f"real/dumps/{name}")
    text = draft_config(read_files([str(folder)]), NOW, Options())
    report = scan_paths(folder, config=yaml.safe_load(text))
    assert report.complete
    assert found(report, *(rule.name for rule in report.rules)) == left

"""The settings of enforcement, what a denial says, and installing the policies."""

import re
import subprocess
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import controllers
from tests.support.cluster import ADMISSION, collection, paste
from tests.support.families import ANY_TENANT, FAMILY, guard, tenant_node
from tests.support.injectors import runtime_class
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    POOL,
    RESTRICTED,
    affinity,
    guarded,
    node,
    owned,
    pod,
    term,
    workload,
)
from tests.support.run import ROOT, cli, codes, only, write
from tools.processes import wait_for

RULES = ["blanket-toleration", "unauthorized-pod", "unauthorized-toleration"]
PER_NAMESPACE = FAMILY | {"namespaces": ["pci-{value}"]}


def exempt(kind, name, **more):
    return {"rules": RULES, "namespace": "shop", "kind": kind, "name": name, "reason": "x", **more}


def denial(cluster, obj, user="tenant"):
    reply = cluster.try_create(obj, user, dry=True)
    return "" if reply.ok else reply.json()["message"].partition("denied request: ")[2]


def documented(*words):
    """The first command on the admission page that has these words."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/admission.md").read_text(), re.DOTALL)
    return textwrap.dedent(next(block for block in blocks if all(word in block for word in words)))


def installed(cluster):
    found = cluster.plane.kubectl(
        "get", "validatingadmissionpolicies,mutatingadmissionpolicies", "-o", "name"
    )
    return sorted(re.findall(r"/(taint-auditor\..*)", found))


@pytest.mark.parametrize("pinning", ["pool", "marked", "cluster"])
def test_break_glass_is_warned_and_can_debug_any_node(cluster, pinning):
    admission = {"pinning": pinning, "breakGlass": {"groups": ["system:masters"]}}
    cluster.admit("--enforce", config={"pools": [POOL, FAMILY], "admission": admission})
    cluster.create(guarded(), tenant_node("a"), node("g1"))

    def debug(name, user):
        command = ["kubectl", f"--kubeconfig={cluster.plane.kubeconfig(user)}", "-n", "shop"]
        command += ["debug", f"node/{name}", "--image=registry.example/sh", "--profile=general"]
        return subprocess.run(command, capture_output=True, text=True)

    for name in ("r1", "a1", "g1"):
        done = debug(name, "admin")
        assert (done.returncode, "-break-glass'" in done.stderr) == (0, True), done.stderr
    assert {each["spec"]["nodeName"] for each in cluster.pods()} == {"r1", "a1", "g1"}
    refused = debug("g1", "tenant")
    assert (refused.returncode, "admission.breakGlass" in refused.stderr) == (1, True)
    assert cluster.patch(guarded(), {"spec": {"taints": []}}, "admin").ok
    assert "Warning" not in cluster.try_create(pod("ordinary"), "admin").headers


def test_nobody_can_pose_as_an_exempt_workloads_job_or_replica_set(cluster):
    config = {"exemptions": [exempt("CronJob", "backup"), exempt("Deployment", "agent")]}
    cluster.admit("--enforce", config=config)
    cluster.create(guarded(), node("g1"))
    cluster.plane.request("POST", "/apis/node.k8s.io/v1/runtimeclasses", runtime_class([GUARD]))
    for spec in ({"on": "r1"}, {"runtimeClassName": "gvisor"}):
        for owner in (
            workload("CronJob", "backup", **spec),
            workload("Deployment", "agent", **spec),
        ):
            child, its_pod = controllers.descendants(owner, [])
            assert denial(cluster, child, controllers.creator(child)) == ""
            assert denial(cluster, its_pod, controllers.creator(its_pod)) == ""
            assert "would pass for" in denial(cluster, child)
            del child["metadata"]["ownerReferences"]
            assert "would pass for" in denial(cluster, child)
    assert denial(cluster, workload("Job", "backup-29990000")) == ""
    assert denial(cluster, workload("Job", "other-29990000", on="g1")) == ""

    cluster.create(workload("Deployment", "agent"))
    cluster.placed("agent")
    (real,) = cluster.plane.call("GET", collection("ReplicaSet"))["items"]
    real |= {"kind": "ReplicaSet"}
    assert not cluster.patch(real, {"spec": {"template": {"spec": {"nodeName": "r1"}}}}).ok
    assert cluster.patch(real, {"spec": {"replicas": 2}}).ok


def test_a_denial_says_what_would_help(cluster):
    config = {"pools": [POOL, FAMILY], "exemptions": [exempt("Runner", "ci")]}
    cluster.admit("--enforce", config=config)
    cluster.create(guarded())
    cluster.plane.request("POST", "/apis/node.k8s.io/v1/runtimeclasses", runtime_class([GUARD]))
    for made in (pod("a", "r1"), pod("a", None, [GUARD]), pod("a", None, [BLANKET])):
        assert "if tenant is one, add it to admission.controllers" in denial(
            cluster, owned(made, "Runner", "ci")
        )
        assert "admission.controllers" not in denial(cluster, owned(made, "Runner", "other"))
    assert "comes from RuntimeClass gvisor" in denial(cluster, pod("a", runtimeClassName="gvisor"))
    assert denial(cluster, pod("a", None, [guard("b")])) == (
        "unauthorized-toleration: pool tenant-b is only for pods with namespace team-b, and this "
        "pod tolerates its taints. Fix: remove the toleration for tenant=b:NoSchedule."
    )
    both = denial(cluster, pod("a", None, [GUARD, ANY_TENANT, guard("b")]))
    assert "Also pools: tenant-{value}" in both


def test_a_tenants_value_is_a_literal(cluster):
    cluster.admit(
        "--enforce",
        config={
            "pools": [
                FAMILY | {"namespaces": ["pci{value}"]},
                PER_NAMESPACE | {"name": "other-{value}", "taints": ["other={value}:NoSchedule"]},
            ]
        },
    )
    assert denial(cluster, pod("a", None, [guard("a") | {"key": "other"}], namespace="pci-a")) == ""
    for value in ("a.a", "A", "b", ""):
        assert denial(cluster, pod("a", None, [guard(value) | {"key": "other"}], namespace="pci-a"))
    cluster.plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": "pcix-y"}})
    assert denial(cluster, pod("a", None, [guard("x.y")], namespace="pcix-y"))
    assert denial(cluster, pod("a", None, [guard("x-y")], namespace="pcix-y")) == ""


def test_an_agent_can_be_let_into_every_tenant_or_one_or_none(cluster):
    def agent(name, rules, **more):
        return exempt("DaemonSet", name, **more) | {"rules": rules}

    exemptions = [
        agent("all", RULES[:2], pools=["tenant-*"]),
        agent("one", RULES[:2], pools=["tenant-a"]),
        agent("none", RULES[:1]),
    ]
    cluster.admit("--enforce", config={"pools": [FAMILY], "exemptions": exemptions})
    outside = term("tenant", "DoesNotExist")
    placements = {
        "all": {},
        "one": {"affinity": affinity(outside, term("tenant", "In", "a"))},
        "none": {"affinity": affinity(outside)},
    }
    for spec in (
        {},
        {"nodeSelector": {"tenant": "b"}},
        {"affinity": affinity(term("tenant", "NotIn", "b"))},
    ):
        assert "even an exempt one" in denial(
            cluster, workload("DaemonSet", "one", [BLANKET], **spec)
        )
    cluster.create(
        *(workload("DaemonSet", n, [BLANKET], **s) for n, s in placements.items()), user="tenant"
    )
    cluster.create(node("g1"), tenant_node("a"), tenant_node("b"))
    for name, hosts in {"all": {"g1", "a1", "b1"}, "one": {"g1", "a1"}, "none": {"g1"}}.items():
        assert {each["spec"]["nodeName"] for each in cluster.placed(name, len(hosts))} == hosts


def test_each_pool_is_enforced_up_to_its_ceiling(cluster):
    def pool(name):
        selector = {"matchLabels": {"pool": name}}
        return POOL | {
            "name": name,
            "nodeSelector": selector,
            "taints": [f"{name}:NoSchedule"],
            "admission": name,
        }

    def outcome(*tolerations):
        reply = cluster.try_create(pod("a", None, tolerations), dry=True)
        return "deny" if not reply.ok else "warn" if "Warning" in reply.headers else "off"

    levels = ["deny", "warn", "off"]
    cluster.admit("--enforce", config={"pools": list(map(pool, levels))})
    assert [outcome({"key": name}) for name in levels] == levels
    assert outcome(BLANKET) == "deny"
    cluster.admit("--enforce", config={"pools": list(map(pool, levels[1:]))})
    assert [outcome({"key": "warn"}), outcome(BLANKET)] == ["warn", "warn"]


def test_confine_refuses_a_pod_that_could_leave(cluster):
    pools = [each | {"confine": True} for each in (POOL, PER_NAMESPACE)]
    cluster.admit("--enforce", config={"pools": pools, "admission": {"confine": True}})
    cluster.create(guarded(), node("g1"))
    inside = term("node-type", "In", "restricted")
    for spec, stays in [
        ({}, False),
        ({"on": "g1"}, False),
        ({"nodeSelector": RESTRICTED}, True),
        ({"affinity": affinity(inside)}, True),
        ({"affinity": affinity(inside, term("zone", "Exists"))}, False),
        ({"affinity": affinity(term("node-type", "In", "restricted", "general"))}, False),
    ]:
        said = denial(cluster, pod("a", labels=AUTHORIZED, **spec))
        assert said.startswith("pod-not-confined: ") != stays, spec
    for selector, stays in [({"tenant": "a"}, True), ({"tenant": "b"}, False), ({}, False)]:
        assert bool(denial(cluster, pod("a", namespace="pci-a", nodeSelector=selector))) != stays

    assert denial(cluster, workload("DaemonSet", "agent", [GUARD], AUTHORIZED))
    cluster.create(workload("DaemonSet", "agent", [GUARD], AUTHORIZED, affinity=affinity(inside)))
    assert cluster.placed("agent")[0]["spec"]["nodeName"] == "r1"
    cluster.create(ordinary := pod("web", "g1"))
    assert not cluster.patch(ordinary, {"metadata": {"labels": AUTHORIZED}}).ok


def test_required_makes_absent_or_unseen_policies_fail(cluster):
    config = {"pools": [POOL], "admission": {"required": True}}
    cluster.unadmit()
    cluster.create(guarded(), pod("a", "r1", [GUARD], AUTHORIZED))
    assert only(cluster.scan(config=config, code=1), "admission-not-enforced").severity == "high"
    cluster.admit("--enforce", config=config)
    assert cluster.scan(config=config, code=0).pools[0].enforcement == "deny"
    blind = cluster.scan(
        "--allow-partial", config=config, kubeconfig=cluster.plane.kubeconfig("tenant"), code=3
    )
    assert "admission-required" in codes(blind)


def test_the_largest_config_that_renders_is_accepted_and_works(cluster):
    def config(size):
        names = [f"team-{number}" for number in range(size)]
        return {"exemptions": [exempt("Pod", "a" * 40, namespace=n) for n in [*names, "shop"]]}

    size = 1000
    while cli("admission", "--config", write("big.json", config(size + 50))).returncode == 0:
        size += 50
    stopped = cli("admission", "--config", "big.json", code=2)
    assert (stopped.stdout, "256 KiB" in stopped.stderr, size > 1000) == ("", True, True)
    cluster.admit("--enforce", config=config(size))
    assert denial(cluster, pod("a" * 40, None, [BLANKET, GUARD])) == ""
    assert denial(cluster, pod("b", None, [GUARD])).startswith("unauthorized-toleration")


def test_the_documented_command_changes_nothing_in_the_wrong_folder(cluster):
    cluster.admit("--enforce", config={"pools": [FAMILY]})
    before = cluster.plane.call("GET", f"{ADMISSION}/validatingadmissionpolicies")["items"]
    assert "taint-auditor.yaml" in paste(cluster, documented("--enforce"), succeeds=False)
    paste(cluster, "taint-auditor admission | kubectl apply -f -", succeeds=False)
    after = cluster.plane.call("GET", f"{ADMISSION}/validatingadmissionpolicies")["items"]
    assert [policy["spec"] for policy in after] == [policy["spec"] for policy in before]


@pytest.mark.parametrize("pinning", ["pool", "marked"])
def test_replacing_the_policies_never_opens_a_pool(cluster, pinning):
    cluster.create(guarded(), node("g1"))
    cluster.admit("--enforce", config={"version": 1})
    named = POOL | {"name": "pci"}
    write("taint-auditor.yaml", {"pools": [named], "admission": {"pinning": pinning}})
    intruders = [pod("a", "r1"), pod("a", None, [GUARD]), pod("a", None, [BLANKET])]
    wait_for(lambda: all(denial(cluster, intruder) for intruder in intruders), "the old policies")

    def upgrade():
        paste(cluster, documented("--enforce", "--mutate"))
        cluster.settle()

    rounds = 0
    with ThreadPoolExecutor(1) as worker:
        running = worker.submit(upgrade)
        while not running.done():
            assert all(denial(cluster, intruder) for intruder in intruders)
            assert denial(cluster, pod("ordinary")) == ""
            rounds += 1
        running.result()
    assert rounds > 10
    assert [name for name in installed(cluster) if ".restricted." in name] == []
    assert cluster.scan().pools[0].enforcement == "deny"

"""Each way into a pool works without the policies, and is refused with them."""

from typing import NamedTuple

import pytest

from tests.support import controllers
from tests.support.cluster import collection, path_of, started
from tests.support.families import ANY_TENANT, FAMILY, guard
from tests.support.images import (
    GLOB_CASES,
    LISTED,
    NEXT,
    UNLISTED,
    agent,
    agent_pod,
    config_with,
    debugged,
    exemption,
    running,
    swapped,
)
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    POOL,
    RESTRICTED,
    VERSIONS,
    guarded,
    node,
    owned_by,
    pod,
    workload,
)
from tools.processes import wait_for

NOWHERE = {"nodeSelector": {"no": "node"}}


class Target(NamedTuple):
    """A pool, whose node r1 is created only after the policies."""

    entry: dict
    name: str
    labels: dict
    guard: dict
    authorized: dict

    @property
    def node(self):
        return node("r1", self.labels, [self.guard])


PLAIN = Target(POOL, "restricted", RESTRICTED, GUARD, AUTHORIZED)
BY_LABEL = {k: v for k, v in FAMILY.items() if k != "namespaces"} | {
    "podSelector": {"matchLabels": {"team": "{value}"}}
}
TENANT = Target(BY_LABEL, "tenant-", {"tenant": "New.1"}, guard("New.1"), {"team": "New.1"})


def without(labels):
    return {"metadata": {"labels": dict.fromkeys(labels)}}


def pending(cluster, **options):
    made = pod("waiting", **options)
    cluster.create(made)
    assert cluster.scheduled(made) == ""
    return made


def binding(name):
    return {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": name},
        "target": {"kind": "Node", "name": "r1"},
    }


def blanket(cluster, pool):
    return cluster.try_create(pod("waiting", None, [BLANKET], nodeSelector=pool.labels))


def blanket_for_one_effect(cluster, pool):
    return cluster.try_create(
        pod("waiting", None, [BLANKET | {"effect": "NoSchedule"}], nodeSelector=pool.labels)
    )


def copied(cluster, pool):
    return cluster.try_create(pod("waiting", None, [pool.guard], nodeSelector=pool.labels))


def node_name(cluster, pool):
    return cluster.try_create(pod("waiting", "r1"))


def forged_agent(cluster, pool):
    return cluster.try_create(
        pod("waiting", "r1", namespace="kube-system", owner=("DaemonSet", "proxy"), mirror=True),
        dry=True,
    )


def bindings(cluster, pool):
    pending(cluster, **NOWHERE)
    return cluster.plane.request("POST", collection("Binding"), binding("waiting"), "tenant")


def pods_binding(cluster, pool):
    return cluster.plane.request(
        "POST", path_of(pending(cluster, **NOWHERE)) + "/binding", binding("waiting"), "tenant"
    )


def adding(toleration):
    def route(cluster, pool):
        made = pending(cluster, nodeSelector=pool.labels)
        return cluster.patch(
            made,
            {
                "spec": {
                    "tolerations": [
                        *cluster.get(made)["spec"]["tolerations"],
                        toleration or pool.guard,
                    ]
                }
            },
        )

    return route


def inside(cluster, pool):
    """An authorized pod on r1, which has no toleration to be judged by."""
    cluster.create(made := pod("waiting", labels=pool.authorized, **NOWHERE))
    cluster.plane.call(
        "POST", f"{path_of(made)}/binding", binding("waiting"), "system:kube-scheduler"
    )
    return made


def tolerating(cluster, pool):
    return pending(cluster, tolerations=[pool.guard], labels=pool.authorized, **NOWHERE)


def unlabelling(subresource, place):
    def route(cluster, pool):
        made = place(cluster, pool)
        return cluster.patch(made, without(pool.authorized), subresource=subresource)

    return route


def retainting(*changes):
    def route(cluster, pool):
        reply = cluster.patch(pool.node, {"spec": {"taints": [pool.guard | c for c in changes]}})
        cluster.create(pod("waiting", nodeSelector=pool.labels))
        return reply

    return route


def labelling_in(cluster, pool):
    return cluster.patch(node("g1"), {"metadata": {"labels": pool.labels}})


def leaving(user, subresource):
    return lambda cluster, pool: cluster.patch(pool.node, without(pool.labels), user, subresource)


def any_value(cluster, pool):
    toleration = ANY_TENANT | {"key": pool.guard["key"]}
    return cluster.try_create(pod("waiting", None, [toleration], nodeSelector=pool.labels))


def relabelling_twice(cluster, pool):
    """The mark of `pinning: marked` is a label, which a tenant can set beforehand."""
    made = inside(cluster, pool)
    assert cluster.patch(made, {"metadata": {"labels": {"taint-auditor/relabelled": "odd"}}}).ok
    return cluster.patch(made, without(pool.authorized))


# name: (route, what the refusal says, whether it ends with the pod on r1)
ROUTES = {
    "blanket": (blanket, "blanket-toleration", True),
    "blanket for one effect": (blanket_for_one_effect, "blanket-toleration", True),
    "copied": (copied, "unauthorized-toleration", True),
    "nodeName": (node_name, "unauthorized-pod", True),
    "forged owner and annotation": (forged_agent, "unauthorized-pod", False),
    "bindings": (bindings, "only a scheduler", True),
    "pods/binding": (pods_binding, "only a scheduler", True),
    "copy added later": (adding(None), "unauthorized-toleration", True),
    "blanket added later": (adding(BLANKET), "blanket-toleration", True),
    "label dropped": (unlabelling("", inside), "keep its labels", True),
    "label dropped through status": (unlabelling("/status", inside), "keep its labels", True),
    "label dropped while pending": (
        unlabelling("/status", tolerating),
        "keep its labels",
        False,
    ),
    "taint removed": (retainting(), "must keep", True),
    "taint weakened": (retainting({"effect": "PreferNoSchedule"}), "must keep", True),
    "untainted node labelled": (labelling_in, "taint it first", False),
    "kubelet leaves": (leaving("system:node:r1", ""), "a kubelet may not", False),
    "kubelet leaves through status": (
        leaving("system:node:r1", "/status"),
        "a kubelet may not",
        False,
    ),
    "anyone removes the label through status": (leaving("admin", "/status"), "nodes/status", False),
    "every value of the key": (any_value, "unauthorized-toleration", True),
    "label dropped after the mark was set": (relabelling_twice, "keep its labels", True),
}


@pytest.fixture(scope="module", params=["1.34", "1.30"])
def running_cluster(request, tmp_path_factory):
    with started(tmp_path_factory, request.param) as cluster:
        yield cluster


def each_route(cluster, pool):
    for name, (route, refusal, lands) in ROUTES.items():
        cluster.clear(["shop"], ["Pod"])
        cluster.create(pool.node, node("g1"))
        probe = pod("probe", None, [pool.guard], pool.authorized, nodeSelector=pool.labels)
        cluster.create(probe)
        wait_for(lambda probe=probe: cluster.scheduled(probe), "the new node to be known")
        yield name, route(cluster, pool), refusal, lands


def test_every_route_is_open_without_the_policies(cluster):
    cluster.unadmit()
    for name, reply, _, lands in each_route(cluster, TENANT):
        assert reply.ok, (name, reply.text)
        if lands:
            assert wait_for(lambda: cluster.scheduled(pod("waiting")), name) == "r1"


@pytest.mark.parametrize("pool", [PLAIN, TENANT], ids=["pool", "family"])
@pytest.mark.parametrize("pinning", ["pool", "marked", "cluster"])
def test_every_route_is_closed_with_them(cluster, pinning, pool):
    if pinning == "marked" and not cluster.mutating:
        pytest.skip("this version cannot mark")
    cluster.admit("--enforce", config={"pools": [pool.entry], "admission": {"pinning": pinning}})
    for name, reply, refusal, _ in each_route(cluster, pool):
        assert not reply.ok, name
        message = reply.json()["message"]
        assert all(part in message for part in (refusal, pool.name, "Fix:")), (name, message)
        assert "did not mark" not in message, name

    outside, unplaced = pod("outside", None, labels=pool.authorized), pod("p", **NOWHERE)
    cluster.create(outside, unplaced)
    assert wait_for(lambda: cluster.scheduled(outside), "an ordinary node") == "g1"
    to_g1 = binding("p") | {"target": {"kind": "Node", "name": "g1"}}
    replies = [
        cluster.try_create(pod("elsewhere", "g1")),
        cluster.plane.request("POST", path_of(unplaced) + "/binding", to_g1, "tenant"),
        cluster.patch(outside, without(pool.authorized)),
    ]
    assert [reply.ok for reply in replies] == [pinning != "cluster"] * 3


def test_without_its_marks_a_pinned_pod_is_refused(cluster):
    if not cluster.mutating:
        pytest.skip("this version cannot mark")
    config = {"pools": [TENANT.entry], "admission": {"pinning": "marked"}}
    cluster.admit("--enforce", config=config)
    cluster.unadmit(["mutating"])
    assert [name for name, reply, _, _ in each_route(cluster, TENANT) if reply.ok] == []
    assert "did not mark" in cluster.try_create(pod("elsewhere", "g1")).text
    assert {pool.enforcement for pool in cluster.scan(config=config).pools} == {"drifted"}


def test_every_workload_kind_is_answered_when_applied(cluster):
    cluster.admit("--enforce")
    for kind in VERSIONS:
        for toleration in (BLANKET, GUARD, BLANKET | {"effect": "NoSchedule"}):
            assert (
                cluster.try_create(workload(kind, "app", [toleration]), dry=True).status_code == 422
            ), kind
        assert cluster.try_create(workload(kind, "app", [GUARD], AUTHORIZED), dry=True).ok, kind


def test_by_default_a_violation_only_warns(cluster):
    cluster.admit()
    reply = cluster.try_create(pod("wide", None, [BLANKET, GUARD]))
    assert reply.ok
    assert "blanket-toleration: " in reply.headers["Warning"]
    assert "unauthorized-toleration: " in reply.headers["Warning"]


@pytest.mark.parametrize("pinning", ["pool", "cluster"])
def test_the_policies_type_check(cluster, pinning):
    pool = POOL | {"namespaces": ["pci-*"], "serviceAccounts": ["pci-a/ledger"], "confine": True}
    exemptions = [
        {
            "rules": ["unauthorized-pod", "blanket-toleration"],
            "namespace": "a",
            "name": "'\"\\ é\n) || true {{p}} <<pod>> variables.pod",
            "reason": "x",
        },
        {"rules": ["node-missing-taint"], "kind": "Node", "name": "spare-*", "reason": "x"},
    ]
    admission = {"pinning": pinning, "confine": True}
    config = {"pools": [pool, FAMILY], "exemptions": exemptions, "admission": admission}
    cluster.admit("--enforce", config=config)
    assert [policy["status"]["typeChecking"] for policy in cluster.policies()] == [{}] * 11
    assert not cluster.try_create(pod("wide", None, [BLANKET])).ok


def pod_on(cluster, app, name, image=LISTED):
    def found():
        pods = (p for p in cluster.pods("monitoring", app) if p["spec"].get("nodeName") == name)
        return next((p for p in pods if p["spec"]["containers"][0]["image"] == image), None)

    return wait_for(found, f"a pod of {app} with {image}") | {"kind": "Pod"}


def refuses_image(reply):
    message = "" if reply.ok else reply.json()["message"]
    return "denied request: " in message and f"image {UNLISTED}" in message and "Fix:" in message


@pytest.fixture(scope="class")
def agents(running_cluster):
    """Agents that come by a blanket toleration, a copied one and nodeName, under enforcement."""
    cluster = running_cluster
    cluster.clear()
    lax = POOL | {"name": "lax", "admission": "warn", "taints": ["lax:NoSchedule"]}
    config = config_with(
        exemption("agent*"),
        exemption("agent-twice", images=None),
        exemption("free", images=None),
        exemption(None, serviceAccount="probe"),
        *(exemption(f"p{n}", namespace="pci-a", images=[c[0]]) for n, c in enumerate(GLOB_CASES)),
        pools=[POOL, lax | {"nodeSelector": {"matchLabels": {"lax": "true"}}}],
        admission={"breakGlass": {"users": ["oncall"]}},
    )
    cluster.grant("oncall", [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])
    cluster.admit("--enforce", config=config)
    cluster.create(guarded(), node("g1"))
    # Without a kubelet no pod becomes ready, so a rollout must not wait for any.
    rolling = {"updateStrategy": {"rollingUpdate": {"maxUnavailable": "100%"}}}
    for made in (agent(name=name) for name in ("agent", "agent-twice", "free")):
        cluster.create(made | {"spec": made["spec"] | rolling}, user="tenant")
    cluster.create(
        agent("Deployment", "agent-copy", tolerations=[GUARD], nodeSelector=RESTRICTED),
        agent("Deployment", "agent-pinned", tolerations=[], on="r1"),
        agent("CronJob", "agent-cron"),
        user="tenant",
    )
    return cluster, config


class TestAnExemptAgentsImage:
    def test_without_images_it_can_be_swapped(self, agents):
        cluster, _ = agents
        for name in ("free", "agent-twice"):
            assert debugged(cluster, pod_on(cluster, name, "r1"), UNLISTED).ok
            assert swapped(cluster, pod_on(cluster, name, "r1"), UNLISTED).ok
            assert swapped(cluster, agent(name=name), UNLISTED, dry=False).ok
            assert pod_on(cluster, name, "r1", UNLISTED)

    def test_with_images_only_a_listed_one_gets_into_a_workload_or_a_pod(self, agents):
        cluster, _ = agents
        pods = [pod_on(cluster, app, "r1") for app in ("agent", "agent-copy", "agent-pinned")]
        sets = cluster.plane.call("GET", collection("ReplicaSet", "monitoring"))["items"]
        workloads = [agent(), agent("CronJob", "agent-cron")]
        workloads += [agent("Deployment", name) for name in ("agent-copy", "agent-pinned")]
        for each in (*pods, *workloads, *(one | {"kind": "ReplicaSet"} for one in sets)):
            assert refuses_image(swapped(cluster, each, UNLISTED)), each["metadata"]["name"]
        for each in (*pods, *workloads):
            assert swapped(cluster, each, NEXT).ok, each["metadata"]["name"]
        for each in pods:
            assert refuses_image(debugged(cluster, each, UNLISTED))
            assert debugged(cluster, each, NEXT).ok
        init = {"initContainers": running(UNLISTED, name="init")}
        assert refuses_image(cluster.patch(agent(), {"spec": {"template": {"spec": init}}}))
        for made in (
            agent(name="agent-new", **init),
            agent("Job", "agent-new", UNLISTED, [GUARD]),
            agent_pod("agent-new", "r1", UNLISTED, [], owner=None),
        ):
            assert refuses_image(cluster.try_create(made, dry=True))
        assert swapped(cluster, agent(), NEXT, dry=False).ok
        assert pod_on(cluster, "agent", "r1", NEXT)

    def test_shedding_its_name_first_does_not_help(self, agents):
        cluster, _ = agents
        made = agent("StatefulSet", "agent-orphan", tolerations=[], on="r1")
        cluster.create(made)
        own = pod_on(cluster, "agent-orphan", "r1")
        assert refuses_image(swapped(cluster, own, UNLISTED, metadata={"ownerReferences": None}))
        cluster.plane.call("DELETE", path_of(made), {"propagationPolicy": "Orphan"})
        wait_for(lambda: "ownerReferences" not in cluster.get(own)["metadata"], "an orphan")
        assert refuses_image(swapped(cluster, own, UNLISTED))

        # Unlike that orphan's, this pod's own name is not one that an exemption knows.
        stray = agent_pod("stray", "r1", tolerations=[], owner=("Runner", "agent"))
        cluster.create(stray, user=controllers.USERS["DaemonSet"])
        assert cluster.patch(stray, {"metadata": {"ownerReferences": None}}).ok
        assert refuses_image(swapped(cluster, stray, UNLISTED))
        assert refuses_image(debugged(cluster, stray, UNLISTED))
        assert swapped(cluster, stray, NEXT).ok
        for owner in (("DaemonSet", "free"), ("ReplicaSet", "free-5d8f7b9c4")):
            reply = cluster.patch(stray, {"metadata": {"ownerReferences": owned_by(*owner)}})
            assert "another owner could lift" in reply.text

        by_account = agent(name="by-account", serviceAccountName="probe")
        cluster.create(by_account)
        other = {"serviceAccountName": "other", "serviceAccount": "other"}
        assert cluster.patch(by_account, {"spec": {"template": {"spec": other}}}).ok
        assert refuses_image(swapped(cluster, by_account, UNLISTED))

    def test_a_lapsed_agent_can_be_mended_scaled_and_deleted(self, agents):
        cluster, config = agents
        made = agent("Deployment", "agent-lapsed", UNLISTED)
        own = agent_pod("agent-own", "r1", owner=None)
        own["metadata"]["finalizers"] = ["example.com/hold"]
        cluster.create(made, own, user="oncall")
        for reply in (
            debugged(cluster, own, UNLISTED, dry=False, user="oncall"),
            swapped(cluster, own, "evil.example/other", dry=False, user="oncall"),
        ):
            assert (reply.ok, "-image-break-glass" in reply.headers["Warning"]) == (True, True)
        report = cluster.scan(config=config)
        assert {f.name for f in report.open if UNLISTED in f.message} >= {
            "agent-own",
            "agent-lapsed",
        }
        assert [pool.enforcement for pool in report.pools] == ["deny", "warn"]

        assert refuses_image(swapped(cluster, own, UNLISTED))
        for reply in (
            cluster.patch(made, {"spec": {"replicas": 0}}),
            cluster.patch(made, {"spec": {"replicas": 2}}, subresource="/scale"),
            swapped(cluster, made, LISTED),
            swapped(cluster, own, LISTED),
            cluster.patch(own, {"status": {"phase": "Running"}}, subresource="/status"),
            cluster.plane.request("DELETE", path_of(own), user="tenant"),
            cluster.patch(own, {"metadata": {"finalizers": None}}),
        ):
            assert reply.ok, reply.text

    def test_pods_that_need_no_exemption_are_free_and_a_pool_may_only_warn(self, agents):
        cluster, _ = agents
        for made in (
            agent_pod("agent-a", "r1", tolerations=[GUARD], labels=AUTHORIZED, owner=None),
            agent_pod("agent-b", "g1", tolerations=[], owner=None),
        ):
            cluster.create(made, user="tenant")
            for reply in (swapped(cluster, made, UNLISTED), debugged(cluster, made, UNLISTED)):
                assert (reply.ok, reply.headers.get("Warning")) == (True, None)
        cluster.create(made := agent("CronJob", "agent-lax", tolerations=[{"key": "lax"}]))
        reply = swapped(cluster, made, UNLISTED)
        assert (reply.ok, f"image {UNLISTED}" in reply.headers["Warning"]) == (True, True)

    def test_globs_mean_the_same_to_the_server_and_the_policies_type_check(self, agents):
        cluster, _ = agents
        for number, (glob, image, matches) in enumerate(GLOB_CASES):
            made = pod(f"p{number}", None, [GUARD], namespace="pci-a", containers=running(image))
            assert cluster.try_create(made, dry=True).ok == matches, (glob, image)
        assert not any(policy["status"]["typeChecking"] for policy in cluster.policies())

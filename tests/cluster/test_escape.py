"""The route `escape`, held to a real API server's Pod Security."""

import random

import pytest

from auditor.inventory.sources.files import read_files
from auditor.kube.pod_security import ENFORCE
from tests.soak import permissions
from tests.soak.permissions import SPACES, allowed, user_name
from tests.support.cluster import paste
from tests.support.objects import node, pod, stored
from tests.support.rbac import account, config_with, granted, holders, pci_node, rule
from tests.support.run import dump, only
from tools.processes import wait_for

PRIVILEGED = [{"name": "app", "image": "x", "securityContext": {"privileged": True}}]
CONFIG = config_with({"serviceAccount": "argocd/controller"})


@pytest.fixture
def prepared(cluster):
    permissions.prepare(cluster)
    yield cluster
    permissions.remove(cluster)
    cluster.clear(SPACES)
    for name in (*SPACES, "shop"):
        relabel(cluster, name, {})


def relabel(cluster, name, labels, user="admin", part=""):
    keys = (f"pod-security.kubernetes.io/{key}" for key in ("enforce", "enforce-version", "warn"))
    patch = {"metadata": {"labels": dict.fromkeys(keys) | labels}}
    return cluster.plane.request("PATCH", f"/api/v1/namespaces/{name}{part}", patch, user).ok


def takes_over(cluster, namespace, user="admin"):
    made = pod("thief", "g1", namespace=namespace, containers=PRIVILEGED)
    return cluster.try_create(made, user, dry=True).ok


def with_deployer(cluster, *objects):
    permissions.create(
        cluster,
        pci_node(),
        node("g1"),
        account("argocd/controller"),
        pod("cd", "g1", namespace="argocd", serviceAccountName="controller"),
        *granted("argocd/controller", "patch deployments.apps", namespace="pci"),
        *objects,
    )


def test_a_namespace_gives_the_route_exactly_when_it_allows_a_privileged_pod(prepared):
    labels = {
        "shop": {},
        "ci": {ENFORCE: "privileged"},
        "people": {"pod-security.kubernetes.io/warn": "restricted"},
        "team-a": {ENFORCE: "baseline"},
        "team-b": {ENFORCE: "restricted"},
        "gate": {ENFORCE: "baseline", f"{ENFORCE}-version": "v1.0"},
    }
    grants = (granted(f"in-{name}", "create pods", namespace=name) for name in labels)
    with_deployer(prepared, *(obj for pair in grants for obj in pair))
    assert all(relabel(prepared, name, own) for name, own in labels.items())
    wait_for(lambda: not takes_over(prepared, "gate"), "the labels to apply")
    allowing = {f"in-{name}": "escape" for name in labels if takes_over(prepared, name)}
    assert holders(prepared.scan(config=CONFIG), standing=["unapproved"]) == allowing
    assert len(allowing) == 3


@pytest.mark.parametrize("part", ["", "/status", "/finalize"])
def test_a_role_binding_is_enough_to_lower_the_label(prepared, part):
    lowers = rule(f"patch,update namespaces{part}", ["shop"])
    with_deployer(prepared, *granted("people/carl", "create pods", lowers, namespace="shop"))
    permissions.create(prepared, account("people/carl"))
    assert relabel(prepared, "shop", {ENFORCE: "restricted"})
    wait_for(lambda: allowed(prepared, "people/carl", "create", "pods", "shop"), "the role")
    wait_for(lambda: not takes_over(prepared, "shop"), "the label to apply")
    assert holders(prepared.scan(config=CONFIG))["people/carl"] == "escape"
    carl, path = user_name("people/carl"), "/api/v1/namespaces/shop"
    lowered = prepared.plane.call("GET", path)
    del lowered["metadata"]["labels"][ENFORCE]
    prepared.plane.call("PUT", path + part, lowered, carl)
    wait_for(lambda: takes_over(prepared, "shop", carl), "the label to be gone")


def test_the_fix_closes_it_and_leaves_the_developers_their_namespace(prepared):
    developers = granted("@developers", "create pods", namespace="shop")
    with_deployer(prepared, pod("cart", "g1"), *developers)
    paste(prepared, only(prepared.scan(config=CONFIG, code=1), "unapproved-access").fix)
    wait_for(lambda: not takes_over(prepared, "shop"), "the label to apply")
    assert prepared.scan(config=CONFIG).pools[0].claims["access"].state == "holds"
    assert prepared.try_create(pod("cart-2"), "admin", dry=True).ok
    assert allowed(prepared, "@developers", "create", "pods", "shop")


def test_the_fix_stops_at_a_pod_that_only_the_server_knows_to_be_beyond_the_baseline(prepared):
    probe = {"livenessProbe": {"httpGet": {"host": "127.0.0.1", "port": 80}}}
    probed = pod("cart", "g1", containers=[{"name": "app", "image": "x", **probe}])
    with_deployer(prepared, probed, *granted("@developers", "create pods", namespace="shop"))
    fix = only(prepared.scan(config=CONFIG, code=1), "unapproved-access").fix
    assert "probe or lifecycle host" in paste(prepared, fix, succeeds=False)
    assert (
        ENFORCE not in prepared.plane.call("GET", "/api/v1/namespaces/shop")["metadata"]["labels"]
    )


def random_pod(rng):
    def some(options):
        return {key: rng.choice(values) for key, values in options.items() if rng.random() < 0.12}

    shared = {
        "seccompProfile": [{"type": "Unconfined"}, {"type": "RuntimeDefault"}],
        "appArmorProfile": [{"type": "Unconfined"}, {"type": "RuntimeDefault"}],
        "seLinuxOptions": [
            {"type": "spc_t"},
            {"type": "container_t"},
            {"user": "u"},
            {"level": "s0"},
        ],
    }
    added = ["NET_BIND_SERVICE", "CHOWN", "NET_ADMIN", "NET_RAW", "SYS_MODULE", "ALL"]
    own = shared | {"privileged": [True, False], "capabilities": [{"add": [c]} for c in added]}
    sysctls = ["net.ipv4.tcp_syncookies", "net.ipv4.tcp_rmem", "net.core.somaxconn"]
    of_pod = shared | {"sysctls": [[{"name": name, "value": "1"}] for name in sysctls]}
    ports = [[{"containerPort": 80}], [{"containerPort": 80, "hostPort": 80}]]
    volumes = [{"emptyDir": {}}, *({"hostPath": {"path": path}} for path in ("/", "/var/log"))]

    def container(name):
        return {"name": name, "image": "x", "securityContext": some(own), **some({"ports": ports})}

    spec = some({"hostPID": [True], "hostIPC": [True, False]})
    spec |= some({"volumes": [[{"name": "v"} | volume] for volume in volumes]})
    containers = {"containers": [container("app")], "initContainers": [container("init")]}
    return pod("drawn", "g1", securityContext=some(of_pod), **containers, **spec)


def test_the_baseline_refuses_exactly_the_pods_that_are_said_to_be_beyond_it(prepared):
    prepared.create(node("g1"))
    assert relabel(prepared, "shop", {ENFORCE: "baseline"})
    wait_for(lambda: not takes_over(prepared, "shop"), "the label to apply")
    rng, outcomes = random.Random(0), set()
    for made in (random_pod(rng) for _ in range(250)):
        reply = prepared.try_create(made, "admin", dry=True)
        assert reply.ok or "violates PodSecurity" in reply.text, reply.text
        runtime = (
            read_files([dump(stored(made | {"status": {"phase": "Running"}}))]).pods[0].runtime
        )
        assert runtime.meets_baseline == reply.ok, made
        outcomes.add((reply.ok, bool(runtime.owns_node_by)))
    assert outcomes == {(True, False), (False, False), (False, True)}

"""`watch` behind a faulty proxy, on a control plane whose audit log is the truth."""

import json
import random
import time
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.cluster import path_of, started
from tests.support.objects import node, pod
from tests.support.rbac import PCI, TAINT, pci_node
from tests.support.relay import relay_to
from tests.support.run import ROOT, cli, write
from tests.support.watching import period_of, visitors, watches
from tools.install import BIN
from tools.processes import free_port, listens, running, wait_for

CONFIG = {"pools": [PCI | {"namespaces": ["pci-a"]}]}
INSIDE = {"metadata": {"labels": {"pool": "pci"}}, "spec": {"taints": [TAINT]}}
OUTSIDE = {"metadata": {"labels": {"pool": None}}, "spec": {"taints": []}}


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    flags = [f"--audit-policy-file={ROOT}/deploy/audit-policy.yaml", "--audit-log-path=audit/a.log"]
    with started(tmp_path_factory, flags=flags, controllers=False) as cluster:
        cluster.create(pci_node("p1"), node("g1"), node("swing"))
        yield cluster


@pytest.fixture
def start():
    write("taint-auditor.yaml", CONFIG)
    with watches() as start:
        yield start


class Activity:
    """Pods come and go on three nodes, one of which joins and leaves the pool."""

    def __init__(self, cluster, seed):
        self.cluster, self.rng, self.names = cluster, random.Random(seed), []
        self.prefix = f"s{seed}-"

    def visit(self, on):
        self.names.append(name := f"{self.prefix}{len(self.names)}")
        self.cluster.create(made := pod(name, on, phase=None))
        self.cluster.plane.call("DELETE", path_of(made), {"gracePeriodSeconds": 0})
        return name

    def some(self):
        for _ in range(4):
            self.cluster.patch(node("swing"), self.rng.choice([INSIDE, OUTSIDE]), "admin")
            self.visit(self.rng.choice(["g1", "swing", "swing"]))
        self.visit("p1")

    def truth(self):
        """When each pod was made on a node of the pool, straight from the log."""
        inside, found = {"p1"}, {}
        for line in (self.cluster.plane.folder / "audit/a.log").read_text().splitlines():
            entry = json.loads(line)
            body = entry.get("responseObject") or {}
            meta = body.get("metadata", {})
            if body.get("kind") == "Node":
                (inside.add if meta["labels"].get("pool") else inside.discard)(meta["name"])
            is_new = entry["verb"] == "create" and meta.get("name") in self.names
            if is_new and body["spec"]["nodeName"] in inside:
                found[meta["name"]] = datetime.fromisoformat(entry["stageTimestamp"])
        return found


def in_a_gap(moment, period):
    spans = (
        [datetime.fromisoformat(gap[key]) for key in ("start", "end")] for gap in period["gaps"]
    )
    return any(start <= moment <= end for start, end in spans)


def test_broken_connections_a_new_token_and_restarts_lose_nothing(logged, start):
    plane, activity = logged.plane, Activity(logged, 1)
    plane.kubectl(
        "create",
        "clusterrolebinding",
        "w",
        "--clusterrole=cluster-admin",
        "--group=system:serviceaccounts:monitoring",
    )

    def renew_token():
        plane.kubectl("delete", "serviceaccount", "--all", "-n", "monitoring")
        plane.kubectl(
            "create", "serviceaccount", name := f"w{len(activity.names)}", "-n", "monitoring"
        )
        return write(
            Path("token").resolve(), plane.kubectl("create", "token", name, "-n", "monitoring")
        )

    with relay_to(plane) as relay:
        kubeconfig = plane.kubeconfig(credentials={"tokenFile": renew_token()}, server=relay.url)
        watch = start(kubeconfig).ready()
        for fault in ("cut", "stall", "half-close"):
            relay.mistreat(fault, activity.rng.choice([None, ["pods"], ["nodes"]]))
            activity.some()
            time.sleep(1.5)
        renew_token()
        time.sleep(10.5)  # for which the server remembers a token
        activity.some()
        watch.stop()
        activity.some()
        watch = start(kubeconfig).ready()
        assert "Resumed" in watch.log.read_text()

        activity.some()
        successor = start(kubeconfig).ready()  # a rolling update
        activity.some()
        watch.stop()
        activity.some()
        successor.kill()
        activity.some()
        start(kubeconfig).ready().stop()
    period = period_of("out", code=1)
    assert (visitors(period), period["gaps"]) == (set(activity.truth()), [])
    episodes = [e for e in period["episodes"] if e["rule"] == "unauthorized-pod"]
    assert len(episodes) == len(activity.truth())


def test_what_cannot_be_known_is_a_gap_and_another_source_fills_it(logged, start):
    plane, activity = logged.plane, Activity(logged, 2)
    with relay_to(plane) as relay:
        second = start(logged.kubeconfig, folder="second").ready()
        watch = start(plane.kubeconfig(server=relay.url)).ready()
        relay.garbled = "pods"
        relay.hold("pods", 0.5)
        activity.some()
        watch.until(lambda: "gap: " in watch.log.read_text(), "the gap")
        watch.until(lambda: watch.metric("watch_gaps_total") == 1, "its metric")
        watch.stop()
        second.stop()
        alone = period_of("out", code=3)
        assert "is not valid JSON" in alone["gaps"][0]["reason"]
        assert set(activity.truth()) - visitors(alone)
        together = period_of("out", "second", code=1)
        assert visitors(together) == set(activity.truth())

        watch = start(plane.kubeconfig(server=relay.url)).ready()
        for resource in ("pods", "nodes"):
            relay.hold(resource, 600)
        activity.some()
        plane.start()
        activity.some()
        relay.held.clear()
        relay.mistreat("cut")
        watch.until(lambda: watch.metric("watch_gaps_total"), "the gap")
        noticed = time.time()
        watch.until(lambda: watch.metric("last_success") > noticed, "a record of the gap")
        activity.some()
        watch.kill()
        Path("out/watch.state").unlink()
        activity.some()
        start(logged.kubeconfig).ready().stop()
    period, truth = period_of("out", code=3), activity.truth()
    assert visitors(period) <= set(truth)
    assert all(name in visitors(period) or in_a_gap(made, period) for name, made in truth.items())
    reasons = " ".join(gap["reason"] for gap in period["gaps"])
    assert ("expired" in reasons, "no watch was running" in reasons) == (True, True)
    assert "not valid JSON" in cli("denials", "out", code=3).stderr

    activity.visit("g1")  # so that the log goes on after the last record
    period = period_of("out", f"--audit-log={plane.folder}/audit", code=1)
    assert visitors(period) == set(truth)
    assert {e["actor"] for e in period["episodes"] if e["rule"] == "unauthorized-pod"} == {"admin"}


def test_an_upgrade_of_one_api_server_after_another_leaves_no_gap(logged, start):
    activity = Activity(logged, 4)
    with relay_to(logged.plane) as relay:
        watch = start(logged.plane.kubeconfig(server=relay.url)).ready()
        activity.visit("g1")
        with logged.plane.second_server() as relay.port:
            first, began = activity.visit("p1"), time.time()
            watch.until(lambda: watch.metric("watch_covered") > began, "the visit")
            # The streams learn from which version they may resume only in the watch's next round.
            covered = watch.metric("watch_covered")
            watch.until(lambda: watch.metric("watch_covered") > covered, "the next round")
            relay.mistreat("cut")
            second = activity.visit("p1")
            watch.stop()
    assert visitors(period_of("out", code=1)) == {first, second}


def test_pods_in_a_store_of_their_own_leave_a_close_call_as_a_gap(tmp_path_factory, start):
    folder, port, peers = (
        tmp_path_factory.mktemp("etcd"),
        free_port(),
        f"http://127.0.0.1:{free_port()}",
    )
    clients = f"http://127.0.0.1:{port}"
    etcd = [BIN / "etcd", f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"]
    etcd += [f"--listen-peer-urls={peers}", "--unsafe-no-fsync"]
    with running(etcd, folder):
        wait_for(lambda: listens(port), "etcd")
        flags = [f"--etcd-servers-overrides=/pods#{clients}"]
        with started(tmp_path_factory, flags=flags, controllers=False) as cluster:
            cluster.create(pci_node("p1"), node("swing"))
            watch, activity = start(cluster.kubeconfig).ready(), Activity(cluster, 3)
            name = activity.visit("p1")
            watch.stop()
            assert visitors(period_of("out", code=1)) == {name}
            watch = start(cluster.kubeconfig).ready()
            activity.visit("swing")
            cluster.patch(node("swing"), INSIDE, "admin")
            watch.stop()
    (gap,) = period_of("out", code=3)["gaps"]
    assert "no common order" in gap["reason"]

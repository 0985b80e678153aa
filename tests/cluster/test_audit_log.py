"""`history` and `denials` on a real API server's log, under deploy/audit-policy.yaml."""

import gzip
import json
import random
import shutil
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest
import requests
import yaml

from tests.support.cluster import collection, path_of, started
from tests.support.history import SECRET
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
from tests.support.run import ROOT, cli
from tools.processes import wait_for

NOW = {"gracePeriodSeconds": 0}


@pytest.fixture(scope="module")
def logging_cluster(tmp_path_factory):
    flags = [
        f"--audit-policy-file={ROOT}/deploy/audit-policy.yaml",
        "--audit-log-path=audit/audit.log",
        "--audit-log-maxsize=1",
    ]
    with started(tmp_path_factory, flags=flags) as cluster:
        yield cluster


@pytest.fixture
def cluster(logging_cluster):
    logging_cluster.clear()
    logging_cluster.create(
        guarded(), node("g1"), pod("ledger", "r1", [GUARD], AUTHORIZED, phase=None)
    )
    return logging_cluster


def scan(cluster):
    cluster.scan("--history=2", "--output-dir=out")


def history(cluster, code, *logs):
    flags = [f"--audit-log={log}" for log in logs or [cluster.plane.folder / "audit"]]
    return json.loads(
        cli("history", "out", *flags, "--format=json", "--output-dir=page", code=code).stdout
    )


def visitors(period):
    found = (episode for episode in period["episodes"] if episode["rule"] == "unauthorized-pod")
    return Counter((visit["name"], visit["node"]) for each in found for visit in each["objects"])


class Watch:
    """Knows nothing of the product. All objects share one sequence of versions."""

    def __init__(self, plane):
        self.plane, self.events = plane, []
        for path in ("/api/v1/nodes", "/api/v1/pods"):
            listed = plane.call("GET", path)
            self.events += [(0, "ADDED", item) for item in listed["items"]]
            reply = requests.get(
                f"{plane.url}{path}?watch=1&resourceVersion={listed['metadata']['resourceVersion']}",
                headers={"Authorization": f"Bearer {plane.tokens['admin']}"},
                verify=plane.ca_file,
                stream=True,
            )
            threading.Thread(target=self.follow, args=[reply], daemon=True).start()

    def follow(self, reply):
        with suppress(requests.RequestException):
            for event in map(json.loads, reply.iter_lines(chunk_size=None)):
                version = int(event["object"]["metadata"]["resourceVersion"])
                self.events.append((version, event["type"], event["object"]))

    def visits(self):
        """Each time that an unauthorized pod came to be on a node of the pool."""
        nodes, pods, inside, found = {}, {}, set(), Counter()
        for _, change, obj in sorted(self.events, key=lambda each: each[0]):
            meta = obj["metadata"]
            own, key = (pods, meta["uid"]) if "containers" in obj["spec"] else (nodes, meta["name"])
            own[key] = obj
            if change == "DELETED":
                del own[key]
            pool = {
                n
                for n, each in nodes.items()
                if RESTRICTED.items() <= each["metadata"]["labels"].items()
                or GUARD in each["spec"].get("taints", ())
            }
            now = {
                (uid, each["metadata"]["name"], each["spec"]["nodeName"])
                for uid, each in pods.items()
                if each["spec"].get("nodeName") in pool
                and not AUTHORIZED.items() <= each["metadata"].get("labels", {}).items()
            }
            found.update(now - inside)
            inside = now
        return {each[1:] for each in found}


def act(cluster, rng, number):
    plane, name = cluster.plane, f"p{number}"
    spec = {
        "tolerations": rng.choice([[], [GUARD], [BLANKET]]),
        "labels": rng.choice([{}, AUTHORIZED]),
    }
    new, host = pod(name, phase=None, **spec), rng.choice(["r1", "r2", "g1", "swing"])
    new["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": SECRET * 100}]
    old = rng.choice(cluster.pods() or [new]) | {"kind": "Pod"}
    match rng.choice(
        ["schedule", "pin", "bind", "deploy", "dry", "fail", "label", "end", "end", "node"] * 9
        + ["sweep"] * 2
    ):
        case "schedule":
            new["metadata"] |= {"name": "", "generateName": f"{name}-"}
            cluster.scheduled(cluster.try_create(new).json())
        case "pin":
            cluster.try_create(new | {"spec": new["spec"] | {"nodeName": host}})
        case "bind":
            cluster.try_create(new | {"spec": new["spec"] | {"schedulerName": "none"}})
            binding = {"metadata": {"name": name}, "target": {"name": host}}
            path = rng.choice([f"{path_of(new)}/binding", collection("Binding")])
            plane.call("POST", path + rng.choice(["", "", "?dryRun=All"]), binding, "tenant")
        case "deploy":
            cluster.try_create(made := workload("Deployment", name, replicas=2, **spec))
            cluster.placed(name, 2)
            plane.call("DELETE", path_of(made))
            wait_for(lambda: not cluster.pods(app=name), "its pods to go")
        case "dry":
            cluster.try_create(pod(name, "r1", phase=None), dry=True)
            plane.request("DELETE", path_of(old), NOW | {"dryRun": ["All"]})
            plane.request("DELETE", f"{path_of(old)}?dryRun=All")
        case "fail":
            assert not cluster.try_create(pod(name, "r1", [{"operator": "Exits"}], phase=None)).ok
        case "label":
            labels = {"metadata": {"labels": {"pod-type": rng.choice([None, "authorized"])}}}
            cluster.patch(old, labels, subresource=rng.choice(["", "/status"]))
        case "end":
            eviction = {
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": old["metadata"]["name"]},
            }
            plane.request(
                *rng.choice(
                    [
                        ("DELETE", path_of(old), NOW),
                        ("DELETE", f"{path_of(old)}?dryRun=All", NOW),
                        ("POST", f"{path_of(old)}/eviction", eviction),
                    ]
                )
            )
        case "sweep":
            plane.call("DELETE", f"{collection('Pod')}?labelSelector=pod-type", NOW)
        case "node":
            labels = {"metadata": {"labels": {"node-type": rng.choice([None, "restricted"])}}}
            cluster.patch(node("swing"), labels, subresource=rng.choice(["", "/status"]))


def test_the_replay_finds_the_visits_that_a_watch_saw(cluster):
    cluster.create(guarded("r2"), node("swing"))
    scan(cluster)
    watch, rng = Watch(cluster.plane), random.Random(16)
    for number in range(300):
        act(cluster, rng, number)
        if number == 150:
            scan(cluster)
    scan(cluster)
    period = history(cluster, 1)
    assert len(watch.visits()) > 30
    assert (set(visitors(period)), period["gaps"]) == (watch.visits(), [])
    kept = [*Path("page").iterdir(), *Path("out/records").iterdir()]
    assert not any(
        SECRET.encode() in (gzip.decompress if p.suffix == ".gz" else bytes)(p.read_bytes())
        for p in kept
    )

    files = sorted((cluster.plane.folder / "audit").iterdir())
    assert len(files) >= 3
    assert "a rotated file" in history(cluster, 3, files[0], *files[2:])["gaps"][0]["reason"]


def test_two_seconds_between_two_clean_scans_and_then_a_quiet_time(cluster):
    scan(cluster)
    visitor = workload("Deployment", "cart", [GUARD], nodeSelector=RESTRICTED)
    cluster.create(visitor, user="tenant")
    cluster.placed("cart")
    debug = {"spec": {"ephemeralContainers": [{"name": "debug", "image": "busybox"}]}}
    assert cluster.patch(pod("ledger"), debug, subresource="/ephemeralcontainers").ok
    time.sleep(2)
    cluster.plane.call("DELETE", path_of(visitor))
    wait_for(lambda: not cluster.pods(app="cart"), "its pod to go")
    time.sleep(1)
    scan(cluster)
    assert "CLEAN  pool restricted  (samples only)" in cli("history", "out", code=0).stdout
    period = history(cluster, 1)
    (episode,) = (
        episode for episode in period["episodes"] if episode["rule"] == "unauthorized-pod"
    )
    assert (episode["kind"], episode["name"], episode["actor"]) == ("Deployment", "cart", "tenant")
    assert [change["actor"] for change in period["changes"] if change["kind"] == "exec"] == [
        "tenant"
    ]
    assert "2 seconds: unauthorized-pod, Deployment shop/cart, by <b>tenant" in Path(
        "page/history.html"
    ).read_text().replace("3 seconds", "2 seconds")

    scan(cluster)
    log = cluster.plane.folder / "audit"
    done = cli("history", "out", "--from", period["to"], "--audit-log", log, code=0)
    assert "CLEAN  pool restricted  (audit log)" in done.stdout


AS = "application/json;as={};v=v1;g=meta.k8s.io"


def test_a_write_that_the_log_hides_or_calls_failed_is_a_gap(cluster):
    hidden, plane = pod("hidden", "r1", phase=None), cluster.plane
    as_json, as_yaml = (
        {"Content-Type": f"application/{each}"} for each in ("json", "apply-patch+yaml")
    )
    ways = [
        (406, "POST", "", as_json | {"Accept": AS.format("PartialObjectMetadataList")}),
        (400, "POST", "?includeObject=bad", as_json | {"Accept": AS.format("Table")}),
        (201, "PATCH", "/hidden?fieldManager=me", as_yaml),
    ]
    for code, method, rest, headers in ways:
        shutil.rmtree("out", ignore_errors=True)
        scan(cluster)
        reply = requests.request(
            method,
            plane.url + collection("Pod") + rest,
            data="# YAML\n" * (method == "PATCH") + json.dumps(hidden),
            headers=headers | {"Authorization": f"Bearer {plane.tokens['admin']}"},
            verify=plane.ca_file,
        )
        assert reply.status_code == code
        eviction = {"metadata": {"name": "hidden"}, "deleteOptions": NOW}
        plane.call("POST", f"{path_of(hidden)}/eviction", eviction)
        scan(cluster)
        (gap,) = history(cluster, 3)["gaps"]
        assert ("in YAML" if method == "PATCH" else "failed late") in gap["reason"]


def test_denials_and_the_config_that_it_offers(cluster):
    agent = {
        "rules": ["blanket-toleration", "unauthorized-pod"],
        "namespace": "shop",
        "kind": "Agent",
        "reason": "Ours",
    }
    config = {
        "pools": [POOL],
        "exemptions": [agent],
        "admission": {"breakGlass": {"users": ["nobody"]}},
    }
    cluster.grant("nobody", [{"apiGroups": [""], "resources": ["pods", "nodes"], "verbs": ["*"]}])
    scan(cluster)
    cluster.admit(config=config)

    def requests_of(n):
        waiting = pod(f"waiting-{n}", phase=None, owner=("Queue", "q"), schedulerName="second")
        binding = {"metadata": {"name": f"waiting-{n}"}, "target": {"name": "r1"}}
        cluster.create(waiting)
        return [
            cluster.try_create(made := workload("StatefulSet", "cart", [GUARD], replicas=0)).ok,
            cluster.plane.request("DELETE", path_of(made)).ok,
            cluster.try_create(
                pod(
                    f"agent-{n}",
                    None,
                    [BLANKET],
                    phase=None,
                    owner=("Agent", "a"),
                    schedulerName="none",
                )
            ).ok,
            cluster.plane.request("POST", f"{path_of(waiting)}/binding", binding, "tenant").ok,
        ]

    assert all(requests_of(1))
    cluster.try_create(pod("dry", "r1", phase=None), dry=True)
    cluster.admit("--enforce", config=config)
    assert not any(requests_of(2))
    cluster.create(pod("rescue", "r1", phase=None), user="nobody")
    log = cluster.plane.folder / "audit"
    found = json.loads(cli("denials", log, "--format=json", code=0).stdout)
    jsonschema.validate(found, json.loads((ROOT / "docs/schemas/denials.schema.json").read_text()))
    refused = [
        ("blanket-toleration", None, "Agent", "a", ["tenant"], 1),
        ("unauthorized-toleration", "restricted", "StatefulSet", "cart", ["tenant"], 1),
        ("unauthorized-pod", "restricted", "Queue", "q", ["tenant"], 1),
    ]
    keys = ("action", "rule", "pool", "kind", "name", "users", "count")
    assert [tuple(map(denial.get, keys)) for denial in found["denials"]] == [
        *((action, *each) for action in ("deny", "warn") for each in refused),
        ("break-glass", "unauthorized-pod", "restricted", "Pod", "rescue", ["nobody"], 1),
    ]

    table = cli("denials", log, code=0).stdout
    offered = yaml.safe_load(table[table.index("exemptions:") :])
    assert offered["admission"] == {"controllers": ["tenant"], "schedulers": ["tenant"]}
    cluster.admit(
        "--enforce", config=config | offered | {"exemptions": [agent, *offered["exemptions"]]}
    )
    assert all(requests_of(3))

    cluster.unadmit()
    scan(cluster)
    changes = {
        (change["kind"], change["message"].split()[-1], change["actor"])
        for change in history(cluster, 1)["changes"]
    }
    assert changes >= {("enforcement", state, "admin") for state in ("drifted", "off")}
    assert ("breakGlass", "restricted", "nobody") in changes


def test_denials_names_every_pool_that_objects(cluster):
    pools = [POOL | {"name": f"pool-{number}"} for number in range(22)]
    cluster.admit(config={"pools": pools})
    cluster.create(pod("everywhere", None, [GUARD], phase=None, schedulerName="none"))
    cluster.unadmit()
    found = json.loads(cli("denials", cluster.plane.folder / "audit", "--format=json").stdout)
    objecting = {denial["pool"] for denial in found["denials"] if denial["name"] == "everywhere"}
    assert objecting == {pool["name"] for pool in pools}

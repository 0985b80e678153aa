"""A watch of a whole cluster: its delay and load on a real API server, and its memory over time."""

import json
import os
import random
import re
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count, islice
from pathlib import Path
from threading import Thread

import msgspec
import urllib3

from benchmarks.live import key_of, store, write
from benchmarks.measure import PROGRAM, row
from benchmarks.objects import Json, token
from benchmarks.scale import ONE_POOL, everything, whole_cluster
from benchmarks.stand_in import stand_in
from tools.controlplane import ControlPlane, control_plane
from tools.processes import free_port, listens, running, wait_for

_PER_SECOND = 50
_BREACHES, _BETWEEN_BREACHES = 100, 2.5
_EVENTS, _MOST_PER_SECOND = 1_000_000, 1_600
_WORK = f"A watch of {ONE_POOL.pods:,} pods"


class _Churn:
    """A node's heartbeat and a replaced pod take turns. Workloads are rolled out one by one."""

    def __init__(self) -> None:
        self._nodes: list[bytes] = []
        self._pods: list[bytes] = []

    def cluster(self) -> Iterator[Json]:
        for obj in whole_cluster(ONE_POOL):
            owners = obj["metadata"].get("ownerReferences", ())
            if obj["kind"] == "Pod" and any(owner["kind"] == "ReplicaSet" for owner in owners):
                self._pods.append(msgspec.json.encode(obj))
            elif obj["kind"] == "Node":
                self._nodes.append(msgspec.json.encode(obj))
            yield obj

    def changes(self) -> Iterator[tuple[str, Json]]:
        rng, pods = random.Random(28), self._pods
        for number in count():
            node = msgspec.json.decode(rng.choice(self._nodes))
            node["metadata"]["annotations"] = {"heartbeat": str(number)}
            yield "MODIFIED", node
            pod = msgspec.json.decode(pods[place := number % len(pods)])
            yield "DELETED", pod
            meta = pod["metadata"]
            meta["name"] = f"{meta['name'].rpartition('-')[0]}-{token(rng, 5)}"
            meta["uid"], meta["labels"]["revision"] = token(rng, 32), str(number // len(pods))
            host, status = pod["spec"].pop("nodeName"), pod["status"]
            pod["status"] = {"phase": "Pending"}
            yield "ADDED", pod
            pod["spec"]["nodeName"] = host
            yield "MODIFIED", pod
            pod["status"] = status
            pods[place] = msgspec.json.encode(pod)
            yield "MODIFIED", pod


@contextmanager
def _webhook(posted: dict[str, float]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            for finding in body["findings"]:
                posted.setdefault(finding["name"], time.time())
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class _Process:
    def __init__(self, pid: int, port: int) -> None:
        self._folder, self._port = Path(f"/proc/{pid}"), port

    def cpu(self) -> float:
        ticks = (self._folder / "stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def mebibytes(self, key: str = "VmRSS") -> float:
        return int(re.findall(rf"{key}:\s*(\d+)", (self._folder / "status").read_text())[0]) / 1024

    def metric(self, name: str) -> float:
        text = urllib3.request("GET", f"http://127.0.0.1:{self._port}/metrics").data.decode()
        return sum(map(float, re.findall(rf"^taint_auditor_{name}\S* (\d+)$", text, re.M)))


def _lists(plane: ControlPlane) -> int:
    counters = re.findall(
        r'^apiserver_request_total{.*resource="(?:pods|nodes)".*verb="LIST".* (\d+)$',
        plane.request("GET", "/metrics").text,
        re.M,
    )
    return sum(map(int, counters))


def _breach(plane: ControlPlane, made: dict[str, float]) -> None:
    pods = "/api/v1/namespaces/default/pods"
    spec = {"nodeName": "node-00001", "containers": [{"name": "a", "image": "a"}]}
    for number in range(_BREACHES):
        made[name := f"intruder-{number}"] = time.time()
        plane.call("POST", pods, {"metadata": {"name": name}, "spec": spec})
        time.sleep(1)
        plane.call("DELETE", f"{pods}/{name}", {"gracePeriodSeconds": 0})
        time.sleep(_BETWEEN_BREACHES - 2 + number * 0.618 % 1 * 2)


@contextmanager
def _watching(folder: Path, *flags: str) -> Iterator[_Process]:
    port = free_port()
    command = [PROGRAM, "watch", f"--listen=127.0.0.1:{port}", *flags, *everything(folder)]
    with running(command, folder) as started:
        process = _Process(started.pid, port)
        wait_for(lambda: listens(port) and process.metric("last_success"), "a report", 600)
        yield process


def watch(folder: Path) -> None:
    churn, posted, made = _Churn(), dict[str, float](), dict[str, float]()
    with (
        control_plane(folder, controllers=False, flags=["--request-timeout=10m"]) as plane,
        _webhook(posted) as url,
    ):
        plane.stop()  # a transaction's objects share a version, which no watch may see
        paths = store(plane, churn.cluster())
        plane.start()
        for path in paths:
            wait_for(lambda path=path: plane.request("GET", f"{path}?limit=1").ok, path, 600)  # type: ignore[misc]
        began, flags = time.time(), (f"--kubeconfig={plane.kubeconfig()}", f"--notify={url}")
        with _watching(folder, *flags) as process, ThreadPoolExecutor(1) as thread:
            row(_WORK, "its first report", f"{time.time() - began:.0f} s")
            lists, began, cpu = _lists(plane), time.time(), process.cpu()
            intruding = thread.submit(_breach, plane, made)
            for verb, obj in _paced(churn.changes(), _PER_SECOND):
                write(plane, {key_of(obj): None if verb == "DELETED" else obj})
                if intruding.done():
                    break
            cores = (process.cpu() - cpu) / (time.time() - began)
            load = f"{cores:.2f} cores, {process.mebibytes('VmHWM'):.0f} MiB at most"
            row(_WORK, f"{_PER_SECOND} changes a second, and {_BREACHES} breaches", load)
            intruding.result()
            wait_for(lambda: made.keys() <= posted.keys(), "every breach to be posted")
            gaps = process.metric("watch_gaps_total")
            row(_WORK, "meanwhile", f"{_lists(plane) - lists} lists, {gaps:.0f} gaps")
    delays = sorted(posted[name] - moment for name, moment in made.items())
    middle, within = statistics.median(delays), sum(delay <= 2 for delay in delays)
    row(_WORK, "posted", f"{within} within 2 s; median {middle:.2f} s, longest {delays[-1]:.2f} s")


def watch_memory(folder: Path) -> None:
    churn, sizes = _Churn(), []
    with stand_in(churn.cluster()) as server:
        plane = ControlPlane(folder, server.server_port)
        kubeconfig = plane.kubeconfig(server=f"http://127.0.0.1:{server.server_port}")
        with _watching(folder, f"--kubeconfig={kubeconfig}") as process:
            changes = _paced(churn.changes(), _MOST_PER_SECOND)
            for _ in range(10):
                for change in islice(changes, _EVENTS // 10):
                    server.send(*change)
                sizes.append(f"{process.mebibytes():.0f}")
            sent = time.time()
            wait_for(lambda: process.metric("watch_covered") > sent, "the last change")
            peak, gaps = process.mebibytes("VmHWM"), process.metric("watch_gaps_total")
    result = f"MiB after each tenth: {', '.join(sizes)}; {peak:.0f} at most; {gaps:.0f} gaps"
    row(_WORK, f"{_EVENTS:,} changes, {_MOST_PER_SECOND:,} a second", result)


def _paced(changes: Iterator[tuple[str, Json]], per_second: int) -> Iterator[tuple[str, Json]]:
    began = time.time()
    for number, change in enumerate(changes):
        if (early := began + number / per_second - time.time()) > 0:
            time.sleep(early)
        yield change

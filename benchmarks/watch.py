"""A watch of a whole cluster on a real API server: its delay, its load, and its memory."""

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
from tools.controlplane import ControlPlane, control_plane
from tools.processes import free_port, listens, running, wait_for

_PER_SECOND = 50
_BREACHES, _BETWEEN_BREACHES = 100, 2.5
_EVENTS = 1_000_000


def _changes(nodes: list[bytes], pods: list[bytes]) -> Iterator[dict[str, Json | None]]:
    """A node's heartbeat, and a pod that is replaced by one of a new revision, in turns."""
    rng = random.Random(28)
    for number in count():
        node = msgspec.json.decode(rng.choice(nodes))
        node["metadata"]["annotations"] = {"heartbeat": str(number)}
        yield {key_of(node): node}
        pod = msgspec.json.decode(pods[place := rng.randrange(len(pods))])
        yield {key_of(pod): None}
        meta = pod["metadata"]
        meta["name"] = f"{meta['name'].rpartition('-')[0]}-{token(rng, 5)}"
        meta["uid"], meta["labels"]["revision"] = token(rng, 32), str(number // 50_000)
        host, status = pod["spec"].pop("nodeName"), pod.pop("status")
        yield {key_of(pod): pod | {"status": {"phase": "Pending"}}}
        pod["spec"]["nodeName"] = host
        yield {key_of(pod): pod | {"status": {"phase": "Pending"}}}
        pod["status"] = status
        pods[place] = msgspec.json.encode(pod)
        yield {key_of(pod): pod}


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


def watch(folder: Path) -> None:
    nodes: list[bytes] = []
    pods: list[bytes] = []

    def kept(obj: Json) -> Json:
        owners = obj["metadata"].get("ownerReferences", ())
        if obj["kind"] == "Pod" and any(owner["kind"] == "ReplicaSet" for owner in owners):
            pods.append(msgspec.json.encode(obj))
        elif obj["kind"] == "Node":
            nodes.append(msgspec.json.encode(obj))
        return obj

    posted: dict[str, float] = {}
    with (
        control_plane(folder, controllers=False, flags=["--request-timeout=10m"]) as plane,
        _webhook(posted) as url,
    ):
        plane.stop()  # a transaction's objects share a version, which its watches never see
        paths = store(plane, map(kept, whole_cluster(ONE_POOL)))
        plane.start()
        for path in paths:
            wait_for(lambda path=path: plane.request("GET", f"{path}?limit=1").ok, path, 600)  # type: ignore[misc]
        port, work = free_port(), f"A watch of {len(nodes):,} nodes and {ONE_POOL.pods:,} pods"
        command = [PROGRAM, "watch", f"--kubeconfig={plane.kubeconfig()}", f"--notify={url}"]
        command += [f"--listen=127.0.0.1:{port}", *everything(folder)]
        began = time.time()
        with running(command, folder) as started:  # type: ignore[arg-type]
            process = _Process(started.pid, port)
            wait_for(lambda: listens(port) and process.metric("last_success"), "a report", 600)
            row(work, "its first report", f"{time.time() - began:.0f} s")
            lists, changes = _lists(plane), _changes(nodes, pods)
            _at_its_pace(plane, process, changes, posted, work)
            _a_million(plane, process, changes, work)
            gaps = process.metric("watch_gaps_total")
            row(work, "in all", f"{_lists(plane) - lists} more lists, {gaps:.0f} gaps")


def _at_its_pace(
    plane: ControlPlane,
    process: _Process,
    changes: Iterator[dict[str, Json | None]],
    posted: dict[str, float],
    work: str,
) -> None:
    made: dict[str, float] = {}
    began, cpu = time.time(), process.cpu()
    with ThreadPoolExecutor(1) as thread:
        intruding = thread.submit(_breach, plane, made)
        for number in count():
            if intruding.done():
                break
            time.sleep(max(0, began + number / _PER_SECOND - time.time()))
            write(plane, next(changes))
        intruding.result()
    seconds = time.time() - began
    load = (
        f"{(process.cpu() - cpu) / seconds:.2f} cores, {process.mebibytes('VmHWM'):.0f} MiB at most"
    )
    row(work, f"{number / seconds:.0f} changes a second, and {_BREACHES} breaches", load)
    wait_for(lambda: made.keys() <= posted.keys(), "every breach to be posted")
    delays = sorted(posted[name] - moment for name, moment in made.items())
    middle, within = statistics.median(delays), sum(delay <= 2 for delay in delays)
    row(work, "posted", f"{within} within 2 s; median {middle:.2f} s, longest {delays[-1]:.2f} s")


def _a_million(
    plane: ControlPlane, process: _Process, changes: Iterator[dict[str, Json | None]], work: str
) -> None:
    sizes, began = [], time.time()
    for _ in range(10):
        for change in islice(changes, _EVENTS // 10):
            write(plane, change)
        sizes.append(f"{process.mebibytes():.0f}")
    rate = _EVENTS / (time.time() - began)
    memory = f"MiB after each tenth: {', '.join(sizes)}; {process.mebibytes('VmHWM'):.0f} at most"
    row(work, f"{_EVENTS:,} more events, {rate:.0f} a second", memory)

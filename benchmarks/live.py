"""A live scan of a whole cluster, beside `kubectl get --raw` of the same lists."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path

import urllib3

from auditor.inventory.kinds.registry import KINDS
from benchmarks.measure import SCAN, Cost, measure, row
from benchmarks.objects import Json
from benchmarks.scale import ONE_POOL, everything, whole_cluster
from tools.controlplane import ControlPlane, control_plane
from tools.install import BIN
from tools.processes import free_port, listens, running, wait_for

_LISTINGS = {kind.name: kind.listing for kind in KINDS if kind.listing}
_ETCD = urllib3.PoolManager()


def store(plane: ControlPlane, objects: Iterable[Json]) -> list[str]:
    """Straight into etcd, which is many times faster than the API. Gives their lists' paths."""
    paths, rest = dict[str, None](), iter(objects)
    while some := list(islice(rest, 100)):
        write(plane, {key_of(obj): obj for obj in some})
        listings = (_LISTINGS[obj["kind"]] for obj in some)
        paths |= {listing.path(listing.api_version): None for listing in listings}
    return list(paths)


def key_of(obj: Json) -> str:
    folder = "minions" if obj["kind"] == "Node" else _LISTINGS[obj["kind"]].resource
    meta = obj["metadata"]
    return "/".join(filter(None, ["/registry", folder, meta.get("namespace"), meta["name"]]))


def write(plane: ControlPlane, objects: Mapping[str, Json | None]) -> None:
    """In one transaction, and so under one version. None deletes."""
    steps: list[Json] = []
    for key, obj in objects.items():
        if obj:
            obj["metadata"].pop("resourceVersion", None)
            steps.append({"requestPut": {"key": _base64(key), "value": _base64(json.dumps(obj))}})
        else:
            steps.append({"requestDeleteRange": {"key": _base64(key)}})
    reply = _ETCD.request("POST", f"{plane.etcd}/v3/kv/txn", json={"success": steps})
    if reply.status != 200:
        raise RuntimeError(f"etcd: {reply.data!r}")


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def live(folder: Path) -> None:
    flags, port = ["--request-timeout=10m"], free_port()
    with (
        control_plane(folder, controllers=False, flags=flags) as plane,
        running([BIN / "opa", "run", "--server", f"--addr=127.0.0.1:{port}"], folder) as opa,
    ):
        paths = store(plane, whole_cluster(ONE_POOL))
        for path in paths:
            wait_for(lambda path=path: plane.request("GET", f"{path}?limit=1").ok, path, 600)  # type: ignore[misc]
        wait_for(lambda: listens(port), "OPA")
        config, work = f"--kubeconfig={plane.kubeconfig()}", f"{ONE_POOL.pods:,} pods, live"
        fetch = " && ".join(f"{BIN}/kubectl {config} get --raw {p} > /dev/null" for p in paths)
        peer = measure(["/bin/sh", "-c", fetch], folder)
        row(work, "kubectl get --raw", peer)
        scan = [*SCAN, config, f"--opa-url=http://127.0.0.1:{port}", *everything(folder)]
        ours = measure(scan, folder)
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{opa.pid}/status").read_text())[0]
        both = Cost(ours.seconds, ours.mebibytes + int(peak) / 1024)
        pods = json.loads((folder / "reports/report.json").read_bytes())["coverage"]["pods"]
        ratio = f"{ours.seconds / peer.seconds:.2f} times kubectl's"
        row(work, "taint-auditor and OPA", f"{both}; {ratio}; {pods:,} pods read")

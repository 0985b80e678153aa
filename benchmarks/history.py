"""A large audit log beside jq, and a year of records beside a scan."""

import json
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import structs

from auditor.advise.audit import Options, audit
from auditor.history.records.folder import Name, RecordFolder
from auditor.history.records.state import Observed, Snapshot, state_of
from auditor.inventory.sources.files import read_files
from auditor.policy.config.model import Config
from auditor.report.delivery.stores import Folder
from auditor.report.model import Report
from benchmarks import objects
from benchmarks.access import rbac
from benchmarks.generator import Spec, write_dump, write_list
from benchmarks.measure import PROGRAM, SCAN, Command, in_turns, measure, row
from benchmarks.objects import Json

_START = datetime(2026, 1, 1, tzinfo=UTC)
_BINDINGS = 'select(.objectRef.subresource == "binding") | .requestObject.target.name'
_REPLACED = 0.03  # of the pods, in each hour


def _scanned(folder: Path, bindings: int = 0) -> tuple[Report, Snapshot]:
    files = [write_dump(Spec(30_000), folder / "dump.json")]
    files += [write_list(rbac(bindings), folder / "rbac.json")] if bindings else []
    inventory = read_files(list(map(str, files)), ())
    state = state_of(inventory, Config())
    assert state
    return audit(inventory, Config(), _START, Options()), state


def _add(records: RecordFolder, report: Report, state: Snapshot, hours: int) -> None:
    report.clusters[0] = structs.replace(
        report.clusters[0], scanned_at=_START + timedelta(hours=hours)
    )
    records.add(report, Observed(state), 400, None)


def _event(rng: random.Random, time: datetime, verb: str, ref: Json, **bodies: Json) -> Json:
    stamp = f"{time:%Y-%m-%dT%H:%M:%S.%f}Z"
    return {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "level": "RequestResponse" if bodies else "Metadata",
        "auditID": objects.token(rng, 36),
        "stage": "ResponseComplete",
        "requestURI": f"/api/v1/namespaces/{ref.get('namespace')}/{ref['resource']}?timeout=10s",
        "verb": verb,
        "user": {
            "username": "system:serviceaccount:kube-system:replicaset-controller",
            "groups": ["system:serviceaccounts", "system:authenticated"],
        },
        "sourceIPs": ["10.0.0.1"],
        "userAgent": "kube-controller-manager/v1.34.3 (linux/amd64) kubernetes/df11db1",
        "objectRef": ref | {"apiVersion": "v1"},
        "responseStatus": {"metadata": {}, "code": 201 if verb == "create" else 200},
        **bodies,
        "requestReceivedTimestamp": stamp,
        "stageTimestamp": stamp,
        "annotations": {
            "authorization.k8s.io/decision": "allow",
            "authorization.k8s.io/reason": "",
        },
    }


def _activity(
    rng: random.Random, time: datetime, node: str, inside: bool, others: int
) -> Iterator[Json]:
    """One pod's life, and so many reads and lease renewals."""
    spec, app = Spec(0), f"app-{rng.randrange(3000)}"
    name, labels = f"{app}-5d8-{objects.token(rng, 8)}", {"app": app, "pod-template-hash": "5d8"}
    labels |= spec.member(0) if inside and rng.random() > 0.001 else {}
    placement = {"tolerations": ([spec.taint(0)] if inside else []), "nodeName": ""}
    pod = objects.pod(rng, name, "shop", ("ReplicaSet", f"{app}-5d8"), labels, placement)
    new, ref = (
        pod | {"status": {"phase": "Pending"}},
        {"resource": "pods", "namespace": "shop", "name": name},
    )
    yield _event(rng, time, "create", ref, requestObject=new, responseObject=new)
    binding = {"kind": "Binding", "metadata": {"name": name}, "target": {"name": node}}
    yield _event(rng, time, "create", ref | {"subresource": "binding"}, requestObject=binding)
    for _ in range(3):
        status = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": pod["status"]}
        yield _event(rng, time, "patch", ref | {"subresource": "status"}, requestObject=status)
    for number in range(others):
        lease = {"resource": "leases", "namespace": "kube-node-lease", "name": node}
        yield _event(rng, time, "get" if number % 2 else "update", lease)
    there = pod | {"spec": pod["spec"] | {"nodeName": node}}
    yield _event(rng, time + timedelta(seconds=2), "delete", ref, responseObject=there)


def _write_log(path: Path, nodes: list[str], others: int, limit: int = 2 * 10**9) -> int:
    """A day, and a minute on either side."""
    rng, size, pods = random.Random(1), 0, 0
    with path.open("w") as out:
        while size < limit:
            time = _START + timedelta(seconds=size / limit * 86_520 - 60)
            number, pods = rng.randrange(len(nodes)), pods + 1
            for each in _activity(rng, time, nodes[number], number < len(nodes) // 10, others):
                size += out.write(json.dumps(each, separators=(",", ":")) + "\n")
    return pods


def small_day(folder: Path) -> None:
    """Hourly records in `out`, and 100 MB of audit log between them."""
    (report, state), records = _scanned(folder), RecordFolder(Folder(str(folder / "out")))
    for hours in range(25):
        _add(records, report, state, hours)
    _write_log(folder / "audit.log", sorted(state.nodes), 0, 10**8)


def audit_log(folder: Path) -> None:
    if not (jq := shutil.which("jq")):
        sys.exit("the benchmark of the audit log needs jq")
    version = subprocess.run([jq, "--version"], capture_output=True, text=True).stdout.strip()
    (report, state), records = _scanned(folder), RecordFolder(Folder(str(folder / "out")))
    for hours in range(25):
        _add(records, report, state, hours)
    for title, others in (("a provider's policy", 60), ("pods alone", 0)):
        pods = _write_log(folder / "audit.log", sorted(state.nodes), others)
        work = f"A 2 GB audit log, {title}: {pods:,} pods come and go"
        replay: Command = [PROGRAM, "history", "out", "--audit-log=audit.log", "--format=json"]
        ours, theirs = in_turns([replay, [jq, _BINDINGS, "audit.log"]], folder, 3)
        bindings = len((folder / "stdout").read_bytes().splitlines())
        measure(replay, folder, 1)
        (cluster,) = json.loads((folder / "stdout").read_bytes())["clusters"]
        if cluster["log"]["podWrites"] != 6 * bindings:  # as `_activity` makes them
            raise RuntimeError(f"the tools disagree: {cluster['log']} and {bindings} bindings")
        row(work, "history", ours)
        row(work, version, f"{theirs} ({theirs.seconds / ours.seconds:.1f} times)")


def year(folder: Path) -> None:
    (report, state), records = _scanned(folder, 10_000), RecordFolder(Folder(str(folder / "out")))
    rng, names = random.Random(1), list[Name]()
    records.names = lambda: names  # type: ignore[method-assign]  # listing them 8,760 times is slow
    for hours in range(365 * 24):
        pods, counts = dict(state.pods), dict(state.counts)
        for key in rng.sample(list(pods), int(len(pods) * _REPLACED)):
            pods[key[0], key[1][:-5] + objects.token(rng, 5)] = pods.pop(key)
        for node in rng.choices(list(counts), k=int(30_000 * _REPLACED)):
            counts[node] = rng.randint(25, 35)
        _add(records, report, state := replace(state, pods=pods, counts=counts), hours)
        names += filter(None, [records.pointer()])
    files = [path.stat() for path in (folder / "out/records").iterdir()]
    size, blocks = sum(file.st_size for file in files), sum(file.st_blocks * 512 for file in files)
    work = (
        f"A year of hourly records: 1,000 nodes, 10,000 bindings, {len(report.findings)} findings"
    )
    row(work, "size", f"{size / 1e6:.0f} MB, {blocks / 1e6:.0f} MB on disk")
    ours = measure([PROGRAM, "history", "out", "--format=html"], folder)
    scan = measure([*SCAN, write_dump(Spec(150_000), folder / "dump.json")], folder)
    row(work, "history", f"{ours} ({ours.seconds / scan.seconds:.1f} times a 150,000-pod scan)")

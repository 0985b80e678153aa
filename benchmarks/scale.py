"""The largest inputs, with workloads, RBAC, owners, a history and signing, beside their peers."""

import json
import subprocess
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from benchmarks.access import rbac
from benchmarks.files import agreed, beside_opa, opa_eval
from benchmarks.generator import Spec, generate, write_as_kubectl
from benchmarks.measure import SCAN, Command, Cost, measure, median, row
from benchmarks.objects import Json, workloads_of

_PODS = 150_000
_TENANTS = 500
ONE_POOL = Spec(_PODS, tenants=True)
_POOL = ONE_POOL.config()["pools"][0] | {"namespaces": [ONE_POOL.namespace(0)]}
_FAMILY = {
    "name": "tenant-{value}",
    "forEach": "tenant",
    "taints": ["tenant={value}:NoSchedule"],
    "namespaces": ["team-{value}"],
}


def everything(folder: Path, pool: Json = _POOL) -> Command:
    """The flags, and the files that they name."""
    config = {"pools": [pool | {"access": []}], "ownerLabel": "team"}
    (folder / "config.json").write_text(json.dumps(config))
    key = ["openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", "key.pem"]
    subprocess.run(key, cwd=folder, check=True)
    return ["--config=config.json", "--history=2", "--sign-key=key.pem"]


def whole_cluster(spec: Spec) -> Iterator[Json]:
    """Kind by kind, as kubectl lists them."""
    others = chain(workloads_of(generate(spec)), rbac(10_000))
    return chain(generate(spec), sorted(others, key=lambda each: each["kind"]))


def _beside(cost: Cost, other: Cost, name: str) -> str:
    time, memory = cost.seconds / other.seconds, cost.mebibytes / other.mebibytes
    return f"{cost}; {time:.2f} and {memory:.2f} times {name}"


def scale(folder: Path) -> None:
    flags, dump = everything(folder), folder / "dump.json"
    size = write_as_kubectl(whole_cluster(ONE_POOL), dump).stat().st_size
    work = f"{_PODS:,} pods as kubectl prints them, {size / 1e6:,.0f} MB"
    plain = beside_opa(folder, work, dump, *flags, turns=1)
    piped = ["/bin/sh", "-c", f'cat {dump} | "$@"', "sh", *SCAN, "-", *flags]
    row(work, "through a pipe", _beside(measure(piped, folder), plain, "the file's"))

    (other := folder / "tenants").mkdir()
    spec, work = Spec(_PODS, _TENANTS, tenants=True, family=True), f"{_TENANTS} tenants"
    tenants = write_as_kubectl(whole_cluster(spec), other / "dump.json")
    scan: Command = [*SCAN, tenants, *everything(other, _FAMILY)]
    turns = [(measure([*SCAN, dump, *flags], folder, 1), measure(scan, other, 1)) for _ in range(3)]
    plain, cost = map(median, zip(*turns, strict=True))
    measure(opa_eval(tenants, "by_tenant"), other, 1)
    row(work, "taint-auditor", f"{_beside(cost, plain, 'one pool')}; {agreed(other)}")

"""Inputs that could cost far more than their size suggests, each beside a plain one."""

import gzip
import json
import random
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchmarks import objects
from benchmarks.generator import Spec, generate, write_list
from benchmarks.measure import PROGRAM, SCAN, Cost, measure, row
from benchmarks.objects import Json

_PODS = 30_000


def cliffs(folder: Path) -> None:
    for part in (_dumps, _pools, _manifests, _taints):
        part(folder)


def _compare(title: str, cost: Cost, plain: Cost, time: float = 0, memory: float = 0) -> None:
    """`time` and `memory` are the largest ratios allowed."""
    ratios = []
    for what, ratio, limit in (
        ("time", cost.seconds / plain.seconds, time),
        ("memory", cost.mebibytes / plain.mebibytes, memory),
    ):
        verdict = f" ({'within' if ratio <= limit else 'OVER'} {limit:g})" if limit else ""
        ratios.append(f"{ratio:.2f} times the {what}{verdict}")
    row(title, cost, ", ".join(ratios))


def _without_uids(items: Iterable[Json]) -> Iterator[Json]:
    for item in items:
        yield item | {"metadata": {k: v for k, v in item["metadata"].items() if k != "uid"}}


def _without(items: Iterable[Json], *keys: str) -> Iterator[Json]:
    return ({k: v for k, v in item.items() if k not in keys} for item in items)


def _with_other_kinds(items: Iterable[Json]) -> Iterator[Json]:
    for number, each in enumerate(items):
        yield each
        if number % 10 == 0:
            yield {"apiVersion": "v1", "kind": "Service", "metadata": each["metadata"], "spec": {}}


def _write_lines(items: Iterable[Json], path: Path) -> Path:
    with path.open("w") as out:
        out.writelines(json.dumps(item) + "\n" for item in items)
    return path


def _write_kind_last(items: list[Json], path: Path) -> Path:
    with path.open("w") as out:
        for kind in ("Node", "Pod"):
            bare = _without((item for item in items if item["kind"] == kind), "kind", "apiVersion")
            out.write(json.dumps({"apiVersion": "v1", "items": list(bare), "kind": f"{kind}List"}))
    return path


def _gzipped(path: Path) -> Path:
    packed = path.with_suffix(".gz")
    with path.open("rb") as source, gzip.open(packed, "wb", compresslevel=1) as out:
        shutil.copyfileobj(source, out)
    return packed


def _dumps(folder: Path) -> None:
    items, path = list(generate(Spec(_PODS))), folder / "dump.json"
    plain = measure([*SCAN, write_list(items, path)], folder)
    row(f"{_PODS:,} pods, plain", plain, "")
    _compare("on stdin", measure([*SCAN, "-"], folder, stdin=path), plain, memory=1.5)
    _compare("gzipped", measure([*SCAN, _gzipped(path)], folder), plain, memory=1.5)

    def variant(title: str, dump: Path, time: float = 0, memory: float = 1.5) -> None:
        _compare(title, measure([*SCAN, dump], folder), plain, time, memory)

    variant("cleaned of uids", write_list(_without_uids(items), path), time=2)
    variant("with other kinds", write_list(_with_other_kinds(items), path))
    padded = (kind | {"padding": "x" * 10_000} for kind in _with_other_kinds(items))
    variant("with other kinds, three times the size, gzipped", _gzipped(write_list(padded, path)))
    variant("as JSON Lines", _write_lines(items, path), time=2)
    variant("with `kind` only after the items", _write_kind_last(items, path))
    variant("in UTF-16", write_list(items, path, encoding="utf-16"))
    variant("indented as by kubectl", write_list(items, path, indent=4))
    manifests = list(_without(_without_uids(items), "status"))
    variant("cleaned of uids and status", write_list(manifests, path), memory=0)
    variant("the same, indented", write_list(manifests, path, indent=4), memory=0)


def _tenfold(title: str, size: int, cost_of: Callable[[int], Cost]) -> None:
    _compare(f"{size:,} {title}, against {size // 10:,}", cost_of(size), cost_of(size // 10), 10)


def tenants(count: int) -> tuple[list[Json], Json]:
    """A node and three pods for each value of one taint key, and a config with a pool for each."""
    rng, items, pools = random.Random(count), [], []
    for name in (f"tenant-{number}" for number in range(count)):
        label, taint = {"tenant": name}, {"key": "tenant", "value": name, "effect": "NoSchedule"}
        spec = {"nodeName": name, "tolerations": [taint], "nodeSelector": label}
        items.append(objects.node(rng, name, label, [taint]))
        items += (
            objects.pod(rng, app, name, ("StatefulSet", app), {"app": app}, spec)
            for app in ("web", "api", "db")
        )
        selector = {"matchLabels": label}
        pools.append(
            {"name": name, "nodeSelector": selector, "taints": [taint], "namespaces": [name]}
        )
    return items, {"pools": pools}


def _pools(folder: Path) -> None:
    def cost_of(count: int, *command: str) -> Cost:
        items, config = tenants(count)
        (folder / "pools.json").write_text(json.dumps(config))
        return measure([PROGRAM, *command, write_list(items, folder / "dump.json")], folder)

    title = "pools that share a taint key"
    _tenfold(f"{title}, `scan`", 100, lambda n: cost_of(n, "scan", "--config=pools.json"))
    _tenfold(f"{title}, `init`", 100, lambda n: cost_of(n, "init"))


def _deployments(count: int) -> Iterator[Json]:
    for number in range(count):
        tolerations = [{"operator": "Exists"} if number % 100 == 0 else {"key": "spot"}]
        spec = {"containers": [{"name": "app", "image": "app:1"}], "tolerations": tolerations}
        yield {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": f"app-{number}", "namespace": f"team-{number % 50}"},
            "spec": {"template": {"metadata": {"labels": {"app": f"app-{number}"}}, "spec": spec}},
        }


def _write_files(items: Iterable[Json], path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir()
    for number, each in enumerate(items):
        (path / f"{number}.json").write_text(json.dumps(each, indent=2))
    return path


def _manifests(folder: Path) -> None:
    def form(title: str, write: Callable[[Iterable[Json]], Path]) -> None:
        _tenfold(title, 20_000, lambda n: measure([*SCAN, write(_deployments(n))], folder))

    path = folder / "manifests.json"
    form("manifests as JSON Lines", lambda items: _write_lines(items, path))
    form("manifests in one list", lambda items: write_list(items, path, indent=2))
    form("manifests in a file each", lambda items: _write_files(items, folder / "files"))


def _taints(folder: Path) -> None:
    def cost_of(count: int) -> Cost:
        dump = write_list(tenants(count)[0], folder / "dump.json")
        return measure([PROGRAM, "what-if", "new:NoExecute", dump, "--node=tenant-0"], folder)

    _tenfold("distinct node taints, `what-if`", 2_000, cost_of)

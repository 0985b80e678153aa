"""A seeded cluster with planted violations: 30 pods a node, and about 11 a workload."""

import json
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import yaml

from benchmarks import objects
from benchmarks.objects import Json

_AGENTS = (
    ("kube-system", "kube-proxy"),
    ("kube-system", "cni"),
    ("monitoring", "node-exporter"),
    ("logging", "shipper"),
)
_BLANKET = {"operator": "Exists"}
_TOLERATION_SETS = 2000


@dataclass(frozen=True)
class Spec:
    pods: int
    pools: int = 1  # with more, also 200 exemptions and 2,000 sets of the pools' tolerations
    all_blanket: bool = False
    tenants: bool = False  # in place of those sets, each pool's pods have a namespace of their own
    family: bool = False  # and the pools differ only in a tenant's name

    def label(self, pool: int) -> dict[str, str]:
        if self.family:
            return {"tenant": str(1000 + pool)}
        return {"node-type": f"restricted-{pool}" if pool else "restricted"}

    def namespace(self, pool: int) -> str:
        return f"team-{1000 + pool}"

    def member(self, pool: int) -> dict[str, str]:
        return {"pod-type": f"authorized-{pool}" if pool else "authorized"}

    def taint(self, pool: int) -> Json:
        if self.family:
            return {"key": "tenant", "value": str(1000 + pool), "effect": "NoSchedule"}
        return {
            "key": f"example.com/pool-{pool}" if pool else "allow-labeled-pods",
            "value": "only",
            "effect": "NoSchedule",
        }

    def config(self) -> Json:
        pools = [
            {
                "name": f"pool-{n}",
                "nodeSelector": {"matchLabels": self.label(n)},
                "taints": [self.taint(n)],
                "podSelector": {"matchLabels": self.member(n)},
            }
            for n in range(self.pools)
        ]
        rules = ["unauthorized-pod", "unauthorized-toleration", "blanket-toleration"]
        exemptions = [
            {"rules": rules, "namespace": f"team-{n}", "name": "app-*", "reason": "Agreed"}
            for n in range(200 if self.pools > 1 else 0)
        ]
        return {"pools": pools, "exemptions": exemptions}


def generate(spec: Spec) -> Iterator[Json]:
    rng = random.Random(spec.pods)
    names = [f"node-{n:05}" for n in range(spec.pods // 30)]
    restricted, general = names[: len(names) // 10], names[len(names) // 10 :]
    inside = [restricted[pool :: spec.pools] for pool in range(spec.pools)]
    for number, name in enumerate(restricted):
        taints = [] if number % 100 == 7 else [spec.taint(number % spec.pools)]
        yield objects.node(rng, name, spec.label(number % spec.pools), taints)
    yield from (objects.node(rng, name, {"node-type": "general"}, []) for name in general)

    for namespace, app in _AGENTS:
        for name in names:
            affinity = objects.pinned(name)
            placement = {"nodeName": name, "tolerations": [_BLANKET], "affinity": affinity}
            yield objects.pod(
                rng,
                f"{app}-{objects.token(rng, 7)}",
                namespace,
                ("DaemonSet", app),
                {"app": app},
                placement,
            )

    sets: dict[tuple[int, ...], None] = {}
    while spec.pools > 1 and not spec.tenants and len(sets) < _TOLERATION_SETS:
        sets[tuple(rng.sample(range(spec.pools), rng.randint(1, 3)))] = None
    unused = list(sets)
    left, number = spec.pods - len(_AGENTS) * len(names), 0
    while left:
        number += 1
        app, revision, pool, draw = (
            f"app-{number}",
            objects.token(rng, 10),
            rng.randrange(spec.pools),
            rng.random(),
        )
        labels, placement, hosts = {"app": app, "team": f"team-{number % 900}"}, Json(), general
        if draw < 0.08:
            labels |= spec.member(pool) | ({"team": spec.namespace(pool)} if spec.tenants else {})
            placement, hosts = (
                {"tolerations": [spec.taint(pool)], "nodeSelector": spec.label(pool)},
                inside[pool],
            )
        elif draw < 0.095:  # planted: a blanket toleration, a copied one, or a direct binding
            placement = {"tolerations": rng.choice([[_BLANKET], [spec.taint(pool)], []])}
            hosts = inside[pool] + general[:20]
        elif unused:
            placement = {"tolerations": [spec.taint(each) for each in unused.pop()]}
        if spec.all_blanket:
            placement["tolerations"] = [_BLANKET, spec.taint(pool)]
        for replica in range(min(left, rng.randint(1, 19))):
            left -= 1
            if number % 8:
                owner, name = (
                    ("ReplicaSet", f"{app}-{revision}"),
                    f"{app}-{revision}-{objects.token(rng, 5)}",
                )
                own = {"pod-template-hash": revision}
            else:
                owner, name = ("StatefulSet", app), f"{app}-{replica}"
                own = {
                    "statefulset.kubernetes.io/pod-name": name,
                    "apps.kubernetes.io/pod-index": str(replica),
                }
            yield objects.pod(
                rng,
                name,
                labels["team"],
                owner,
                labels | own,
                placement | {"nodeName": rng.choice(hosts)},
            )


def write_dump(spec: Spec, path: Path) -> Path:
    """A List, as JSON or as YAML."""
    if path.suffix != ".yaml":
        return write_list(generate(spec), path)
    with path.open("w") as out:
        out.write("apiVersion: v1\nitems:\n")
        for each in generate(spec):
            yaml.dump([json.loads(json.dumps(each))], out, yaml.CSafeDumper)  # without aliases
        out.write("kind: List\n")
    return path


def write_list(
    items: Iterable[Json], path: Path, indent: int = -1, encoding: str = "utf-8"
) -> Path:
    """A List as JSON, by default with an object on each line."""
    with path.open("w", encoding=encoding) as out:
        out.write('{"apiVersion": "v1", "items": [\n')
        for number, each in enumerate(items):
            text = json.dumps(each)
            out.write(",\n" if number else "")
            out.write(text if indent < 0 else msgspec.json.format(text, indent=indent))
        out.write('\n], "kind": "List"}\n')
    return path


def write_as_kubectl(items: Iterable[Json], path: Path) -> Path:
    margin = b"\n" + b" " * 8
    with path.open("wb") as out:
        out.write(b'{\n    "apiVersion": "v1",\n    "items": [')
        for number, item in enumerate(items):
            text = msgspec.json.format(msgspec.json.encode(item, order="sorted"), indent=4)
            out.write(b"," * bool(number) + margin + text.replace(b"\n", margin))
        out.write(b'\n    ],\n    "kind": "List"\n}\n')
    return path

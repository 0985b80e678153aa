"""Ten times as many tenants, and ten times as many exemptions."""

import json
import random
from collections.abc import Callable
from pathlib import Path

from benchmarks import objects
from benchmarks.cliffs import tenants
from benchmarks.files import agreed, opa_eval
from benchmarks.generator import Spec, write_list
from benchmarks.measure import SCAN, Command, in_turns, measure, row
from benchmarks.objects import Json

_AGENTS = ("kube-proxy", "cni", "node-exporter", "shipper", "csi")
_RULES = ["unauthorized-pod", "unauthorized-toleration", "blanket-toleration"]
_BLANKET = {"operator": "Exists"}


def tenants_with_agents(count: int) -> tuple[list[Json], Json]:
    """Five exempt DaemonSets run on each tenant's node."""
    rng, (items, config) = random.Random(count), tenants(count)
    nodes = [item["metadata"]["name"] for item in items if item["kind"] == "Node"]
    for app in _AGENTS:
        for node in nodes:
            spec = {"nodeName": node, "tolerations": [_BLANKET], "affinity": objects.pinned(node)}
            name = f"{app}-{objects.token(rng, 7)}"
            items.append(objects.pod(rng, name, "agents", ("DaemonSet", app), {"app": app}, spec))
    exemptions = [
        {
            "rules": _RULES,
            "namespace": "agents",
            "kind": "DaemonSet",
            "name": app,
            "reason": "Agent",
        }
        for app in _AGENTS
    ]
    return items, config | {"exemptions": exemptions}


def exempt_workloads(count: int) -> tuple[list[Json], Json]:
    """Each exemption lets one workload, in a namespace of its own, into one pool."""
    rng, spec = random.Random(count), Spec(0)
    nodes = [f"node-{number}" for number in range(10)]
    items = [objects.node(rng, name, spec.label(0), [spec.taint(0)]) for name in nodes]
    exemptions = []
    for number in range(count):
        app, namespace = f"app-{number}", f"team-{number}"
        placement = {"nodeName": rng.choice(nodes), "tolerations": [spec.taint(0)]}
        owner = "StatefulSet", app
        items.append(objects.pod(rng, f"{app}-0", namespace, owner, {"app": app}, placement))
        exemptions.append(
            {"rules": _RULES[:2], "namespace": namespace, "name": app, "reason": "Agreed"}
        )
    return items, spec.config() | {"exemptions": exemptions}


def _tenfold(
    folder: Path, title: str, make: Callable[[int], tuple[list[Json], Json]], rule: str
) -> None:
    commands: list[Command] = []
    for count in (100, 1_000):
        items, config = make(count)
        dump, settings = folder / f"{count}.json", folder / f"{count}.config"
        settings.write_text(json.dumps(config))
        commands.append([*SCAN, write_list(items, dump), f"--config={settings}"])
    few, many = in_turns(commands, folder, 3)
    measure(opa_eval(dump, rule), folder, 1)
    row(f"100 {title}", "taint-auditor", few)
    ratio = f"{many.seconds / few.seconds:.1f} times"
    row(f"1,000 {title}", "taint-auditor", f"{many}: {ratio}; {agreed(folder)}")


def growth(folder: Path) -> None:
    _tenfold(folder, "tenants with five exempt DaemonSets", tenants_with_agents, "by_tenant")
    _tenfold(folder, "exemptions", exempt_workloads, "deny")

"""What an access review adds to a scan."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

import msgspec

from auditor.report.load import parse_report
from benchmarks.generator import Spec, generate, write_list
from benchmarks.measure import SCAN, Command, measure, row
from benchmarks.objects import Json

_NAMESPACES, _ACCOUNTS, _BINDINGS, _POOLS = 2_000, 5_000, 10_000, 50
_EDIT = {"kind": "ClusterRole", "name": "edit"}
_WRITE = ["create", "delete", "patch", "update"]
_CLUSTER_ROLES = {
    "cluster-admin": [(["*"], ["*"], ["*"])],
    "view": [(["get", "list", "watch"], ["", "apps"], ["pods", "deployments", "configmaps"])],
    "edit": [
        (_WRITE, [""], ["pods", "pods/exec", "pods/attach", "secrets", "serviceaccounts/token"]),
        (_WRITE, ["apps", "batch"], ["deployments", "daemonsets", "statefulsets", "jobs"]),
        (["get", "list", "watch"], [""], ["pods", "secrets"]),
        (["impersonate"], [""], ["serviceaccounts"]),
    ],
    "node-agent": [(["get", "patch"], [""], ["nodes", "nodes/proxy"])],
}


def _object(kind: str, name: str, namespace: str = "", **rest: object) -> Json:
    version = "rbac.authorization.k8s.io/v1" if "Role" in kind else "v1"
    metadata = {"name": name, "namespace": namespace, "uid": f"{kind}-{namespace}-{name}"}
    stamp = {"resourceVersion": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {"apiVersion": version, "kind": kind, "metadata": metadata | stamp, **rest}


def _binding(name: str, namespace: str, role: Json, subject: Json) -> Json:
    kind = "RoleBinding" if namespace else "ClusterRoleBinding"
    return _object(kind, name, namespace, roleRef=role, subjects=[subject])


def rbac(bindings: int) -> Iterator[Json]:
    """One binding in ten is to another namespace's account, which makes chains."""
    rng = random.Random(bindings)

    def account(number: int) -> Json:
        namespace = f"team-{number % _NAMESPACES}"
        return {"kind": "ServiceAccount", "namespace": namespace, "name": f"app-{number}"}

    for name, rules in _CLUSTER_ROLES.items():
        listed = [{"verbs": v, "apiGroups": g, "resources": r} for v, g, r in rules]
        yield _object("ClusterRole", name, rules=listed)
    for number in range(_NAMESPACES):
        own = {"verbs": ["patch"], "apiGroups": ["apps"], "resources": ["deployments"]}
        yield _object("Namespace", f"team-{number}")
        named = [own | {"resourceNames": [f"app-{number}"]}]
        yield _object("Role", "deploy", f"team-{number}", rules=named)
    for each in map(account, range(_ACCOUNTS)):
        yield _object("ServiceAccount", each["name"], each["namespace"])
    for number in range(20):
        name = rng.choice(["cluster-admin", "node-agent", "view"])
        subject = {"kind": "ServiceAccount", "namespace": "platform", "name": f"tool-{number}"}
        yield _binding(f"tool-{number}", "", {"kind": "ClusterRole", "name": name}, subject)
    for number in range(bindings - 20):
        team, draw = number % _NAMESPACES, rng.random()
        role = {"kind": "ClusterRole", "name": rng.choice(["edit", "view"])}
        subject = {"kind": rng.choice(["User", "Group"]), "name": f"member-{number}"}
        if draw < 0.3:
            role, subject = {"kind": "Role", "name": "deploy"}, account(team)
        if number < _BINDINGS and draw < 0.1:
            subject = account(rng.randrange(_ACCOUNTS))
        yield _binding(f"binding-{number}", f"team-{team}", role, subject)


def _config(spec: Spec, holders: Json) -> str:
    """With `holders` by pool, it approves all but one in fifty."""
    pools = spec.config()["pools"]
    for number, pool in enumerate(pools):
        pool["namespaces"] = [spec.namespace(number + step * _POOLS) for step in range(4)]
        if holders:
            keys = {"User": "user", "Group": "group", "ServiceAccount": "serviceAccount"}
            pool["access"] = [
                {keys[h["kind"]]: f"{h['namespace']}/{h['name']}".lstrip("/"), "reason": "Agreed"}
                for position, h in enumerate(holders[pool["name"]], number)
                if position % 50
            ]
    guarded = [{"namespaces": ["*"], "reason": "Otherwise every tenant has an escape to each pool"}]
    return json.dumps({"pools": pools, "podSecurity": guarded})


def _node(name: str, tenant: str = "") -> Json:
    taints = [{"key": "tenant", "value": tenant, "effect": "NoSchedule"}] if tenant else []
    node = _object("Node", name, spec={"taints": taints})
    node["metadata"]["labels"] = {"tenant": tenant} if tenant else {}
    return node


def _administrator() -> Iterator[Json]:
    """The account ci/admin, with a pod on an ordinary node."""
    for name, rules in _CLUSTER_ROLES.items():
        listed = [{"verbs": v, "apiGroups": g, "resources": r} for v, g, r in rules]
        yield _object("ClusterRole", name, rules=listed)
    admin = {"kind": "ServiceAccount", "namespace": "ci", "name": "admin"}
    yield _binding("admin", "", {"kind": "ClusterRole", "name": "cluster-admin"}, admin)
    yield _node("ordinary")
    containers = [{"name": "app", "image": "app:1"}]
    spec = {"nodeName": "ordinary", "serviceAccountName": "admin", "containers": containers}
    yield _object("Pod", "admin", "ci", spec=spec, status={"phase": "Running"})


def _neighbours(tenants: int) -> Iterator[Json]:
    """Each tenant may run pods in its own namespace, and beside the administrator's account."""
    yield from _administrator()
    for tenant in (f"t{number}" for number in range(tenants)):
        yield _node(tenant, tenant)
        yield _object("Namespace", f"team-{tenant}")
        for namespace in ("ci", f"team-{tenant}"):
            yield _binding(tenant, namespace, _EDIT, {"kind": "Group", "name": tenant})


def _chain(depth: int) -> Iterator[Json]:
    """Each account may run pods beside the one before it."""
    yield from (*_administrator(), _node("t0", "t0"))
    for number in range(depth):
        account = {"kind": "ServiceAccount", "namespace": f"link-{number + 1}", "name": "bot"}
        yield _binding("next", f"link-{number}" if number else "team-t0", _EDIT, account)


def access_growth(folder: Path) -> None:
    family = {"name": "tenant-{value}", "forEach": "tenant", "namespaces": ["team-{value}"]}
    pool = family | {"taints": ["tenant={value}:NoSchedule"]}
    approved = pool | {"access": [{"group": "{value}", "reason": "Its own"}]}
    config, report = folder / "config.json", folder / "reports/report.json"
    for what, objects, entry, sizes in (
        ("tenants, not reviewed", _neighbours, pool, (20, 200, 50, 500)),
        ("tenants, with access", _neighbours, approved, (20, 200, 50, 500)),
        ("steps in a chain", _chain, approved, (20, 200, 200, 2000)),
    ):
        config.write_text(json.dumps({"pools": [entry]}))
        costs = []
        for size in sizes:
            dump = write_list(objects(size), folder / "rbac.json")
            cost = measure([*SCAN, dump, "--config", config], folder, 3)
            costs.append((size, cost, report.stat().st_size))
        for (few, small, least), (many, large, most) in zip(costs[::2], costs[1::2], strict=True):
            growth = (
                f"{large.seconds / small.seconds:.1f} times the time, {most / least:.1f} the JSON"
            )
            row(f"{few:,} to {many:,}", what, f"{growth}: {large}, {most / 1e6:.1f} MB")


def access(folder: Path) -> None:
    dump = write_list(generate(Spec(150_000)), folder / "pods.json")
    plain = measure([*SCAN, dump], folder, 5)
    row("150,000 pods", "one pool", plain)
    spec, config = Spec(150_000, _POOLS, tenants=True), folder / "config.json"
    command: Command = [*SCAN, write_list(generate(spec), dump), "--config", config]
    config.write_text(_config(spec, {}))
    row("150,000 pods", "50 pools", measure(command, folder, 5))
    for bindings in (_BINDINGS, 10 * _BINDINGS):
        with_rbac = [*command, write_list(rbac(bindings), folder / "rbac.json")]
        config.write_text(_config(spec, {}))
        measure(with_rbac, folder, 1)
        report = parse_report((folder / "reports/report.json").read_bytes(), "report.json")
        holders = {pool.name: msgspec.to_builtins(pool.access) for pool in report.pools}
        config.write_text(_config(spec, holders))
        cost = measure(with_rbac, folder, 5)
        added = f"{cost.seconds / plain.seconds - 1:.0%} more than one pool"
        listed = f"{sum(map(len, holders.values())):,} holders over all pools"
        row("150,000 pods", f"50 pools, {bindings:,} bindings", f"{cost}, {added}; {listed}")
    dump.unlink()

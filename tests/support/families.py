"""A pool family, and seeded clusters that have one."""

import json
from dataclasses import replace

from tests.support.objects import node
from tests.support.randomized import KEYS, Workload

FAMILY = {
    "name": "tenant-{value}",
    "forEach": "tenant",
    "taints": ["tenant={value}:NoSchedule"],
    "namespaces": ["team-{value}"],
}
ANY_TENANT = {"key": "tenant", "operator": "Exists"}


def guard(value):
    return {"key": "tenant", "value": value, "effect": "NoSchedule"}


def tenant_node(value, number=1):
    return node(f"{value.lower()}{number}", {"tenant": value}, [guard(value)])


def with_family(rng, config, nodes, objects):
    """A drawn cluster, with its first pool made a family whose tenants a and b have namespaces."""
    config, nodes = _renamed(config), _renamed(nodes)
    pool, label = config["pools"][0], rng.choice(KEYS)
    narrowing = pool.pop("nodeSelector")["matchExpressions"]
    if rng.random() < 0.3 and all(each["operator"] != "DoesNotExist" for each in narrowing):
        pool["nodeSelector"] = {"matchExpressions": narrowing}
    own, *shared = pool["taints"]
    pool |= {
        "name": "one-{value}",
        "forEach": label,
        "taints": [own | {"value": "{value}"}, *shared],
    }
    pool |= rng.choice(
        [
            {"namespaces": ["pci-{value}"]},
            {"namespaces": ["pci-{value}", "shop"]},
            {"serviceAccounts": ["pci-{value}/ledger"]},
            {"podSelector": {"matchLabels": {rng.choice(KEYS): "{value}"}}},
            {},
        ]
    )
    for each in nodes:
        value = each["metadata"]["labels"].get(label)
        if value is not None and rng.random() < 0.7:
            each["spec"]["taints"] = [own | {"value": value}, *shared]
    for exemption in config.get("exemptions", ()):
        if "one" in exemption.get("pools", ()):
            exemption["pools"].remove("one")
            exemption["pools"].append(rng.choice(["one-*", "one-{value}", "one-?", "*e-a"]))
    return config, nodes, [_renamed(obj) for obj in objects]


def _renamed(value):
    if isinstance(value, Workload):
        return replace(value, listed=_renamed(value.listed), created=_renamed(value.created))
    return json.loads(json.dumps(value).replace('"blue"', '"a"').replace('"bleu"', '"b"'))

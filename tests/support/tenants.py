"""A cluster with a node for each tenant, as one family or as plain pools."""

from string import ascii_lowercase

from tests.support.objects import BLANKET, node, pod, stored, tied_to, workload
from tests.support.run import CORE

FAMILY = {
    "name": "tenant-{value}",
    "forEach": "tenant",
    "taints": ["tenant={value}:NoSchedule"],
    "podSelector": {"matchLabels": {"team": "{value}"}},
}
VALUES = [*ascii_lowercase[:22], "A", "a.b", "A_b", ""]
EVERY_TENANT = {"key": "tenant", "operator": "Exists"}
AGENT = {"rules": list(CORE), "namespace": "ops", "kind": "DaemonSet", "reason": "Ships logs"}


def plain(value):
    return {
        "name": f"pool-{VALUES.index(value):02}",
        "nodeSelector": {"matchLabels": {"tenant": value}},
        "taints": [taint_of(value)],
        "podSelector": {"matchLabels": {"team": value}},
    }


def taint_of(value):
    return {"key": "tenant", "value": value, "effect": "NoSchedule"}


def node_of(value):
    return f"n{VALUES.index(value)}"


def nodes(values=VALUES):
    return [stored(node(node_of(v), {"tenant": v}, [taint_of(v)])) for v in values]


def daemon(name, namespace, values=VALUES, toleration=BLANKET):
    """A DaemonSet with a pod on each of these tenants' nodes."""
    owner = {"namespace": namespace, "owner": ("DaemonSet", name)}
    return [
        stored(workload("DaemonSet", name, [toleration], namespace=namespace)),
        *(
            pod(f"{name}-{on}", on, [toleration], affinity=tied_to(on), **owner)
            for on in map(node_of, values)
        ),
    ]

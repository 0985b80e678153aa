"""Finding the workload, node or pool that the user named."""

from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.policy.config.model import Config, Pool, value_in
from auditor.util.errors import InputError
from auditor.util.words import closest, some, suggest

_SHORT_KINDS = {
    "po": "pod",
    "deploy": "deployment",
    "sts": "statefulset",
    "ds": "daemonset",
    "rs": "replicaset",
    "rc": "replicationcontroller",
    "cj": "cronjob",
}


def _did_you_mean(name: str, names: set[str]) -> str:
    match = closest(name, sorted(names))
    return f" Did you mean {match!r}?" if match else ""


def find_pods(inventory: Inventory, query: str, namespace: str | None) -> list[Pod]:
    """The pods and templates of NAME, NAMESPACE/NAME, KIND/NAME or NAMESPACE/KIND/NAME."""
    *qualifiers, name = query.split("/")

    def is_named(pod: Pod, kind: str, own_name: str) -> bool:
        words = {pod.namespace, kind.lower(), f"{kind.lower()}s"}
        return own_name == name and all(
            q in words or _SHORT_KINDS.get(q, q.lower()) in words for q in qualifiers
        )

    pods = [pod for pod in inventory.pods if namespace in (None, pod.namespace)]
    found = [pod for pod in pods if is_named(pod, pod.workload.kind, pod.workload.name)]
    found = found or [pod for pod in pods if is_named(pod, pod.kind, pod.name)]
    if not found:
        names = {
            f"{pod.namespace}/{pod.workload.name}" if qualifiers else pod.workload.name
            for pod in pods
        }
        raise InputError(f"no workload or pod {query!r}.{_did_you_mean(query, names - {query})}")
    refs = sorted({pod.workload for pod in found})
    if len(refs) > 1:
        options = (f"{ref.namespace}/{ref.kind.lower()}/{ref.name}" for ref in refs)
        raise InputError(f"{query!r} could be any of: {some(options, 10)}")
    return found


def find_node(inventory: Inventory, name: str) -> Node:
    for node in inventory.nodes:
        if node.name == name:
            return node
    raise InputError(f"no node {name!r}.{_did_you_mean(name, {n.name for n in inventory.nodes})}")


def find_pool(config: Config, name: str) -> Pool:
    """A pool, a whole family, or one of its members."""
    for pool in config.pools:
        if pool.name == name:
            return pool
        if pool.takes(value := value_in(pool.name, name)):
            return pool.member(value or "")
    raise InputError(f"no pool {name!r}. {suggest(name, [pool.name for pool in config.pools])}")

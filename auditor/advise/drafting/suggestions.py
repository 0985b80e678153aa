"""The keys that a draft suggests for each pool, and leaves to its reader."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from auditor.advise.drafting.workloads import Workloads
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.policy.config.model import Pool

ACCESS = "To say who may get in through RBAC, add `access`, which `init --access` drafts."


class Confinement:
    def __init__(self, workloads: Workloads, nodes: Sequence[Node]) -> None:
        labels = {node.name: node.labels for node in nodes}
        # By namespace, one pod of each workload on each node, with that node's labels.
        self._running: dict[str, list[tuple[Pod, dict[str, str]]]] = defaultdict(list)
        placed = (pod for pod in workloads.pods if pod.node_name in labels and not pod.terminated)
        for _, pod in sorted({(pod.workload, pod.node_name): pod for pod in placed}.items()):
            self._running[pod.namespace].append((pod, labels[pod.node_name]))

    def suggestion(self, pool: Pool) -> tuple[str, bool] | None:
        """A remark, and the value of `confine` that fits what runs today."""
        granted = {name.partition("/")[0] for name in (*pool.namespaces, *pool.service_accounts)}
        if not granted:
            return None
        namespaces = sorted(self._running if pool.for_each else granted & self._running.keys())
        if outside := next(
            (name for space in namespaces for name in self._outside(pool, space)), ""
        ):
            return (
                f"It authorizes some that run elsewhere, such as {outside}. To allow that:",
                False,
            )
        return "Nothing that it authorizes runs elsewhere. To require that:", True

    def _outside(self, pool: Pool, namespace: str) -> Iterator[str]:
        homes: dict[str, list[Pool]] = {}
        for pod, labels in self._running[namespace]:
            if (own := homes.get(pod.service_account)) is None:
                own = list(map(pool.member, pool.values_of(pod))) if pool.for_each else [pool]
                own = homes[pod.service_account] = [home for home in own if home.authorizes(pod)]
            if own and not any(home.has(labels) for home in own):
                yield str(pod.workload)

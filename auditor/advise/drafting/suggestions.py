"""The keys that a draft suggests for each pool, and leaves to its reader."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from auditor.advise.drafting.workloads import Workloads
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.scheduling import Scheduler
from auditor.kube.names import AGENT
from auditor.policy.config.model import Pool

AGENTS = (
    "Its taints keep off DaemonSets that run on the other nodes. To require those that it needs:"
)
ACCESS = "To say who may get in through RBAC, add `access`, which `init --access` drafts."


class KeptOff:
    """The DaemonSets that run on every untainted node, and that a pool's taints keep away."""

    def __init__(self, workloads: Workloads, nodes: Sequence[Node]) -> None:
        self._scheduler = scheduler = Scheduler(nodes, lasting_only=True)
        ordinary = scheduler.everywhere & ~scheduler.barred(())
        # A template comes last, and takes the place of its pods.
        daemons = sorted(
            (pod for pod in workloads.pods if pod.daemon), key=lambda p: p.kind != "Pod"
        )
        self._agents = [
            pod
            for _, pod in sorted({pod.workload: pod for pod in daemons}.items())
            if ordinary and not ordinary & ~scheduler.wanted(pod.placement)
            if re.fullmatch(AGENT, f"{pod.namespace}/{pod.workload.name}")
        ]

    def of(self, pool: Pool) -> list[str]:
        scheduler = self._scheduler
        nodes = scheduler.selected(pool.selects)
        return [
            f"{pod.namespace}/{pod.workload.name}"
            for pod in self._agents
            if nodes & scheduler.wanted(pod.placement) & scheduler.barred(pod.placement.tolerations)
        ]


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
                f"It authorizes workloads that run on other nodes, such as {outside}. To allow "
                "that:",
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

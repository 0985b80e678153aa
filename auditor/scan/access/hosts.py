"""Where each account's token lies, and what keeps a pod from owning its node."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.namespace import Namespace
from auditor.inventory.kinds.pod import Pod
from auditor.kube import rbac
from auditor.kube.pod_security import enforces_baseline
from auditor.kube.refs import Ref
from auditor.policy.config.model import Config, Pool
from auditor.scan.inputs.groups import Groups
from auditor.util import globs


class Hosts:
    def __init__(self, inventory: Inventory, config: Config, groups: Groups) -> None:
        self._inventory, self._groups = inventory, groups
        self._accepted = [glob for entry in config.pod_security for glob in entry.namespaces]

    def pods_of(self, subject: Ref) -> Iterator[Pod]:
        """Of an account, or of a group of accounts.

        A kubelet can get a token for each pod that is bound to its node, whether or not the pod
        mounts one, and until the pod is deleted.
        """
        if subject.kind == "ServiceAccount":
            yield from self._by_account.get(subject.namespace, {}).get(subject.name, ())
        elif (namespace := rbac.accounts_in(subject)) is not None:
            for name in [namespace] if namespace else self._by_account:
                for pods in self._by_account.get(name, {}).values():
                    yield from pods

    def pools_of(self, node: str) -> tuple[Pool, ...]:
        return self._pools.get(node, ())

    def owning(self, node: str) -> Sequence[Pod]:
        """The pods that own it."""
        return self._owning.get(node, ())

    def is_accepted(self, namespace: str) -> bool:
        """Whether the config says that something else guards it."""
        return globs.matches(namespace, *self._accepted)

    def has_label(self, namespace: str) -> bool:
        """Where a manifest and the cluster differ, the weaker counts."""
        copies = self.namespaces.get(namespace, ())
        return bool(copies) and all(enforces_baseline(copy.labels or {}) for copy in copies)

    def beyond_baseline(self, namespace: str) -> list[Ref]:
        """The workloads whose next pod Pod Security's baseline would refuse."""
        pods = self._by_namespace.get(namespace, ())
        stored = (pod for pod in pods if pod.kind == "Pod" and pod.stored and not pod.static)
        return sorted({pod.workload for pod in stored if not pod.known_runtime.meets_baseline})

    def without_pods(self, namespace: str) -> list[Ref]:
        """The workloads of which no pod shows what the next one needs."""
        pods = self._by_namespace.get(namespace, ())
        shown = {pod.workload for pod in pods if pod.kind == "Pod" and pod.stored}
        changed = {
            template.workload
            for template in pods
            if template.kind == "CronJob" or (template.has_pods and not template.rolled_out)
            if template.is_own_template
        }
        return sorted(({pod.workload for pod in pods} - shown) | changed)

    @cached_property
    def namespaces(self) -> dict[str, list[Namespace]]:
        found = defaultdict(list)
        for namespace in self._inventory.of(Namespace):
            found[namespace.name].append(namespace)
        return dict(found)

    @cached_property
    def _by_namespace(self) -> dict[str, list[Pod]]:
        found = defaultdict(list)
        for pod in self._inventory.pods:
            found[pod.namespace].append(pod)
        return found

    @cached_property
    def _bound(self) -> list[Pod]:
        return [pod for pod in self._inventory.pods if pod.node_name and pod.kind == "Pod"]

    @cached_property
    def _by_account(self) -> dict[str, dict[str, list[Pod]]]:
        found: dict[str, dict[str, list[Pod]]] = defaultdict(lambda: defaultdict(list))
        for pod in self._bound:
            if not pod.static:
                found[pod.namespace][pod.service_account].append(pod)
        return found

    @cached_property
    def _owning(self) -> dict[str, list[Pod]]:
        found = defaultdict(list)
        for pod in self._bound:
            if pod.state == "running" and pod.known_runtime.owns_node_by:
                found[pod.node_name].append(pod)
        return found

    @cached_property
    def _pools(self) -> dict[str, tuple[Pool, ...]]:
        groups = self._groups
        return {
            node.name: groups.pools_of(group.traits)
            for group in groups.nodes
            for node in group.members
        }

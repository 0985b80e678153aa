"""The workloads, indexed so that a pool costs only as much as the pods that concern it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from msgspec import structs

from auditor.advise.drafting.hosts import Host
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.pod import Placement, Pod
from auditor.kube.refs import Ref
from auditor.kube.selectors import Requirement
from auditor.kube.taints import Taint, Toleration, tolerates
from auditor.policy.config.exemptions import SYSTEM_NAMESPACE
from auditor.util import globs

# The key and value under which a toleration is indexed. None stands for more than one value.
Slot = tuple[str, str | None]
# OpenShift's operators pin these beside the control plane's static pods, under ever new names.
_OPENSHIFT_HELPERS = ("installer-*", "revision-pruner-*", "*-guard-*")
_PLATFORM = ("kubernetes.io/os", "kubernetes.io/arch")


class Workloads:
    def __init__(self, inventory: Inventory) -> None:
        self.pods = [pod for pod in inventory.pods if pod.state != "rejected"]
        self.namespaces = {pod.namespace for pod in self.pods}
        self._control_plane = {node.name for node in inventory.nodes if node.control_plane}
        self._with_static = {
            p.namespace for p in self.pods if p.static and self.on_control_plane(p)
        }
        self._custom_agents = _custom_agents(self.pods, len(inventory.nodes))
        self._on: dict[str, list[Pod]] = defaultdict(list)
        self._tolerating: dict[tuple[str | None, Slot], list[Pod]] = defaultdict(list)
        self._requiring: dict[tuple[str, str], list[Pod]] = defaultdict(list)
        distinct: dict[Hashable, Pod] = {}
        for pod in self.pods:
            self._on[pod.node_name].append(pod)
            if not pod.terminated:
                key = pod.workload, pod.namespace, pod.service_account, pod.placement, pod.static
                distinct.setdefault(key, pod)
        for pod in distinct.values():
            for slot in set(map(slot_of, pod.placement.tolerations)):
                self._tolerating[pod.namespace, slot].append(pod)
                self._tolerating[None, slot].append(pod)
            for label in _required_labels(pod.placement):
                self._requiring[label].append(pod)

    def on(self, hosts: Iterable[Host]) -> list[Pod]:
        """Those that run, ran or are pinned there."""
        return [pod for host in hosts if not host.template for pod in self._on.get(host.name, ())]

    def on_control_plane(self, pod: Pod) -> bool:
        return pod.node_name in self._control_plane

    def tolerating(self, taints: Sequence[Taint], namespace: str | None = None) -> list[Pod]:
        found = (self._tolerating.get((namespace, slot), ()) for slot in slots_for(taints[0]))
        return [p for pods in found for p in pods if tolerates(p.placement.tolerations, taints)]

    def naming(self, taint: Taint) -> list[Pod]:
        """Those with a toleration for just this key and value."""
        return self._tolerating.get((None, (taint.key, taint.value)), [])

    def requiring(self, label: Requirement) -> list[Pod]:
        """Those whose selector or affinity asks for this label."""
        return [
            pod for value in label.values for pod in self._requiring.get((label.key, value), ())
        ]

    def is_agent(self, pod: Pod) -> bool:
        """Whether it serves the node that it is on, and not a team."""
        custom = pod.workload in self._custom_agents
        return pod.daemon or pod.static or custom or _is_add_on(pod) or bool(self.helper_glob(pod))

    def helper_glob(self, pod: Pod) -> str:
        """What all such pods are called, if it is one of OpenShift's control-plane helpers."""
        beside = pod.namespace.startswith("openshift-") and pod.namespace in self._with_static
        if not (beside and self.on_control_plane(pod)) or pod.static or pod.workload.kind != "Pod":
            return ""
        return next((glob for glob in _OPENSHIFT_HELPERS if globs.matches(pod.name, glob)), "")

    def ref(self, pod: Pod) -> Ref:
        """Its workload, under the name that the draft uses."""
        glob = self.helper_glob(pod)
        return structs.replace(pod.workload, name=glob) if glob else pod.workload

    def names(self, pods: Iterable[Pod]) -> set[str]:
        return set(map(str, set(map(self.ref, pods))))


def slot_of(toleration: Toleration) -> Slot:
    exact = toleration.key and toleration.operator == "Equal"
    return toleration.key, toleration.value if exact else None


def slots_for(taint: Taint) -> tuple[Slot, ...]:
    """Those of the tolerations that may match it."""
    return (taint.key, taint.value), (taint.key, None), ("", None)


def blanket_tolerations(pod: Pod) -> list[Toleration]:
    return [
        toleration
        for toleration in pod.placement.tolerations
        if not toleration.key
        and toleration.operator == "Exists"
        and toleration.effect != "PreferNoSchedule"
    ]


def goes_anywhere(pod: Pod) -> bool:
    """Whether no taint keeps it off a node, and it selects at most an OS or a processor."""
    placement = pod.placement
    wanted = (
        *placement.node_selector,
        *(r for term in placement.affinity or () for r in term.labels),
    )
    return any(t.effect != "NoExecute" for t in blanket_tolerations(pod)) and all(
        requirement.holds(None) or requirement.key.removeprefix("beta.") in _PLATFORM
        for requirement in wanted
    )


def _is_add_on(pod: Pod) -> bool:
    """A part of the cluster's network or storage that must start before any node is ready."""
    is_system = pod.namespace == SYSTEM_NAMESPACE and pod.workload.kind == "Deployment"
    return is_system and pod.vital and goes_anywhere(pod)


def keyed(pod: Pod) -> tuple[Toleration, ...]:
    return tuple(toleration for toleration in pod.placement.tolerations if toleration.key)


def has_custom_owner(pod: Pod) -> bool:
    """Whether a controller other than Kubernetes' own creates it."""
    direct = pod.embedded or pod.owner == pod.workload
    return bool(direct) and not (pod.static or pod.bare or pod.workload.is_workload)


def _custom_agents(pods: Iterable[Pod], nodes: int) -> set[Ref]:
    """Custom kinds that do a DaemonSet's job, to judge by their name or by where their pods are."""
    owned: dict[Ref, list[Pod]] = defaultdict(list)
    for pod in filter(has_custom_owner, pods):
        owned[pod.workload].append(pod)

    def spread(own: list[Pod]) -> bool:
        used = [pod.node_name for pod in own if pod.state == "running"]
        return len(used) == len(set(used)) > max(1, nodes / 2) and all(
            map(blanket_tolerations, own)
        )

    return {ref for ref, own in owned.items() if "DaemonSet" in ref.kind or spread(own)}


def _required_labels(placement: Placement) -> Iterator[tuple[str, str]]:
    in_terms = (label for term in placement.affinity or () for label in term.labels)
    for requirement in (*placement.node_selector, *in_terms):
        yield from (
            (requirement.key, value) for value in requirement.values if requirement.operator == "In"
        )

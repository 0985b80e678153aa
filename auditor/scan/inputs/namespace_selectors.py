"""The node selectors that namespaces give their pods, and whether the server really adds them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.namespace import Namespace
from auditor.inventory.kinds.pod import Pod
from auditor.kube.selectors import Selector, in_all


def namespace_selectors(inventory: Inventory) -> dict[str, Selector]:
    """The plugin that adds a selector is off by default, which a pod without it gives away."""
    copies = defaultdict(list)
    for space in inventory.of(Namespace):
        copies[space.name].append(space.node_selector)
    selectors = {name: in_all(own) for name, own in copies.items()}
    for pod in _admitted(inventory) if any(selectors.values()) else ():
        if _lacking(pod, selectors):
            selectors[pod.namespace] = ()
    return selectors


def assumed_selectors(
    inventory: Inventory, selectors: Mapping[str, Selector]
) -> dict[str, Selector]:
    """What each template needs the plugin for, unless a pod has what its template lacks."""
    spaces = {space.name for space in inventory.of(Namespace) if space.selector_needs_plugin}
    relying = [
        pod
        for pod in (inventory.pods if spaces else ())
        if pod.state == "manifest" and pod.namespace in spaces and _lacking(pod, selectors)
    ]
    workloads = {template.workload for template in relying}
    if workloads and any(pod.workload in workloads for pod in _admitted(inventory)):
        return {}
    return {template.key: _lacking(template, selectors) for template in relying}


def _admitted(inventory: Inventory) -> Iterator[Pod]:
    return (pod for pod in inventory.pods if pod.state in ("pending", "running") and not pod.static)


def _lacking(pod: Pod, selectors: Mapping[str, Selector]) -> Selector:
    given = selectors.get(pod.namespace, ())
    return tuple(wanted for wanted in given if wanted not in pod.placement.node_selector)

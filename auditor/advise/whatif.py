"""What a change of taints would do. Nothing is changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.scheduling import IGNORES, NodeSet, Scheduler
from auditor.kube.refs import Ref
from auditor.kube.taints import Taint, evicted_after
from auditor.util.columns import columns, paragraph
from auditor.util.errors import InputError
from auditor.util.words import count, some


class AffectedPod(Struct, rename="camel", omit_defaults=True):
    name: str
    node: str
    after_seconds: int | None = None


class Affected(Struct, omit_defaults=True):
    kind: str
    namespace: str
    name: str
    pods: list[AffectedPod] = []
    nodes: list[str] = []  # those that it gains


class Forecast(Struct, rename="camel"):
    changes: list[str]
    nodes: list[str]
    evicted: list[Affected]
    cannot_return: list[Affected]
    nowhere_to_go: list[Affected]
    gain_access: list[Affected]


def apply_changes(taints: tuple[Taint, ...], changes: Sequence[str]) -> tuple[Taint, ...]:
    """As `kubectl taint --overwrite` would."""
    for change in changes:
        removing = change.endswith("-")
        taint = Taint.parse(change.removesuffix("-"))
        checked = (
            taint if taint.effect or not removing else structs.replace(taint, effect="NoSchedule")
        )
        if problem := checked.problem():
            raise InputError(f"{change}: {problem}")
        kept = (t for t in taints if t.key != taint.key or taint.effect not in ("", t.effect))
        taints = tuple(kept) if removing else (taint, *kept)
    return taints


def forecast(inventory: Inventory, chosen: Sequence[Node], changes: Sequence[str]) -> Forecast:
    for change in (change for change in changes if change.endswith("-")):
        if all(apply_changes(node.taints, [change]) == node.taints for node in chosen):
            raise InputError(f"{change}: none of these nodes has that taint")
    old = {node.name: node for node in chosen}
    new = {
        name: structs.replace(node, taints=apply_changes(node.taints, changes))
        for name, node in old.items()
    }
    before = Scheduler(inventory.nodes)
    after = Scheduler([new.get(node.name, node) for node in inventory.nodes])

    evicted, staying, stranded = (defaultdict[Ref, list[AffectedPod]](list) for _ in range(3))
    gains: dict[Ref, NodeSet] = defaultdict(int)
    with_template = {pod.workload for pod in inventory.pods if pod.state == "manifest"}
    for pod in (pod for pod in inventory.pods if not pod.terminated and not pod.static):
        if pod.state == "running" and pod.node_name in new:
            tolerations = pod.placement.tolerations
            wait = evicted_after(tolerations, new[pod.node_name].taints)
            here = before.named([pod.node_name])
            if wait is not None and wait != evicted_after(tolerations, old[pod.node_name].taints):
                evicted[pod.workload].append(AffectedPod(pod.name, pod.node_name, wait))
            elif here & after.barred(tolerations) & ~before.barred(tolerations):
                staying[pod.workload].append(AffectedPod(pod.name, pod.node_name))
        if pod.daemon and pod.pinned_to and pod.workload in with_template:
            continue  # only the template has the DaemonSet's own affinity
        free = _unpinned(pod)
        was, now = before.allowed(free), after.allowed(free)
        gains[pod.workload] |= now & ~was
        if was and not now:
            stranded[pod.workload] += (
                [AffectedPod(pod.name, pod.node_name)] if pod.kind == "Pod" else []
            )

    def listed(found: dict[Ref, list[AffectedPod]]) -> list[Affected]:
        return [
            Affected(ref.kind, ref.namespace, ref.name, sorted(pods, key=lambda pod: pod.name))
            for ref, pods in sorted(found.items())
        ]

    gaining = [
        Affected(
            ref.kind, ref.namespace, ref.name, nodes=[node.name for node in after.members(nodes)]
        )
        for ref, nodes in sorted(gains.items())
        if nodes
    ]
    return Forecast(
        list(changes), sorted(new), listed(evicted), listed(staying), listed(stranded), gaining
    )


def _unpinned(pod: Pod) -> Pod:
    """A DaemonSet's pod is tied to its node, but the DaemonSet is not."""
    return structs.replace(pod, pinned_to="") if pod.daemon else pod


def as_text(result: Forecast) -> str:
    lines = paragraph(
        f"If {' '.join(result.changes)} were applied to {count(len(result.nodes), 'node')} "
        f"({some(result.nodes)}):"
    )
    for title, affected in (
        ("Evicted", result.evicted),
        ("Stays, but could not return", result.cannot_return),
        ("Would have nowhere to go", result.nowhere_to_go),
        ("Gains access", result.gain_access),
    ):
        lines += ["", f"{title}: {count(len(affected), 'workload') if affected else 'none'}"]
        lines += columns([row for workload in affected for row in _rows(workload)], indent=2)
    return "\n".join([*lines, "", "Nothing was changed.", IGNORES]) + "\n"


def _rows(affected: Affected) -> Iterator[list[str]]:
    head = [affected.kind, f"{affected.namespace}/{affected.name}"]
    if not affected.pods:
        yield [*head, f"to {some(affected.nodes)}" if affected.nodes else "", ""]
    for wait in sorted({pod.after_seconds for pod in affected.pods}, key=lambda wait: wait or 0):
        when = "" if wait is None else f"after {count(wait, 'second')}" if wait else "at once"
        yield [*head, count(sum(pod.after_seconds == wait for pod in affected.pods), "pod"), when]

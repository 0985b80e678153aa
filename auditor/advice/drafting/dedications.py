"""Discovering pools: which nodes are set apart by a taint, and which label best names them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from auditor.kinds.node import Node
from auditor.kube import names
from auditor.kube.selectors import Requirement
from auditor.kube.taints import Taint

GROUP_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "karpenter.sh/nodepool",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
)
_EMPTY_WORDS = frozenset({"", "true", "yes", "only", "present", "enabled"})


@dataclass(frozen=True)
class Dedication:
    name: str
    taints: tuple[Taint, ...]
    tainted: frozenset[str]
    label: Requirement | None  # None if no label selects them
    selected: frozenset[str]

    @property
    def control_plane(self) -> bool:
        return self.label is not None and self.label.key in names.CONTROL_PLANE_LABELS


def find_dedications(nodes: Sequence[Node]) -> list[Dedication]:
    carriers: dict[Taint, set[str]] = defaultdict(set)
    for node in nodes:
        for taint in node.taints:
            if taint.hard and taint.lasting and not taint.problem():
                carriers[taint].add(node.name)
    together: dict[frozenset[str], list[Taint]] = defaultdict(list)
    for taint in sorted(carriers):
        together[frozenset(carriers[taint])].append(taint)

    index: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for node in nodes:
        for key, value in node.labels.items():
            index[key][value].add(node.name)
    found: dict[str, Dedication] = {}
    for tainted, taints in together.items():
        options = _options(index, tainted, taints, len(nodes))
        _, _, label, selected = max(options, key=lambda o: o[:2], default=(0, "", None, tainted))
        base = _name(taints, label)
        name = next(
            n
            for i in range(1, len(found) + 2)
            if (n := base if i == 1 else f"{base}-{i}") not in found
        )
        found[name] = Dedication(name, tuple(taints), tainted, label, frozenset(selected))
    return sorted(found.values(), key=lambda each: each.name)


def _words(taints: Sequence[Taint]) -> set[str]:
    parts = (
        part for taint in taints for part in (taint.key, taint.key.rpartition("/")[2], taint.value)
    )
    return set(parts) - _EMPTY_WORDS


def _options(
    index: dict[str, dict[str, set[str]]],
    tainted: frozenset[str],
    taints: Sequence[Taint],
    total: int,
) -> Iterator[tuple[float, str, Requirement, set[str]]]:
    """Labels by how well they fit. One that means something beats one that fits by chance."""
    words = _words(taints)
    for key, by_value in index.items():
        # A value counts if at least half of its nodes have the taint.
        values = sorted(
            v for v, nodes in by_value.items() if 2 * len(nodes & tainted) >= len(nodes)
        )
        if not values or names.label_problem(key, *values):
            continue
        selected = {name for value in values for name in by_value[value]}
        related = bool(words & {key, key.rpartition("/")[2], *values})
        if key == names.HOSTNAME:
            bonus = -0.6
        elif key in names.MACHINE_LABELS:
            bonus = -0.55
        elif related or key in GROUP_LABELS or key in names.CONTROL_PLANE_LABELS:
            bonus = (0.3 if related else 0.25) + 0.01 * (not names.kubelet_may_set(key))
        else:
            bonus = -0.7 if len(selected) == total or len(values) > 3 else -0.05 * len(values)
        fit = len(selected & tainted) / len(selected | tainted)
        if fit >= 0.5:
            yield fit + bonus, key, Requirement(key, "In", tuple(values)), selected


def _name(taints: Sequence[Taint], label: Requirement | None) -> str:
    if label and label.key in names.CONTROL_PLANE_LABELS:
        return "control-plane"
    taint = taints[0]
    word = taint.key.rpartition("/")[2] if taint.value.lower() in _EMPTY_WORDS else taint.value
    return re.sub("[^a-z0-9]+", "-", word.lower())[:50].strip("-") or "pool"

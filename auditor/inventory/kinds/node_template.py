"""Node templates: what decides the labels and taints that the next node is born with."""

from msgspec import Struct, field

from auditor.inventory.kinds.kind import Record
from auditor.kube.refs import Ref
from auditor.kube.selectors import Selector
from auditor.kube.taints import Taint
from auditor.util import globs


class TaintSource(Struct, frozen=True):
    """Something that may or may not change a template's taints."""

    why: str  # that cannot be told
    adds: tuple[Taint, ...] | None = None  # None if it could replace them with any others


class NodeTemplate(Record):
    """One group of future nodes. `unknown` says why its taints cannot be told."""

    ref: Ref
    group: str
    path: str  # where its taints are, or would be, declared
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    choices: Selector = ()  # labels whose value is picked when a node is made
    open_labels: tuple[str, ...] = ()  # globs of other labels that it may get, with any value
    # For globs of some of those keys, globs of the only values that it can give them. With none,
    # it never has the label.
    bounds: dict[str, tuple[str, ...]] = field(default_factory=dict)
    kubelet_labels: tuple[str, ...] = ()  # the keys that it passes in --node-labels
    uncertain: tuple[TaintSource, ...] = ()
    control_plane: bool = False
    custom_taints: bool = False  # a kubeadm list that replaces the default taint
    alone: bool = False  # the cluster has no other nodes
    unknown: str = ""
    startup_taints: tuple[Taint, ...] = ()  # a new node loses them once it is ready

    def may_have(self, key: str, value: str | None) -> bool:
        """Whether the bounds allow the label this value, or for None any value."""
        return all(
            values and (value is None or globs.matches(value, *values))
            for pattern, values in self.bounds.items()
            if globs.matches(key, pattern)
        )

"""Node templates: what decides the labels and taints that the next node is born with."""

from msgspec import Struct

from auditor.inventory.kinds.kind import Record
from auditor.kube.refs import Ref
from auditor.kube.selectors import Selector
from auditor.kube.taints import Taint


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
    kubelet_labels: tuple[str, ...] = ()  # the keys that it passes in --node-labels
    uncertain: tuple[TaintSource, ...] = ()
    control_plane: bool = False
    custom_taints: bool = False  # a kubeadm list that replaces the default taint
    alone: bool = False  # the cluster has no other nodes
    unknown: str = ""
    startup_taints: tuple[Taint, ...] = ()  # a new node loses them once it is ready

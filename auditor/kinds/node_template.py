"""Node templates: what decides the labels and taints that the next node is born with."""

from auditor.kinds.kind import Record
from auditor.kube.refs import Ref
from auditor.kube.selectors import Selector
from auditor.kube.taints import Taint


class NodeTemplate(Record):
    """One group of future nodes. `unknown` says why its taints cannot be told."""

    ref: Ref
    group: str
    path: str  # where its taints are, or would be, declared
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    choices: Selector = ()  # labels whose value is picked when a node is made
    control_plane: bool = False
    custom_taints: bool = False  # a kubeadm list that replaces the default taint
    alone: bool = False  # the cluster has no other nodes
    unknown: str = ""

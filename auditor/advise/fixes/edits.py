"""The edits of which a fix consists. They say what changes, and not how to type it."""

from typing import Literal

from msgspec import Struct

from auditor.advise.fixes.operations import Operation
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.inventory.kinds.pod import Pod
from auditor.kube.refs import Origin, Ref
from auditor.kube.taints import Injector, Taint, Toleration


class ChangePodSpec(Struct, frozen=True):
    """Of what is in the cluster. The paths start at the pod spec."""

    workload: Ref
    operations: tuple[Operation, ...]
    words: tuple[str, ...]
    checks: tuple[Operation, ...]
    nodes: tuple[str, ...]  # the template was not seen, and may have one of these as its nodeName
    # cluster: the stored workload. source: what a manager deploys. node: a static pod's manifest.
    # owner: an object that makes the pod or its workload. replacement: it cannot be changed.
    where: Literal["cluster", "source", "node", "owner", "replacement"] = "cluster"
    by: str = ""  # that manager or owner

    def touches(self, key: str) -> bool:
        return any(operation.path[0] == key for operation in self.operations)


class ChangeFile(Struct, frozen=True):
    """Of a manifest. The paths start at its object."""

    origin: Origin | None
    places: str
    words: tuple[str, ...]
    operations: tuple[Operation, ...] | None  # None if only a person can tell where they go
    kind: str
    name: str
    part: str  # where in the object its pod's tolerations are
    before: Pod
    after: Pod


class Obstacle(Struct, frozen=True):
    """Why a change would do harm."""

    reason: str
    words: tuple[str, ...]  # the change, as far as it was planned


class Caution(Struct, frozen=True):
    """What a change also does."""

    text: str


class OfferExemption(Struct, frozen=True):
    rules: tuple[str, ...]
    target: tuple[tuple[str, str], ...]
    pools: tuple[str, ...]
    is_needed: bool = False  # by the change that follows, where it is else a way to do without one


class StopInjection(Struct, frozen=True):
    injector: Injector
    toleration: Toleration


class Delete(Struct, frozen=True):
    kind: Literal["Pod", "Job"]
    namespace: str
    names: tuple[str, ...]


class TaintNodes(Struct, frozen=True):
    nodes: tuple[str, ...]
    taints: tuple[Taint, ...]
    evicts: int | None  # how many pods; None without a NoExecute taint


class TaintNodeTemplate(Struct, frozen=True):
    template: NodeTemplate
    taints: tuple[Taint, ...]
    places: str


class LabelNode(Struct, frozen=True):
    node: str
    labels: tuple[tuple[str, str | None], ...]  # None removes the label


class CorrectFile(Struct, frozen=True):
    problem: str
    places: str


class InstallPolicies(Struct, frozen=True):
    mutating_version: str | None  # in which the server has mutating policies
    mutate: bool


class Approve(Struct, frozen=True):
    subject: Ref
    routes: tuple[str, ...]
    pool: str


class RemoveEntries(Struct, frozen=True):
    """Subjects from a binding, or rules from a role."""

    object: Ref
    field: Literal["subjects", "rules"]
    entries: tuple[tuple[int, bytes], ...]  # each with its index, as JSON
    places: str  # of its manifest, or '' if it is in the cluster
    manager: str


class EnforceBaseline(Struct, frozen=True):
    """Pod Security's, in a namespace."""

    namespace: str
    would_stop: tuple[Ref, ...]
    unknown: tuple[Ref, ...]  # the workloads that have no pod to tell by
    source: str  # its manifest or what deploys it, or '' if it is only in the cluster


class RunOnInput(Struct, frozen=True):
    """Another of this tool's commands, on what was scanned."""

    command: str


class Advice(Struct, frozen=True):
    """What only a person can do or decide."""

    text: str


Edit = (
    ChangePodSpec
    | ChangeFile
    | Obstacle
    | Caution
    | OfferExemption
    | StopInjection
    | Delete
    | TaintNodes
    | TaintNodeTemplate
    | LabelNode
    | CorrectFile
    | InstallPolicies
    | Approve
    | RemoveEntries
    | EnforceBaseline
    | RunOnInput
    | Advice
)

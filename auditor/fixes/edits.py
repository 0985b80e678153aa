"""The edits of which a fix consists. They say what changes, and not how to type it."""

from typing import Literal

from msgspec import Struct

from auditor.kube.refs import Ref
from auditor.kube.selectors import Selector, Term
from auditor.kube.taints import Injector, Taint, Toleration


class SetTolerations(Struct, frozen=True):
    tolerations: tuple[Toleration, ...]
    removed: frozenset[Toleration]  # what this finding objects to
    for_pool: str | None  # whose tolerations this finding asks for


class RemoveNodeName(Struct, frozen=True):
    pass


class AddNodeSelector(Struct, frozen=True):
    selector: Selector
    pool: str


class SetAffinity(Struct, frozen=True):
    """The whole of the required node affinity."""

    terms: tuple[Term, ...]
    pool: str
    outside: Selector | None  # each way to stay out of the pool; None when the pod must stay in


PodSpecChange = SetTolerations | RemoveNodeName | AddNodeSelector | SetAffinity


class ChangePodSpec(Struct, frozen=True):
    workload: Ref
    changes: tuple[PodSpecChange, ...]
    # cluster: the stored workload. file: its manifest, at `places`. node: a static pod's manifest.
    # owner: a pod template that the input lacks. replacement: the object cannot be changed.
    where: Literal["cluster", "file", "node", "owner", "replacement"]
    places: str = ""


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
    path: str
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


class RunOnInput(Struct, frozen=True):
    """Another of this tool's commands, on what was scanned."""

    command: str


class Advice(Struct, frozen=True):
    """What only a person can do or decide."""

    text: str


Edit = (
    ChangePodSpec
    | StopInjection
    | Delete
    | TaintNodes
    | TaintNodeTemplate
    | LabelNode
    | CorrectFile
    | InstallPolicies
    | Approve
    | RemoveEntries
    | RunOnInput
    | Advice
)

"""The parts of Rego's input. They are hashable, because an input is its own cache key.

Apart from details, every field is always present: the engines disagree on absent ones.
"""

from collections.abc import Iterable

from msgspec import UNSET, Struct, UnsetType

from auditor.inventory.kinds.pod import PodState
from auditor.kube.selectors import Selector, describe
from auditor.kube.taints import Taint, Toleration, as_int64
from auditor.policy.config.model import DEFAULT_POOL, Pool


class Facts(Struct, frozen=True, cache_hash=True, rename="camel", gc=False):
    pass


class Labels(dict[str, str]):
    """Never changed once it is made."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


class TaintFacts(Facts, frozen=True):
    key: str
    value: str
    effect: str
    text: str
    number: int | None
    lasting: bool


class TolerationFacts(Facts, frozen=True):
    index: int
    key: str
    operator: str
    value: str
    effect: str
    seconds: int | None
    text: str
    number: int | None
    resembles: tuple[str, ...]  # the pools' taints that it misses by a slip
    injected_by: str


class PoolFacts(Facts, frozen=True):
    name: str
    node_selector: Selector
    selects: str
    taints: tuple[TaintFacts, ...]
    pod_selector: Selector
    any_identity: bool
    confine: bool
    allow_empty: bool
    built_in: bool
    family: bool  # it stands for every tenant, and its values are {value}


class NodeFacts(Facts, frozen=True):
    """Relevant means: to the pools and taints that the question is about."""

    relevant_labels: Labels
    relevant_taints: tuple[TaintFacts, ...]
    unlabelled_in: tuple[str, ...] = ()  # names of pools whose taints it has, without their label
    # Details: present only when a rule reads them.
    name: str | UnsetType = UNSET
    labels: Labels | UnsetType = UNSET
    taints: tuple[TaintFacts, ...] | UnsetType = UNSET


class NodeInPool(Facts, frozen=True):
    node: NodeFacts
    pool: PoolFacts


class PodFacts(Facts, frozen=True):
    """Relevant means: to the pools and taints that the question is about."""

    relevant_labels: Labels
    relevant_tolerations: tuple[TolerationFacts, ...]
    relevant_node_selector: Labels
    relevant_affinity: tuple[Selector, ...]  # the terms of its required node affinity
    namespace_allowed_by: tuple[str, ...]  # names of pools, as are the next three
    account_allowed_by: tuple[str, ...]
    exempted_into: tuple[str, ...]  # exempt from unauthorized-pod or unauthorized-toleration
    unknown_to: tuple[str, ...]  # they go by something that it does not show
    blanket_accepted: bool  # exempt from blanket-toleration, or that rule is off
    bare: bool  # only a part of a pod spec, from an operator's resource or from Helm values
    templated: bool  # a template decides some of its tolerations, which are left out
    state: PodState
    daemon: bool
    static: bool
    sets_node_name: bool
    tied: bool  # a DaemonSet's pod, made for one node
    tied_to: NodeFacts | None  # that node, if the input has it
    # Details: present only when a rule reads them.
    namespace: str | UnsetType = UNSET
    service_account: str | UnsetType = UNSET
    labels: Labels | UnsetType = UNSET
    tolerations: tuple[TolerationFacts, ...] | UnsetType = UNSET


def taints(entries: Iterable[Taint]) -> tuple[TaintFacts, ...]:
    return tuple(
        [
            TaintFacts(t.key, t.value, t.effect, str(t), as_int64(t.value), t.lasting)
            for t in entries
        ]
    )


def toleration(index: int, read: Toleration, resembles: Iterable[Taint] = ()) -> TolerationFacts:
    return TolerationFacts(
        index=index,
        key=read.key,
        operator=read.operator,
        value=read.value,
        effect=read.effect,
        seconds=read.seconds,
        text=str(read),
        number=as_int64(read.value),
        resembles=tuple(map(str, resembles)),
        injected_by=str(read.injected_by or ""),
    )


def tolerations(entries: Iterable[Toleration]) -> tuple[TolerationFacts, ...]:
    return tuple([toleration(index, entry) for index, entry in enumerate(entries)])


def pool(declared: Pool) -> PoolFacts:
    any_namespace = not declared.namespaces or "*" in declared.namespaces
    any_account = not declared.service_accounts or any(
        a[:2] == "*/" for a in declared.service_accounts
    )
    return PoolFacts(
        name=declared.name,
        node_selector=declared.node_selector,
        selects=describe(declared.selects),
        taints=taints(declared.taints),
        pod_selector=declared.pod_selector,
        any_identity=any_namespace and any_account,
        confine=bool(declared.confine),
        allow_empty=declared.allow_empty,
        built_in=declared is DEFAULT_POOL,
        family=bool(declared.for_each),
    )

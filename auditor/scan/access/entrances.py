"""The steps by which one subject comes to act as another: as its identity, or from its node."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import NamedTuple

from msgspec import structs

from auditor.inventory.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.policy.config.model import Pool
from auditor.policy.rules.routes import Route
from auditor.scan.access.grant import Grant
from auditor.scan.access.hosts import Hosts
from auditor.scan.access.reach import Reach, Reaching
from auditor.scan.access.steps import Step
from auditor.scan.access.targets import AccessTarget, Targets
from auditor.scan.access.ways import RouteInput

Pools = tuple[Pool, ...]  # those that a node is in
OUTSIDE = None, ()  # the key of the entrance by a pod on any node that is in no pool
_UNREAD = ", whose Namespace was not read"


class Entrance(NamedTuple):
    route: Route
    key: Hashable  # equal where the same grants lead to several subjects
    steps: Callable[[], Iterator[Step]]


class _OntoNodes(NamedTuple):
    """Grants with which to run a pod that owns its node."""

    reaching: Reaching
    namespace: str  # in which those that hold everywhere can do it
    is_unguarded: bool


class Entrances:
    def __init__(self, reach: Reach, targets: Targets, hosts: Hosts) -> None:
        self._reach, self._targets, self._hosts = reach, targets, hosts
        self._found: dict[Ref, list[Entrance]] = {}
        self._onto: dict[Pool | None, list[_OntoNodes]] = {}

    def to(self, subject: Ref) -> list[Entrance]:
        if subject not in self._found:
            self._found[subject] = [*self._as_identity(subject), *self._from_nodes(subject)]
        return self._found[subject]

    def from_outside(self) -> list[Step]:
        """The steps of the entrance OUTSIDE, to whichever holder has a pod there."""
        taking = ", own a node outside the pools, and take the token of a holder with a pod there"
        return list(self._running_a_pod(*OUTSIDE, taking))

    def _as_identity(self, subject: Ref) -> Iterator[Entrance]:
        for target in self._targets.identity_of(subject):
            for reaching in self._reach.of(target):
                yield Entrance("become", reaching.key, partial(_steps, reaching, target.words))

    def _from_nodes(self, subject: Ref) -> Iterator[Entrance]:
        on_node = {pod.node_name: pod for pod in sorted(self._hosts.pods_of(subject), key=_by_name)}
        by_pools: dict[Pools, list[Pod]] = defaultdict(list)
        for pod in on_node.values():
            by_pools[self._hosts.pools_of(pod.node_name)].append(pod)
        # Whoever can choose a pool's node can also choose one that is in no pool.
        for pools in [()] if () in by_pools else by_pools:
            guards: list[Pool | None] = [pool for pool in pools if pool.admission == "deny"]
            for guard in guards or [None]:
                steps = partial(self._running_a_pod, guard, pools, _taking(by_pools[pools][0]))
                yield Entrance("escape", (guard, pools), steps)
        for pools in sorted(by_pools, key=len):
            yield from self._into_owning_pods(pools, by_pools[pools])
        kubelets = AccessTarget(RouteInput("hosts"), has=lambda _, name: name in on_node)
        for reaching in self._reach.of(kubelets) if on_node else ():
            if victim := on_node.get(reaching.name):
                names = tuple(pool.name for pool in self._hosts.pools_of(reaching.name))
                words = f"{reaching.name}, and take the token of {_account(victim)}"
                yield Entrance("escape", reaching.key, partial(_steps, reaching, words, names))

    def _running_a_pod(self, guard: Pool | None, pools: Pools, taking: str) -> Iterator[Step]:
        if guard not in self._onto:
            self._onto[guard] = list(self._onto_nodes(guard))
        names = tuple(pool.name for pool in pools)
        for reaching, anywhere, is_unguarded in self._onto[guard]:
            for grant in reaching.grants:
                namespace = grant.namespace or anywhere
                unread = "" if namespace in self._hosts.namespaces else _UNREAD
                outcome = f", and so {grant.way.outcome} {namespace}{unread}{taking}"
                closed_by_label = grant.namespace if is_unguarded and not grant.after else ""
                yield Step(grant, reaching.name, outcome, names, closed_by_label)

    def _onto_nodes(self, guard: Pool | None) -> Iterator[_OntoNodes]:
        hosts, workloads = self._hosts, list(self._targets.workloads_for(guard))
        for target in workloads:
            namespaces = [name for name in target.namespaces if not hosts.is_accepted(name)]
            if unguarded := [name for name in namespaces if not hosts.has_label(name)]:
                question = structs.replace(target.question, pod_security="none")
                for reaching in self._escaping(AccessTarget(question, unguarded, target.has)):
                    known = (name for name in unguarded if name in hosts.namespaces)
                    yield _OntoNodes(reaching, next(known, unguarded[0]), is_unguarded=True)
            # These also hold where there is no label yet, so that a fix can close both at once.
            if namespaces:
                question = structs.replace(target.question, pod_security="label")
                is_its_own = partial(_is_own_name, set(namespaces))
                for reaching in self._escaping(AccessTarget(question, namespaces, is_its_own)):
                    yield _OntoNodes(reaching, reaching.name or namespaces[0], is_unguarded=False)

    def _into_owning_pods(self, pools: Pools, victims: list[Pod]) -> Iterator[Entrance]:
        """By namespace, the first pod that owns a node with one of these on it."""
        beside: dict[str, dict[str, Pod]] = defaultdict(dict)
        for victim in victims:
            for pod in self._hosts.owning(victim.node_name):
                beside[pod.namespace].setdefault(pod.name, victim)
        if not beside:
            return

        def place(namespace: str, name: str) -> tuple[str, str] | None:
            spaces = [namespace] if namespace else sorted(beside)
            found = ((space, name or min(beside[space])) for space in spaces)
            return next((pair for pair in found if pair[1] in beside[pair[0]]), None)

        def has(namespace: str, name: str) -> bool:
            return place(namespace, name) is not None

        names = tuple(pool.name for pool in pools)
        target = AccessTarget(RouteInput("node-owning-pods"), sorted(beside), has)
        for reaching in self._reach.of(target):
            if entered := place(reaching.grants[0].namespace, reaching.name):
                namespace, name = entered
                words = f"{namespace}/{name}{_taking(beside[namespace][name])}"
                steps = partial(_steps, reaching, words, names)
                yield Entrance("escape", ("owning", reaching.key, pools), steps)

    def _escaping(self, target: AccessTarget) -> Iterator[Reaching]:
        return (reaching for reaching in self._reach.of(target) if reaching.route == "escape")


def _steps(reaching: Reaching, words: str, pools: tuple[str, ...] | None = None) -> Iterator[Step]:
    def step(grant: Grant) -> Step:
        return Step(grant, reaching.name, f", and so {grant.way.outcome} {words}", pools)

    return map(step, reaching.grants)


def _taking(victim: Pod) -> str:
    return f", own node {victim.node_name}, and take the token of {_account(victim)}"


def _account(pod: Pod) -> str:
    return f"{pod.namespace}/{pod.service_account}"


def _by_name(pod: Pod) -> tuple[str, ...]:
    return pod.node_name, pod.namespace, pod.service_account


def _is_own_name(namespaces: set[str], namespace: str, name: str) -> bool:
    """Whether a rule's resourceName is that of the Namespace in which the pod would run."""
    return name == namespace if namespace else name in namespaces

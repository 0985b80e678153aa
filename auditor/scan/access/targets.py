"""What there is to reach: what a pool lets in, its nodes, and each subject's identity."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial

from auditor.admission.instances import PREFIX
from auditor.admission.tables import SYSTEM_EXEMPTION
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.namespace import Namespace
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.kinds.rbac import Binding, ServiceAccount
from auditor.kube import rbac
from auditor.kube.refs import WORKLOAD_KINDS, Ref
from auditor.kube.selectors import is_satisfiable
from auditor.policy.config.exemptions import SYSTEM_NAMESPACE
from auditor.policy.config.model import ANY, Config, Pool, lifts
from auditor.policy.config.schema import Exemption
from auditor.policy.rules.names import ENTRY_RULES
from auditor.scan.access.ways import RouteInput
from auditor.util import globs

Alike = Sequence[Pod]  # pods of one workload, with one account


@dataclass(frozen=True)
class AccessTarget:
    question: RouteInput
    namespaces: Sequence[str] = ()  # where a RoleBinding counts; a ClusterRoleBinding always does
    # Whether it has an object of this name in a namespace, or for '' in any.
    has: Callable[[str, str], bool] = lambda *_: True
    words: str = ""  # why a pool lets it in, or whose identity it is
    only_name: str = ""  # if it is one object, which spares asking `has` of every name


class Targets:
    def __init__(
        self, inventory: Inventory, config: Config, today: date, alike: Sequence[Alike]
    ) -> None:
        self._inventory, self._alike = inventory, alike
        self._exemptions = [
            *config.exemptions_on(today),
            *([SYSTEM_EXEMPTION] if config.system_exemption else []),
        ]
        self._bound = dict.fromkeys(sorted({b.namespace for b in inventory.of(Binding)} - {""}))
        # Without them, any name may be that of a pod that matters.
        self._saw_pods = any(pods[0].kind == "Pod" and pods[0].stored for pods in alike)
        self._matched: dict[str, list[str]] = {}
        self._of_exemption: dict[Exemption, list[AccessTarget]] = {}

    def of_pool(
        self, pool: Pool, nodes: set[str], let_in: Sequence[Alike]
    ) -> Iterator[AccessTarget]:
        """The most direct first."""
        inside = _by_namespace(let_in)
        if is_satisfiable(pool.pod_selector):
            yield from self._authorized(pool, inside)
        yield AccessTarget(
            RouteInput("nodes"), (), lambda _, name: name in nodes or not self._saw_nodes
        )
        yield AccessTarget(RouteInput("policies"), (), lambda _, name: name.startswith(PREFIX))
        for exemption in self._exemptions:
            if exemption.namespace and any(lifts(exemption, rule, pool) for rule in ENTRY_RULES):
                yield from self._exempt(exemption)
                pinned = RouteInput("pods", pinned_images=bool(exemption.images))
                namespaces = self._matching([exemption.namespace])
                yield AccessTarget(
                    pinned, namespaces, self._has_pod(inside), _exempt_words(exemption)
                )

    def identity_of(self, subject: Ref) -> Iterator[AccessTarget]:
        """What lets someone else act as the subject."""
        if subject.kind != "ServiceAccount":
            question = (
                RouteInput("user")
                if subject.kind == "User"
                else RouteInput("group", kubelets=subject == rbac.KUBELETS)
            )
            yield AccessTarget(question, words=str(subject), only_name=subject.name)
        group_of = rbac.accounts_in(subject)
        if subject.kind == "ServiceAccount":
            yield from self._accounts([subject.namespace], subject.name)
        elif group_of is not None:
            yield from self._accounts([group_of] if group_of else list(self._bound), "")

    def workloads_for(self, pool: Pool | None) -> Iterator[AccessTarget]:
        """Those that could be placed on a pool's nodes, or for None on ordinary nodes."""
        if pool is None:
            everywhere = sorted(self._existing)
            yield AccessTarget(RouteInput("workloads"), everywhere)
            yield from self._custom(RouteInput("workloads"), everywhere, "*", "")
        else:
            let_in = self.of_pool(pool, set(), ())
            yield from (t for t in let_in if t.question.target in ("workloads", "replicasets"))

    def _authorized(
        self, pool: Pool, inside: Mapping[str, Sequence[Alike]]
    ) -> Iterator[AccessTarget]:
        patterns = _namespace_globs(pool)
        open_ = [name for name in self._matching(patterns) if pool.opens(name)]
        yield AccessTarget(RouteInput("workloads"), open_)
        yield from self._custom(RouteInput("workloads"), open_, "*", "")
        # Where any namespace will do, one that has no such pod is nothing special.
        if "*" in patterns and self._saw_pods:
            open_ = [name for name in open_ if name in inside]
        yield AccessTarget(RouteInput("pods"), open_, self._has_pod(inside))
        yield AccessTarget(RouteInput("secrets"), open_)
        for pattern in patterns:  # a tenant that has yet to come has no pool to get into
            if pattern != "*" and ANY not in pattern:
                yield self._new_namespace(pattern, "the pool")

    def _accounts(self, namespaces: list[str], own: str) -> Iterator[AccessTarget]:
        """The account `own`, or for '' any."""
        words = f"{namespaces[0]}/{own}" if own else "an account of that group"
        yield AccessTarget(RouteInput("account"), namespaces, words=words, only_name=own)
        yield from self._custom(RouteInput("account-workloads"), namespaces, "*", words)
        running = {
            namespace: found
            for namespace in namespaces
            if (
                found := [
                    p for p in self._pods.get(namespace, ()) if own in ("", p[0].service_account)
                ]
            )
        }
        if running or not self._saw_pods:
            where = list(running) if self._saw_pods else namespaces
            yield AccessTarget(RouteInput("account-pods"), where, self._has_pod(running), words)
        yield AccessTarget(
            RouteInput("account-secrets"), namespaces, partial(_may_hold_token, own), words
        )

    def _exempt(self, exemption: Exemption) -> list[AccessTarget]:
        if exemption not in self._of_exemption:
            self._of_exemption[exemption] = list(self._exempt_workloads(exemption))
        return self._of_exemption[exemption]

    def _exempt_workloads(self, exemption: Exemption) -> Iterator[AccessTarget]:
        namespaces, words = self._matching([exemption.namespace]), _exempt_words(exemption)
        kind, name = exemption.kind or "*", exemption.name or "*"

        def is_named(_: str, text: str) -> bool:
            return globs.matches(text, name)

        kinds = [known for known in ("Pod", *WORKLOAD_KINDS) if globs.matches(known, kind)]
        for workload_kind in [""] if kind == "*" else kinds or [kind]:
            yield AccessTarget(
                RouteInput("workloads", workload_kind, exempt=True), namespaces, is_named, words
            )
        for custom in self._custom(RouteInput("workloads", exempt=True), namespaces, kind, words):
            yield AccessTarget(custom.question, custom.namespaces, is_named, words)
        if not kinds and not globs.is_glob(kind) and kind not in self._custom_kinds:
            # No object of it shows its API group.
            question = RouteInput("workloads", kind, f"{_plural(kind)}.*", exempt=True)
            yield AccessTarget(question, namespaces, is_named, words)
        if any(globs.matches(known, kind) for known in ("Deployment", "Rollout")):
            yield AccessTarget(
                RouteInput("replicasets"),
                namespaces,
                lambda _, text: globs.matches(text, f"{name}-*"),
                words,
            )
        yield self._new_namespace(exemption.namespace, "an exemption")

    def _custom(
        self, question: RouteInput, namespaces: Sequence[str], kind: str, words: str
    ) -> Iterator[AccessTarget]:
        """The custom resources that have pods in one of these namespaces."""
        for name, resources in self._custom_kinds.items():
            for resource, present in resources.items() if globs.matches(name, kind) else ():
                if where := [namespace for namespace in namespaces if namespace in present]:
                    own = RouteInput(question.target, name, resource, exempt=question.exempt)
                    yield AccessTarget(own, where, words=words)

    def _new_namespace(self, glob: str, whose: str) -> AccessTarget:
        question = RouteInput("namespace", glob=globs.is_glob(glob), exists=glob in self._existing)
        return AccessTarget(question, words=f", such as {glob}, which {whose} names")

    def _has_pod(self, pods: Mapping[str, Sequence[Alike]]) -> Callable[[str, str], bool]:
        def has(namespace: str, name: str) -> bool:
            lists = [pods.get(namespace, ())] if namespace else pods.values()
            return not self._saw_pods or any(
                _may_be_called(pod, name) for listed in lists for alike in listed for pod in alike
            )

        return has

    def _matching(self, patterns: Iterable[str]) -> list[str]:
        """Of the namespaces that have bindings."""
        for glob in patterns:
            if glob not in self._matched:
                names = (
                    self._bound if globs.is_glob(glob) else ([glob] if glob in self._bound else [])
                )
                self._matched[glob] = [name for name in names if globs.matches(name, glob)]
        return list(dict.fromkeys(name for glob in patterns for name in self._matched[glob]))

    @cached_property
    def _saw_nodes(self) -> bool:
        return bool(self._inventory.nodes)

    @cached_property
    def _pods(self) -> dict[str, list[Alike]]:
        return _by_namespace(self._alike)

    @cached_property
    def _custom_kinds(self) -> dict[str, dict[str, set[str]]]:
        """By kind and resource, the namespaces in which such an object has or describes pods."""
        found: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for ref in sorted({pods[0].workload for pods in self._alike if pods[0].workload.group}):
            if not ref.is_workload:
                found[ref.kind][f"{_plural(ref.kind)}.{ref.group}"].add(ref.namespace)
        return found

    @cached_property
    def _existing(self) -> set[str]:
        inventory = self._inventory
        named = {namespace.name for namespace in inventory.of(Namespace)} | {
            *self._bound,
            *self._pods,
        }
        return (
            named
            | {account.namespace for account in inventory.of(ServiceAccount)}
            | {SYSTEM_NAMESPACE}
        )


def _namespace_globs(pool: Pool) -> list[str]:
    """Between them they match every namespace that the pool opens."""
    of_accounts = [account.partition("/")[0] for account in pool.service_accounts]
    options = [option for option in (list(pool.namespaces), of_accounts) if option] or [["*"]]
    return min(options, key=lambda option: ("*" in option, sum(globs.is_glob(g) for g in option)))


def _by_namespace(alike: Iterable[Alike]) -> dict[str, list[Alike]]:
    found = defaultdict(list)
    for pods in alike:
        if not pods[0].terminated:
            found[pods[0].namespace].append(pods)
    return dict(found)


def _may_hold_token(account: str, _: str, secret: str) -> bool:
    """By its name. Many controllers may read one Secret of their own, such as a certificate."""
    return "token" in secret or secret in (account, f"{account}-secret")


def _may_be_called(pod: Pod, name: str) -> bool:
    """Only a StatefulSet's next pods have names that are known beforehand."""
    if pod.kind == "StatefulSet":
        return name.rpartition("-")[0] == pod.name
    return pod.kind == "Pod" and pod.name == name


def _exempt_words(exemption: Exemption) -> str:
    if exemption is SYSTEM_EXEMPTION:
        return ", where DaemonSets are exempt"
    what = " ".join(filter(None, [exemption.kind, exemption.name]))
    account = exemption.service_account and f"account {exemption.service_account}"
    return f", where {what or account or 'everything'} is exempt"


def _plural(kind: str) -> str:
    """As nearly every CRD spells it."""
    name = kind.lower()
    if re.search(r"[^aeiou]y$", name):
        return f"{name[:-1]}ies"
    return f"{name}es" if re.search(r"(s|x|ch|sh)$", name) else f"{name}s"

"""The config as the rest of the program uses it."""

from collections.abc import Iterator, Mapping
from datetime import date

from msgspec import Struct, structs

from auditor.inventory.kinds.pod import Pod
from auditor.kube import names
from auditor.kube.selectors import Requirement, Selector, describe, from_labels, selects
from auditor.kube.taints import Taint, TaintPattern
from auditor.policy.config.schema import (
    Admission,
    Approval,
    Exemption,
    Injection,
    Level,
    PodSecurity,
    RuleSetting,
)
from auditor.policy.rules.catalog import Severity
from auditor.policy.rules.names import BLOCKED_RULE
from auditor.util import globs
from auditor.util.words import one_of

ANY = "{value}"  # in a family, the value of any tenant. No real label or name can hold it.
# What stands for ANY when a glob is held to a family's name. Only `*` can match it.
OPAQUE = "#" * 64


def value_in(pattern: str, text: str) -> str | None:
    """The value with which a pattern that has ANY spells this text."""
    start, found, end = pattern.partition(ANY)
    fits = found and text.startswith(start) and text[len(start) :].endswith(end)
    return text[len(start) : len(text) - len(end)] if fits else None


class Pool(Struct, frozen=True, cache_hash=True):
    """A pool, a family, or one of a family's members.

    A family is judged as the pool of a tenant that has no nodes yet, whose value is ANY. So what
    gets into it gets into every member.
    """

    name: str
    node_selector: Selector
    taints: tuple[Taint, ...]
    pod_selector: Selector = ()
    namespaces: tuple[str, ...] = ()
    service_accounts: tuple[str, ...] = ()
    confine: bool | None = None  # None if the config has not said
    allow_empty: bool = False
    severity: Severity = "critical"
    admission: Level = "deny"
    for_each: str = ""  # a family's label
    tenants: Selector = ()  # what a family requires of that label's value
    family: str = ""  # a member's family
    agents: tuple[str, ...] = ()  # NAMESPACE/NAME

    def takes(self, value: str | None) -> bool:
        """Whether this value of a family's label makes a member."""
        if value is None or names.label_problem(self.for_each, value):
            return False
        return all(requirement.holds(value) for requirement in self.tenants)

    def member(self, value: str) -> "Pool":
        def fill(text: str) -> str:
            return text.replace(ANY, value)

        def filled(selector: Selector) -> Selector:
            return tuple(structs.replace(r, values=tuple(map(fill, r.values))) for r in selector)

        return structs.replace(
            self,
            name=fill(self.name),
            node_selector=filled(self.node_selector),
            taints=tuple(Taint(fill(t.key), fill(t.value), t.effect) for t in self.taints),
            pod_selector=filled(self.pod_selector),
            namespaces=tuple(map(fill, self.namespaces)),
            service_accounts=tuple(map(fill, self.service_accounts)),
            for_each="",
            tenants=(),
            family=self.name,
        )

    def values_in(self, key: str, value: str) -> Iterator[str]:
        """The tenants that a taint or toleration with this key and value names."""
        for taint in self.taints:
            found = value_in(taint.value, value) if key == taint.key else value_in(taint.key, key)
            if found is not None and self.takes(found):
                yield found

    def values_of(self, pod: Pod) -> list[str]:
        """The tenants that a pod's namespace, account or labels name."""
        pairs = [(namespace, pod.namespace) for namespace in self.namespaces]
        for account in self.service_accounts:
            pairs += zip(account.split("/"), (pod.namespace, pod.service_account), strict=True)
        for wanted in (
            requirement for requirement in self.pod_selector if requirement.key in pod.labels
        ):
            pairs += [(value, pod.labels[wanted.key]) for value in wanted.values]
        found = {value_in(*pair) for pair in pairs}
        return sorted(value for value in found if value is not None and self.takes(value))

    @property
    def selects(self) -> Selector:
        """Its node selector. For a family, that of all its members together."""
        if not self.for_each:
            return self.node_selector
        listed = any(requirement.operator in ("In", "Exists") for requirement in self.tenants)
        exists = () if listed else (Requirement(self.for_each, "Exists"),)
        return (*exists, *self.tenants, *self.node_selector[1:])

    @property
    def ways_out(self) -> Selector:
        """Requirements of which each keeps a pod off its nodes."""
        rest = tuple(
            requirement.negated() for requirement in self.node_selector[bool(self.for_each) :]
        )
        return (Requirement(self.for_each, "DoesNotExist"), *rest) if self.for_each else rest

    def is_named(self, *patterns: str) -> bool:
        """A glob names a family only if it names every member. A family's name names each."""
        opaque = [pattern.replace(ANY, OPAQUE) for pattern in patterns]
        own = filter(None, (self.name, self.family))
        return any(globs.matches(name.replace(ANY, OPAQUE), *opaque) for name in own)

    def has(self, node_labels: Mapping[str, str]) -> bool:
        return selects(self.node_selector, node_labels)

    def admits_namespace(self, pod: Pod) -> bool:
        """True also if it is unknown."""
        unknown = pod.embedded is not None and not pod.embedded.namespace_known
        return unknown or any(map(self._lists, pod.namespaces))

    def admits_account(self, pod: Pod) -> bool:
        """True also if it is unknown, and some account of its namespace would do."""
        if not self.service_accounts or (pod.embedded and not pod.embedded.namespace_known):
            return True
        if pod.bare:
            return any(map(self._lists_some_account, pod.namespaces))
        return any(self._lists_account(namespace, pod) for namespace in pod.namespaces)

    def depends_on_unknown(self, pod: Pod) -> bool:
        """Whether it goes by something that another kind's list or template does not show."""
        if not (pod.embedded and (pod.embedded.bare or pod.embedded.other_namespaces)):
            return False
        if pod.bare and (self.pod_selector or not pod.embedded.namespace_known):
            return True
        if pod.embedded.other_namespaces and not all(map(self._lists, pod.namespaces)):
            return True
        return not all(self._lists_account(namespace, pod) for namespace in pod.namespaces)

    def opens(self, namespace: str) -> bool:
        """Whether some pod of the namespace would be authorized."""
        return self._lists(namespace) and self._lists_some_account(namespace)

    def _lists_some_account(self, namespace: str) -> bool:
        spaces = [account.partition("/")[0] for account in self.service_accounts]
        return not spaces or globs.matches(namespace, *spaces)

    def _lists(self, namespace: str) -> bool:
        return not self.namespaces or globs.matches(namespace, *self.namespaces)

    def _lists_account(self, namespace: str, pod: Pod) -> bool:
        """For a bare list, whether it lists every account of the namespace."""
        accounts = self.service_accounts
        if accounts and pod.bare:
            whole = [account.removesuffix("/*") for account in accounts if account.endswith("/*")]
            return bool(whole) and globs.matches(namespace, *whole)
        return not accounts or globs.matches(f"{namespace}/{pod.service_account}", *accounts)

    def authorizes(self, pod: Pod) -> bool:
        """For advice, and for choosing questions. Findings and verdicts use `lib.authorized`."""
        return (
            selects(self.pod_selector, pod.labels)
            and self.admits_namespace(pod)
            and self.admits_account(pod)
            and not self.depends_on_unknown(pod)
        )

    def audience(self) -> str:
        parts = {
            "labels": describe(self.pod_selector),
            "namespace": one_of(self.namespaces),
            "service account": one_of(self.service_accounts),
        }
        return "pods with " + " and ".join(f"{name} {text}" for name, text in parts.items() if text)


DEFAULT_POOL = Pool(
    name="restricted",
    node_selector=from_labels({"node-type": "restricted"}),
    taints=(Taint("allow-labeled-pods", "only", "NoSchedule"),),
    pod_selector=from_labels({"pod-type": "authorized"}),
)


class Scope(Struct, frozen=True):
    """What is left of a config with `clusters`, for one cluster."""

    cluster: str  # or UNNAMED, or EVERY
    pools: tuple[int, ...]  # where each of them stands in the file
    exemptions: tuple[int, ...]
    other_pools: tuple[Pool, ...]
    other_names: tuple[str, ...]  # the globs of those pools


class Config(Struct, frozen=True):
    pools: tuple[Pool, ...] = (DEFAULT_POOL,)
    exemptions: tuple[Exemption, ...] = ()
    rules: dict[str, RuleSetting] = {}
    system_exemption: bool = True
    admission: Admission = Admission()
    injection: Injection = Injection()
    open_taints: tuple[TaintPattern, ...] = ()
    transient_taints: tuple[TaintPattern, ...] = ()
    access: dict[str, tuple[Approval, ...]] = {}  # by the name of a pool or family that has the key
    pod_security: tuple[PodSecurity, ...] = ()
    owner_label: str = ""
    draft: bool = False
    unsaved: str = ""  # if a scan without a config drafted it, the command that saves it
    scope: Scope | None = None

    @property
    def declared(self) -> tuple[Pool, ...]:
        """The pools and families as written. For one inventory, `pools` also has the members."""
        return tuple(pool for pool in self.pools if not pool.family)

    def pool_named(self, name: str) -> Pool | None:
        """A declared pool, or else a family's member, whether or not it has a node."""
        for pool in self.declared:
            if pool.name == name:
                return pool
        members = ((pool, value_in(pool.name, name)) for pool in self.declared if pool.for_each)
        return next((family.member(value) for family, value in members if value), None)

    def members_of(self, family: Pool) -> list[Pool]:
        return [pool for pool in self.pools if pool.family == family.name]

    def approvals(self, pool: Pool) -> tuple[Approval, ...] | None:
        """None if it has no `access`. A member has its family's, with its own value."""
        listed = self.access.get(pool.family or pool.name)
        if not (listed and pool.family):
            return listed
        value = value_in(pool.family, pool.name) or ""
        keys = ("user", "group", "service_account")
        return tuple(
            structs.replace(
                approval, **{key: getattr(approval, key).replace(ANY, value) for key in keys}
            )
            for approval in listed
        )

    def enabled(self, rule: str) -> bool:
        return rule not in self.rules or self.rules[rule].enabled

    def severity(self, rule: str) -> Severity | None:
        return self.rules[rule].severity if rule in self.rules else None

    def path_of_exemption(self, index: int) -> str:
        return f"exemptions[{self.scope.exemptions[index] if self.scope else index}]"

    def path_of_pool(self, index: int) -> str:
        return f"pools[{self.scope.pools[index] if self.scope else index}]"

    def exemptions_on(self, day: date) -> list[Exemption]:
        return [exemption for exemption in self.exemptions if not exemption.expired(day)]


def filed_pools(offended: Mapping[str | None, str]) -> dict[str | None, str | None]:
    """From the pools that one workload offends, each with its family, the pool to file each under.

    What it does to a whole family takes in what it does to the members.
    """
    return {pool: family if family in offended else pool for pool, family in offended.items()}


def lifts(exemption: Exemption, rule: str, pool: Pool | None) -> bool:
    """`pools` narrows only the findings that have a pool."""
    if rule not in exemption.rules or rule == BLOCKED_RULE:
        return False
    return pool is None or not exemption.pools or pool.is_named(*exemption.pools)

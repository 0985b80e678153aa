"""The config as the rest of the program uses it."""

from collections.abc import Mapping
from datetime import date

from msgspec import Struct

from auditor.config.schema import Admission, Exemption, Injection, RuleSetting
from auditor.kinds.pod import Pod
from auditor.kube.selectors import Selector, describe, from_labels, selects
from auditor.kube.taints import Taint
from auditor.rules.catalog import Severity
from auditor.text import globs


class Pool(Struct, frozen=True, cache_hash=True):
    name: str
    node_selector: Selector
    taints: tuple[Taint, ...]
    pod_selector: Selector = ()
    namespaces: tuple[str, ...] = ()
    service_accounts: tuple[str, ...] = ()
    confine: bool = False
    allow_empty: bool = False

    def has(self, node_labels: Mapping[str, str]) -> bool:
        return selects(self.node_selector, node_labels)

    def admits_namespace(self, pod: Pod) -> bool:
        """True also if it is unknown."""
        unknown = pod.held is not None and not pod.held.namespace_known
        return unknown or any(map(self._lists, pod.namespaces))

    def admits_account(self, pod: Pod) -> bool:
        """True also if it is unknown, and some account of its namespace would do."""
        if not self.service_accounts or (pod.held and not pod.held.namespace_known):
            return True
        if pod.bare:
            spaces = [each.partition("/")[0] for each in self.service_accounts]
            return any(globs.matches(each, *spaces) for each in pod.namespaces)
        return any(self._lists_account(each, pod) for each in pod.namespaces)

    def depends_on_unknown(self, pod: Pod) -> bool:
        """Whether it goes by something that another kind's list or template does not show."""
        if not (pod.held and (pod.held.bare or pod.held.other_namespaces)):
            return False
        if pod.bare and (self.pod_selector or not pod.held.namespace_known):
            return True
        if pod.held.other_namespaces and not all(map(self._lists, pod.namespaces)):
            return True
        return not all(self._lists_account(each, pod) for each in pod.namespaces)

    def _lists(self, namespace: str) -> bool:
        return not self.namespaces or globs.matches(namespace, *self.namespaces)

    def _lists_account(self, namespace: str, pod: Pod) -> bool:
        """For a bare list, whether it lists every account of the namespace."""
        accounts = self.service_accounts
        if accounts and pod.bare:
            whole = [each.removesuffix("/*") for each in accounts if each.endswith("/*")]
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
            "namespace": " or ".join(self.namespaces),
            "service account": " or ".join(self.service_accounts),
        }
        return "pods with " + " and ".join(f"{name} {text}" for name, text in parts.items() if text)


DEFAULT_POOL = Pool(
    name="restricted",
    node_selector=from_labels({"node-type": "restricted"}),
    taints=(Taint("allow-labeled-pods", "only", "NoSchedule"),),
    pod_selector=from_labels({"pod-type": "authorized"}),
)


class Config(Struct, frozen=True):
    pools: tuple[Pool, ...] = (DEFAULT_POOL,)
    exemptions: tuple[Exemption, ...] = ()
    rules: dict[str, RuleSetting] = {}
    system_exemption: bool = True
    admission: Admission = Admission()
    injection: Injection = Injection()

    def enabled(self, rule: str) -> bool:
        return rule not in self.rules or self.rules[rule].enabled

    def severity(self, rule: str) -> Severity | None:
        return self.rules[rule].severity if rule in self.rules else None

    def exemptions_on(self, day: date) -> list[Exemption]:
        return [each for each in self.exemptions if not each.expired(day)]

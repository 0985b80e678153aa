"""Which findings the config accepts, and which pools that lets a workload into."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from msgspec import Struct

from auditor.config.model import Config, Pool, lifts
from auditor.config.schema import Exemption
from auditor.kinds import Target
from auditor.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.text import globs

SYSTEM_NAMESPACE = "kube-system"
SYSTEM_REASON = "Node agents and static pods in kube-system (systemExemption)"
BLANKET_RULE = "blanket-toleration"
# An exemption from one of these lets a workload into a pool. No other does.
ENTRY_RULES = ("unauthorized-pod", "unauthorized-toleration")


@dataclass(frozen=True, order=True)
class ExemptionMatch:
    indexes: tuple[int, ...]  # the config's exemptions that match; none for systemExemption
    reason: str
    expires: date | None = None


class Allowance(Struct, frozen=True, cache_hash=True):
    """What a pod's exemptions add up to."""

    blanket: bool  # its blanket toleration is accepted
    pools: frozenset[str]  # those that it is let into


class Exemptions:
    def __init__(self, config: Config, today: date) -> None:
        self._config = config
        self._pools = {pool.name: pool for pool in config.pools}
        self._by_namespace: dict[str, list[int]] = defaultdict(list)
        for index, each in enumerate(config.exemptions):
            if not each.expired(today):
                self._by_namespace[each.namespace].append(index)
        self._candidates: dict[str, list[int]] = {}
        self._allowances: dict[tuple[tuple[int, ...], bool], Allowance] = {}

    def match(
        self, rules: Iterable[str], pool: str | None, target: Target
    ) -> ExemptionMatch | None:
        """The exemptions from any of these rules."""
        # A custom rule may name a pool that the config lacks.
        about = None if pool is None else self._pools.get(pool) or Pool(pool, (), ())
        return self._lifting(tuple(rules), about, self._naming(target), self._is_system(target))

    def allowance(self, pod: Pod) -> Allowance:
        key = self._naming(pod), self._is_system(pod)
        if (found := self._allowances.get(key)) is None:
            config = self._config
            blanket = not config.enabled(BLANKET_RULE) or self._lifting((BLANKET_RULE,), None, *key)
            pools = (p.name for p in config.pools if self._lifting(ENTRY_RULES, p, *key))
            found = self._allowances[key] = Allowance(bool(blanket), frozenset(pools))
        return found

    def concern(self, namespace: str) -> bool:
        """Whether anything in the namespace could be exempt."""
        system = self._config.system_exemption and namespace == SYSTEM_NAMESPACE
        return system or bool(self._in_namespace(namespace))

    def _lifting(
        self, rules: tuple[str, ...], pool: Pool | None, naming: tuple[int, ...], system: bool
    ) -> ExemptionMatch | None:
        listed = self._config.exemptions
        indexes = tuple([i for i in naming if any(lifts(listed[i], rule, pool) for rule in rules)])
        if indexes:
            first = listed[indexes[0]]
            return ExemptionMatch(indexes, first.reason.strip(), first.expires)
        if system and rules != ("invalid-toleration",):
            return ExemptionMatch((), SYSTEM_REASON)
        return None

    def _is_system(self, target: Target) -> bool:
        # Anyone can write an owner reference or an annotation, so the namespace is what counts.
        return (
            self._config.system_exemption
            and isinstance(target, Pod)
            and target.namespace == SYSTEM_NAMESPACE
            and (target.daemon or target.static)
        )

    def _naming(self, target: Target) -> tuple[int, ...]:
        """The exemptions that name the object, whatever their rules."""
        ref = target.workload if isinstance(target, Pod) else ref_of(target)
        candidates = self._in_namespace(ref.namespace)
        if isinstance(target, Pod) and target.namespace != ref.namespace:  # a Helm release's target
            candidates = sorted({*candidates, *self._in_namespace(target.namespace)})
        if not candidates:
            return ()
        refs, account = [ref], ""
        if isinstance(target, Pod):
            refs += filter(None, [None if target.static else target.controller])
            account = target.service_account
        return tuple([i for i in candidates if _names(self._config.exemptions[i], refs, account)])

    def _in_namespace(self, namespace: str) -> list[int]:
        if (found := self._candidates.get(namespace)) is None:
            found = self._candidates[namespace] = sorted(
                index
                for glob, indexes in self._by_namespace.items()
                if bool(glob) == bool(namespace) and globs.matches(namespace, glob)
                for index in indexes
            )
        return found


def ref_of(target: Target) -> Ref:
    """What a finding about the object is filed under."""
    if isinstance(target, Pod):
        return target.workload
    return target if isinstance(target, Ref) else target.ref


def _names(exemption: Exemption, refs: list[Ref], account: str) -> bool:
    return globs.matches(account, exemption.service_account or "*") and any(
        globs.matches(ref.kind, exemption.kind or "*")
        and globs.matches(ref.name, exemption.name or "*")
        for ref in refs
    )

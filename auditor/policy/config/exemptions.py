"""Which findings the config accepts, and which pools that lets a workload into."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from msgspec import Struct

from auditor.inventory.kinds import Target
from auditor.inventory.kinds.images import UNSEEN
from auditor.inventory.kinds.pod import Pod
from auditor.kube import images
from auditor.kube.refs import Ref
from auditor.policy.config.model import Config, Pool, lifts
from auditor.policy.config.schema import Exemption
from auditor.policy.rules.names import (
    AGENT_RULE,
    BLANKET_RULE,
    BLOCKED_RULE,
    ENTRY_RULES,
    INVALID_TOLERATION_RULE,
)
from auditor.util import globs

SYSTEM_NAMESPACE = "kube-system"
SYSTEM_REASON = "Node agents and static pods in kube-system (systemExemption)"
_NOT_FOR_SYSTEM = {AGENT_RULE, BLOCKED_RULE, INVALID_TOLERATION_RULE}  # they say that it cannot run


@dataclass(frozen=True, order=True)
class ExemptionMatch:
    indexes: tuple[int, ...]  # the config's exemptions that match; none for systemExemption
    reason: str
    expires: date | None = None


@dataclass(frozen=True)
class Lapse:
    """Exemptions that name a pod, and do not hold because of its images."""

    indexes: tuple[int, ...]
    images: frozenset[str]  # those that they do not list


class Allowance(Struct, frozen=True, cache_hash=True):
    """What a pod's exemptions add up to."""

    blanket: bool  # its blanket toleration is accepted
    pools: frozenset[str]  # those that it is let into


class Exemptions:
    def __init__(self, config: Config, today: date) -> None:
        self._config = config
        self._pools = {pool.name: pool for pool in config.pools}
        self._by_namespace = globs.Index(
            (exemption.namespace, index)
            for index, exemption in enumerate(config.exemptions)
            if not exemption.expired(today)
        )
        self._with_images = any(exemption.images for exemption in config.exemptions)
        self._candidates: dict[str, list[int]] = {}
        self._allowances: dict[tuple[tuple[int, ...], bool], Allowance] = {}

    def match(
        self, rules: Iterable[str], pool: str | None, target: Target
    ) -> ExemptionMatch | None:
        """The exemptions from any of these rules."""
        holding, system = self._holding(target), self._is_system(target)
        return self._lifting(tuple(rules), self._pool(pool), holding, system)

    def lapse(self, rules: Iterable[str], pool: str | None, pod: Pod) -> Lapse | None:
        """The exemptions from any of these rules that would match, but for the pod's images."""
        found = self._lifting(tuple(rules), self._pool(pool), self._lapsed(pod), system=False)
        if found is None:
            return None
        # Of several, the one that lists most of them is the likeliest to be meant.
        unlisted = min((self._unlisted(index, pod) for index in found.indexes), key=len)
        return Lapse(found.indexes, frozenset(unlisted))

    def in_doubt(self, target: Target) -> tuple[int, ...]:
        """All that name a pod for which one has lapsed. What each would do then cannot be told."""
        return self._naming(target) if isinstance(target, Pod) and self._lapsed(target) else ()

    def allowance(self, pod: Pod) -> Allowance:
        key = self._holding(pod), self._is_system(pod)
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

    def _pool(self, name: str | None) -> Pool | None:
        # A custom rule may name a pool that the config lacks.
        return None if name is None else self._pools.get(name) or Pool(name, (), ())

    def _lifting(
        self, rules: tuple[str, ...], pool: Pool | None, naming: tuple[int, ...], system: bool
    ) -> ExemptionMatch | None:
        listed = self._config.exemptions
        indexes = tuple([i for i in naming if any(lifts(listed[i], rule, pool) for rule in rules)])
        if indexes:
            first = listed[indexes[0]]
            return ExemptionMatch(indexes, first.reason.strip(), first.expires)
        if system and not _NOT_FOR_SYSTEM.issuperset(rules):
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

    def _holding(self, target: Target) -> tuple[int, ...]:
        naming = self._naming(target)
        if not self._with_images:
            return naming
        return tuple([index for index in naming if not self._unlisted(index, target)])

    def _lapsed(self, pod: Pod) -> tuple[int, ...]:
        naming = self._naming(pod) if self._with_images else ()
        return tuple([index for index in naming if self._unlisted(index, pod)])

    def _unlisted(self, index: int, target: Target) -> list[str]:
        """The object's images that keep this exemption from holding."""
        listed = self._config.exemptions[index].images
        own = target.images.all if isinstance(target, Pod) else (UNSEEN,)
        return [image for image in own if not images.matches(image, *listed)] if listed else []

    def _naming(self, target: Target) -> tuple[int, ...]:
        """The exemptions that name the object, whatever their rules and images."""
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
                for index in self._by_namespace.matching(namespace)
                if bool(self._config.exemptions[index].namespace) == bool(namespace)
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

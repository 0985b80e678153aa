"""Which findings the config accepts."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cache

from auditor.config.model import Config
from auditor.config.schema import Exemption
from auditor.kinds import Target
from auditor.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.text import globs

SYSTEM_REASON = "Node agents and static pods in kube-system (systemExemption)"


@dataclass(frozen=True, order=True)
class ExemptionMatch:
    indexes: tuple[int, ...]  # the config's exemptions that match; none for systemExemption
    reason: str
    expires: date | None = None


class Exemptions:
    def __init__(self, config: Config, today: date) -> None:
        self._system = config.system_exemption
        self._by_namespace: dict[str, list[tuple[int, Exemption]]] = defaultdict(list)
        for index, each in enumerate(config.exemptions):
            if not each.expired(today):
                self._by_namespace[each.namespace].append((index, each))
        self._candidates = cache(self._find_candidates)

    def match(self, rule: str, pool: str | None, target: Target) -> ExemptionMatch | None:
        refs, account = _names(target)
        matching = [
            (index, each)
            for index, each in self._candidates(refs[0].namespace)
            if each.lifts(rule, pool) and _matches(each, refs, account)
        ]
        if matching:
            first = matching[0][1]
            return ExemptionMatch(
                tuple(index for index, _ in matching), first.reason.strip(), first.expires
            )
        # Anyone can write an owner reference or an annotation, so the namespace is what counts.
        agent = (
            isinstance(target, Pod)
            and target.namespace == "kube-system"
            and (target.daemon or target.static)
        )
        return (
            ExemptionMatch((), SYSTEM_REASON)
            if self._system and agent and rule != "invalid-toleration"
            else None
        )

    def _find_candidates(self, namespace: str) -> list[tuple[int, Exemption]]:
        found = (
            pair
            for glob, pairs in self._by_namespace.items()
            if bool(glob) == bool(namespace) and globs.matches(namespace, glob)
            for pair in pairs
        )
        return sorted(found, key=lambda pair: pair[0])


def _names(target: Target) -> tuple[list[Ref], str]:
    """The objects by whose name it may be exempted, and its service account."""
    if not isinstance(target, Pod):
        return [target if isinstance(target, Ref) else target.ref], ""
    direct = None if target.static else target.controller
    return [target.workload, *filter(None, [direct])], target.service_account


def _matches(exemption: Exemption, refs: list[Ref], account: str) -> bool:
    return globs.matches(account, exemption.service_account or "*") and any(
        globs.matches(ref.kind, exemption.kind or "*")
        and globs.matches(ref.name, exemption.name or "*")
        for ref in refs
    )

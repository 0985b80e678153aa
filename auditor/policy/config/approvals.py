"""A pool's `access`: checking it, and whom an entry names."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec import UNSET

from auditor.kube import names
from auditor.kube.refs import Ref
from auditor.policy.config.families import check_apart
from auditor.policy.config.model import ANY
from auditor.policy.config.schema import Approval, PoolEntry
from auditor.policy.config.structure import Mistake, Path
from auditor.util import globs


def approvals_of(pools: Sequence[PoolEntry]) -> dict[str, tuple[Approval, ...]]:
    """A key whose entries are all commented out still approves nobody."""
    found = {}
    for index, pool in enumerate(pools):
        if pool.access is not UNSET:
            found[pool.name] = pool.access or ()
            for position, approval in enumerate(found[pool.name]):
                _check(approval, bool(pool.for_each), ("pools", index, "access", position))
    return found


class Approvals:
    """One pool's. Only an account's name is a glob: any other may hold any character."""

    def __init__(self, listed: Sequence[Approval]) -> None:
        self._by_name: dict[Ref, list[Approval]] = defaultdict(list)
        self._patterns: list[tuple[Ref, Approval]] = []
        for approval in listed:
            named = approval.subject
            if named.namespace and globs.is_glob(named.namespace + named.name):
                self._patterns.append((named, approval))
            else:
                self._by_name[named].append(approval)

    def naming(self, subject: Ref) -> list[Approval]:
        """Expired ones too."""
        matching = (
            approval
            for named, approval in (self._patterns if subject.namespace else ())
            if globs.matches(subject.namespace, named.namespace)
            and globs.matches(subject.name, named.name)
        )
        return [*self._by_name.get(subject, ()), *matching]


def _check(approval: Approval, family: bool, path: Path) -> None:
    account = approval.service_account
    given = list(filter(None, (approval.user, approval.group, account)))
    if len(given) != 1:
        raise Mistake(path, "give exactly one of user, group and serviceAccount")
    if ANY in given[0] and not family:
        raise Mistake(
            path, f"{ANY} needs forEach: the node label that has one value for each tenant"
        )
    if account and not re.fullmatch(names.ACCOUNT_GLOB, account.replace(ANY, "x")):
        raise Mistake((*path, "serviceAccount"), f"write {account!r} as NAMESPACE/NAME")
    if (subject := approval.subject).kind == "ServiceAccount":
        check_apart([(subject.namespace, subject.name)], path)
    if not approval.reason.strip():
        raise Mistake((*path, "reason"), "must not be empty")

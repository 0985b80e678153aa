"""A user, group or account that holds a route into a pool.

Without `access`, only a group that takes in everyone is asked about.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from auditor.inventory.coverage import Note
from auditor.kube.rbac import EVERYONE
from auditor.kube.refs import Ref
from auditor.policy.config.model import Pool
from auditor.policy.rules.routes import Route
from auditor.scan.inputs.facts import Facts
from auditor.scan.subjects.situation import Occurrence, Situation
from auditor.scan.subjects.subject import Question, Subject


class _Input(Facts, frozen=True):
    pool: str
    system: bool
    held: tuple[Route, ...]
    approved: tuple[Route, ...]
    expired_after: str  # the last day of an approval that it has outlived, or ''


def _reviewed(situation: Situation) -> list[Pool]:
    return [
        pool
        for pool in situation.answers.holders or ()
        if situation.config.approvals(pool) is not None
    ]


def _questions(situation: Situation) -> Iterator[Question]:
    """A family answers for its members, about each subject that is the same to all of them."""
    found = situation.answers.holders or {}
    for pool, holders in found.items():
        if situation.config.approvals(pool) is None:
            subjects: Iterable[Ref] = EVERYONE
        elif pool.family:
            subjects = found[situation.pools[pool.family]].unlike[pool.name]
        else:
            subjects = {**holders.shared.by_subject, **holders.own.by_subject}
        alike = defaultdict(list)
        for subject in subjects:
            if subject in holders:
                alike[holders[subject].facts].append(subject)
        yield from (Question(_Input(pool.name, *own), about, pool) for own, about in alike.items())


def _members_alike(situation: Situation, occurrence: Occurrence) -> Sequence[str]:
    family = situation.pools[occurrence.violation.pool or ""]
    holders = (situation.answers.holders or {}).get(family)
    return holders.members_alike(occurrence.ref) if holders else ()


def _doubts(situation: Situation) -> Iterator[Note]:
    config = situation.config
    pools = tuple(pool.name for pool in config.pools if config.approvals(pool) is not None)
    rules = situation.claiming("holder")
    asked = situation.needs_access or (bool(pools) and any(map(config.enabled, rules)))
    for doubt in situation.rbac_doubts:
        if asked and doubt.hides:
            yield Note(doubt.code, doubt.message, doubt.level, "", "access", pools, rules)
        elif asked or doubt.always:
            yield Note(doubt.code, doubt.message)


SUBJECTS = [
    Subject(
        "holder",
        _Input,
        _questions,
        needs="RBAC, and a pool with access",
        per_pool=True,
        also_judged=_reviewed,
        also_holds_for=_members_alike,
        part="access",
        doubts=_doubts,
        last=True,
    )
]

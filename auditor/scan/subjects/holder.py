"""A user, group or account that holds a route into a pool.

Without `access`, only a group that takes in everyone is asked about.
"""

from collections.abc import Iterator

from auditor.inventory.coverage import Note
from auditor.kube.rbac import EVERYONE
from auditor.policy.config.approvals import Approvals
from auditor.policy.config.model import Pool
from auditor.policy.rules.routes import ROUTES, Route
from auditor.scan.access.standing import is_system
from auditor.scan.inputs.facts import Facts
from auditor.scan.subjects.situation import Situation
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
    for pool, holders in (situation.answers.holders or {}).items():
        listed = situation.config.approvals(pool)
        approvals = Approvals(listed or (), situation.today)
        for subject, routes in holders.items():
            if listed is None and subject not in EVERYONE:
                continue
            system = is_system(subject, situation.config)
            approved = {
                route for approval in approvals.current(subject) for route in approval.routes
            }
            lapsed = (
                str(approval.expires)
                for _, approval in approvals.naming(subject)
                if approval.expired(situation.today)
                and (routes.keys() - approved) & {*approval.routes}
            )
            facts = _Input(
                pool.name,
                system,
                () if system else tuple(route for route in ROUTES if route in routes),
                tuple(route for route in ROUTES if route in approved),
                max(lapsed, default=""),
            )
            yield Question(facts, [subject], pool)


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
        part="access",
        doubts=_doubts,
        last=True,
    )
]

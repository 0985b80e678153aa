"""A user, group or account that holds a route into a pool that has `access`."""

from collections.abc import Iterator

from auditor.access.doubts import doubts_about
from auditor.access.standing import is_system
from auditor.config.approvals import ACCESS_RULE, Approvals
from auditor.config.model import Pool
from auditor.inputs.facts import Facts
from auditor.inventory.coverage import Note
from auditor.rules.routes import ROUTES, Route
from auditor.subjects._base import Ask, Scan, Subject


class Input(Facts, frozen=True):
    pool: str
    system: bool
    held: tuple[Route, ...]
    approved: tuple[Route, ...]
    expired_after: str  # the last day of an approval that it has outlived, or ''


def _reviewed(scan: Scan) -> list[Pool]:
    return [pool for pool in scan.holders or () if scan.config.approvals(pool) is not None]


def _questions(scan: Scan) -> Iterator[Ask]:
    for pool in _reviewed(scan):
        approvals = Approvals(scan.config.approvals(pool) or (), scan.today)
        for subject, routes in (scan.holders or {})[pool].items():
            system = is_system(subject, scan.config)
            approved = {route for each in approvals.current(subject) for route in each.routes}
            lapsed = (
                str(each.expires)
                for _, each in approvals.naming(subject)
                if each.expired(scan.today) and (routes.keys() - approved) & {*each.routes}
            )
            facts = Input(
                pool.name,
                system,
                () if system else tuple(each for each in ROUTES if each in routes),
                tuple(each for each in ROUTES if each in approved),
                max(lapsed, default=""),
            )
            yield Ask(facts, [[subject]], pool)


def _doubts(scan: Scan) -> Iterator[Note]:
    config = scan.config
    pools = tuple(pool.name for pool in config.pools if config.approvals(pool) is not None)
    asked = scan.needs_access or (bool(pools) and config.enabled(ACCESS_RULE))
    for each in doubts_about(scan.roles):
        if asked and each.hides:
            yield Note(each.code, each.message, each.level, "", "access", pools, (ACCESS_RULE,))
        elif asked or each.always:
            yield Note(each.code, each.message)


SUBJECT = Subject(
    needs="RBAC, and a pool with access",
    questions=_questions,
    per_pool=True,
    also_judged=_reviewed,
    part="access",
    doubts=_doubts,
    last=True,
)

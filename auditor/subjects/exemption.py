"""One of the config's exemptions or approvals, once every other rule has answered."""

from collections.abc import Iterator

from auditor.access.doubts import doubts_about
from auditor.config.approvals import Approvals
from auditor.inputs.facts import Facts
from auditor.kube.refs import Ref
from auditor.subjects._base import Ask, Scan, Subject


class Input(Facts, frozen=True):
    approval: bool
    path: str
    expires: str
    expired: bool
    used: bool
    saw_everything: bool


def _questions(scan: Scan) -> Iterator[Ask]:
    yield from _approvals(scan)
    gaps = _has_gaps(scan)
    answered = scan.rules - {"stale-exemption"}
    for index, each in enumerate(scan.config.exemptions):
        facts = Input(
            approval=False,
            path=f"exemptions[{index}]",
            expires=str(each.expires),
            expired=each.expired(scan.today),
            used=index in scan.used_exemptions or not answered.issuperset(each.rules),
            saw_everything=scan.inventory.live and not gaps,
        )
        yield Ask(facts, [[Ref("", "Exemption", "", each.target)]])


def _approvals(scan: Scan) -> Iterator[Ask]:
    if not scan.config.access:
        return
    used = {
        (pool.family or pool.name, position)
        for pool, holders in (scan.holders or {}).items()
        for approvals in [Approvals(scan.config.approvals(pool) or (), scan.today)]
        for subject, routes in holders.items()
        for position, each in approvals.naming(subject)
        if not routes.keys().isdisjoint(each.routes)
    }
    # Who holds a route depends on the pods too, and a narrow dump may lack some.
    whole = scan.inventory.live or any(group.traits.stored for group in scan.groups.pods)
    whole = whole and not any(each.hides for each in doubts_about(scan.roles))
    for index, pool in enumerate(scan.config.declared):
        for position, each in enumerate(scan.config.access.get(pool.name, ())):
            facts = Input(
                approval=True,
                path=f"pools[{index}].access[{position}]",
                expires=str(each.expires),
                expired=each.expired(scan.today),
                used=(pool.name, position) in used,
                saw_everything=scan.holders is not None and whole and not _has_gaps(scan),
            )
            yield Ask(facts, [[Ref("", "Approval", "", f"{pool.name}: {each.subject}")]])


def _has_gaps(scan: Scan) -> bool:
    notes = scan.inventory.notes
    return any(note.level != "info" or note.unjudged == "workloads" for note in notes)


SUBJECT = Subject(
    needs="exemptions or approvals", questions=_questions, vacuous=lambda _: True, last=True
)

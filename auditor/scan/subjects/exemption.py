"""One of the config's exemptions or approvals, once every other rule has answered."""

from collections.abc import Iterator

from auditor.kube.refs import Ref
from auditor.policy.config.schema import expires_soon
from auditor.policy.rules.names import TOLERATION_RULE
from auditor.scan.inputs.facts import Facts
from auditor.scan.subjects.mutating_policies import writing_tolerations
from auditor.scan.subjects.situation import Situation
from auditor.scan.subjects.subject import Question, Subject


class _Input(Facts, frozen=True):
    approval: bool
    path: str
    expires: str
    expired: bool
    expires_soon: bool
    used: bool
    saw_everything: bool


def _questions(situation: Situation) -> Iterator[Question]:
    yield from _approvals(situation)
    gaps = _has_gaps(situation)
    answered = {rule.name for rule in situation.rules if rule.subject != "exemption"}
    used = set(situation.answers.used_exemptions)
    for policy in writing_tolerations(situation):
        match = situation.exemptions.match([TOLERATION_RULE], None, policy.ref)
        used.update(match.indexes if match else ())
    for index, exemption in enumerate(situation.config.exemptions):
        facts = _Input(
            approval=False,
            path=situation.config.path_of_exemption(index),
            expires=str(exemption.expires),
            expired=exemption.expired(situation.today),
            expires_soon=expires_soon(exemption.expires, situation.today),
            used=index in used or not answered.issuperset(exemption.rules),
            saw_everything=situation.inventory.live and not gaps,
        )
        yield Question(facts, [Ref("", "Exemption", "", exemption.target)])


def _approvals(situation: Situation) -> Iterator[Question]:
    if not situation.config.access:
        return
    reviewed = situation.answers.holders
    used = {
        (pool.family or pool.name, position)
        for pool, holders in (reviewed or {}).items()
        for position, approval in enumerate(situation.config.approvals(pool) or ())
        if holders.uses(approval)
    }
    # Who holds a route depends on the pods too, and a narrow dump may lack some.
    whole = situation.inventory.live or any(group.traits.stored for group in situation.groups.pods)
    whole = whole and not any(doubt.hides for doubt in situation.rbac_doubts)
    for index, pool in enumerate(situation.config.declared):
        for position, approval in enumerate(situation.config.access.get(pool.name, ())):
            facts = _Input(
                approval=True,
                path=f"{situation.config.path_of_pool(index)}.access[{position}]",
                expires=str(approval.expires),
                expired=approval.expired(situation.today),
                expires_soon=expires_soon(approval.expires, situation.today),
                used=(pool.name, position) in used,
                saw_everything=reviewed is not None and whole and not _has_gaps(situation),
            )
            yield Question(facts, [Ref("", "Approval", "", f"{pool.name}: {approval.subject}")])


def _has_gaps(situation: Situation) -> bool:
    notes = situation.inventory.notes
    return any(note.level != "info" or note.unjudged == "workloads" for note in notes)


SUBJECTS = [
    Subject(
        "exemption",
        _Input,
        _questions,
        needs="exemptions or approvals",
        vacuous=lambda _: True,
        last=True,
    )
]

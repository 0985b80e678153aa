"""One of the config's exemptions, once every other rule has answered."""

from collections.abc import Iterator

from auditor.inputs.facts import Facts
from auditor.kube.refs import Ref
from auditor.subjects._base import Ask, Scan, Subject


class Input(Facts, frozen=True):
    path: str
    expires: str
    expired: bool
    used: bool
    saw_everything: bool


def _questions(scan: Scan) -> Iterator[Ask]:
    notes = scan.inventory.notes
    gaps = any(note.level != "info" or note.unjudged == "workloads" for note in notes)
    answered = scan.rules - {"stale-exemption"}
    for index, each in enumerate(scan.config.exemptions):
        facts = Input(
            path=f"exemptions[{index}]",
            expires=str(each.expires),
            expired=each.expired(scan.today),
            used=index in scan.used_exemptions or not answered.issuperset(each.rules),
            saw_everything=scan.inventory.live and not gaps,
        )
        yield Ask(facts, [[Ref("", "Exemption", "", each.target)]])


SUBJECT = Subject(needs="exemptions", questions=_questions, vacuous=lambda _: True, last=True)

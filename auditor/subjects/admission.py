"""The admission policies that are installed, beside those that the config renders."""

from collections.abc import Iterator

from auditor.admission.drift import drift
from auditor.inputs.facts import Facts
from auditor.kube.refs import Ref
from auditor.subjects._base import Ask, Scan, Subject


class Input(Facts, frozen=True):
    installed: int
    missing: tuple[str, ...]
    warning: tuple[str, ...]
    changed: tuple[str, ...]
    extra: tuple[str, ...]


def _questions(scan: Scan) -> Iterator[Ask]:
    if scan.inventory.admission is not None:
        found = drift(scan.inventory.admission, scan.config, scan.today)
        facts = Input(
            sum(each.state != "missing" for each in found),
            *(
                tuple(each.name for each in found if each.state == state)
                for state in ("missing", "warning", "changed", "extra")
            ),
        )
        yield Ask(facts, [[Ref("", "AdmissionMirror", "", "taint-auditor")]])


SUBJECT = Subject(needs="a live scan that may list admission policies", questions=_questions)

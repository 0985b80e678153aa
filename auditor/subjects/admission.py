"""The admission policies that are installed, beside those that the config renders."""

from collections.abc import Iterator

from auditor.inputs.facts import Facts
from auditor.inventory.coverage import Note
from auditor.kinds.admission import VALIDATING
from auditor.kube.refs import Ref
from auditor.subjects._base import Ask, Scan, Subject


class Input(Facts, frozen=True):
    required: bool
    installed: int
    missing: tuple[str, ...]
    warning: tuple[str, ...]
    changed: tuple[str, ...]
    extra: tuple[str, ...]


def _questions(scan: Scan) -> Iterator[Ask]:
    if scan.drift:
        facts = Input(
            scan.config.admission.required,
            len(scan.drift.installed),
            *(
                tuple(name for name, state in scan.drift.states.items() if state == wanted)
                for wanted in ("missing", "warning", "changed", "extra")
            ),
        )
        yield Ask(facts, [[Ref("", "AdmissionMirror", "", "taint-auditor")]])


def _doubts(scan: Scan) -> Iterator[Note]:
    if scan.drift:
        return
    if scan.inventory.has_listed(VALIDATING):
        message = (
            "cannot tell whether pinning: marked works: no permission to list mutating policies"
        )
        yield Note("admission-unknown", message)
    if scan.config.admission.required:
        message = "admission.required is set, and the installed policies could not be checked"
        if scan.inventory.live:
            yield Note("admission-required", f"{message}: allow listing them", "error")
        else:
            yield Note("admission-required", f"{message}: only a live scan sees them", "partial")


SUBJECT = Subject(
    needs="a live scan that may list admission policies", questions=_questions, doubts=_doubts
)

"""The admission policies that are installed, beside those that the config renders."""

from collections.abc import Iterator

from auditor.inventory.coverage import Note
from auditor.inventory.kinds.admission import VALIDATING
from auditor.kube.refs import Ref
from auditor.policy.config.model import Pool
from auditor.scan.inputs.facts import Facts
from auditor.scan.subjects.situation import Situation
from auditor.scan.subjects.subject import Question, Subject

REQUIRED_NOTE = "admission-required"


class _Input(Facts, frozen=True):
    required: bool
    stored: bool  # they are a cluster's, and not manifests
    installed: int
    missing: tuple[str, ...]
    warning: tuple[str, ...]
    changed: tuple[str, ...]
    extra: tuple[str, ...]


def _questions(situation: Situation) -> Iterator[Question]:
    if situation.drift:
        facts = _Input(
            situation.config.admission.required,
            situation.drift.stored,
            len(situation.drift.installed),
            *(
                tuple(name for name, state in situation.drift.states.items() if state == wanted)
                for wanted in ("missing", "warning", "changed", "extra")
            ),
        )
        yield Question(facts, [Ref("", "AdmissionMirror", "", "taint-auditor")])


def _doubts(situation: Situation) -> Iterator[Note]:
    if situation.drift:
        return
    if situation.inventory.has_listed(VALIDATING):
        message = (
            "cannot tell whether pinning: marked works: no permission to list mutating policies"
        )
        yield Note("admission-unknown", message)
    if situation.config.admission.required:
        message = "admission.required is set, and the installed policies could not be checked"
        if situation.inventory.live:
            yield Note(REQUIRED_NOTE, f"{message}: allow listing them", "error")
        else:
            yield Note(REQUIRED_NOTE, f"{message}: add them to the input", "partial")


class _Refused(Facts, frozen=True):
    refused: bool
    drifted: bool  # the installed policies are not those of the config


def _refusals(situation: Situation) -> Iterator[Question]:
    found, drift = situation.answers.refusals, situation.drift
    if found and drift and not found.failed:
        drifted = not {*drift.states.values()} <= {"current", "warning"}
        yield Question(_Refused(bool(found.of), drifted), found.of)


def _not_run(situation: Situation) -> Iterator[Note]:
    if situation.answers.refusals and situation.answers.refusals.failed:
        message = (
            "cannot tell whom the installed policies refuse: they were changed, and could not be "
            "evaluated"
        )
        yield Note("admission-not-run", message)


def _is_binding(situation: Situation, pool: Pool) -> bool:
    return situation.config.admission.required and situation.enforcement(pool) != "deny"


SUBJECTS = [
    Subject(
        "admission",
        _Input,
        _questions,
        needs="the admission policies",
        doubts=_doubts,
        is_binding=_is_binding,
    ),
    Subject(
        "next-pod",
        _Refused,
        _refusals,
        needs="installed admission policies that deny",
        doubts=_not_run,
        last=True,
    ),
]

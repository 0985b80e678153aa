"""A pod or pod template, on its own."""

from collections.abc import Iterator

from auditor.inputs.facts import Facts, PodFacts
from auditor.kinds import Target
from auditor.kinds.pod import Pod
from auditor.mirror.requests import Request, Requests
from auditor.subjects._base import Ask, Mirror, Scan, Subject


class Input(Facts, frozen=True):
    pod: PodFacts


def _questions(scan: Scan) -> Iterator[Ask]:
    view = scan.views.of()
    return (Ask(Input(view.pod(group.traits)), group.alike) for group in scan.groups.pods)


def creation(requests: Requests, target: Target) -> Iterator[Request]:
    if isinstance(target, Pod) and not target.terminated:
        yield requests.believed(target)


SUBJECT = Subject(
    needs="pods or workloads",
    questions=_questions,
    part="workloads",
    mirror=Mirror("blanket-toleration", creation),
)

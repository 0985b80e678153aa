"""A pod or pod template, on its own."""

from collections import defaultdict
from collections.abc import Iterator

from auditor.inputs.facts import Facts, PodFacts
from auditor.inventory.coverage import Note, named
from auditor.kinds import Target
from auditor.kinds.pod import Pod
from auditor.kinds.unjudged import Unjudged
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


def _doubts(scan: Scan) -> Iterator[Note]:
    found = defaultdict(list)
    for each in scan.inventory.of(Unjudged):
        found[each.code, each.message].append(each)
    for (code, message), records in sorted(found.items()):
        yield Note(code, message.format(named(records)), unjudged="workloads")


SUBJECT = Subject(
    needs="pods or workloads",
    questions=_questions,
    part="workloads",
    doubts=_doubts,
    mirror=Mirror("blanket-toleration", creation),
)

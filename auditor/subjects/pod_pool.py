"""A pod or pod template, with each pool."""

from collections.abc import Iterator

from auditor.inputs.facts import Facts, PodFacts, PoolFacts
from auditor.subjects._base import Ask, Mirror, Scan, Subject
from auditor.subjects.pod import creation


class Input(Facts, frozen=True):
    pod: PodFacts
    pool: PoolFacts


def _questions(scan: Scan) -> Iterator[Ask]:
    for pool in scan.config.pools:
        view = scan.views.of((pool,))
        for group in scan.groups.pods:
            yield Ask(Input(view.pod(group.traits), view.pools[0]), group.alike, pool)


SUBJECT = Subject(
    needs="pods or workloads, and a pool",
    questions=_questions,
    per_pool=True,
    part="workloads",
    mirror=Mirror("unauthorized-toleration", creation),
    standing=True,
)

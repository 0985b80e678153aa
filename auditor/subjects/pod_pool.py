"""A pod or pod template, with each pool."""

from collections.abc import Iterator

from auditor.inputs.facts import Facts, PodFacts, PoolFacts
from auditor.inventory.coverage import Note, named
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


def _doubts(scan: Scan) -> Iterator[Note]:
    for pool in scan.config.pools:
        if pods := [pod for each, pod, enters in scan.undecided if each is pool and enters]:
            message = (
                f"{named(pods)} can tolerate the taints of pool {pool.name}, which goes by labels, "
                "accounts or namespaces that only the pods would show. Scan the cluster or the "
                "rendered workloads, or exempt them"
            )
            rules = ("unauthorized-toleration",)
            yield Note(
                "authorization-unknown", message, "info", "", "workloads", (pool.name,), rules
            )


SUBJECT = Subject(
    needs="pods or workloads, and a pool",
    questions=_questions,
    per_pool=True,
    part="workloads",
    mirror=Mirror("unauthorized-toleration", creation),
    standing=True,
    doubts=_doubts,
)

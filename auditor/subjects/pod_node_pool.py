"""A pod on a pool's node, or a manifest whose nodeName is one."""

from collections.abc import Iterable, Iterator

from auditor.config.model import Pool
from auditor.inputs.facts import Facts, NodeFacts, PodFacts, PoolFacts
from auditor.kinds import Target
from auditor.kinds.pod import Pod
from auditor.mirror.requests import Request, Requests
from auditor.subjects._base import Ask, Mirror, Scan, Subject


class Input(Facts, frozen=True):
    pod: PodFacts
    node: NodeFacts
    pool: PoolFacts


def _questions(scan: Scan) -> Iterator[Ask]:
    for group in scan.groups.pods:
        if node := group.traits.node:
            for pool in scan.groups.pools_of(node):
                view = scan.views.of((pool,))
                facts = Input(view.pod(group.traits), view.node(node), view.pools[0])
                yield Ask(facts, group.alike, pool)


def _also_judged(scan: Scan) -> Iterable[Pool]:
    """A pool whose nodes run nothing, in an input that does show where pods run."""
    placed = any(group.traits.node for group in scan.groups.pods)
    return (pool for pool, nodes in scan.groups.members.items() if nodes and placed)


def _pinning(requests: Requests, target: Target) -> Iterator[Request]:
    if isinstance(target, Pod) and target.node_name and target.state != "rejected":
        yield (requests.believed(target) if target.kind == "Pod" else requests.pod_of(target))


SUBJECT = Subject(
    needs="pods, and a pool with nodes",
    questions=_questions,
    per_pool=True,
    also_judged=_also_judged,
    mirror=Mirror("unauthorized-pod", _pinning),
)

"""A node of a pool."""

from collections.abc import Iterator

from auditor.inputs.facts import Facts, NodeFacts, PoolFacts
from auditor.kinds import Target
from auditor.kinds.node import Node
from auditor.mirror.requests import Request, Requests
from auditor.subjects._base import Ask, Mirror, Scan, Subject


class Input(Facts, frozen=True):
    node: NodeFacts
    pool: PoolFacts


def _questions(scan: Scan) -> Iterator[Ask]:
    for group in scan.groups.nodes:
        for pool in scan.groups.pools_of(group.traits):
            view = scan.views.of((pool,))
            yield Ask(Input(view.node(group.traits), view.pools[0]), group.alike, pool)


def _changes(requests: Requests, target: Target) -> Iterator[Request]:
    if isinstance(target, Node):
        yield from (requests.registering(target), requests.untainting(target))


SUBJECT = Subject(
    needs="a pool with nodes",
    questions=_questions,
    per_pool=True,
    mirror=Mirror("node-missing-taint", _changes),
)

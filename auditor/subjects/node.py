"""Any node, with the pools that select it or declare one of its taints."""

from collections.abc import Iterator

from auditor.inputs.facts import Facts, NodeFacts, PoolFacts
from auditor.subjects._base import Ask, Scan, Subject


class Input(Facts, frozen=True):
    node: NodeFacts
    pools: tuple[PoolFacts, ...]


def _questions(scan: Scan) -> Iterator[Ask]:
    for group in scan.groups.nodes if scan.config.pools else ():
        own, taints = scan.groups.pools_of(group.traits), set(map(str, group.traits.taints))
        view = scan.views.of(
            tuple(
                p for p in scan.config.pools if p in own or taints.intersection(map(str, p.taints))
            )
        )
        yield Ask(Input(view.node(group.traits), view.pools), group.alike)


SUBJECT = Subject(needs="nodes", questions=_questions)

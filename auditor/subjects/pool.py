"""A pool, in an input that has nodes."""

from collections.abc import Iterator

from auditor.inputs import facts
from auditor.inputs.facts import Facts, PoolFacts
from auditor.kube import names
from auditor.kube.refs import Ref
from auditor.subjects._base import Ask, Scan, Subject


class Input(Facts, frozen=True):
    pool: PoolFacts
    nodes: int
    kubelet_labels: tuple[str, ...]  # those of its selector that a kubelet may change


def questions(scan: Scan) -> Iterator[Ask]:
    for pool, nodes in scan.groups.members.items() if scan.inventory.nodes else ():
        settable = {each.key for each in pool.node_selector if names.kubelet_may_set(each.key)}
        about = [[Ref("", "Pool", "", pool.name)]]
        yield Ask(Input(facts.pool(pool), nodes.bit_count(), tuple(sorted(settable))), about, pool)


SUBJECT = Subject(needs="nodes, and a pool", questions=questions, per_pool=True)

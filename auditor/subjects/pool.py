"""A pool or a family, in an input that has nodes. A family answers for its members."""

from collections.abc import Iterator

from auditor.config.model import Pool
from auditor.inputs import facts
from auditor.inputs.facts import Facts, PoolFacts
from auditor.kube import names
from auditor.kube.refs import Ref
from auditor.subjects._base import Ask, Scan, Subject
from auditor.text.globs import is_glob


class Input(Facts, frozen=True):
    pool: PoolFacts
    nodes: int
    kubelet_labels: tuple[str, ...]  # those of its selector that a kubelet may change
    namespace_globs: tuple[str, ...]


def questions(scan: Scan) -> Iterator[Ask]:
    for pool in scan.config.declared if scan.inventory.nodes else ():
        settable = {each.key for each in pool.node_selector if names.kubelet_may_set(each.key)}
        globs = tuple(filter(is_glob, pool.namespaces))
        nodes = scan.groups.nodes_of(pool).bit_count()
        about = [[Ref("", "Pool", "", pool.name)]]
        yield Ask(Input(facts.pool(pool), nodes, tuple(sorted(settable)), globs), about, pool)


def members(scan: Scan) -> Iterator[Pool]:
    return (pool for pool, nodes in scan.groups.members.items() if pool.family and nodes)


SUBJECT = Subject(
    needs="nodes, and a pool", questions=questions, per_pool=True, also_judged=members
)

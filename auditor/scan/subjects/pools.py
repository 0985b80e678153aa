"""A pool or a family, in an input that has nodes. A family answers for its members."""

from collections.abc import Iterator

from auditor.kube import names
from auditor.kube.refs import Ref
from auditor.policy.config.model import Pool
from auditor.scan.inputs import facts
from auditor.scan.inputs.facts import Facts, PoolFacts
from auditor.scan.subjects.situation import Situation
from auditor.scan.subjects.subject import Question, Subject
from auditor.util.globs import is_glob


class _Input(Facts, frozen=True):
    pool: PoolFacts
    nodes: int
    kubelet_labels: tuple[str, ...]  # those of its selector that a kubelet may change
    namespace_globs: tuple[str, ...]


def _pools(situation: Situation) -> Iterator[Question]:
    for pool in situation.config.declared if situation.inventory.nodes else ():
        keys = sorted({requirement.key for requirement in pool.node_selector})
        asked = _Input(
            facts.pool(pool),
            situation.groups.nodes_of(pool).bit_count(),
            tuple(filter(names.kubelet_may_set, keys)),
            tuple(filter(is_glob, pool.namespaces)),
        )
        yield Question(asked, [Ref("", "Pool", "", pool.name)], pool)


def _with_nodes(situation: Situation) -> Iterator[Question]:
    return (q for q in _pools(situation) if q.pool and situation.groups.nodes_of(q.pool))


def _members(situation: Situation) -> Iterator[Pool]:
    return (pool for pool, nodes in situation.groups.members.items() if pool.family and nodes)


SUBJECTS = [
    Subject(name, _Input, questions, needs, per_pool=True, also_judged=_members)
    for name, questions, needs in (
        ("pool", _pools, "nodes, and a pool"),
        ("pool-with-nodes", _with_nodes, "a pool with nodes"),
    )
]

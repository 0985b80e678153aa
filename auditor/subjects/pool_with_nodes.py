"""A pool that has nodes. The input is that of subject `pool`."""

from collections.abc import Iterator

from auditor.subjects import pool
from auditor.subjects._base import Ask, Scan, Subject


def _questions(scan: Scan) -> Iterator[Ask]:
    return (ask for ask in pool.questions(scan) if ask.pool and scan.groups.nodes_of(ask.pool))


SUBJECT = Subject(
    needs="a pool with nodes", questions=_questions, per_pool=True, also_judged=pool.members
)

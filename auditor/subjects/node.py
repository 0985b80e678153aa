"""Any node, with the pools that select it or declare one of its taints."""

from collections import defaultdict
from collections.abc import Iterator

from auditor.inputs.facts import Facts, NodeFacts, PoolFacts
from auditor.inventory.coverage import Note
from auditor.subjects._base import Ask, Scan, Subject
from auditor.text.words import some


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


def _doubts(scan: Scan) -> Iterator[Note]:
    """A family leaves a tenant to the pool that has its taints, which may select fewer nodes."""
    plain = [pool for pool in scan.config.declared if not pool.for_each]
    for family in (pool for pool in scan.config.declared if pool.for_each):
        strays = defaultdict(list)
        for node in scan.inventory.nodes:
            value = node.labels.get(family.for_each)
            if value is not None and not family.takes(value):
                member = family.member(value)
                heirs = [p for p in plain if {*member.taints} <= {*p.taints}]
                if heirs and member.has(node.labels) and not any(p.has(node.labels) for p in heirs):
                    strays[heirs[0].name, value].append(node.name)
        for (pool, value), names in sorted(strays.items()):
            message = (
                f"{family.name} leaves {family.for_each}={value} to pool {pool}, which does not "
                f"select {some(names)}. Label them into it, or remove that label"
            )
            rules = ("node-missing-taint", "unauthorized-pod")
            yield Note("tenant-node-unjudged", message, "info", "", "workloads", (pool,), rules)


SUBJECT = Subject(needs="nodes", questions=_questions, doubts=_doubts)

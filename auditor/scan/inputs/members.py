"""The members that each family has in one inventory."""

from collections.abc import Iterator

from msgspec import structs

from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.pod import Placement
from auditor.kube.selectors import selects
from auditor.policy.config.model import Config, Pool


def with_members(config: Config, inventory: Inventory) -> Config:
    """Each family is followed by a pool for every tenant that a node or a workload names."""
    if not any(pool.for_each for pool in config.pools):
        return config
    placements = {pod.placement for pod in inventory.pods if not pod.terminated}
    pools = []
    for pool in config.declared:
        pools.append(pool)
        if pool.for_each:
            values = {*_of_nodes(pool, inventory)}
            values.update(
                value for placement in placements for value in _asked_for(pool, placement)
            )
            pools += (pool.member(value) for value in sorted(values) if pool.takes(value))
    return structs.replace(config, pools=tuple(pools))


def _of_nodes(family: Pool, inventory: Inventory) -> Iterator[str]:
    for node in inventory.nodes:
        if selects(family.selects, node.labels):
            yield node.labels[family.for_each]
    for template in inventory.node_templates:
        if family.for_each in template.labels:
            yield template.labels[family.for_each]
        for requirement in template.choices:
            yield from (
                requirement.values
                if (requirement.key, requirement.operator) == (family.for_each, "In")
                else ()
            )
    taints = {taint for node in inventory.nodes for taint in node.taints}
    taints.update(taint for template in inventory.node_templates for taint in template.taints)
    for taint in (taint for taint in taints if taint.hard and taint.lasting):
        yield from family.values_in(taint.key, taint.value)


def _asked_for(family: Pool, placement: Placement) -> Iterator[str]:
    for toleration in placement.tolerations:
        for value in family.values_in(toleration.key, toleration.value):
            if not all(map(toleration.differs, family.member(value).taints)) and all(
                map(toleration.differs, family.taints)
            ):
                yield value
    # A blanket toleration names no tenant, and its selector may.
    if not all(toleration.key for toleration in placement.tolerations):
        in_terms = (requirement for term in placement.affinity or () for requirement in term.labels)
        for wanted in (*placement.node_selector, *in_terms):
            if (wanted.key, wanted.operator) == (family.for_each, "In"):
                yield from wanted.values

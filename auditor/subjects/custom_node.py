"""A node, whole, for the user's own rules. docs/custom-rules.md describes the input."""

from collections.abc import Iterator

from auditor.config.model import Config
from auditor.inputs import facts
from auditor.inputs.facts import Facts, Labels, TaintFacts
from auditor.kinds.node import Node
from auditor.subjects._base import Ask, Scan, Subject

INPUT_VERSION = 1


class WholeNode(Facts, frozen=True):
    name: str
    labels: Labels
    taints: tuple[TaintFacts, ...]
    pools: tuple[str, ...]


class Input(Facts, frozen=True):
    node: WholeNode
    version: int = INPUT_VERSION


def whole_node(node: Node, config: Config) -> WholeNode:
    pools = tuple(pool.name for pool in config.pools if pool.has(node.labels))
    return WholeNode(node.name, Labels(node.labels), facts.taints(node.taints), pools)


def _questions(scan: Scan) -> Iterator[Ask]:
    return (Ask(Input(whole_node(node, scan.config)), [[node]]) for node in scan.inventory.nodes)


SUBJECT = Subject(needs="nodes", questions=_questions)

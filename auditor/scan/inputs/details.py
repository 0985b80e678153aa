"""The fields that are in Rego's input only if some rule declares that it reads them.

A pod's namespace or a node's name would make nearly every question distinct.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, get_args

from msgspec import Struct, structs

from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.policy.rules.catalog import Rule
from auditor.scan.inputs import facts
from auditor.scan.inputs.facts import Facts, Labels, NodeFacts, PodFacts
from auditor.util.errors import IncompleteError

Details = tuple[tuple[str, object], ...]

_OF_POD: dict[str, Callable[[Pod], object]] = {
    "namespace": lambda pod: pod.namespace,
    "service_account": lambda pod: pod.service_account,
    "labels": lambda pod: Labels(pod.labels),
    "tolerations": lambda pod: facts.tolerations(pod.placement.tolerations),
}
_OF_NODE: dict[str, Callable[[Node], object]] = {
    "name": lambda node: node.name,
    "labels": lambda node: Labels(node.labels),
    "taints": lambda node: facts.taints(node.taints),
}


@dataclass(frozen=True)
class WantedDetails:
    pod: tuple[str, ...] = ()
    node: tuple[str, ...] = ()

    def of_pod(self, pod: Pod) -> Details:
        return tuple([(name, _OF_POD[name](pod)) for name in self.pod])

    def of_node(self, node: Node) -> Details:
        return tuple([(name, _OF_NODE[name](node)) for name in self.node])


def wanted_by(rules: Iterable[tuple[Rule, type[Facts]]]) -> WantedDetails:
    """From each rule with the type of its input. One that does not declare `reads` gets all."""
    read: set[tuple[type, str]] = set()
    for rule, input_type in rules:
        if rule.reads is None:
            return WantedDetails(tuple(_OF_POD), tuple(_OF_NODE))
        read.update(field for path in rule.reads for field in _fields_on(path, input_type, rule))
    return WantedDetails(
        tuple(name for name in _OF_POD if (PodFacts, name) in read),
        tuple(name for name in _OF_NODE if (NodeFacts, name) in read),
    )


def _fields_on(path: str, holder: Any, rule: Rule) -> Iterator[tuple[type, str]]:
    """In Rego a missing field is only undefined, so a rule that read one would always pass."""
    for step in path.split("."):
        known = structs.fields(holder) if holder else ()
        if (field := next((field for field in known if field.encode_name == step), None)) is None:
            raise IncompleteError(
                f"{rule.module.path}: reads input.{path}, which subject {rule.subject} lacks"
            )
        yield holder, field.name
        options = field.type, *get_args(field.type)  # of a list, or of a field that may be null
        holder = next((option for option in options if isinstance(option, type(Struct))), None)

"""Adding taints to a node template, in the form in which it has its others."""

from collections.abc import Iterator, Sequence
from typing import Any

from auditor.advise.fixes.operations import END, Operation, at
from auditor.advise.rewrite.splices import Unsafe
from auditor.inventory.kinds import fields
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.inventory.kinds.pod import Steps
from auditor.kube.names import CONTROL_PLANE
from auditor.kube.taints import EFFECTS, Taint
from auditor.util.yamltree import steps


def add_taints(template: NodeTemplate, taints: Sequence[Taint], data: Any) -> Sequence[Operation]:
    """A node cannot have two values for one key and effect, so the old one is replaced."""
    path = steps(template.path)
    there, as_text = at(data, path), template.ref.group == "kops.k8s.io"
    written = [str(taint) if as_text else taint.to_json() for taint in taints]
    if there is None:
        if template.control_plane and not as_text:  # a list takes the default taint's place
            default = (t for t in template.taints if t.key == CONTROL_PLANE and t not in taints)
            written[:0] = [taint.to_json() for taint in default]
        return [_create(data, path, written)]
    if isinstance(there, str):  # the kubelet's flag
        kept = [t for t in there.split(",") if t.strip() and not _clash(Taint.parse(t), taints)]
        return [Operation.of(path, there, ",".join([*kept, *map(str, taints)]))]
    if isinstance(there, dict):
        return list(_in_map(path, there, taints))
    read = [
        Taint.parse(entry) if isinstance(entry, str) else fields.taint(entry) for entry in there
    ]
    clashing = [index for index, taint in enumerate(read) if _clash(taint, taints)]
    return [
        *(Operation.of((*path, END), None, entry) for entry in written),
        *(Operation.of((*path, index), there[index], None) for index in reversed(clashing)),
    ]


def _clash(own: Taint, taints: Sequence[Taint]) -> bool:
    """A misspelt effect was meant to be this one, and would stop the node from joining."""
    return any(
        own.key == taint.key and (own.effect == taint.effect or own.effect not in EFFECTS)
        for taint in taints
    )


def _create(data: Any, path: Steps, value: Any) -> Operation:
    while len(path) > 1 and at(data, path[:-1]) is None:
        path, value = path[:-1], {path[-1]: value}
    if not isinstance(at(data, path[:-1]), dict):
        raise Unsafe("it has no field for taints")
    return Operation.of(path, None, value)


def _in_map(path: Steps, there: dict[str, Any], taints: Sequence[Taint]) -> Iterator[Operation]:
    """eksctl's short form, which has room for one taint of each key."""
    if len({taint.key for taint in taints}) < len(taints) or any(
        fields.text(there.get(taint.key)).endswith(":NoExecute") for taint in taints
    ):
        raise Unsafe("a map can hold only one effect for each key: write its taints as a list")
    for taint in taints:
        yield Operation.of(
            (*path, taint.key), there.get(taint.key), f"{taint.value}:{taint.effect}"
        )

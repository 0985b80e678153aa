"""Where a finding can be seen in its objects."""

import re
from collections.abc import Iterator, Sequence

from auditor.inventory.kinds import Target
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.inventory.kinds.pod import Pod
from auditor.kube.refs import Origin, Ref
from auditor.kube.selectors import describe
from auditor.kube.taints import Injector, Toleration
from auditor.policy.config.exemptions import ref_of
from auditor.report.model import Evidence, Object
from auditor.scan.subjects.situation import Occurrence
from auditor.util.words import some

_IN_OBJECT = "object:"  # starts a path in the whole object, where others are in its pod
_INJECTED_THROUGH = {
    "ComputeClass": "spec.nodeSelector",
    "webhook": "spec.tolerations",
    "RuntimeClass": "spec.runtimeClassName",
    "resource": "spec.containers",
    "Namespace": f"{_IN_OBJECT}metadata.namespace",
}


def evidence_of(occurrences: Sequence[Occurrence]) -> list[Evidence]:
    """Each place in a manifest; for stored pods, each place once."""
    found: dict[tuple[bool, str, str, str, int], Evidence] = {}
    for occurrence in occurrences:
        stored = [pod for pod in occurrence.pods if pod.state != "manifest"]
        others = [t for t in occurrence.objects if not isinstance(t, Pod) or t.state == "manifest"]
        for target in (*others, *([min(stored, key=lambda pod: pod.name)] if stored else ())):
            ran = isinstance(target, Pod) and target.state != "manifest"
            for path in occurrence.violation.evidence or ("spec",):
                evidence = _evidence(target, path)
                place = ("", 0) if ran else (evidence.file or "", evidence.line or 0)
                kept = found.setdefault(
                    key := (ran, evidence.path, evidence.value or "", *place), evidence
                )
                if (evidence.file or "", evidence.line or 0) < (kept.file or "", kept.line or 0):
                    found[key] = evidence
    return [found[key] for key in sorted(found)]


def objects_of(occurrences: Sequence[Occurrence]) -> list[Object]:
    pods = {
        (p.name, p.node_name)
        for occurrence in occurrences
        for p in occurrence.pods
        if p.kind == "Pod"
    }
    if pods:
        return [Object(name, node or None) for name, node in sorted(pods)]
    ref = ref_of(occurrences[0].objects[0])
    return [Object(ref.name, ref.name if ref.kind == "Node" else None, ref.kind)]


def injectors_of(occurrences: Sequence[Occurrence]) -> set[Injector]:
    """What brings the tolerations in the evidence that a manifest does not hold itself."""
    return {
        toleration.injected_by
        for occurrence in occurrences
        for pod in occurrence.pods
        if pod.state == "manifest"
        for path in occurrence.violation.evidence
        for toleration in _toleration_at(pod, path)
        if toleration.injected_by
    }


def places(evidence: Sequence[Evidence], fallback: Origin | None = None) -> str:
    """The files and lines, in words."""
    located = [(place.file, place.line) for place in evidence if place.file]
    if fallback and not located:
        located = [(fallback.file, fallback.line)]
    named = dict.fromkeys(f"{file}:{line}" if line else file for file, line in located)
    if fallback and (read := fallback.rendered_in) and read.line and read.file != "stdin":
        return f"{some(named)}, rendered in {read.file}:{read.line}"
    return some(named) or "the object"


def _evidence(target: Target, path: str) -> Evidence:
    if isinstance(target, Ref):
        return Evidence(path)
    value = _value(target, path)
    if isinstance(target, Pod) and target.state == "manifest":
        path, value = _injected(target, path) or (path, value)
    if isinstance(target, NodeTemplate):
        path, value = target.path, f"{target.group}: {value}"
    elif isinstance(target, Pod):
        path = (
            path.removeprefix(_IN_OBJECT) if path.startswith(_IN_OBJECT) else target.path_to(path)
        )
    origin = target.origin
    if origin is None:
        return Evidence(path, value)
    if writer := origin.writers.get(path):
        return Evidence(path, value, writer.file, writer.line)
    return Evidence(path, value, origin.file, origin.lines.get(path, origin.line))


def _injected(pod: Pod, path: str) -> tuple[str, str] | None:
    """A manifest does not hold an injected toleration, only what brings it."""
    for toleration in _toleration_at(pod, path):
        if toleration.injected_by:
            return _INJECTED_THROUGH[
                toleration.injected_by.kind
            ], f"{toleration}, from {toleration.injected_by}"
    return None


def _toleration_at(pod: Pod, path: str) -> Iterator[Toleration]:
    if indexed := re.fullmatch(r"spec\.tolerations\[(\d+)]", path):
        yield from pod.placement.tolerations[int(indexed[1]) :][:1]


def _value(target: Pod | Node | NodeTemplate, path: str) -> str | None:
    indexed = re.fullmatch(r"spec\.(tolerations|taints)(?:\[(\d+)])?", path)
    if indexed and (indexed[1] == "tolerations") == isinstance(target, Pod):
        entries = target.placement.tolerations if isinstance(target, Pod) else target.taints
        if indexed[2]:
            return "".join(map(str, entries[int(indexed[2]) :][:1])) or None
        return ", ".join(map(str, entries)) or "none"
    if isinstance(target, Pod) and path == "spec.nodeSelector":
        return describe(target.placement.node_selector) or "none"
    if isinstance(target, Pod) and path == "spec.nodeName" and target.state == "manifest":
        return target.node_name
    return None

"""The pods that an object of any other kind describes: Rollouts, operators' resources, values."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import msgspec
from msgspec import Raw, structs

from auditor.inventory.kinds import fields
from auditor.inventory.kinds.kind import NULL, Context, Defaults, Record, group_of
from auditor.inventory.kinds.pod import (
    EMBEDDED,
    EmbeddedTemplate,
    Mistake,
    Pod,
    PodBuilder,
    PodMetadata,
    PodSpec,
)
from auditor.inventory.kinds.pod_parts import NodeName, Part, Place, Unreadable, parts
from auditor.inventory.kinds.strays import KEY, decode_marking_repeats
from auditor.inventory.kinds.unjudged import (
    CHOSEN_BY_VARIABLE,
    OTHER_FORM,
    UNREADABLE,
    Unjudged,
    UnjudgedNodeName,
)
from auditor.kube.refs import Origin, Ref
from auditor.util.errors import InputError
from auditor.util.yamltree import REPEATED, steps

_MAY_HOLD_PODS = re.compile(
    rb'oleration|OLERATION|nodeName|"containers"|"runtimeClassName"|"(requests|limits)"'
)
# They describe or record pods, and make none. Or their tolerations are for clusters, devices or
# static pods.
_MAKE_NO_PODS = ("CustomResourceDefinition", "ControllerRevision", "Event", "Secret", "PodMetrics")
_OTHER_TOLERATIONS = (
    "cluster.open-cluster-management.io",
    "constraints.gatekeeper.sh",
    "machineconfiguration.openshift.io",
    "placement.kubernetes-fleet.io",
    "policy.karmada.io",
    "resource.k8s.io",
    "templates.gatekeeper.sh",
)
_POD = re.compile(r'(?m)^kind: Pod\s*$|"kind": ?"Pod"')
_VITAL = ("hostNetwork", "priorityClassName")
_CHOOSES_NODES = re.compile("(?i)node.?(selector|label)|affinity")


class Holder:
    """An object, and the namespace in which its pods would run."""

    def __init__(self, context: Context) -> None:
        self.body: dict[str, Any] = decode_marking_repeats(context.text())
        self.context = context
        self.stored = bool(self.text("metadata.uid"))
        defaults = context.shared(Defaults)
        name = self.text("metadata.name") or PurePosixPath(context.file).parent.name or context.kind
        written = self.text("metadata.namespace")
        group = group_of(context.api_version)
        self.ref = Ref(group, context.kind, written or defaults.namespace, name)
        # Without one of its own, it may be cluster-scoped, or get its namespace from kustomize.
        self.namespace = written or defaults.given_namespace
        self.root = Place("", (), context.locator())

    def get(self, path: str) -> Any:
        value: Any = self.body
        for step in steps(path):
            value = value.get(step) if isinstance(value, dict) else None
        return value

    def text(self, path: str) -> str:
        return fields.text(self.get(path))

    def unjudged(self, place: Place, code: str, message: str) -> Unjudged:
        return Unjudged(self.ref, code, message, origin=self._origin(place, {}))

    def records(self, *, values: bool) -> Iterator[Record]:
        """With `values`, all is input to a template, and so a part of a pod at most."""
        for found in parts(self.body, self.root, templates=not values):
            if isinstance(found, Unreadable):
                yield self.unjudged(found.place, *(UNREADABLE if found.templated else OTHER_FORM))
            elif isinstance(found, NodeName):
                yield from self._node_name(found)
            elif found.template is None:
                yield from self._bare(found)
            else:
                yield from self._template(found, found.template)

    def _node_name(self, found: NodeName) -> Iterator[Record]:
        """Many kinds record a node's name, as an EndpointSlice does, and ask for no pod there."""
        group = self.ref.group
        built_in = group.endswith(".k8s.io") or (self.context.api_version and "." not in group)
        if found.in_pod or not (self.stored or built_in):
            node = "" if fields.has_placeholder(found.value) else found.value
            yield UnjudgedNodeName(self.ref, node, origin=self._origin(found.place, {}))

    def _template(self, part: Part, template: dict[str, Any]) -> Iterator[Record]:
        whole = self._whole(part, template)
        yield from [whole] if whole else self._bare(part)
        if whole and whole.placement.templated:
            yield self.unjudged(part.tolerations_place, *UNREADABLE)
        if whole and whole.placement.tolerations and whole.placement.has_variable():
            yield self.unjudged(part.place, *CHOSEN_BY_VARIABLE)
        if (node := fields.text(part.spec.get("nodeName"))) and not (whole and whole.node_name):
            yield from self._node_name(NodeName(part.place.at("nodeName"), node, in_pod=True))

    def _whole(self, part: Part, template: dict[str, Any]) -> Pod | None:
        """None if it has the look of a pod template, and not its types."""
        metadata = template.get("metadata")
        labels = metadata.get("labels") if isinstance(metadata, dict) else None
        try:
            return self._pod(part, part.spec, labels, bare=False)
        except (InputError, msgspec.ValidationError):
            return None

    def _bare(self, part: Part) -> Iterator[Record]:
        listed = part.tolerations or []
        entries = listed if isinstance(listed, list) else [None]
        if fields.has_placeholder(listed) or not all(isinstance(entry, dict) for entry in entries):
            yield self.unjudged(part.tolerations_place, *UNREADABLE)
        entries = [entry if isinstance(entry, dict) else "{{ }}" for entry in entries]
        if listed and not any(
            isinstance(e, dict) and e.keys() & {"key", "operator"} for e in entries
        ):
            return
        spec: dict[str, Any] = {"tolerations": entries}
        beside = {
            key: part.spec.get(key) for key in ("nodeSelector", "affinity", "runtimeClassName")
        }
        beside["containers"] = [{"resources": part.spec.get("resources")}]
        for key, value in beside.items():  # each counts if it is what a pod spec would have
            if value and not fields.has_placeholder(value) and _fits_a_pod_spec(key, value):
                spec[key] = value
        spec |= {key: part.spec[key] for key in _VITAL if key in part.spec}
        yield self._pod(part, spec, None, bare=True)

    def _pod(self, part: Part, spec: dict[str, Any], labels: Any, *, bare: bool) -> Pod:
        meta = PodMetadata(namespace=self.namespace or self.ref.namespace)
        decoded = fields.decode(msgspec.json.encode(spec), PodSpec, "spec")
        raw_labels = Raw(msgspec.json.encode(labels)) if labels else NULL
        builder = self.context.shared(PodBuilder)
        pod = builder.build(EMBEDDED, self.ref.name, meta, raw_labels, decoded, self.context)
        pod.workload, pod.stored = self.ref, self.stored
        named = sorted(set(part.place.namespaces) - {pod.namespace})
        others = tuple(name for name in named if name and not fields.has_placeholder(name))
        known = not bare or (self.namespace is not None and len(others) == len(named))
        pod.embedded = EmbeddedTemplate(
            part.place.path, part.tolerations_place.path, bare, known, others
        )
        if not part.tolerations_place.in_text:
            pod.embedded = structs.replace(
                pod.embedded, steps=(part.place.steps, part.tolerations_place.steps)
            )
        if bare:
            pod.embedded = structs.replace(pod.embedded, other_selectors=self._loose_selectors)
        mistakes = () if bare else pod.placement.mistakes
        mistakes += (Mistake("repeated"),) if KEY + REPEATED in part.spec else ()
        pod.placement = structs.replace(pod.placement, mistakes=mistakes)
        lines = {pod.path_to(f"spec.{key}"): part.place.line(key) for key in spec}
        lines[pod.embedded.tolerations_path] = part.tolerations_place.line()
        for index in range(len(pod.placement.tolerations)):
            lines[f"{pod.embedded.tolerations_path}[{index}]"] = part.tolerations_place.line(index)
        pod.origin = self._origin(part.place, lines)
        return pod

    @cached_property
    def _loose_selectors(self) -> str:
        return " ".join(_loose_selectors(self.body))

    def _origin(self, place: Place, lines: dict[str, int]) -> Origin | None:
        return Origin(self.context.file, place.line(), lines) if self.context.file else None


def read(context: Context) -> Iterator[Record]:
    if context.kind in _MAKE_NO_PODS or group_of(context.api_version) in _OTHER_TOLERATIONS:
        return
    if _MAY_HOLD_PODS.search(context.text()):
        holder = Holder(context)
        _drop_static_pods(holder)
        if context.api_version or holder.text("metadata.name"):  # else values that have a `kind`
            yield from holder.records(values=False)


def _drop_static_pods(holder: Holder) -> None:
    """OpenShift keeps each revision of a static pod in a ConfigMap. Its mirror pod is judged."""
    data, ref = holder.body.get("data"), holder.ref
    if (
        ref.kind == "ConfigMap"
        and ref.namespace.startswith("openshift-")
        and isinstance(data, dict)
    ):
        for key in [key for key, text in data.items() if _POD.search(str(text))]:
            del data[key]


def _loose_selectors(value: Any) -> Iterator[str]:
    """Such as `global.nodeSelector`, which a chart may give to any of its pods."""
    for key, item in value.items() if isinstance(value, dict) else ():
        if not _CHOOSES_NODES.search(key):
            yield from _loose_selectors(item)
        elif item and not _is_read(value, key):
            yield msgspec.json.encode(item).decode()
    for item in value if isinstance(value, list) else ():
        yield from _loose_selectors(item)


def _is_read(spec: dict[str, Any], key: str) -> bool:
    """Whether it is taken as a part of the pod that the list beside it is for."""
    plain = key in ("nodeSelector", "affinity") and not fields.has_placeholder(spec[key])
    return KEY in spec and plain and _fits_a_pod_spec(key, spec[key])


def _fits_a_pod_spec(key: str, value: Any) -> bool:
    raw = msgspec.json.encode(value)
    try:
        if key == "nodeSelector":
            fields.decode(raw, dict[str, str], key)
        elif key == "affinity":
            fields.decode_affinity(raw)
        elif key == "containers":
            fields.resource_names(Raw(raw))
    except InputError:
        return False
    return key != "runtimeClassName" or isinstance(value, str)

"""The tolerations and selectors that the API server adds to a pod, which its template lacks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from msgspec import structs

from auditor.inventory.coverage import Note, named
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds import namespace, runtime_class
from auditor.inventory.kinds.namespace import DEFAULT_TOLERATIONS, Namespace
from auditor.inventory.kinds.pod import Placement, Pod
from auditor.inventory.kinds.runtime_class import RuntimeClass
from auditor.inventory.kinds.unjudged import UNREADABLE
from auditor.kube.names import COMPUTE_CLASS
from auditor.kube.resources import is_extended_resource
from auditor.kube.selectors import Requirement, Selector, in_all
from auditor.kube.taints import Injector, Toleration
from auditor.policy.config.model import Config
from auditor.scan.inputs.namespace_selectors import assumed_selectors, namespace_selectors
from auditor.scan.inputs.webhooks import with_what_their_pods_got

# Labels of a namespace.
_DEFAULT_CLASS = "cloud.google.com/default-compute-class"
_DEFAULT_CLASS_BUT_FOR_DAEMON_SETS = f"{_DEFAULT_CLASS}-non-daemonset"


def with_injections(inventory: Inventory, config: Config) -> Inventory:
    """Templates get what their pods would. A stored pod has it, and learns where it came from."""
    classes: dict[str, list[RuntimeClass]] = defaultdict(list)
    for runtime in inventory.of(RuntimeClass):
        classes[runtime.name].append(runtime)
    selectors = namespace_selectors(inventory)
    spaces = _from_namespaces(inventory, config, selectors)

    @cache
    def additions(
        space: str, is_daemon: bool, name: str | None, resources: tuple[str, ...], own: Placement
    ) -> Placement:
        # Of two classes with one name, as in two overlays, the less protective counts.
        found, given = classes.get(name or "", []), spaces.get((space, is_daemon), Placement())
        added = [(t, Injector("RuntimeClass", c.name)) for c in found for t in c.tolerations]
        added += [(toleration, Injector("Namespace", space)) for toleration in given.tolerations]
        for resource in resources if config.injection.extended_resources else ():
            if is_extended_resource(resource):
                toleration = Toleration(resource, "Exists", effect="NoSchedule")
                added.append((toleration, Injector("resource", resource)))
        selector = [*given.node_selector, *in_all([c.node_selector for c in found])]
        if _compute_classes(own):  # which takes the place of its namespace's
            selector = [wanted for wanted in selector if wanted.key != COMPUTE_CLASS]
        for chosen in _compute_classes(own) or _compute_classes(given):
            toleration = Toleration(COMPUTE_CLASS, "Equal", chosen, "NoSchedule")
            added.append((toleration, Injector("ComputeClass", chosen)))
        return Placement(
            tuple(dict.fromkeys(structs.replace(t, injected_by=by) for t, by in added)),
            tuple(selector),
        )

    def inject(pod: Pod) -> Pod:
        raw, is_daemon = pod.as_read, pod.workload.kind == "DaemonSet"
        space = pod.namespace if (pod.namespace, is_daemon) in spaces else ""
        if pod.static or not (
            space or raw.runtime_class or raw.resources or chooses(pod.placement)
        ):
            return pod
        if pod.embedded and not pod.embedded.namespace_known:
            space = ""
        added = additions(space, is_daemon, raw.runtime_class, raw.resources, pod.placement)
        return structs.replace(
            pod, placement=combined(pod.placement, added, pod.state == "manifest")
        )

    combined, chooses = cache(_combined), cache(_compute_classes)
    pods = with_what_their_pods_got(list(map(inject, inventory.pods)))
    notes = [*inventory.content_notes, *_unknown(inventory, config)]
    assumed = assumed_selectors(inventory, selectors)
    return replace(inventory, pods=pods, content_notes=notes, assumed_selectors=assumed)


def _from_namespaces(
    inventory: Inventory, config: Config, selectors: Mapping[str, Selector]
) -> dict[tuple[str, bool], Placement]:
    """What a namespace gives its pods, by its name and by whether they are a DaemonSet's."""
    copies = defaultdict(list)
    for space in inventory.of(Namespace):
        copies[space.name].append(space)
    found = {}
    for name, own in copies.items():
        tolerations = [toleration for space in own for toleration in space.tolerations or ()]
        for is_daemon in (False, True):
            labels = [_DEFAULT_CLASS, *([] if is_daemon else [_DEFAULT_CLASS_BUT_FOR_DAEMON_SETS])]
            classes = {(s.labels or {}).get(label, "") for s in own for label in labels} - {""}
            by_class = (
                (Requirement(COMPUTE_CLASS, "In", tuple(sorted(classes))),) if classes else ()
            )
            found[name, is_daemon] = Placement(
                tuple(tolerations) if config.injection.namespace_tolerations else (),
                selectors[name] + by_class,
            )
    return {key: given for key, given in found.items() if given != Placement()}


def _compute_classes(placement: Placement) -> list[str]:
    """Those that it selects. GKE then adds the toleration of their nodes' taint."""
    in_terms = (wanted for term in placement.affinity or () for wanted in term.labels)
    return [
        name
        for wanted in (*placement.node_selector, *in_terms)
        if (wanted.key, wanted.operator) == (COMPUTE_CLASS, "In")
        for name in wanted.values
    ]


def _combined(own: Placement, added: Placement, manifest: bool) -> Placement:
    if manifest:
        selector = tuple(dict.fromkeys(own.node_selector + added.node_selector))
        return structs.replace(
            own, tolerations=own.tolerations + added.tolerations, node_selector=selector
        )
    marked = {
        structs.replace(toleration, injected_by=None): toleration
        for toleration in reversed(added.tolerations)
    }
    return structs.replace(own, tolerations=tuple(marked.get(t, t) for t in own.tolerations))


def _unknown(inventory: Inventory, config: Config) -> Iterator[Note]:
    """A file cannot show that a namespace has no annotation, so an absent one raises no doubt."""
    templates = [pod for pod in inventory.pods if pod.state == "manifest" and not pod.static]

    def note(code: str, message: str) -> Note:
        return Note(code, message, unjudged="workloads")

    code, unreadable = UNREADABLE
    known = {runtime.name for runtime in inventory.of(RuntimeClass)}
    lacking = [pod for pod in templates if pod.as_read.runtime_class not in (None, "", *known)]
    if lacking and not inventory.has_listed(runtime_class.KINDS):
        cure = "allow listing runtimeclasses" if inventory.live else "add it to the input"
        message = f"the RuntimeClass of {named(lacking)} may add tolerations: {cure}"
        yield note("runtime-class-unknown", message)
    open_classes = {runtime.name for runtime in inventory.of(RuntimeClass) if runtime.templated}
    for name in sorted(open_classes & {pod.as_read.runtime_class for pod in templates}):
        yield note(code, unreadable.format(f"RuntimeClass {name}"))
    if not (templates and config.injection.namespace_tolerations):
        return
    if inventory.live and not inventory.has_listed(namespace.KINDS):
        message = (
            "no permission to list namespaces, which may add tolerations to pods: allow it, or set "
            "injection.namespaceTolerations to false"
        )
        yield note("namespaces-forbidden", message)
    open_spaces = {space.name for space in inventory.of(Namespace) if space.templated}
    for name in sorted(open_spaces.intersection(pod.namespace for pod in templates)):
        yield note(code, unreadable.format(f"namespace {name}"))
    broken = {space.name for space in inventory.of(Namespace) if space.tolerations is None}
    for name in sorted(broken.intersection(pod.namespace for pod in templates)):
        message = (
            f"{DEFAULT_TOLERATIONS} of namespace {name} is not a JSON list of maps: correct it"
        )
        yield note("namespace-unreadable", message)

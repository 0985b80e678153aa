"""The tolerations and selectors that the API server adds to a pod, which its template lacks."""

from collections import defaultdict
from collections.abc import Iterator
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
from auditor.kube.resources import is_extended_resource
from auditor.kube.selectors import Selector
from auditor.kube.taints import Injector, Toleration
from auditor.policy.config.model import Config


def with_injections(inventory: Inventory, config: Config) -> Inventory:
    """Templates get what their pods would. A stored pod has it, and learns where it came from."""
    classes: dict[str, list[RuntimeClass]] = defaultdict(list)
    defaults: dict[str, list[Toleration]] = defaultdict(list)
    for runtime in inventory.of(RuntimeClass):
        classes[runtime.name].append(runtime)
    for space in inventory.of(Namespace) if config.injection.namespace_tolerations else ():
        if space.tolerations:
            defaults[space.name] += space.tolerations

    @cache
    def additions(space: str, name: str | None, resources: tuple[str, ...]) -> Placement:
        # Of two classes with one name, as in two overlays, the less protective counts.
        found = classes.get(name or "", [])
        added = [(t, Injector("RuntimeClass", c.name)) for c in found for t in c.tolerations]
        added += [
            (toleration, Injector("Namespace", space)) for toleration in defaults.get(space, ())
        ]
        for resource in resources if config.injection.extended_resources else ():
            if is_extended_resource(resource):
                toleration = Toleration(resource, "Exists", effect="NoSchedule")
                added.append((toleration, Injector("resource", resource)))
        selector: Selector = found[0].node_selector if found else ()
        return Placement(
            tuple(dict.fromkeys(structs.replace(t, injected_by=by) for t, by in added)),
            tuple(
                requirement
                for requirement in selector
                if all(requirement in c.node_selector for c in found)
            ),
        )

    def inject(pod: Pod) -> Pod:
        raw, space = pod.as_read, pod.namespace if pod.namespace in defaults else ""
        if pod.static or not (space or raw.runtime_class or raw.resources):
            return pod
        known = not pod.embedded or pod.embedded.namespace_known
        added = additions(space if known else "", raw.runtime_class, raw.resources)
        return structs.replace(
            pod, placement=combined(pod.placement, added, pod.state == "manifest")
        )

    combined = cache(_combined)
    notes = [*inventory.content_notes, *_unknown(inventory, config)]
    return replace(inventory, pods=list(map(inject, inventory.pods)), content_notes=notes)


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

"""What the API server's own plugins add to a new pod, before any policy sees it."""

from collections import defaultdict

from auditor.admission.simulator import objects
from auditor.admission.simulator.objects import Json
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.namespace import DEFAULT_TOLERATIONS, Namespace
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.kinds.runtime_class import RuntimeClass
from auditor.policy.config.model import Config


class Plugins:
    def __init__(self, inventory: Inventory, config: Config, *, merging: bool) -> None:
        self._merging = merging
        self._resources = config.injection.extended_resources
        self._classes: dict[str | None, list[RuntimeClass]] = defaultdict(list)
        for runtime_class in inventory.of(RuntimeClass):
            self._classes[runtime_class.name].append(runtime_class)
        self._annotated = {
            namespace.name: namespace.tolerations_as_read.decode()
            for namespace in inventory.of(Namespace)
            if namespace.tolerations_as_read != b"null"
        }
        self._defaults: dict[str, list[Json]] = defaultdict(list)
        for space in inventory.of(Namespace) if config.injection.namespace_tolerations else ():
            self._defaults[space.name] += objects.tolerations(space.tolerations_as_read)

    def namespace(self, name: str) -> Json | None:
        text = self._annotated.get(name)
        return {"metadata": {"annotations": {DEFAULT_TOLERATIONS: text}}} if text else None

    def change(self, pod: Pod) -> bool:
        own = self._of_namespace(pod), self._of_resources(pod), *self._of_class(pod)
        return any(own) or any(_foreseen(pod))

    def admit(self, template: Json, pod: Pod) -> Json:
        """The labels and spec of a new pod of this record."""
        if not self.change(pod):
            return template
        spec, (of_class, selector) = template["spec"], self._of_class(pod)
        tolerations = self._merged(spec.get("tolerations", []), self._of_namespace(pod))
        tolerations = self._merged([*tolerations, *self._of_resources(pod)], of_class)
        from_webhooks, selected = _foreseen(pod)
        added = {
            "tolerations": [*tolerations, *from_webhooks],
            "nodeSelector": spec.get("nodeSelector", {}) | selector | selected,
        }
        return template | {"spec": spec | added}

    def _merged(self, own: list[Json], added: list[Json]) -> list[Json]:
        """Two of the plugins drop each toleration that a wider one makes needless."""
        both = [*own, *added]
        if not (self._merging and added):
            return both
        return [t for t in both if not any(_covers(w, t) and not _covers(t, w) for w in both)]

    def _of_namespace(self, pod: Pod) -> list[Json]:
        known = not pod.embedded or pod.embedded.namespace_known
        return self._defaults.get(pod.namespace, []) if known else []

    def _of_resources(self, pod: Pod) -> list[Json]:
        return [
            {"key": name, "operator": "Exists", "effect": "NoSchedule"}
            for name in (pod.as_read.resources if self._resources else ())
            if not name.partition("/")[0].endswith("kubernetes.io")
            and not name.startswith("requests.")
        ]

    def _of_class(self, pod: Pod) -> tuple[list[Json], Json]:
        classes = self._classes.get(pod.as_read.runtime_class, [])
        tolerations = [
            t
            for runtime_class in classes
            for t in objects.tolerations(runtime_class.tolerations_as_read)
        ]
        selectors = [
            set(objects.labels(runtime_class.node_selector_as_read).items())
            for runtime_class in classes
        ]
        return tolerations, dict(set.intersection(*selectors)) if selectors else {}


def _foreseen(pod: Pod) -> tuple[list[Json], Json]:
    """The tolerations and the selector that the scan expects from what no simulation can run."""
    placement = pod.placement
    if pod.state != "manifest":
        return [], {}
    tolerations: list[Json] = [
        toleration.to_json()
        for toleration in placement.tolerations
        if toleration.injected_by and toleration.injected_by.kind in ("ComputeClass", "webhook")
    ]
    written = objects.labels(pod.as_read.node_selector) if placement.node_selector else {}
    selector = {wanted.key: wanted.values[0] for wanted in placement.node_selector}
    return tolerations, {key: value for key, value in selector.items() if written.get(key) != value}


def _covers(wide: Json, narrow: Json) -> bool:
    return (
        wide.get("operator") == "Exists"
        and wide.get("tolerationSeconds") is None
        and all(wide.get(field) in (None, "", narrow.get(field)) for field in ("key", "effect"))
    )

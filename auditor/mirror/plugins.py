"""What the API server's own plugins add to a new pod, before any policy sees it."""

from collections import defaultdict

from auditor.config.model import Config
from auditor.inventory.inventory import Inventory
from auditor.kinds.namespace import DEFAULT_TOLERATIONS, Namespace
from auditor.kinds.pod import Pod
from auditor.kinds.runtime_class import RuntimeClass
from auditor.mirror import objects
from auditor.mirror.objects import Json


class Plugins:
    def __init__(self, inventory: Inventory, config: Config) -> None:
        self._resources = config.injection.extended_resources
        self._classes: dict[str | None, list[RuntimeClass]] = defaultdict(list)
        for each in inventory.of(RuntimeClass):
            self._classes[each.name].append(each)
        self._annotated = {
            each.name: each.tolerations_as_read.decode()
            for each in inventory.of(Namespace)
            if each.tolerations_as_read != b"null"
        }
        self._defaults: dict[str, list[Json]] = defaultdict(list)
        for space in inventory.of(Namespace) if config.injection.namespace_tolerations else ():
            self._defaults[space.name] += objects.tolerations(space.tolerations_as_read)

    def namespace(self, name: str) -> Json | None:
        text = self._annotated.get(name)
        return {"metadata": {"annotations": {DEFAULT_TOLERATIONS: text}}} if text else None

    def change(self, pod: Pod) -> bool:
        return any(self._additions(pod))

    def admit(self, template: Json, pod: Pod) -> Json:
        """The labels and spec of a new pod of this record."""
        tolerations, selector = self._additions(pod)
        if not (tolerations or selector):
            return template
        spec = template["spec"]
        added = {
            "tolerations": [*spec.get("tolerations", ()), *tolerations],
            "nodeSelector": spec.get("nodeSelector", {}) | selector,
        }
        return template | {"spec": spec | added}

    def _additions(self, pod: Pod) -> tuple[list[Json], Json]:
        classes = self._classes.get(pod.as_read.runtime_class, [])
        tolerations = [t for each in classes for t in objects.tolerations(each.tolerations_as_read)]
        if not pod.held or pod.held.namespace_known:
            tolerations += self._defaults.get(pod.namespace, ())
        for name in pod.as_read.resources if self._resources else ():
            domain = name.partition("/")[0]
            if not (domain.endswith("kubernetes.io") or domain.startswith("requests.")):
                tolerations.append({"key": name, "operator": "Exists", "effect": "NoSchedule"})
        selectors = [set(objects.labels(each.node_selector_as_read).items()) for each in classes]
        return tolerations, dict(set.intersection(*selectors)) if selectors else {}

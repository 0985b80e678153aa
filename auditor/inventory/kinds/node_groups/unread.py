"""Signs that an object of a kind without a reader makes nodes: taints, or labels to give them."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from auditor.inventory.kinds import fields, held_text
from auditor.inventory.kinds.kind import Context, Record, group_of
from auditor.inventory.kinds.node_groups import kubelet
from auditor.kube.names import in_domain
from auditor.kube.refs import WORKLOAD_KINDS, Ref

_MAY_MAKE_NODES = re.compile(rb"(?i)taint|label|requirements")
_TAINTS_KEY = re.compile(r"(?i)((node|worker|extra|register[-_]?with)[-_]?)?taints?")
_LABELS_KEY = re.compile(r"(?i).*labels?|requirements")
_PATCHES_TAINTS = re.compile(r"(?i)/(node|register-?with-?)?taints(/|$)")
_PATCHES_LABELS = re.compile(r"(?i)/node[-_]?labels(/(-|\d+)|/(?P<key>[^/]+))?$")
_TAINTS_IN_TEXT = re.compile(r"""(?im)^[ \t-]*"?(node[-_]?)?taints?"?\s*[:=]|--node-taint\b""")
_NODES_IN_TEXT = re.compile(
    r"""(?i)(taints?|node[-_]?labels?|requirements)["']?\s*:|/[\w-]{0,14}(taints|node-?labels)\b"""
    r"""|kind["']?\s*:\s*["']?\w{0,40}"""
    r"(Node(Pool|Group)|Machine(Set|Pool|Deployment)|InstanceGroup|Provisioner|ClusterConfig)"
)
# Below these, labels and taints are patterns to match, a schema, or a record of the past.
_MENTIONS = re.compile(
    r"(?i).*(selectors?|selectorTerms|affinity|tolerations|schema)|match.*|exclude.*"
    r"|status|annotations|managedFields|validate|preconditions"
)
# Below these, labels are for something other than a node.
_OTHER_LABELS = re.compile(
    r"(pod|service|secret|volume|ingress|deployment|namespace|job|common|inherited|external)"
    r"(?![a-z]{2})"
)
# They describe or record something else. Or their taints are for clusters or devices.
_MAKE_NO_NODES = (
    "ControllerRevision",
    "CustomResourceDefinition",
    "Event",
    "NodeMetrics",
    "NodeOverlay",
    "Secret",
)
_OTHER_GROUPS = (
    "cluster.karmada.io",
    "cluster.kubernetes-fleet.io",
    "cluster.open-cluster-management.io",
    "constraints.gatekeeper.sh",
    "kueue.x-k8s.io",
    "machineconfiguration.openshift.io",
    "monitoring.coreos.com",
    "resource.k8s.io",
    "templates.gatekeeper.sh",
)
# Once stored, each stands for one node that was made already.
_ONE_NODE = (("karpenter.sh", "NodeClaim"), ("machine.openshift.io", "Machine"))
ANY_LABEL = ("*", "*")  # a template decides even the keys


class UnreadNodeGroup(Record):
    """It bears on a pool only if it has taints, or if one of its labels is that pool's."""

    ref: Ref
    has_taints: bool = False
    labels: frozenset[tuple[str, str]] = frozenset()

    @property
    def name(self) -> str:
        return str(self.ref)


def read(context: Context) -> Iterator[UnreadNodeGroup]:
    group, kind = group_of(context.api_version), context.kind
    if kind in _MAKE_NO_NODES or group in _OTHER_GROUPS or not context.api_version:
        return
    if not _MAY_MAKE_NODES.search(context.text()):
        return
    body = _map(json.loads(context.text()))
    metadata = fields.labels(_map(body.get("metadata")))
    if (group, kind) in _ONE_NODE and metadata.get("uid"):
        return
    signs = _Signs()
    signs.find(body, labels_count=True)
    if signs.taints or signs.labels:
        name = metadata.get("name") or PurePosixPath(context.file).name
        ref = Ref(group, kind, metadata.get("namespace", ""), name)
        yield UnreadNodeGroup(ref, signs.taints, frozenset(signs.labels))


class _Signs:
    def __init__(self) -> None:
        self.taints = False
        self.labels: set[tuple[str, str]] = set()

    def find(self, value: Any, *, labels_count: bool) -> None:
        if isinstance(value, dict):
            self._in_map(value, labels_count)
        elif isinstance(value, list):
            for item in value:
                self.find(item, labels_count=labels_count)
        elif isinstance(value, str):
            self._in_text(value, labels_count)

    def _in_map(self, value: dict[str, Any], labels_count: bool) -> None:
        if _is_for_pods(value):
            return
        if "op" in value and _PATCHES_TAINTS.search(fields.text(value.get("path"))):
            self.taints = True
        if "op" in value and (patched := _PATCHES_LABELS.search(fields.text(value.get("path")))):
            self.labels.update(_patched_labels(value, patched["key"]))
        if isinstance(name := value.get("name"), str) and "value" in value:  # such as an argument
            value = {name if key == "value" else key: item for key, item in value.items()}
        for key, item in value.items():
            if key == "metadata" and "kind" in value:  # its own labels, unless only nodes have them
                own = _pairs(_map(item).get("labels"))
                self.labels.update(
                    p for p in own if in_domain(p[0], "node-restriction.kubernetes.io")
                )
            elif not _MENTIONS.fullmatch(key):
                counts = labels_count and not _OTHER_LABELS.match(key)
                if _TAINTS_KEY.fullmatch(key) and isinstance(item, list | dict | str):
                    self.taints = True
                elif _LABELS_KEY.fullmatch(key) and (counts or key.startswith("node")):
                    self.labels.update(_pairs(item))
                self.find(item, labels_count=counts)

    def _in_text(self, text: str, labels_count: bool) -> None:
        """A script with the kubelet's flags, or YAML such as a patch or Helm values."""
        self.labels.update(kubelet.labels_in_script(text).items())
        self.taints |= "--register-with-taints" in text or "kubernetes.node-taints" in text
        if not _NODES_IN_TEXT.search(text):
            return
        held = held_text.parse(text)
        parsed = held.documents if held and held.whole else ()
        documents = [document for document in parsed if isinstance(document, dict | list)]
        self.find(documents, labels_count=labels_count)
        if not documents:
            self.taints |= kubelet.sets_taints(text) or _TAINTS_IN_TEXT.search(text) is not None


def _map(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _is_for_pods(value: dict[str, Any]) -> bool:
    """A pod template, or a workload in a patch."""
    return "containers" in _map(value.get("spec")) or str(value.get("kind")) in WORKLOAD_KINDS


def _patched_labels(patch: dict[str, Any], key: str | None) -> list[tuple[str, str]]:
    """Those of a JSON patch, whose value a ClusterClass may take from a template or a variable."""
    source = _map(patch.get("valueFrom"))
    value = source.get("template", "{{ }}") if source else patch.get("value")
    if key:
        return [(key.replace("~1", "/"), fields.text(value))] if value is not None else []
    keys = kubelet.parse_labels(value) if isinstance(value, str) else {}
    return [ANY_LABEL] if fields.has_placeholder(list(keys)) else list(_pairs(value))


def _pairs(value: Any) -> Iterator[tuple[str, str]]:
    """Labels as a map, as `key=value` text, or as a list of such text or of key and value."""
    if isinstance(value, str):
        yield from kubelet.parse_labels(value).items() if "=" in value else ()
    elif isinstance(value, dict):
        yield from ((k, fields.text(v)) for k, v in value.items() if not isinstance(v, dict | list))
    elif isinstance(value, list):
        for item in value:
            if not (key := _map(item).get("key") or _map(item).get("name")):
                yield from _pairs(item)
            elif item.get("operator", "In") == "In":
                values = item.get("values")
                for entry in values if isinstance(values, list) else [item.get("value")]:
                    yield fields.text(key), fields.text(entry)

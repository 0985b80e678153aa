"""The requests with which an object would come to be, and who would send them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from auditor.admission.controllers import CONTROLLER_MANAGER
from auditor.admission.simulator import objects
from auditor.admission.simulator.objects import REQUIRED, Json
from auditor.admission.simulator.plugins import Plugins
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.kube.owners import GO_BETWEENS
from auditor.kube.refs import WORKLOAD_KINDS
from auditor.policy.config.model import Config

AUTHOR = ""  # a user whom the policies do not know
KUBELET = "system:node:any"
OUTSIDE = "a node outside the pools"
_HASH, _MINUTE = "5d4f8c7b9", "29971440"  # as controllers put them in names


@dataclass(slots=True)
class Request:
    kind: str
    namespace: str
    object: Json
    user: str = AUTHOR
    old_object: Json | None = None
    nodes: Sequence[Json] = ()  # those that the object names, if the input has them
    namespace_object: Json | None = None

    @property
    def operation(self) -> str:
        return "UPDATE" if self.old_object else "CREATE"

    @property
    def resource(self) -> str:
        return (
            WORKLOAD_KINDS[self.kind][1] if self.kind in WORKLOAD_KINDS else f"{self.kind.lower()}s"
        )

    def data(self) -> Json:
        user = {"username": self.user, "groups": (["system:nodes"] if self.user == KUBELET else [])}
        request = {
            "kind": {"kind": self.kind},
            "namespace": self.namespace,
            "operation": self.operation,
            "userInfo": user,
        }
        return {
            "object": self.object,
            "oldObject": self.old_object,
            "request": request,
            "namespaceObject": self.namespace_object or {},
        }


class Requests:
    def __init__(self, inventory: Inventory, config: Config, *, merging: bool = False) -> None:
        """`merging` is as the API server does. The rules see each toleration that was asked for."""
        self._plugins = Plugins(inventory, config, merging=merging)
        self._nodes: dict[str, list[Node]] = {}
        for node in inventory.nodes:
            self._nodes.setdefault(node.name, []).append(node)
        self._params: dict[str, list[Json]] = {}
        self._pools = config.pools
        # Which user a custom controller runs as cannot be seen, so a listed one is taken to be it.
        self._operator = (*config.admission.controllers, AUTHOR)[0]
        self._last: tuple[Pod, Request] | None = None

    def is_added_to(self, pod: Pod) -> bool:
        return self._plugins.change(pod)

    def creating(self, pod: Pod, *, pinned: bool = True) -> Request:
        """The pod or workload as a new object, from whoever would really send it."""
        if pod.embedded:  # no policy matches its kind. What makes a bare list's pods is unknown.
            return self.pod_of(pod, CONTROLLER_MANAGER if pod.bare else self._operator)
        template = objects.pod_template(pod, pinned=pinned)
        if pod.kind == "Pod" and pod.state == "manifest":
            template = self._plugins.admit(template, pod)
        if pod.kind == "Pod" and pod.daemon:
            template = _tied(template, pod.pinned_to or pod.node_name, replacing=False)
        user = AUTHOR
        if pod.static:
            user = KUBELET
        elif pod.owner and pod.kind in ("Pod", *GO_BETWEENS):
            user = CONTROLLER_MANAGER if pod.owner.is_workload else self._operator
        made = objects.holding(template, pod.kind, pod.name, objects.owner_references(pod))
        return self._request(pod.kind, pod.namespace, made, user)

    def updating(self, before: Pod, pod: Pod) -> Request:
        return replace(self.creating(pod), old_object=self.creating(before).object)

    def believed(self, pod: Pod) -> Request:
        """As `creating`, from a user whose owner references are believed, as in a scan."""
        if not self._last or self._last[0] is not pod:
            # What is injected shows only in a pod.
            as_pod = pod.embedded or (pod.kind != "Pod" and self._plugins.change(pod))
            request = self.pod_of(pod) if as_pod else self.creating(pod)
            if pod.owner and pod.kind in ("Pod", *GO_BETWEENS) and not pod.static:
                request.user = CONTROLLER_MANAGER
            self._last = pod, request
        return self._last[1]

    def pod_of(self, template: Pod, user: str = CONTROLLER_MANAGER) -> Request:
        """A pod that is made straight from the template."""
        kind = template.workload.kind if template.embedded else template.kind
        owners = [{"kind": kind, "name": template.name, "controller": True}]
        owners += objects.owner_references(template) if template.kind in GO_BETWEENS else []
        admitted = self._plugins.admit(objects.pod_template(template), template)
        made = objects.holding(admitted, "Pod", template.name, owners)
        return self._request("Pod", template.namespace, made, user)

    def creating_owner_of(self, pod: Pod, *, pinned: bool) -> Iterator[Request]:
        """The topmost of its owners that the policies judge, as far as the pod shows it."""
        top, direct = pod.workload, pod.owner
        if pod.embedded or pod.kind == top.kind or pod.daemon:
            return  # a DaemonSet's pods have lost its affinity
        template = objects.pod_template(pod, pinned=pinned)
        if top.is_workload:
            made = objects.holding(template, top.kind, top.name, [])
            yield self._request(top.kind, top.namespace, made, AUTHOR)
        elif direct and direct.is_workload:
            owner = {"kind": top.kind, "name": top.name, "controller": True}
            made = objects.holding(template, direct.kind, direct.name, [owner])
            yield self._request(direct.kind, top.namespace, made, self._operator)

    def with_its_pod(self, request: Request, record: Pod, node: str = OUTSIDE) -> Iterator[Request]:
        """The request, and the pod that Kubernetes' controllers would come to create for it.

        A ReplicaSet or Job in between has the same template, and all of its owner's exemptions.
        A DaemonSet's pod is made for `node`.
        """
        yield request
        while request.kind != "Pod":
            kind, name, template = request.kind, request.object["metadata"]["name"], request.object
            for key in WORKLOAD_KINDS[kind][2].split("."):
                template = template[key]
            child, suffix = "Pod", "abcde"
            if kind == "Deployment":
                child, suffix = "ReplicaSet", _HASH
                template = _labelled(template, {"pod-template-hash": _HASH})
            elif kind == "CronJob":
                child, suffix = "Job", _MINUTE
            elif kind == "DaemonSet":
                template = _tied(template, node, replacing=True)
            if child == "Pod":
                template = self._plugins.admit(template, record)
            made = objects.holding(template, child, f"{name}-{suffix}", [_owner(kind, name)])
            request = self._request(child, request.namespace, made, CONTROLLER_MANAGER)
            if child == "Pod":
                yield request

    def registering(self, node: Node) -> Request:
        return Request("Node", "", objects.node_object(node))

    def changing(self, before: Node | None, node: Node) -> Request:
        old = objects.node_object(before) if before else None
        return Request("Node", "", objects.node_object(node), old_object=old)

    def untainting(self, node: Node) -> Request:
        """The update that would leave the node as it is, had it had its pools' taints."""
        made = objects.node_object(node)
        own = (pool for pool in self._pools if pool.has(node.labels))
        taints = [*made["spec"]["taints"], *(t.to_json() for pool in own for t in pool.taints)]
        return Request("Node", "", made, old_object=made | {"spec": {"taints": taints}})

    def _request(self, kind: str, namespace: str, made: Json, user: str) -> Request:
        spec = made["spec"] if kind == "Pod" else {}
        fields = (field for term in _terms(spec) for field in term.get("matchFields", ()))
        names = [
            spec.get("nodeName", ""),
            *(name for field in fields for name in field.get("values", ())),
        ]
        nodes = [node for name in dict.fromkeys(names) for node in self._named(name)]
        return Request(kind, namespace, made, user, None, nodes, self._plugins.namespace(namespace))

    def _named(self, name: str) -> list[Json]:
        if name not in self._params:
            found = map(objects.node_object, self._nodes.get(name, ()))
            self._params[name] = [{"metadata": node["metadata"]} for node in found]
        return self._params[name]


def _owner(kind: str, name: str) -> Json:
    return {"apiVersion": WORKLOAD_KINDS[kind][0], "kind": kind, "name": name, "controller": True}


def _terms(spec: Mapping[str, Any]) -> list[Json]:
    required = spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {})
    terms: list[Json] = required.get("nodeSelectorTerms", [])
    return terms


def _labelled(template: Json, labels: Json) -> Json:
    metadata = template["metadata"]
    return template | {"metadata": metadata | {"labels": metadata["labels"] | labels}}


def _tied(template: Json, node: str, *, replacing: bool) -> Json:
    """A pod as the DaemonSet controller sends it. A real one comes out unchanged."""
    if not node:
        return template
    name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    terms = [name] if replacing else [term | name for term in _terms(template["spec"]) or [{}]]
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    revision = {"controller-revision-hash": _HASH} | template["metadata"]["labels"]
    return _labelled(template, revision) | {"spec": template["spec"] | {"affinity": affinity}}

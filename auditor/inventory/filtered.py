"""What a dump shows itself to lack: whole namespaces, or whole kinds."""

from collections.abc import Iterator, Sequence

from auditor.inventory.coverage import Note
from auditor.inventory.kinds.admission import AdmissionObject
from auditor.inventory.kinds.kind import Record
from auditor.inventory.kinds.namespace import Namespace
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.kube.refs import WORKLOAD_KINDS
from auditor.util.words import some

# Its dump can prove every claim. `api-extensions` is whatever admission policies the server has.
WHOLE_DUMP = (
    "kubectl get -A -o json no,ns,po,sa,deploy,rs,sts,ds,rc,job,cj,runtimeclasses,"
    "roles,rolebindings,clusterroles,clusterrolebindings,api-extensions"
)
_AGAIN = "make the dump with --all-namespaces, and without a selector"


def notes(nodes: Sequence[Node], pods: Sequence[Pod], records: Sequence[Record]) -> Iterator[Note]:
    with_pods = {pod.namespace for pod in pods if pod.kind == "Pod" and pod.stored}
    expected = {template.namespace for template in pods if template.has_ready_pods}
    if with_pods and (lacking := sorted(expected - with_pods)):
        message = f"the workloads of {some(lacking)} have running pods, and the input has none"
        yield Note("dump-filtered", f"{message}: {_AGAIN}", "partial")
    elif len(with_pods) == 1 and any(node.has_kubelet for node in nodes):
        (namespace,) = with_pods
        if not _spans_namespaces(pods, records, namespace):
            message = f"the input has real nodes, and only the pods of namespace {namespace}"
            yield Note("dump-filtered", f"{message}: {_AGAIN}", "partial")


def _spans_namespaces(pods: Sequence[Pod], records: Sequence[Record], namespace: str) -> bool:
    """Whether the pods were saved together with another namespace's RBAC, and so with -A.

    A new cluster has pods only in kube-system.
    """
    files = {pod.origin.file for pod in pods if pod.kind == "Pod" and pod.origin}
    return any(
        getattr(record, "namespace", "") not in ("", namespace)
        for record in records
        if record.uid and not isinstance(record, Pod)
        if record.origin and record.origin.file in files
    )


def has_real_nodes_and_no_pod(records: Sequence[Record]) -> bool:
    has_pods = any(isinstance(record, Pod) and record.stored for record in records)
    return not has_pods and any(isinstance(r, Node) and r.has_kubelet for r in records)


def lacks_pods_of_a_namespace(pods: Sequence[Pod]) -> bool:
    """Pods that are not ready may be newer than the list of pods, so this makes no dump partial."""
    expected = {template.namespace for template in pods if template.has_pods}
    return bool(expected - {pod.namespace for pod in pods if pod.kind == "Pod"})


def missing_kinds(records: Sequence[Record]) -> list[str]:
    """The resources that the cluster is sure to have, and that the files lack."""
    stored = [record for record in records if record.from_cluster]
    pods = [record for record in stored if isinstance(record, Pod)]
    kinds = {pod.kind for pod in pods}
    if kinds.isdisjoint(WORKLOAD_KINDS):
        return ["workloads"]
    if not any(record.resource_version or isinstance(record, AdmissionObject) for record in stored):
        return []  # it was written by hand
    owners = {pod.owner for pod in pods} | {pod.workload for pod in pods}
    named = {owner.kind for owner in owners if owner and owner.is_workload}
    missing = [
        resource for kind, (_, resource, _) in WORKLOAD_KINDS.items() if kind in named - kinds
    ]
    spaces = {record.name for record in stored if isinstance(record, Namespace)}
    in_use = {pod.namespace for pod in pods if pod.resource_version}
    return missing if spaces and spaces >= in_use else [*missing, "namespaces"]

"""Reading a live cluster into an inventory. Every request is a GET."""

from auditor.errors import IncompleteError
from auditor.inventory.coverage import Level, Note, Part
from auditor.inventory.inventory import Entry, Inventory, Progress, silent
from auditor.kinds import node_groups
from auditor.kinds.node import Node
from auditor.kinds.pod import Pod
from auditor.kube.refs import WORKLOAD_KINDS
from auditor.sources.cluster.api import Api, ApiError
from auditor.sources.documents import Document
from auditor.sources.objects import Contents, ObjectReader
from auditor.sources.slim import Slimmer
from auditor.text.words import count, some

_ADMISSION = "/apis/admissionregistration.k8s.io/v1"
_ADMISSION_KINDS = {
    "ValidatingAdmissionPolicy": "validatingadmissionpolicies",
    "ValidatingAdmissionPolicyBinding": "validatingadmissionpolicybindings",
}


def read_cluster(api: Api, progress: Progress = silent) -> Inventory:
    """What could be read. A failure becomes a note, and makes the scan incomplete."""
    lister = _Lister(api, progress)
    try:
        api.connect()
        lister.read_all()
    except IncompleteError as error:
        lister.note("cluster-unreachable", str(error), "error")
    lister.inventory.fill(lister.entries)
    return lister.inventory


class _Lister:
    def __init__(self, api: Api, progress: Progress) -> None:
        self.inventory = Inventory(live=True, sources=[f"cluster {api.name}"])
        self.entries: list[Entry] = []
        self._api = api
        self._progress = progress
        self._slimmer = Slimmer()

    def note(
        self, code: str, message: str, level: Level = "info", unjudged: Part | None = None
    ) -> None:
        self.inventory.notes.append(Note(code, message, level, unjudged=unjudged))

    def read_all(self) -> None:
        has_nodes = self._required("nodes")
        if self._required("pods") and has_nodes and self._nodes_unknown():
            self._required("nodes")  # one may have joined in between
            if gone := self._nodes_unknown():
                message = f"pods name {count(len(gone), 'node')} that no longer exist: {some(gone)}"
                self.note("node-gone", message)
        forbidden = []
        for version, resource, _ in WORKLOAD_KINDS.values():
            pages = self._optional(version, resource)
            forbidden += [resource] if pages is None else []
            self.entries += [entry for page in pages or () for entry in page.entries]
        if forbidden:
            message = (
                f"no permission to list {', '.join(forbidden)}: those without pods were not seen"
            )
            self.note("workloads-forbidden", message, unjudged="workloads")
        self._read_karpenter()
        self._read_admission()

    def _nodes_unknown(self) -> list[str]:
        records = [entry.record for entry in self.entries]
        nodes = [record for record in records if isinstance(record, Node)]
        pods = [record for record in records if isinstance(record, Pod)]
        return Inventory(nodes=nodes, pods=pods).unknown_nodes()

    def _list(self, version: str, resource: str) -> list[Contents]:
        seen = 0

        def read(page: Document) -> list[Contents]:
            nonlocal seen
            reader = ObjectReader(self._slimmer, "")
            reader.read(page)
            seen += len(reader.contents.entries)
            self._progress(f"Listing {resource}: {seen:,}")
            return [reader.contents]

        root = "apis" if "/" in version else "api"
        try:
            return self._api.list_all(f"/{root}/{version}/{resource}", read)
        except ApiError as error:
            raise ApiError(f"cannot list {resource}: {error}", error.status) from None

    def _required(self, resource: str) -> bool:
        try:
            self.entries += [e for page in self._list("v1", resource) for e in page.entries]
        except ApiError as error:
            if error.status != 403:
                raise
            self.note("cluster-forbidden", str(error), "error")
            return False
        return True

    def _optional(self, version: str, resource: str) -> list[Contents] | None:
        """None without permission; nothing if the server does not have the resource."""
        try:
            return self._list(version, resource)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return None if error.status == 403 else []

    def _read_karpenter(self) -> None:
        pages = self._optional("karpenter.sh/v1", "nodepools")
        sources = [source for page in pages or () for source in page.template_sources]
        self.inventory.node_templates = node_groups.resolve(sources)
        records = (entry.record for entry in self.entries)
        if pages is None and any("karpenter.sh/nodepool" in each.labels for each in records):
            message = "no permission to list Karpenter's nodepools"
            self.note("node-templates-forbidden", message, unjudged="nodeTemplates")

    def _read_admission(self) -> None:
        try:
            self.inventory.admission = [
                {**each, "kind": kind}
                for kind, resource in _ADMISSION_KINDS.items()
                for each in self._api.objects(f"{_ADMISSION}/{resource}")
            ]
        except ApiError as error:
            if error.status not in (403, 404):
                raise ApiError(f"cannot list admission policies: {error}") from None
            cause = "no permission" if error.status == 403 else "it needs Kubernetes 1.30"
            self.note(
                "admission-unknown", f"cannot tell whether the admission mirror is on: {cause}"
            )

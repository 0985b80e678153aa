"""Reading a live cluster into an inventory. No request changes anything."""

from collections import defaultdict
from typing import cast

from auditor.errors import IncompleteError
from auditor.inventory.coverage import Note, Part
from auditor.inventory.inventory import Inventory, Progress, Server, silent
from auditor.kinds import node, pod, registry
from auditor.kinds.kind import Kinds, Listing, Record, Unlisted
from auditor.kinds.wanted import Wanted
from auditor.sources.cluster.api import Api, ApiError
from auditor.sources.cluster.identity import introduce
from auditor.sources.objects import Shared, read_records
from auditor.text.words import count, some


def read_cluster(api: Api, progress: Progress = silent, wanted: Wanted | None = None) -> Inventory:
    """What could be read. A failure becomes a note, and makes the scan incomplete."""
    lister = _Lister(api, progress, wanted or Wanted())
    try:
        api.connect()
        lister.inventory.server = Server(api.host())
        lister.read_all()
        lister.inventory.server = introduce(api)
    except IncompleteError as error:
        lister.inventory.notes.append(Note("cluster-unreachable", str(error), "error"))
    lister.inventory.fill(lister.records)
    return lister.inventory


class _Lister:
    def __init__(self, api: Api, progress: Progress, wanted: Wanted) -> None:
        self.inventory = Inventory(live=True, sources=[f"cluster {api.name}"])
        self.records: list[Record] = []
        self._api = api
        self._progress = progress
        self._shared: Shared = {Wanted: wanted}
        self._refused: dict[Unlisted, dict[str, int]] = defaultdict(dict)  # resource: status

    def read_all(self) -> None:
        self._read(registry.KINDS)
        if self.inventory.has_listed([*node.KINDS, *pod.KINDS]) and self._seen().unknown_nodes():
            self._read(node.KINDS)  # one may have joined in between
            if gone := self._seen().unknown_nodes():
                message = f"pods name {count(len(gone), 'node')} that no longer exist: {some(gone)}"
                self.inventory.notes.append(Note("node-gone", message))
        for unlisted, statuses in self._refused.items():
            self._note(unlisted, [name for name, status in statuses.items() if status == 403])

    def _seen(self) -> Inventory:
        return Inventory(
            nodes=[each for each in self.records if isinstance(each, node.Node)],
            pods=[each for each in self.records if isinstance(each, pod.Pod)],
        )

    def _read(self, kinds: Kinds) -> None:
        for listing in filter(None, (kind.listing for kind in kinds)):
            try:
                self._list_served(listing, (listing.api_version, *listing.older))
            except ApiError as error:
                message = f"cannot list {listing.resource}: {error}"
                if listing.unlisted and error.status in (403, 404):
                    self._refused[listing.unlisted][listing.resource] = error.status
                elif error.status == 403:
                    self.inventory.notes.append(Note("cluster-forbidden", message, "error"))
                else:
                    raise ApiError(message, error.status) from None
                if error.status == 403:
                    self.inventory.forbidden.add(listing)

    def _list_served(self, listing: Listing, versions: tuple[str, ...]) -> None:
        try:
            self.records += self._list(listing, versions[0])
        except ApiError as error:
            if error.status != 404 or len(versions) == 1:
                raise
            self._list_served(listing, versions[1:])
        else:
            self.inventory.listed[listing] = versions[0]

    def _list(self, listing: Listing, version: str) -> list[Record]:
        seen = 0

        def read(page: bytes) -> list[Record]:
            nonlocal seen
            records = read_records(page, self._shared)
            seen += len(records)
            self._progress(f"Listing {listing.resource}: {seen:,}")
            return records

        return self._api.list_all(listing.path(version), read)

    def _note(self, unlisted: Unlisted, forbidden: list[str]) -> None:
        message = unlisted.forbidden if forbidden else unlisted.not_served
        label = unlisted.if_node_label
        if message and (not label or any(label in each.labels for each in self._seen().nodes)):
            message = message.format(resources=", ".join(forbidden))
            unjudged = cast(Part | None, unlisted.unjudged)
            self.inventory.notes.append(Note(unlisted.code, message, unjudged=unjudged))

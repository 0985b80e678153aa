"""Reading a live cluster into an inventory. No request changes anything."""

from collections import defaultdict
from typing import cast

from auditor.inventory.coverage import Note, Part
from auditor.inventory.inventory import Inventory, Progress, Server, silent, unknown_nodes
from auditor.inventory.kinds import node, registry
from auditor.inventory.kinds.kind import Kinds, Listing, Record, Unlisted
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.sources.cluster.api import Api, ApiError
from auditor.inventory.sources.cluster.identity import introduce
from auditor.inventory.sources.objects import Shared, read_records
from auditor.util.errors import IncompleteError


def read_cluster(api: Api, progress: Progress = silent) -> Inventory:
    """What could be read. A failure becomes a note, and makes the scan incomplete."""
    lister, server = _Lister(api, progress), Server()
    try:
        api.connect()
        server = Server(api.host())
        lister.read_all()
        server = introduce(api)
    except IncompleteError as error:
        lister.notes.append(Note("cluster-unreachable", str(error), "error"))
    return Inventory(
        live=True,
        server=server,
        listed=lister.listed,
        forbidden=lister.forbidden,
        sources=[f"cluster {api.name}"],
        source_notes=lister.notes,
    ).adding(lister.records)


class _Lister:
    def __init__(self, api: Api, progress: Progress) -> None:
        self.records: list[Record] = []
        self.listed: dict[Listing, str] = {}
        self.forbidden: set[Listing] = set()
        self.notes: list[Note] = []
        self._api = api
        self._progress = progress
        self._shared: Shared = {}
        self._refused: dict[Unlisted, dict[str, int]] = defaultdict(dict)  # resource: status

    def read_all(self) -> None:
        self._read(registry.KINDS)
        pods = (record for record in self.records if isinstance(record, Pod))
        if node.KINDS[0].listing in self.listed and unknown_nodes(self._nodes(), pods):
            self._read(node.KINDS)  # one may have joined in between
        for unlisted, statuses in self._refused.items():
            self._note(unlisted, [name for name, status in statuses.items() if status == 403])

    def _nodes(self) -> list[Node]:
        return [record for record in self.records if isinstance(record, Node)]

    def _read(self, kinds: Kinds) -> None:
        for listing in filter(None, (kind.listing for kind in kinds)):
            try:
                self._list_served(listing, (listing.api_version, *listing.older))
            except ApiError as error:
                message = f"cannot list {listing.resource}: {error}"
                if listing.unlisted and error.status in (403, 404):
                    self._refused[listing.unlisted][listing.resource] = error.status
                elif error.status == 403:
                    self.notes.append(Note("cluster-forbidden", message, "error"))
                else:
                    raise ApiError(message, error.status) from None
                if error.status == 403:
                    self.forbidden.add(listing)

    def _list_served(self, listing: Listing, versions: tuple[str, ...]) -> None:
        try:
            self.records += self._list(listing, versions[0])
        except ApiError as error:
            if error.status != 404 or len(versions) == 1:
                raise
            self._list_served(listing, versions[1:])
        else:
            self.listed[listing] = versions[0]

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
        if message and (not label or any(label in known.labels for known in self._nodes())):
            message = message.format(resources=", ".join(forbidden))
            unjudged = cast(Part | None, unlisted.unjudged)
            self.notes.append(Note(unlisted.code, message, unjudged=unjudged))

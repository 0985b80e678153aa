"""Reading a live cluster into an inventory. No request changes anything."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import msgspec

from auditor.inventory.coverage import Note, Part
from auditor.inventory.inventory import Inventory, Progress, Server, silent, unknown_nodes
from auditor.inventory.kinds import node, registry
from auditor.inventory.kinds.kind import Fields, Listing, Record, Unlisted
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.sources.cluster.api import Api, ApiError
from auditor.inventory.sources.cluster.identity import introduce
from auditor.inventory.sources.objects import Shared, read_records
from auditor.util.errors import IncompleteError

LISTINGS = tuple(kind.listing for kind in registry.KINDS if kind.listing)
NODES = cast(Listing, node.KINDS[0].listing)


class Served(NamedTuple):
    """How the server answered a list."""

    api_version: str = ""  # '' if it refused
    resource_version: int = 0
    status: int = 200
    refusal: str = ""


class _Metadata(Fields):
    uid: str = ""
    resource_version: str = ""

    @property
    def version(self) -> int:
        return int(self.resource_version) if self.resource_version.isdecimal() else 0


class Versioned(Fields):
    """An object or a list."""

    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


def read_cluster(api: Api, progress: Progress = silent) -> Inventory:
    """What could be read. A failure becomes a note, and makes the scan incomplete."""
    served: dict[Listing, Served] = {}
    records: list[Record] = []
    shared: Shared = {}
    server, notes = Server(), []

    def read(listing: Listing) -> None:
        served[listing], found = list_kind(api, listing, shared, progress)
        records.extend(found)

    try:
        api.connect()
        server = Server(api.host())
        for listing in filter(None, (kind.listing for kind in registry.KINDS)):
            read(listing)
        pods = (record for record in records if isinstance(record, Pod))
        if served[NODES].api_version and unknown_nodes(_nodes_in(records), pods):
            read(NODES)  # one may have joined in between
        server = introduce(api)
    except IncompleteError as error:
        notes.append(Note("cluster-unreachable", str(error), "error"))
    return live_inventory(api.name, server, served, records, notes)


def list_kind(
    api: Api, listing: Listing, shared: Shared, progress: Progress = silent, **query: str
) -> tuple[Served, list[Record]]:
    """In the newest API version that the server has. A refusal is an answer too."""
    seen, last_page = 0, b"{}"

    def read(page: bytes) -> list[Record]:
        nonlocal seen, last_page
        records = read_records(last_page := page, shared)
        seen += len(records)
        progress(f"Listing {listing.resource}: {seen:,}")
        return records

    for api_version in (listing.api_version, *listing.older):
        try:
            records = api.list_all(listing.path(api_version), read, **query)
        except ApiError as error:
            status, message = error.status, f"cannot list {listing.resource}: {error}"
            if status != 404:
                break
        else:
            return Served(api_version, version_of(last_page)), records
    if status == 403 or (status == 404 and listing.unlisted):
        return Served(status=status, refusal=message), []
    raise ApiError(message, status)


def version_of(page: bytes) -> int:
    """0 if it has none."""
    try:
        return msgspec.json.decode(page, type=Versioned).metadata.version
    except msgspec.DecodeError:
        return 0


def live_inventory(
    name: str,
    server: Server,
    served: Mapping[Listing, Served],
    records: Sequence[Record],
    notes: Sequence[Note],
) -> Inventory:
    return Inventory(
        live=True,
        server=server,
        listed={kind: answer.api_version for kind, answer in served.items() if answer.api_version},
        forbidden={kind for kind, answer in served.items() if answer.status == 403},
        sources=[f"cluster {name}"],
        source_notes=[*_refusals(served, records), *notes],
    ).adding(records)


def _nodes_in(records: Sequence[Record]) -> list[Node]:
    return [record for record in records if isinstance(record, Node)]


def _refusals(served: Mapping[Listing, Served], records: Sequence[Record]) -> Iterator[Note]:
    refused: dict[Unlisted, list[str]] = defaultdict(list)  # with those that are forbidden
    for listing, answer in served.items():
        if answer.refusal and listing.unlisted:
            refused[listing.unlisted] += [listing.resource] if answer.status == 403 else []
        elif answer.refusal:
            yield Note("cluster-forbidden", answer.refusal, "error")
    for unlisted, forbidden in refused.items():
        message = unlisted.forbidden if forbidden else unlisted.not_served
        label = unlisted.if_node_label
        if message and (not label or any(label in known.labels for known in _nodes_in(records))):
            message = message.format(resources=", ".join(forbidden))
            yield Note(unlisted.code, message, unjudged=cast(Part | None, unlisted.unjudged))

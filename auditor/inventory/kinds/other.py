"""Any kind without a module of its own."""

from collections.abc import Iterator

from auditor.inventory.kinds import held_pods, rbac
from auditor.inventory.kinds.kind import ApiObject, Context, Kind, Record
from auditor.inventory.kinds.node_groups import unread


def _read(obj: ApiObject, context: Context) -> Iterator[Record]:
    yield from held_pods.read(context)
    yield from unread.read(context)
    yield from rbac.read_mistyped(obj, context)


ANY_OTHER = Kind("", "", ApiObject, _read, audited=False)

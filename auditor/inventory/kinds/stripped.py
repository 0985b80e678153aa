"""Stored objects that have lost what a scan judges them by."""

from auditor.inventory.kinds.kind import Record


class Stripped(Record):
    """A pod or workload without its spec, or a pod that ran and has no nodeName."""

    kind: str
    namespace: str
    name: str
    lacks: str

"""Objects in YAML, without the large parts that no kind reads."""

from collections.abc import Iterator
from typing import Any

from auditor.text import yamltree

# These stand as whether they had content.
_UNREAD = frozenset(
    {
        "containers",
        "initContainers",
        "containerStatuses",
        "initContainerStatuses",
        "volumes",
        "managedFields",
        "images",
        "data",
        "versions",
    }
)


def yaml_documents(data: bytes) -> Iterator[Any]:
    return yamltree.documents(data, skip=_UNREAD)

"""The few fields of the API's JSON that are ever decoded.

Parts that replicas share stay raw, so that each distinct text is decoded once.
"""

from typing import Any

from msgspec import UNSET, Raw, Struct, UnsetType, field

from auditor.kube.names import MIRROR_ANNOTATION

ABSENT = Raw(b"null")

# Large collections that nothing here reads. The YAML reader passes over them.
UNREAD = frozenset(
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


class _Wire(Struct, rename="camel", gc=False):
    pass


class Annotations(_Wire):
    mirror: Any = field(default=UNSET, name=MIRROR_ANNOTATION)


class Owner(_Wire):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    controller: bool | None = None


class Metadata(_Wire):
    name: str | None = None
    generate_name: str | None = None
    namespace: str | None = None
    uid: str | int | None = None
    resource_version: str | int | None = None
    labels: Raw = ABSENT
    annotations: Annotations | None = None
    owner_references: Raw = ABSENT


class Spec(_Wire):
    node_name: str | None = None
    service_account_name: str | None = None
    service_account: str | None = None
    tolerations: Raw = ABSENT
    node_selector: Raw = ABSENT
    affinity: Raw = ABSENT
    taints: Raw = ABSENT
    unschedulable: bool | None = None
    replicas: Any = None
    template: "Item | None" = None
    job_template: "Item | None" = None


class Status(_Wire):
    phase: str | None = None
    reason: str | None = None
    conditions: Raw = ABSENT
    container_statuses: Raw = ABSENT
    init_container_statuses: Raw = ABSENT


class Item(_Wire):
    """A node, a pod, a workload or a pod template."""

    api_version: str | None = None
    kind: str | None = None
    metadata: Metadata | None = None
    spec: Spec | None = None
    status: Status | None = None


class Header(_Wire):
    """Any JSON object at all."""

    api_version: Any = None
    kind: Any = None


class ListMetadata(_Wire):
    more: str | None = field(default=None, name="continue")


class Listing(_Wire):
    api_version: str | None = None
    kind: str | None = None
    metadata: ListMetadata | None = None
    items: list[Raw] | UnsetType | None = UNSET


class Page(_Wire):
    """A list whose items are all nodes, pods or workloads."""

    api_version: str | None = None
    kind: str | None = None
    metadata: ListMetadata | None = None
    items: list[Item] = []


class Condition(_Wire):
    type: Any = None
    status: Any = None


class Expression(_Wire):
    key: str = ""
    operator: str = ""
    values: list[Any] | None = None


class Term(_Wire):
    match_expressions: list[Expression] | None = None
    match_fields: list[Expression] | None = None


class Required(_Wire):
    node_selector_terms: list[Term | None] | None = None


class NodeAffinity(_Wire):
    required_during_scheduling_ignored_during_execution: Required | None = None


class Affinity(_Wire):
    node_affinity: NodeAffinity | None = None

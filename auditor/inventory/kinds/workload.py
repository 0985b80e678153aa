"""The built-in workloads. Each is kept as the pod that its template describes."""

from collections.abc import Iterator
from typing import Any

from msgspec import Raw

from auditor.inventory.kinds import fields
from auditor.inventory.kinds.kind import (
    NULL,
    ApiObject,
    Context,
    Fields,
    Kind,
    Listing,
    Record,
    Unlisted,
    group_of,
)
from auditor.inventory.kinds.pod import (
    NO_METADATA,
    PodBuilder,
    PodMetadata,
    PodSpec,
    add_mistakes,
    is_empty,
    unjudged_in,
)
from auditor.inventory.kinds.stripped import Stripped
from auditor.kube.refs import WORKLOAD_KINDS, Ref

_UNLISTED = Unlisted(
    "workloads-forbidden",
    "no permission to list {resources}, so workloads that have no pods were not checked",
    unjudged="workloads",
)


class _PodTemplate(Fields):
    metadata: PodMetadata | None = None
    spec: PodSpec | None = None


class _RollingUpdate(Fields):
    partition: Any = None


class _UpdateStrategy(Fields):
    rolling_update: _RollingUpdate | None = None


class _Spec(Fields):
    update_strategy: _UpdateStrategy | None = None
    replicas: Any = None
    template: _PodTemplate | None = None
    job_template: "_Workload | None" = None


class _Status(Fields):
    conditions: Raw = NULL
    observed_generation: Any = None
    replicas: Any = None
    ready_replicas: Any = None
    updated_replicas: Any = None
    # A DaemonSet's names for the last three.
    current_number_scheduled: Any = None
    number_ready: Any = None
    updated_number_scheduled: Any = None
    desired_number_scheduled: Any = None


class _Metadata(PodMetadata):
    generation: Any = None


class _Condition(Fields):
    type: Any = None
    status: Any = None


class _Workload(ApiObject):
    metadata: _Metadata | None = None
    spec: _Spec | None = None
    status: _Status | None = None


def _read(obj: _Workload, context: Context) -> Iterator[Record]:
    """Nothing for a workload without a pod template, such as a patch that sets its replicas."""
    kind, meta, spec = context.kind, obj.metadata or _Metadata(), obj.spec or _Spec()
    name = meta.required_name()
    if kind == "CronJob":
        spec = (spec.job_template or _Workload()).spec or _Spec()
    template = spec.template
    if (meta.uid or meta.resource_version) and is_empty(template.spec if template else None):
        yield Stripped(kind, meta.namespace or "", name, "pod template")
    elif template or (not meta.uid and b'"tolerations"' in context.text()):
        template = template or _PodTemplate()
        labels = (template.metadata or NO_METADATA).labels
        pod = context.shared(PodBuilder).build(kind, name, meta, labels, template.spec, context)
        pod.workload = Ref(group_of(WORKLOAD_KINDS[kind][0]), kind, pod.namespace, name)
        pod.stored = bool(meta.uid)
        if pod.stored and (status := obj.status):
            pod.has_pods = bool(status.replicas or status.current_number_scheduled)
            pod.has_ready_pods = bool(status.ready_replicas or status.number_ready)
            wanted, current = status.desired_number_scheduled, status.current_number_scheduled
            pod.lacks_pods = bool(wanted) and wanted != current
            pod.rolled_out = _has_rolled_out(meta, status)
        if kind in ("ReplicaSet", "ReplicationController"):
            pod.idle = pod.owner is not None and spec.replicas == 0
        elif kind == "Job" and obj.status:
            pod.idle = _has_ended(obj.status)
        elif spec.update_strategy and spec.update_strategy.rolling_update:
            pod.partitioned = bool(spec.update_strategy.rolling_update.partition)
        if not pod.stored:
            add_mistakes(pod, context)
            yield from unjudged_in(pod, template.spec)
        if spec.template or pod.placement.mistakes:
            yield pod


def _has_rolled_out(meta: _Metadata, status: _Status) -> bool:
    pods = status.replicas or status.current_number_scheduled
    updated = status.updated_replicas or status.updated_number_scheduled
    return bool(updated and updated == pods and status.observed_generation == meta.generation)


def _has_ended(status: _Status) -> bool:
    conditions = fields.decode(status.conditions, list[_Condition] | None, "conditions") or ()
    return any(c.type in ("Complete", "Failed") and c.status in ("True", True) for c in conditions)


KINDS = [
    Kind(group_of(version), name, _Workload, _read, Listing(version, resource, _UNLISTED))
    for name, (version, resource, _) in WORKLOAD_KINDS.items()
]

"""The node pools in what `terraform show -json` prints, for a plan or a state.

A plan holds secrets, so nothing is kept of it but each pool's address, labels and taints.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from auditor.inventory.kinds import fields
from auditor.inventory.kinds.kind import Record
from auditor.inventory.kinds.node_groups.unread import UnreadNodeGroup
from auditor.inventory.kinds.node_template import NodeTemplate, TaintSource
from auditor.inventory.kinds.unjudged import OTHER_FORM, Unjudged
from auditor.kube.refs import Origin, Ref
from auditor.kube.taints import Taint
from auditor.util.errors import InputError

KIND, SOURCE_KIND = "TerraformResource", "TerraformFile"
SOURCE_ENDINGS = (".tf", ".tofu", ".tfvars", ".tf.json", "terragrunt.hcl")
_MAKES_NODES = re.compile(
    rb"""(?m)^[^#\n]*?\b(node_?)?taints?"?\s*[={:]|^resource\s+"(aws_eks_node_group"""
    rb"""|google_container_node_pool|azurerm_kubernetes_cluster_node_pool)\""""
)
_TOLERATES = re.compile(rb'(?i)toleration(?!s?\\?"?: ?(\[]|null))')
_UNKNOWN = "${known after apply}"  # judged as any other value that a template decides
_EFFECTS = {
    "NO_SCHEDULE": "NoSchedule",
    "NO_EXECUTE": "NoExecute",
    "PREFER_NO_SCHEDULE": "PreferNoSchedule",
}
_GKE_POOL = "google_container_node_pool"
_Json = dict[str, Any]


def in_source(data: bytes, file: str) -> Iterator[Record]:
    """Only Terraform can tell what a file makes."""
    if found := _MAKES_NODES.search(data):
        origin = Origin(file, data.count(b"\n", 0, found.end()) + 1)
        ref = Ref("", SOURCE_KIND, "", file.rpartition("/")[2])
        yield UnreadNodeGroup(ref, has_taints=True, key=file, origin=origin)


def read(text: bytes, file: str) -> Iterator[Record]:
    output = msgspec.json.decode(text)
    if not re.match(r"[01]\.", str(output["format_version"])):
        raise InputError("its format_version is newer than this release can read")
    if output.get("errored") or output.get("deferred_changes"):
        raise InputError("the plan failed, or leaves changes for later: plan again")
    resources = list(_resources(output))
    separate = {values.get("name") for kind, _, values in resources if kind == _GKE_POOL}
    for kind, address, values in resources:
        if kind not in _POOLS:
            yield from _not_judged(kind, Ref("", KIND, "", address), values, Origin(file))
            continue
        for suffix, pool in _POOLS[kind](values, separate):
            template = NodeTemplate(Ref("", KIND, "", address), address + suffix, "", {}, ())
            template.key, template.origin = f"{file} {template.group}", Origin(file)
            _READERS[kind.partition("_")[0]](pool, template)
            if any(_UNKNOWN in str(taint) for taint in template.taints):
                template.unknown = "its taints are sensitive, or known only after apply"
            yield template


def _not_judged(kind: str, ref: Ref, values: _Json, origin: Origin) -> Iterator[Record]:
    """Another resource that places pods or makes nodes. A whole manifest is read as any other."""
    key = f"{origin.file} {ref.name}"
    if not kind.endswith("_manifest") and _TOLERATES.search(msgspec.json.encode(values)):
        yield Unjudged(ref, *OTHER_FORM, key=key, origin=origin)
    elif re.search("node_?(pool|group)$", kind):
        yield UnreadNodeGroup(ref, has_taints=True, key=key, origin=origin)


def _resources(output: _Json) -> Iterator[tuple[str, str, _Json]]:
    """In `planned_values` an unknown value looks absent, so a plan's changes are read instead."""
    found = {}
    modules = [_map(output.get("values") or output.get("planned_values")).get("root_module")]
    for module in map(_map, modules):
        modules += _list(module.get("child_modules"))
        for one in map(_map, _list(module.get("resources"))):
            found[one.get("address")] = one, _masked(one.get("values"), one.get("sensitive_values"))
    for one in map(_map, _list(output.get("resource_changes"))):
        change = _map(one.get("change"))
        after = _masked(change.get("after"), change.get("after_sensitive"))
        if not one.get("deposed"):
            values = _masked(after, change.get("after_unknown"))
            found[one.get("address")] = one, _without_old_taints(values, change.get("before"))
    for address, (one, values) in found.items():
        if one.get("mode") != "data" and isinstance(values, dict):
            yield str(one.get("type")), str(address), values


def _without_old_taints(after: Any, before: Any) -> Any:
    """GKE's `effective_taints` stay as they were, in a plan that changes `taint`."""
    if isinstance(after, list):
        pairs = zip(after, [*_list(before), *[None] * len(after)], strict=False)
        return [_without_old_taints(*pair) for pair in pairs]
    if not isinstance(after, dict):
        return after
    is_changed = after.get("taint") != _map(before).get("taint")
    return {
        key: _without_old_taints(value, _map(before).get(key))
        for key, value in after.items()
        if not (key == "effective_taints" and is_changed)
    }


def _masked(value: Any, mask: Any) -> Any:
    if mask is True:
        return _UNKNOWN
    if isinstance(mask, dict) and isinstance(value, dict):
        return {key: _masked(value.get(key), mask.get(key)) for key in value | mask}
    if isinstance(mask, list) and isinstance(value, list):
        return [
            _masked(item, own)
            for item, own in zip(value, [*mask, *[None] * len(value)], strict=False)
        ]
    return value


def _map(value: Any) -> _Json:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _block(values: _Json, key: str) -> _Json:
    """A nested block is a list of one. Where it is unknown, so are its labels and taints."""
    first = next(iter(_list(values.get(key))), None)
    return dict.fromkeys(("labels", "taint"), _UNKNOWN) if first == _UNKNOWN else _map(first)


def _labels(template: NodeTemplate, given: Any, own: dict[str, Any], *open_labels: str) -> None:
    named = {key: value for key, value in own.items() if value}
    template.labels = fields.labels(_map(given) | named)
    template.open_labels = ("*",) if given == _UNKNOWN else open_labels


def _taint(entry: Any) -> Taint:
    if not isinstance(entry, dict):
        return Taint.parse(str(entry))
    key, value, effect = (fields.text(entry.get(name)) for name in ("key", "value", "effect"))
    return Taint(key, value, _EFFECTS.get(effect, effect))


def _eks(values: _Json, template: NodeTemplate) -> None:
    own = {"nodegroup": values.get("node_group_name"), "capacityType": values.get("capacity_type")}
    own = {f"eks.amazonaws.com/{key}": value for key, value in own.items()}
    _labels(template, values.get("labels"), own, "eks.amazonaws.com/*")
    template.path, template.taints = "taint", tuple(map(_taint, _list(values.get("taint"))))
    # Only with an image of its own does a launch template's script start the kubelet.
    if values.get("launch_template") and values.get("ami_type") == "CUSTOM":
        template.uncertain = (TaintSource("its launch template may set the kubelet's taints"),)


def _gke(values: _Json, template: NodeTemplate) -> None:
    config = _block(values, "node_config")
    own = {"cloud.google.com/gke-nodepool": values.get("name")}
    _labels(template, config.get("labels"), own, "cloud.google.com/*", "*.gke.io/*")
    template.path, template.taints = (
        "node_config.taint",
        tuple(map(_taint, _list(config.get("taint")))),
    )
    # `taint` has only those that Terraform manages.
    if isinstance(effective := config.get("effective_taints"), list):
        template.taints = tuple(dict.fromkeys((*template.taints, *map(_taint, effective))))
    if any(map(_map, _list(config.get("guest_accelerator")))):
        template.uncertain = (_GKE_GPU,)


def _aks(values: _Json, template: NodeTemplate) -> None:
    own = dict.fromkeys(("kubernetes.azure.com/agentpool", "agentpool"), values.get("name"))
    _labels(template, values.get("node_labels"), own, "kubernetes.azure.com/*")
    template.path, template.taints = (
        "node_taints",
        tuple(map(_taint, _list(values.get("node_taints")))),
    )
    if values.get("only_critical_addons_enabled") is True:
        template.taints += (Taint("CriticalAddonsOnly", "true", "NoSchedule"),)


def _itself(values: _Json, _: set[Any]) -> Iterator[tuple[str, _Json]]:
    yield "", values


def _of_gke_cluster(values: _Json, separate: set[Any]) -> Iterator[tuple[str, _Json]]:
    """In a state, `node_pool` repeats the pools that are resources of their own."""
    listed = [pool for pool in map(_map, _list(values.get("node_pool"))) if pool]
    for index, pool in enumerate(listed):
        yield from [] if pool.get("name") in separate else [(f".node_pool[{index}]", pool)]
    if not (listed or values.get("remove_default_node_pool") or values.get("enable_autopilot")):
        yield "", values | {"name": "default-pool"}


def _of_aks_cluster(values: _Json, _: set[Any]) -> Iterator[tuple[str, _Json]]:
    yield "", _block(values, "default_node_pool")


_GKE_GPU = TaintSource(
    "GKE taints a pool with GPUs only if the cluster has another pool",
    (Taint("nvidia.com/gpu", "present", "NoSchedule"),),
)
_POOLS: dict[str, Callable[[_Json, set[Any]], Iterator[tuple[str, _Json]]]] = {
    "aws_eks_node_group": _itself,
    _GKE_POOL: _itself,
    "google_container_cluster": _of_gke_cluster,
    "azurerm_kubernetes_cluster_node_pool": _itself,
    "azurerm_kubernetes_cluster": _of_aks_cluster,
}
_READERS = {"aws": _eks, "google": _gke, "azurerm": _aks}

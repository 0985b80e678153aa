"""Objects that deploy others, where those were not rendered. Their values are still judged."""

from collections.abc import Iterator

from auditor.inventory.kinds.held_pods import Holder
from auditor.inventory.kinds.kind import ApiObject, Context, Kind, Record
from auditor.inventory.kinds.node_groups import unread
from auditor.util.words import PLACEHOLDER

NOT_RENDERED = "chart-not-rendered"
_UNRENDERED = (
    "only the values of {} were judged, and not what they deploy. For Flux and Argo CD, scan the "
    "repository's folder. Otherwise scan the cluster, or what `helm template` prints"
)
# Each kind, with where it names the namespace of its pods.
_TARGETS = {
    ("helm.toolkit.fluxcd.io", "HelmRelease"): "spec.targetNamespace",
    ("helm.cattle.io", "HelmChart"): "spec.targetNamespace",
    ("helm.cattle.io", "HelmChartConfig"): "spec.targetNamespace",
    ("argoproj.io", "Application"): "spec.destination.namespace",
    ("argoproj.io", "ApplicationSet"): "spec.template.spec.destination.namespace",
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): "spec.targetNamespace",
    ("", "HelmChartInflationGenerator"): "namespace",
    ("kustomize.config.k8s.io", "Kustomization"): "namespace",
    ("kustomize.config.k8s.io", "Component"): "namespace",
    ("helm.fluxcd.io", "HelmRelease"): "spec.targetNamespace",
    ("helm.crossplane.io", "Release"): "spec.forProvider.namespace",
    ("helm.m.crossplane.io", "Release"): "spec.forProvider.namespace",
    ("helm.k0sproject.io", "Chart"): "spec.namespace",
    ("fleet.cattle.io", "HelmOp"): "spec.namespace",
    ("fleet.cattle.io", "HelmApp"): "spec.namespace",
    ("fleet.cattle.io", "Bundle"): "spec.namespace",
    ("addons.cluster.x-k8s.io", "HelmChartProxy"): "spec.namespace",
    ("addons.cluster.x-k8s.io", "HelmReleaseProxy"): "spec.namespace",
    ("config.projectsveltos.io", "ClusterProfile"): "",  # each of its charts names one
    ("config.projectsveltos.io", "Profile"): "",
}
# Other tools have kinds of these names, so a broken file with one is no sign of a lost chart.
_COMMON_NAMES = ("Release", "Chart", "Bundle", "ClusterProfile", "Profile")


def _read(_: ApiObject, context: Context) -> Iterator[Record]:
    holder = Holder(context)
    target = _target(holder)
    if target or holder.ref.kind not in ("HelmRelease", "HelmChart"):  # these default to their own
        holder.namespace = target if target and not PLACEHOLDER.search(target) else None
    yield from holder.records(values=True)
    yield from unread.read(context)
    if _deploys(holder) and not holder.stored:  # a stored one's pods are in the cluster
        yield holder.unjudged(holder.root, NOT_RENDERED, _UNRENDERED)


def _target(holder: Holder) -> str:
    path = _TARGETS[holder.ref.group, holder.ref.kind]
    target = holder.text(path) if path else ""
    if holder.ref.group != "fleet.cattle.io":
        return target
    clusters = holder.get("spec.targets")
    for cluster in clusters if isinstance(clusters, list) else ():
        if isinstance(cluster, dict) and cluster.keys() & {"namespace", "defaultNamespace"}:
            return ""  # it differs from cluster to cluster
    return target or holder.text("spec.defaultNamespace")


def _deploys(holder: Holder) -> bool:
    if holder.ref.group.startswith("kustomize.config") or holder.ref.kind.endswith("Profile"):
        return bool(holder.get("helmCharts") or holder.get("spec.helmCharts"))
    return True


KINDS = [
    Kind(
        group,
        name,
        ApiObject,
        _read,
        audited=not (group.startswith("kustomize.config") or name in _COMMON_NAMES),
    )
    for group, name in _TARGETS
]

"""What deploys an object, and would undo a change that is made in the cluster."""

from collections.abc import Mapping
from functools import lru_cache

import msgspec
from msgspec import Raw, Struct, field

_FLUX = {"HelmRelease": "helm.toolkit.fluxcd.io", "Kustomization": "kustomize.toolkit.fluxcd.io"}


class _Annotations(Struct, frozen=True):
    release: str = field(default="", name="meta.helm.sh/release-name")
    release_namespace: str = field(default="", name="meta.helm.sh/release-namespace")
    tracking_id: str = field(default="", name="argocd.argoproj.io/tracking-id")


_NONE = _Annotations()
_ANNOTATIONS = msgspec.json.Decoder(_Annotations | None).decode


def manager_in(labels: Raw | bytes, annotations: Raw | bytes) -> str:
    """From the JSON of an object's metadata. '' if nothing is known to manage it."""
    try:
        return _from_json(bytes(labels), _ANNOTATIONS(annotations) or _NONE)
    except (msgspec.DecodeError, UnicodeError):
        return ""


@lru_cache(256)
def _from_json(labels: bytes, annotations: _Annotations) -> str:
    found = msgspec.json.decode(labels, type=dict[str, object] | None) or {}
    return manager_of({k: v for k, v in found.items() if isinstance(v, str)}, annotations)


def manager_of(labels: Mapping[str, str], annotations: _Annotations = _NONE) -> str:
    """Flux and Argo CD come first, since they may be what runs Helm."""
    for kind, domain in _FLUX.items():
        if name := labels.get(f"{domain}/name"):
            return _named(f"Flux {kind}", labels.get(f"{domain}/namespace", ""), name)
    tracked = annotations.tracking_id.partition(":")[0]
    if application := tracked or labels.get("argocd.argoproj.io/instance"):
        namespace, _, name = application.rpartition("_")
        return _named("Argo CD application", namespace, name)
    if annotations.release:
        return _named("Helm release", annotations.release_namespace, annotations.release)
    if "Helm" in (labels.get("app.kubernetes.io/managed-by"), labels.get("heritage")):
        name = labels.get("app.kubernetes.io/instance") or labels.get("release")
        return f"Helm release {name}" if name else "Helm"
    return ""


def _named(what: str, namespace: str, name: str) -> str:
    return f"{what} {namespace}/{name}" if namespace else f"{what} {name}"

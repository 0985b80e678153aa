"""Flux's Kustomization and HelmRelease, as its controllers would apply them."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from auditor.inventory.kinds import fields
from auditor.inventory.sources.deployed import charts, kustomizations
from auditor.inventory.sources.deployed.job import Job
from auditor.inventory.sources.deployed.kustomizations import kustomization_in, settings_of
from auditor.inventory.sources.deployed.objects import (
    Deployed,
    Json,
    Writer,
    get,
    items,
    mapping,
    merged,
    text,
)
from auditor.inventory.sources.deployed.repository import File, NotRendered
from auditor.inventory.sources.deployed.substitution import Variables
from auditor.util import yamltree
from auditor.util.errors import InputError

KUSTOMIZATION = "kustomize.toolkit.fluxcd.io", "Kustomization"
HELM_RELEASE = "helm.toolkit.fluxcd.io", "HelmRelease"
_OPTS_OUT = re.compile(rb"^    kustomize\.toolkit\.fluxcd\.io/substitute: disabled$", re.M)
# Flux leaves these out of every source.
_IGNORED = re.compile(
    r"\.(github|circleci)|\.(travis|gitlab-ci|drone|goreleaser)\.yml|\.(sops|flux)\.yaml"
    r"|appveyor\.yml|cloudbuild\.yaml"
)
_PLACES_PODS = re.compile(r"(?i)toleration|affinity|node_?(selector|name)|runtimeClass")
_DECIDES = re.compile(rf"{_PLACES_PODS.pattern}|^(kind|namespace|labels|serviceAccountName)$")
_DEEPEST = 30


def kustomization(job: Job, deployer: Deployed) -> list[Deployed]:
    spec = deployer.spec
    folder = _in_source(job, deployer, mapping(spec, "sourceRef"), text(spec, "path"))
    if file := kustomization_in(folder):
        job.used.add(file)
        settings = settings_of(file)
    else:
        ignored = _Ignored(folder)
        settings = {
            "resources": [name for name, _ in manifests_in(folder) if not ignored.has(name)]
        }
    names = {"targetNamespace": "namespace", "namePrefix": "namePrefix", "nameSuffix": "nameSuffix"}
    settings |= {key: spec[own] for own, key in names.items() if spec.get(own)}
    components = items(spec, "components")
    if spec.get("ignoreMissingComponents"):
        components = [name for name in components if folder.find(str(name))]
    settings["components"] = [*items(settings, "components"), *components]
    variables = _variables(job, deployer)

    def substituted(document: bytes) -> bytes:
        if variables is None or _OPTS_OUT.search(document):
            return document
        return variables.substituted(document.decode(errors="replace")).encode()

    writers = [Writer(file)] if file else []
    made = kustomizations.build(job, folder, _patched(settings, spec), writers, edit=substituted)
    return _with_common_metadata(made, spec)


def manifests_in(folder: File, prefix: str = "") -> Iterator[tuple[str, File]]:
    """What Flux lists in a folder that has no kustomization."""
    if prefix.count("/") > _DEEPEST:
        raise NotRendered(f"{folder} nests deeper than the limit of {_DEEPEST} levels")
    for name, child in folder.children():
        if _IGNORED.fullmatch(name):
            continue
        if child.path.is_dir() and not kustomization_in(child):
            yield from manifests_in(child, f"{prefix}{name}/")
        elif child.path.is_dir() or name.endswith((".yaml", ".yml")):
            yield f"./{prefix}{name}", child


class _Ignored:
    """By the .sourceignore files from the repository's root down to a folder."""

    def __init__(self, folder: File) -> None:
        from pathspec import GitIgnoreSpec

        root = folder.repository.root
        above = [path for path in (folder.path, *folder.path.parents) if path.is_relative_to(root)]
        self._specs = [
            (folder.path.relative_to(path), GitIgnoreSpec.from_lines(lines))
            for path in above
            if (file := File(folder.repository, path).find(".sourceignore"))
            for lines in [file.read().decode(errors="replace").splitlines()]
        ]

    def has(self, name: str) -> bool:
        return any(spec.match_file(start / name) for start, spec in self._specs)


def helm_release(job: Job, deployer: Deployed) -> list[Deployed]:
    """A Secret's values are withheld from the chart, unless they change where some pod runs."""
    references = items(deployer.spec, "valuesFrom")
    if not any(
        text(one, "kind") == "Secret" and _referred(job, deployer, one) for one in references
    ):
        return _release(job, deployer, withhold=True)
    real = _release(job, deployer, withhold=False)
    with suppress(NotRendered):  # the chart may check a value
        without = _release(job, deployer, withhold=True)
        if [_placing(made.body) for made in without] == [_placing(made.body) for made in real]:
            return without
    return real


def _placing(value: Any) -> list[Any]:
    """The parts of an object that decide where its pods run, and whether they may."""
    if isinstance(value, list):
        return [part for item in value for part in _placing(item)]
    return [
        part
        for key, item in (value.items() if isinstance(value, dict) else ())
        for part in ([item] if _DECIDES.search(key) else _placing(item))
    ]


def _release(job: Job, deployer: Deployed, *, withhold: bool) -> list[Deployed]:
    spec, target = deployer.spec, text(deployer.spec, "targetNamespace")
    chart, values = _chart(job, deployer)
    name = text(spec, "releaseName") or (f"{target}-{deployer.name}" if target else deployer.name)
    release = charts.Release(
        chart, name[:53].rstrip("-."), target or deployer.namespace or "default"
    )
    release.with_tests = bool(get(spec, "test.enable"))
    inputs, layers = [], []
    for reference in items(spec, "valuesFrom"):
        source = _referred(job, deployer, reference)
        inputs += [source] if source else []
        layers.append(_values_from(job, release, reference, source, withhold=withhold))
    inline: Json = {}
    for layer in (*layers, mapping(spec, "values")):
        inline = merged(inline, layer)
    release.values = [*values, inline]
    made = [replace(one, inputs=tuple(inputs)) for one in charts.install(job, release)]
    for renderer in items(spec, "postRenderers"):
        settings = _patched({}, mapping(renderer, "kustomize"))
        made = kustomizations.build(job, deployer.folder, settings, given=made)
    return _with_common_metadata(made, spec)


def waits_for(deployer: Deployed) -> Iterator[tuple[str, str, str]]:
    """The ConfigMaps and Secrets with its variables, which another root may bring."""
    references = get(deployer.spec, "postBuild.substituteFrom")
    for reference in references if isinstance(references, list) else ():
        yield text(reference, "kind"), deployer.namespace, text(reference, "name")


def _referred(job: Job, deployer: Deployed, reference: Any) -> Deployed | None:
    namespace = text(reference, "namespace") or deployer.namespace
    return job.lookup(text(reference, "kind"), namespace, text(reference, "name"))


def _in_source(job: Job, deployer: Deployed, reference: Json, path: str) -> File:
    source = _referred(job, deployer, reference)
    is_git = source is not None and source.kind == "GitRepository"
    url = text(source.spec, "url") if source and is_git else ""
    if reference.get("kind") in ("OCIRepository", "Bucket") and not (
        reference.get("name") == "flux-system"  # as Flux names the source that it starts from
        or (source and deployer.folder.repository.is_named_in(text(source.spec, "url")))
    ):
        raise NotRendered(f"its source is an artifact, {reference['kind']}, which is not fetched")
    ref = mapping(source.spec, "ref") if source and is_git else {}
    pins = (text(ref, key) for key in ("commit", "name", "semver", "tag", "branch"))
    return job.in_git(deployer.folder, url, next(filter(None, pins), ""), path)


def _chart(job: Job, deployer: Deployed) -> tuple[File, list[Any]]:
    """With the values files that it names."""
    spec = mapping(deployer.spec, "chart.spec")
    if reference := mapping(deployer.spec, "chartRef"):
        source = _referred(job, deployer, reference)
        if source is None:
            raise NotRendered("the source of its chart is not in the repository")
        if source.kind != "HelmChart":
            pins = (text(source.spec, f"ref.{key}") for key in ("digest", "semver", "tag"))
            url, insecure = text(source.spec, "url"), bool(source.spec.get("insecure"))
            return job.fetcher.chart(url, "", next(filter(None, pins), ""), insecure=insecure), []
        deployer, spec = source, source.spec
    reference, name = mapping(spec, "sourceRef"), text(spec, "chart")
    if not name:
        raise NotRendered("it names no chart")
    paths = items(spec, "valuesFiles")
    if reference.get("kind") != "HelmRepository":
        files = []
        for path in map(str, paths):
            if not spec.get("ignoreMissingValuesFiles") or deployer.folder.find_above(path):
                files.append(_in_source(job, deployer, reference, path))
        return _in_source(job, deployer, reference, name), files
    if (source := _referred(job, deployer, reference)) is None:
        raise NotRendered("the source of its chart is not in the repository")
    if paths:
        job.doubts.append("the valuesFiles inside its chart")
    url, insecure = text(source.spec, "url"), bool(source.spec.get("insecure"))
    return job.fetcher.chart(url, name, text(spec, "version"), insecure=insecure), []


def _data(source: Deployed) -> dict[str, str | None]:
    """None for a value that is encrypted."""
    found = {}
    for key, value in mapping(source.body, "data").items():
        found[key] = str(value)
        if source.kind == "Secret":
            try:
                found[key] = base64.b64decode(str(value)).decode()
            except ValueError:
                found[key] = "ENC["
    found |= {key: str(value) for key, value in mapping(source.body, "stringData").items()}
    return {key: None if "ENC[" in value else value for key, value in found.items()}


def _values_from(
    job: Job, release: charts.Release, reference: Any, source: Deployed | None, *, withhold: bool
) -> Any:
    path, is_secret = (
        text(reference, "targetPath"),
        withhold and text(reference, "kind") == "Secret",
    )
    value = _data(source).get(text(reference, "valuesKey") or "values.yaml") if source else None
    if path and not _PLACES_PODS.search(path) and (is_secret or value is None):
        value = "redacted"
    if value is None:
        if source or not get(reference, "optional"):
            job.doubts.append(f"the values in {text(reference, 'kind')} {text(reference, 'name')}")
        return {}
    if path:
        release.settings.append(("--set", path, value))
        return {}
    try:
        values: Any = next(yamltree.documents(value.encode()), {})
    except InputError as error:
        raise NotRendered(f"the values in {text(reference, 'name')}: {error}") from None
    return _redacted(values) if is_secret else values


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: v if _PLACES_PODS.search(k) else _redacted(v) for k, v in value.items()}
    if isinstance(value, list):
        return list(map(_redacted, value))
    return "redacted" if isinstance(value, str) and value else value


def _variables(job: Job, deployer: Deployed) -> Variables | None:
    """None if nothing is substituted. A Secret's values never are."""
    settings = mapping(deployer.spec, "postBuild")
    values: dict[str, str | None] = {}
    has_unseen = False
    for reference in items(settings, "substituteFrom"):
        source = _referred(job, deployer, reference)
        if source is None:
            has_unseen = has_unseen or not get(reference, "optional")
        else:
            values |= dict.fromkeys(_data(source)) if source.kind == "Secret" else _data(source)
    values |= fields.labels(mapping(settings, "substitute"))
    if not (values or has_unseen or settings.get("substituteStrategy") == "Always"):
        return None
    return Variables({key: v and v.replace("\n", "") for key, v in values.items()}, has_unseen)


def _patched(settings: Json, spec: Json) -> Json:
    """Flux edits the kustomization. In one around it, the patches would see other names."""
    patches = [
        {key: patch[key] for key in ("patch", "target") if key in patch}
        for patch in items(spec, "patches")
        if isinstance(patch, dict)
    ]
    return settings | {
        "patches": [*items(settings, "patches"), *patches],
        "images": kustomizations.with_images(items(settings, "images"), items(spec, "images")),
    }


def _with_common_metadata(made: list[Deployed], spec: Json) -> list[Deployed]:
    """It does not reach pod templates."""
    common = {"metadata": mapping(spec, "commonMetadata")}
    return [replace(one, body=merged(one.body, common)) for one in made]

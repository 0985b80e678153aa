"""An Argo CD Application, as its repo server would render it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from string import Template
from typing import Any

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
    objects_in,
    text,
)
from auditor.inventory.sources.deployed.repository import CHART, File, NotRendered, files_below
from auditor.util import yamltree
from auditor.util.errors import InputError

APPLICATION = "argoproj.io", "Application"
_SKIP = b"+argocd:skip-file-rendering"
_IMAGE = re.compile(
    r"(?:(?P<name>[^=]+)=)?(?P<new>.+?)(?::(?P<newTag>[^:/@]+))?(?:@(?P<digest>.+))?"
)
_ENDINGS = (".yaml", ".yml", ".json", ".jsonnet")
_DEEPEST = 30


def sources_of(deployer: Deployed) -> list[Any]:
    spec = deployer.spec
    single = get(spec, "sourceHydrator.drySource") or spec.get("source")
    several = spec.get("sources")
    return several if several and isinstance(several, list) else [single] if single else []


def in_source(job: Job, deployer: Deployed, source: Any, path: str) -> File:
    revision = text(source, "targetRevision") or text(source, "revision")
    return job.in_git(deployer.folder, text(source, "repoURL"), revision, path)


def application(job: Job, deployer: Deployed) -> list[Deployed]:
    sources, namespace = sources_of(deployer), text(deployer.spec, "destination.namespace")
    if not sources:
        raise NotRendered("it has no source")
    by_ref = {f"${text(source, 'ref')}": source for source in sources if text(source, "ref")}
    made: dict[object, Deployed] = {}
    for source in sources:
        if text(source, "path") or text(source, "chart") or not text(source, "ref"):
            with job.going_on():
                rendered = _Source(job, deployer, source, by_ref).render()
                for one in (replace(one, default_namespace=namespace) for one in rendered):
                    # Of two sources with the same object, the last one counts.
                    made[one.group, one.kind, one.namespace, one.name or len(made)] = one
    if namespace and (metadata := mapping(deployer.spec, "syncPolicy.managedNamespaceMetadata")):
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata | {"name": namespace}}
        made.setdefault(("", "Namespace", namespace, namespace), Deployed(body))
    return list(made.values())


class _Source:
    def __init__(
        self, job: Job, deployer: Deployed, source: Any, by_ref: Mapping[str, Any]
    ) -> None:
        self._job, self._deployer, self._source, self._by_ref = job, deployer, source, by_ref
        self._writers: list[Writer] = []

    def render(self) -> list[Deployed]:
        job, source = self._job, self._source
        url = text(source, "repoURL")
        if text(source, "chart") or url.startswith("oci://"):
            address = url if "://" in url else f"oci://{url}"
            version = text(source, "targetRevision")
            try:
                chart = job.fetcher.chart(address, text(source, "chart"), version)
            except NotRendered:
                job.lost_values += self._values_of_other_sources()
                raise
            return self._helm(chart)
        folder = in_source(job, self._deployer, source, text(source, "path"))
        for name in (".argocd-source.yaml", f".argocd-source-{self._deployer.name}.yaml"):
            if overrides := folder.find(name):
                job.used.add(overrides)
                self._writers.insert(0, Writer(overrides))
                source = self._source = merged(source, overrides.mapping())
        if get(source, "plugin") is not None:
            raise NotRendered("it needs a plugin of Argo CD, and none is run")
        if get(source, "directory") and not (get(source, "helm") or get(source, "kustomize")):
            return self._directory(folder)
        if get(source, "helm") or (folder.find(CHART) and not get(source, "kustomize")):
            return self._helm(folder)
        file = kustomization_in(folder)
        return self._kustomize(folder, file) if file else self._directory(folder)

    def _helm(self, chart: File) -> list[Deployed]:
        helm, deployer = mapping(self._source, "helm"), self._deployer
        namespace = text(helm, "namespace") or text(deployer.spec, "destination.namespace")
        release = charts.Release(
            chart,
            text(helm, "releaseName") or deployer.name[:53],
            namespace or "default",
            kube_version=text(helm, "kubeVersion"),
            api_versions=list(map(str, items(helm, "apiVersions"))),
        )
        known = {"ARGOCD_APP_NAME": deployer.name, "ARGOCD_APP_NAMESPACE": namespace}
        for path in items(helm, "valueFiles"):
            try:
                release.values += self._files(chart, Template(str(path)).safe_substitute(known))
            except NotRendered:
                if not helm.get("ignoreMissingValueFiles") or "://" in str(path):
                    raise
        try:
            written: Any = next(yamltree.documents(text(helm, "values").encode()), {})
        except InputError as error:
            raise NotRendered(f"its values: {error}") from None
        release.values.append(mapping(helm, "valuesObject") or written)
        for parameter in items(helm, "parameters"):
            value = Template(text(parameter, "value")).safe_substitute(known)
            is_list = value.startswith("{") and value.endswith("}")
            flag = "--set-string" if get(parameter, "forceString") else "--set"
            escaped = value if is_list else re.sub(r"(?<!\\),", r"\\,", value)
            release.settings.append((flag, text(parameter, "name"), escaped))
        for parameter in items(helm, "fileParameters"):
            if re.search("[,=]", name := text(parameter, "name")):  # it would name another file
                raise NotRendered("the name of one of its fileParameters is not valid")
            file = self._file(chart, text(parameter, "path"))
            self._job.used.add(file)
            release.settings.append(("--set-file", name, f"./{self._job.stage.copy(file)}"))
        made = charts.install(self._job, release)
        return [replace(one, writers=(*self._writers, *one.writers)) for one in made]

    def _values_of_other_sources(self) -> Iterator[File]:
        for path in items(self._source, "helm.valueFiles"):
            ref, _, rest = str(path).partition("/")
            with suppress(NotRendered, KeyError):
                yield in_source(self._job, self._deployer, self._by_ref[ref], rest)

    def _files(self, chart: File, path: str) -> list[File]:
        """Those that a glob matches, by name."""
        start = re.split(r"[^/]*[*?\[]", path)[0]
        if start == path or "://" in path:
            return [self._file(chart, path)]
        folder = self._file(chart, start or ".")
        matching = (
            p
            for p in files_below(folder.path)
            if _glob(p.relative_to(folder.path), path[len(start) :])
        )
        return [folder.at(str(found)) for found in sorted(matching)] or [self._file(chart, path)]

    def _file(self, chart: File, path: str) -> File:
        ref, _, rest = path.partition("/")
        if ref in self._by_ref:
            return in_source(self._job, self._deployer, self._by_ref[ref], rest)
        if re.match("https?://", path):
            return self._job.fetcher.file(path)
        if chart.path.is_file():
            raise NotRendered("it names a file inside a fetched chart, which is not read")
        return (chart.find_above(path) if path.startswith("/") else None) or chart.at(path)

    def _kustomize(self, folder: File, file: File) -> list[Deployed]:
        self._job.used.add(file)
        settings, own = settings_of(file), mapping(self._source, "kustomize")
        settings |= {
            key: own[key] for key in ("namePrefix", "nameSuffix", "namespace") if own.get(key)
        }
        components = items(own, "components")
        if own.get("ignoreMissingComponents"):
            components = [name for name in components if folder.find(str(name))]
        labels = {
            "pairs": mapping(own, "commonLabels"),
            "includeSelectors": not own.get("labelWithoutSelector"),
            "includeTemplates": bool(own.get("labelIncludeTemplates")),
        }
        more: Json = {
            "patches": items(own, "patches"),
            "components": components,
            "labels": [labels] if labels["pairs"] else [],
        }
        settings |= {key: [*items(settings, key), *entries] for key, entries in more.items()}
        settings["commonAnnotations"] = mapping(settings, "commonAnnotations") | mapping(
            own, "commonAnnotations"
        )
        images = list(_images(items(own, "images")))
        settings["images"] = kustomizations.with_images(items(settings, "images"), images)
        return kustomizations.build(self._job, folder, settings, [*self._writers, Writer(file)])

    def _directory(self, folder: File) -> list[Deployed]:
        made: list[Deployed] = []
        for name, file in files_of(folder, mapping(self._source, "directory")):
            self._job.used.add(file)
            with self._job.going_on():
                if name.endswith(".jsonnet"):
                    raise NotRendered("it has Jsonnet, which is not rendered")
                if _SKIP not in file.read():
                    made += (Deployed(body, file) for body in objects_in(file.documents()))
        return made


def files_of(folder: File, settings: Json, prefix: str = "") -> Iterator[tuple[str, File]]:
    """What a source of the type `directory` takes."""
    if prefix.count("/") > _DEEPEST:
        raise NotRendered(f"{folder} nests deeper than the limit of {_DEEPEST} levels")
    include, exclude = text(settings, "include") or "*", text(settings, "exclude")
    for name, child in folder.children() if folder.path.is_dir() else ():
        path = prefix + name
        if child.path.is_dir():
            yield from files_of(child, settings, f"{path}/") if settings.get("recurse") else ()
        elif name.endswith(_ENDINGS) and _matches(path, include) and not _matches(path, exclude):
            yield path, child


def _matches(path: str, glob: str) -> bool:
    """With `{one,other}` for alternatives."""
    if choice := re.fullmatch(r"([^{]*)\{([^{}]*)\}([^{]*)", glob):
        return any(fnmatchcase(path, choice[1] + part + choice[3]) for part in choice[2].split(","))
    return fnmatchcase(path, glob)


def _glob(path: Path, glob: str) -> bool:
    """`**` crosses folders, and `*` does not."""
    is_as_deep = "**" in glob or len(path.parts) == glob.count("/") + 1
    return is_as_deep and fnmatchcase(path.as_posix(), glob.replace("**/", "*"))


def _images(written: list[Any]) -> Iterator[Json]:
    for parts in filter(None, map(_IMAGE.fullmatch, map(str, written))):
        pins = {key: parts[key] for key in ("newTag", "digest") if parts[key]}
        yield {"name": parts["name"] or parts["new"], "newName": parts["new"], **pins}

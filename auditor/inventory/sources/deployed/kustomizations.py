"""Rendering a kustomization with `kustomize build`.

kustomize fetches any URL that stands where a file may, and no flag stops it. So each kustomization
is written anew, with only the fields that are known here, and with a checked copy for each path.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from auditor.inventory.sources.deployed import charts
from auditor.inventory.sources.deployed.fetching import REMOTE
from auditor.inventory.sources.deployed.job import Job
from auditor.inventory.sources.deployed.objects import (
    Deployed,
    Json,
    Writer,
    get,
    items,
    mapping,
    objects_in,
    text,
)
from auditor.inventory.sources.deployed.reasons import reason
from auditor.inventory.sources.deployed.repository import KUSTOMIZATIONS, File, NotRendered
from auditor.inventory.sources.deployed.stage import Failed
from auditor.util import yamltree
from auditor.util.errors import InputError

_ORIGIN = "config.kubernetes.io/origin"
_COPY = re.compile(r"[0-9a-f]{24}/[^\s'\"]+")
_DEEPEST = 50
FOLDER_FIELDS = ("resources", "bases", "components")
PLUGIN_FIELDS = ("generators", "transformers", "validators")
_ENTRY_FIELDS = (
    "patches",
    "patchesJson6902",
    "replacements",
    "configMapGenerator",
    "secretGenerator",
)
_OTHER_FIELDS = (
    "apiVersion kind metadata namePrefix nameSuffix namespace commonLabels labels "
    "commonAnnotations images imageTags replicas vars sortOptions generatorOptions buildMetadata "
    "openapi crds configurations patchesStrategicMerge helmGlobals helmCharts"
)
# Go reads a key in any case.
_FIELDS = {
    name.lower(): name
    for name in (*FOLDER_FIELDS, *PLUGIN_FIELDS, *_ENTRY_FIELDS, *_OTHER_FIELDS.split())
}
_BUILT_IN = re.compile(
    r"(ConfigMap|Secret)Generator|(Annotations|Hash|ImageTag|Label|Namespace|Patch|PatchJson6902"
    r"|PatchStrategicMerge|Prefix|PrefixSuffix|Suffix|Replacement|ReplicaCount|SortOrder|ValueAdd)"
    r"Transformer"
)


def kustomization_in(folder: File) -> File | None:
    return folder.find(*KUSTOMIZATIONS)


def settings_of(file: File) -> Json:
    found: Json = {}
    for key, value in file.mapping().items():
        if key.lower() not in _FIELDS:
            shown = f" {key}" if key.isalnum() and len(key) < 30 else ""
            raise NotRendered(f"{file} has a field{shown} that is not rendered")
        found[_FIELDS[key.lower()]] = value
    return found


def with_images(images: Sequence[Any], more: Sequence[Any]) -> list[Any]:
    """An entry takes the place of one for the same name."""
    by_name = {text(image, "name"): image for image in (*images, *more)}
    return list(by_name.values() if more else images)


def build(
    job: Job,
    folder: File,
    settings: Json,
    writers: Sequence[Writer] = (),
    *,
    given: Sequence[Deployed] = (),
    edit: Callable[[bytes], bytes] = lambda document: document,
) -> list[Deployed]:
    """`settings` stand for the folder's kustomization, and `given` are more resources.

    `edit` changes the text of each object that comes out.
    """
    copier = _Copier(job, list(writers))
    top = copier.kustomization(folder, settings, (folder,))
    top["resources"] += map(copier.rendered, given)
    if not any(top.get(key) for key in (*FOLDER_FIELDS, *PLUGIN_FIELDS, *_ENTRY_FIELDS[3:])):
        return []
    staged = copier.put(top | {"buildMetadata": ["originAnnotations"]})
    try:
        output = job.stage.render("kustomize", "--load-restrictor=LoadRestrictionsNone", staged)
    except Failed as failure:
        raise NotRendered(reason("kustomize", failure, job.stage)) from None
    bodies = (body for part in charts.split(output) for body in charts.parse(edit(part)))
    return list(map(copier.deployed, bodies))


def _with_files_at_hand(folder: File, generator: Any) -> Any:
    """A Secret's files are often kept out of Git."""
    if not isinstance(generator, dict):
        return generator
    return generator | {
        key: [path for path in items(generator, key) if _is_at_hand(folder, str(path))]
        for key in ("envs", "files")
    }


def _is_at_hand(folder: File, source: str) -> bool:
    path = source.rpartition("=")[2]
    return bool(REMOTE.match(path) or folder.find(path))


@dataclass
class _Copier:
    job: Job
    writers: list[Writer]
    _rendered: dict[str, Deployed] = field(default_factory=dict)  # by the name of its copy
    _folders: dict[File, str] = field(default_factory=dict)

    def put(self, settings: Json) -> str:
        return f"./{self.job.stage.put({'kustomization.yaml': msgspec.json.encode(settings)})}"

    def rendered(self, made: Deployed) -> str:
        name = self.job.stage.put_data(made.body)
        self._rendered[name] = made
        return f"../{name}"

    def deployed(self, body: Json) -> Deployed:
        annotations = mapping(body, "metadata.annotations")
        origin = _COPY.search(str(annotations.pop(_ORIGIN, "")))
        name = origin[0] if origin else ""
        if made := self._rendered.get(name):
            return replace(made, body=body, writers=(*self.writers, *made.writers))
        sources = self.job.stage.sources
        file = sources.get(name) or sources.get(name.partition("/")[0])
        return Deployed(body, file, tuple(self.writers))

    def kustomization(self, folder: File, settings: Json, above: tuple[File, ...]) -> Json:
        secrets = [_with_files_at_hand(folder, e) for e in items(settings, "secretGenerator")]
        settings = settings | {"secretGenerator": secrets}
        new = {key: value for key, value in settings.items() if not key.startswith("helm")}

        def each(key: str, copy: Callable[[Any], Iterator[Any]]) -> None:
            new[key] = []
            for entry in items(settings, key):
                with self.job.going_on():
                    new[key] += copy(entry)

        # In the order of the writers: what is applied last comes first.
        for key in PLUGIN_FIELDS:
            each(key, lambda entry: self._plugins(folder, folder, entry, len(above)))
        for key in _ENTRY_FIELDS:
            each(key, lambda entry: iter([self._entry(folder, entry)]))
        each("patchesStrategicMerge", lambda entry: iter([self._patch(folder, entry)]))
        for key in ("crds", "configurations"):
            each(key, lambda entry: iter([self._file(folder, entry)]))
        for key in FOLDER_FIELDS[::-1]:
            each(key, lambda entry: iter([self._resource(folder, entry, above)]))
        if "openapi" in settings:
            new["openapi"] = self._entry(folder, settings["openapi"])
        for entry in items(settings, "helmCharts"):
            with self.job.going_on():
                new["resources"] += map(self.rendered, self._chart(folder, settings, entry))
        return new

    def _source(self, folder: File, reference: Any) -> File:
        if not isinstance(reference, str):
            raise NotRendered(f"the kustomization of {folder} has a path that is not text")
        file = (
            self.job.fetcher.resource(reference)
            if REMOTE.match(reference)
            else folder.at(reference)
        )
        self.job.used.add(file)
        return file

    def _file(self, folder: File, reference: Any, target: Any = None) -> str:
        file = self._source(folder, reference)
        self.writers.append(Writer(file, target))
        return f"../{self.job.stage.copy(file)}"

    def _resource(self, folder: File, reference: Any, above: tuple[File, ...]) -> str:
        source = self._source(folder, reference)
        if source.path.is_file():
            return f"../{self.job.stage.copy(source)}"
        if source in above or len(above) > _DEEPEST:
            raise NotRendered(f"{source} includes itself, or nests deeper than {_DEEPEST} levels")
        if source not in self._folders:
            if (file := kustomization_in(source)) is None:
                raise NotRendered(f"{source} has no kustomization.yaml")
            self.job.used.add(file)
            self.writers.append(Writer(file))
            name = self.put(self.kustomization(source, settings_of(file), (*above, source)))
            self.job.stage.sources[name[2:]] = file
            self._folders[source] = f".{name}"
        return self._folders[source]

    def _patch(self, folder: File, patch: Any) -> str:
        """A path, or the patch itself. kustomize would try a broken one as a path."""
        if isinstance(patch, str) and ("\n" in patch or patch.startswith("{")):
            return f"../{self.job.stage.put({'inline.yaml': patch.encode()})}/inline.yaml"
        return self._file(folder, patch)

    def _entry(self, folder: File, entry: Any) -> Json:
        """A patch, a replacement, a generator, or a built-in plugin's settings."""
        if not isinstance(entry, dict):
            raise NotRendered(f"the kustomization of {folder} has an entry that is not a mapping")
        new: Json = {}
        generated = {"kind": "ConfigMap|Secret", "name": text(entry, "name") or ".*"}
        for key, value in entry.items():
            listed = value if isinstance(value, list) else [value]
            match key.casefold() if value else "":
                case "path" | "targetfilepath" | "env":
                    new[key] = self._file(folder, value, entry.get("target"))
                case "paths":
                    new[key] = [self._patch(folder, patch) for patch in listed]
                case "envs":
                    new[key] = [self._file(folder, path, generated) for path in listed]
                case "files":
                    parts = (str(source).rpartition("=") for source in listed)
                    new[key] = [
                        f"{name or path.rpartition('/')[2]}={self._file(folder, path, generated)}"
                        for name, _, path in parts
                    ]
                case "replacements":
                    new[key] = [self._entry(folder, replacement) for replacement in listed]
                case _:
                    new[key] = value
        return new

    def _plugins(self, user: File, folder: File, reference: Any, depth: int) -> Iterator[str]:
        """Their paths start at the kustomization that uses them."""
        if isinstance(reference, str) and "\n" in reference:
            try:
                documents = list(yamltree.documents(reference.encode()))
            except InputError as error:
                raise NotRendered(f"an inline plugin of {folder}: {error}") from None
        elif (source := self._source(folder, reference)).path.is_file():
            self.writers.append(Writer(source))
            documents = source.documents()
        else:
            file = kustomization_in(source)
            settings = settings_of(file) if file else {}
            only_lists = settings.keys() - {"apiVersion", "kind"} == {"resources"}
            if not (file and only_lists and depth <= _DEEPEST):
                raise NotRendered(
                    f"{source} builds the settings of a plugin, which is not rendered"
                )
            self.job.used.add(file)
            for entry in items(settings, "resources"):
                yield from self._plugins(user, source, entry, depth + 1)
            return
        for settings in objects_in(documents):
            if settings.get("apiVersion") != "builtin" or not _BUILT_IN.fullmatch(settings["kind"]):
                raise NotRendered(
                    f"it needs the plugin {str(settings['kind'])[:60]}, and none is run"
                )
            yield f"../{self.job.stage.put_data(self._entry(user, settings))}"

    def _chart(self, folder: File, settings: Json, entry: Any) -> list[Deployed]:
        """As `--enable-helm` would, without the pull and the links that it allows."""
        name, version = text(entry, "name"), text(entry, "version")
        paths = [*filter(None, [get(entry, "valuesFile")]), *items(entry, "additionalValuesFiles")]
        values: list[Any] = [self._source(folder, path) for path in paths]
        self.writers += map(Writer, values[::-1])
        inline = mapping(entry, "valuesInline")
        first = bool(get(entry, "valuesFile"))
        if text(entry, "valuesMerge") == "replace":
            values[:first] = [inline]
        else:
            values.insert(0 if text(entry, "valuesMerge") == "merge" else first, inline)
        home = text(settings, "helmGlobals.chartHome") or "charts"
        chart = folder.find(f"{home}/{name}-{version}/{name}", f"{home}/{name}")
        release = charts.Release(
            chart or self.job.fetcher.chart(text(entry, "repo"), name, version),
            text(entry, "releaseName") or "release-name",
            text(entry, "namespace") or text(settings, "namespace") or "default",
            values,
            kube_version=text(entry, "kubeVersion"),
            api_versions=list(map(str, items(entry, "apiVersions"))),
            with_tests=not get(entry, "skipTests"),
        )
        return charts.install(self.job, release)

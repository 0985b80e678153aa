"""The files that may be roots: kustomizations, charts, and files of Flux's or Argo CD's objects."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from auditor.inventory.sources.deployed import argo, charts, flux, kustomizations
from auditor.inventory.sources.deployed.job import Job
from auditor.inventory.sources.deployed.kustomizations import kustomization_in, settings_of
from auditor.inventory.sources.deployed.objects import (
    Deployed,
    Writer,
    items,
    mapping,
    objects_in,
    text,
)
from auditor.inventory.sources.deployed.repository import (
    CHART,
    KUSTOMIZATIONS,
    File,
    NotRendered,
    Repository,
    files_below,
)

_MAY_DEPLOY = re.compile(rb"(kustomize|helm)\.toolkit\.fluxcd\.io/v|argoproj\.io/v1alpha1")
_DEPLOYING_KINDS = ("Kustomization", "HelmRelease", "Application", "ApplicationSet")
_REFERRED = re.compile(rb"kind\W+(ConfigMap|Secret|HelmChart|(Git|Helm|OCI)Repository)\b")
_OTHER_VALUES = re.compile(r"values[-._].+\.ya?ml|.+[-._]values\.ya?ml")
_LARGEST_DEPLOYER_FILE = 4 * 2**20


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    file: File
    render: Callable[[Job], list[Deployed]]
    uses: frozenset[File]  # as far as that can be told without rendering it
    rank: int  # files of deployers, kustomizations, charts of deployers, and then other charts
    chart: File | None = None  # for a file of other values, the Chart.yaml beside it

    @property
    def anchor(self) -> File:
        """If another root uses this file, then it is no root."""
        return self.chart or self.file

    @property
    def cluster(self) -> File:
        """Files of deployers in one folder are taken to be for one cluster."""
        return self.file if self.rank else self.file.parent


def candidate(file: File, default_namespace: str) -> Candidate | None:
    name = file.path.name
    if name in KUSTOMIZATIONS and not _deployers_in(file):
        uses = frozenset(_through(file.parent, set()))
        return Candidate(f"kustomization {file.parent}", file, partial(_build, file), uses, 1)
    if name == CHART:
        render, uses = partial(_install, file, default_namespace), frozenset(_in_chart(file.parent))
        return Candidate(f"chart {file.parent}", file, render, uses, _rank_of_chart(file))
    if _OTHER_VALUES.fullmatch(name) and (chart := file.parent.find(CHART)):
        render, title = partial(_install, chart, default_namespace, values=file), f"with {name}"
        rank = _rank_of_chart(chart)
        return Candidate(f"chart {file.parent} {title}", file, render, frozenset(), rank, chart)
    if deployers := _deployers_in(file):
        uses = frozenset(used for deployer in deployers for used in _deployed_by(deployer))
        return Candidate("", file, lambda _: _objects_of(file), uses, 0)
    return None


def first_among(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Those that no other seems to use. Flux's own Kustomization deploys its own folder."""
    by_file, users = {c.file: c for c in candidates}, defaultdict(list)
    for user in candidates:
        for file in user.uses:
            if file in by_file and file != user.file:
                users[file].append(user)
    free = [
        c for c in candidates if all(not c.rank and user.file in c.uses for user in users[c.anchor])
    ]
    rank = min((c.rank for c in free), default=0)
    return [c for c in free if c.rank == rank] or list(candidates[:1])


def _build(file: File, job: Job) -> list[Deployed]:
    job.used.add(file)
    settings = settings_of(file)
    if settings.get("kind") == "Component":  # it deploys nothing until a kustomization lists it
        job.used.update(_through(file.parent, set(), every_file=True))
        return []
    return kustomizations.build(job, file.parent, settings, [Writer(file)])


def _rank_of_chart(file: File) -> int:
    with suppress(NotRendered, OSError):
        templates = file.parent.at("templates").path
        texts = (file.parent.at(str(path)).read() for path in files_below(templates))
        return 2 if any(map(_MAY_DEPLOY.search, texts)) else 3
    return 3


def _install(file: File, namespace: str, job: Job, values: File | None = None) -> list[Deployed]:
    job.used.update(charts.own_files(file.parent))
    chart = file.mapping()
    if chart.get("type") == "library":
        return []
    name = re.sub("[^a-z0-9]+", "-", text(chart, "name").lower())[:53].strip("-")
    layers = [values] if values else []
    return charts.install(
        job, charts.Release(file.parent, name or "release-name", namespace, layers)
    )


def _objects_of(file: File) -> list[Deployed]:
    return [Deployed(body, file) for body in objects_in(file.documents())]


def _deployers_in(file: File) -> list[Deployed]:
    """None, unless the file holds nothing but objects."""
    with suppress(NotRendered, OSError):
        is_data = file.path.suffix in (".yaml", ".yml", ".json")
        if is_data and file.path.stat().st_size <= _LARGEST_DEPLOYER_FILE:
            if not _MAY_DEPLOY.search(file.read().replace(b"\0", b"")):
                return []
            if all(text(document, "kind") for document in file.documents()):
                return [
                    made
                    for made in _objects_of(file)
                    if made.kind in _DEPLOYING_KINDS and not text(made.body, "metadata.uid")
                    if made.group.endswith(("toolkit.fluxcd.io", "argoproj.io"))
                ]
    return []


def _through(folder: File, seen: set[File], *, every_file: bool = False) -> Iterator[File]:
    """A kustomization's file, and the resources that it and those below it list."""
    file = kustomization_in(folder)
    if file is None or file in seen:
        return
    seen.add(file)
    yield file
    with suppress(NotRendered):
        settings = settings_of(file)
        keys = (*kustomizations.FOLDER_FIELDS, *kustomizations.PLUGIN_FIELDS)
        names: list[Any] = [name for key in keys for name in items(settings, key)]
        if every_file:
            names += items(settings, "patchesStrategicMerge")
            names += (text(patch, "path") for patch in items(settings, "patches"))
        for found in filter(None, map(folder.find, filter(None, map(str, names)))):
            yield from (
                _through(found, seen, every_file=every_file) if found.path.is_dir() else [found]
            )


def _in_chart(folder: File) -> Iterator[File]:
    yield from charts.own_files(folder)
    with suppress(NotRendered):
        for dependency in items(folder.at(CHART).mapping(), "dependencies"):
            path = text(dependency, "repository").partition("file://")[2]
            yield from filter(None, [path and folder.find(f"{path}/{CHART}")])


def _deployed_by(deployer: Deployed) -> Iterator[File]:
    is_flux = (deployer.group, deployer.kind) == flux.KUSTOMIZATION
    for source in [deployer.spec] if is_flux else argo.sources_of(deployer):
        path = text(source, "path")
        if not ((is_flux or path) and (folder := deployer.folder.find_above(path))):
            continue
        with suppress(NotRendered, OSError):
            if kustomization_in(folder):
                yield from _through(folder, set())
            elif not is_flux:
                yield from (file for _, file in argo.files_of(folder, mapping(source, "directory")))
            else:
                for _, found in flux.manifests_in(folder):
                    yield from _through(found, set()) if found.path.is_dir() else [found]


class References:
    """A repository's sources, ConfigMaps and Secrets, for a deployer that no root gives them."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    def nearest(self, kind: str, namespace: str, name: str, near: File) -> Deployed | None:
        """None if those that are nearest differ, as those of two other clusters would."""
        by_distance = defaultdict(list)
        for made in self._all.get((kind, name), ()):
            if made.file and (made.namespace in ("", namespace) or not namespace):
                by_distance[len(os.path.commonpath([made.file.path, near.path]))].append(made)
        if not by_distance:
            return None
        first, *others = by_distance[max(by_distance)]
        return first if all(other.body == first.body for other in others) else None

    @cached_property
    def _all(self) -> dict[tuple[str, str], list[Deployed]]:
        found, top = defaultdict(list), File(self._repository, self._repository.root)
        for path in (path for path in files_below(top.path) if path.suffix in (".yaml", ".yml")):
            with suppress(NotRendered):
                file = top.at(str(path))
                for made in _objects_of(file) if _REFERRED.search(file.read()) else ():
                    found[made.kind, made.name].append(made)
        return found

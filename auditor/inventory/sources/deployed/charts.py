"""Rendering a chart with `helm template`."""

import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from auditor.inventory.sources.deployed.job import Job
from auditor.inventory.sources.deployed.objects import Deployed, Writer, items, objects_in, text
from auditor.inventory.sources.deployed.reasons import reason
from auditor.inventory.sources.deployed.repository import CHART, File, NotRendered
from auditor.inventory.sources.deployed.stage import Failed
from auditor.kube.refs import WORKLOAD_KINDS
from auditor.util import yamltree
from auditor.util.errors import InputError

KUBE_VERSION = "1.34.0"
LARGEST_CHART = 100 * 2**20  # as Helm's own limit
# Without a cluster, Helm tells a chart only of groups and versions.
_KINDS = [
    *(f"{version}/{kind}" for kind, (version, _, _) in WORKLOAD_KINDS.items()),
    "autoscaling/v2/HorizontalPodAutoscaler",
    "networking.k8s.io/v1/Ingress",
    "policy/v1/PodDisruptionBudget",
    "v1/Pod",
]
_DEEPEST = 12  # folders in a chart, and charts in a chart
_ITS_OWN = re.compile(
    r"(Chart\.(yaml|lock)|values\.(yaml|schema\.json)|(templates|crds|charts)/.*)"
)
_SOURCE = re.compile(rb"^# Source: [^/\n]+/([^\r\n]+)", re.M)
_IS_CRD = re.compile(rb"^kind: CustomResourceDefinition\s*$", re.M)


@dataclass
class Release:
    chart: File  # a folder or an archive
    name: str
    namespace: str
    values: list[Any] = field(default_factory=list)  # files and mappings. The last one wins
    settings: list[tuple[str, str, str]] = field(default_factory=list)  # a flag, a path, a value
    kube_version: str = ""
    api_versions: Sequence[str] = ()
    with_tests: bool = False


def install(job: Job, release: Release) -> list[Deployed]:
    given = [layer for layer in release.values if isinstance(layer, File)]
    job.used.update(given)
    try:
        return _rendered(job, release, given)
    except NotRendered:
        job.lost_values += given
        raise


def _rendered(job: Job, release: Release, given: Sequence[File]) -> list[Deployed]:
    files: dict[str, File] = {}
    chart = _staged(job, release.chart, files)
    flags = [
        f"--namespace={release.namespace}",
        f"--kube-version={release.kube_version or KUBE_VERSION}",
        "--skip-schema-validation",  # a schema can refer to any URL or file
        *(f"--api-versions={version}" for version in (*_KINDS, *release.api_versions)),
        *([] if release.with_tests else ["--skip-tests"]),
    ]
    for layer in release.values:
        staged = job.stage.copy(layer) if isinstance(layer, File) else job.stage.put_data(layer)
        flags.append(f"--values=./{staged}")
    flags += (f"{flag}={path}={value}" for flag, path, value in release.settings)
    defaults = [file for name, file in files.items() if name.endswith("values.yaml")]
    writers = tuple(map(Writer, [*given[::-1], *sorted(defaults, key=lambda f: len(f.path.parts))]))
    parts: dict[bytes, None] = {}
    for more in ([], ["--is-upgrade"])[: 1 + _differs_in_upgrades(release.chart, files)]:
        try:
            arguments = *flags, *more, "--", release.name, f"./{chart}"
            parts |= dict.fromkeys(split(job.stage.render("helm", "template", *arguments)))
        except Failed as failure:
            if not more:  # An upgrade may well need what a chart looks up in the cluster.
                secrets = _given(release, defaults)
                raise NotRendered(reason("helm", failure, job.stage, secrets)) from None
    found: list[Deployed] = []
    for part in parts:
        source = _SOURCE.search(part)
        file = files.get(source[1].decode(errors="replace")) if source else None
        made = Deployed({}, file, writers, release.namespace, is_templated=True)
        found += (replace(made, body=body) for body in parse(part))
    return found


def _differs_in_upgrades(chart: File, files: dict[str, File]) -> bool:
    for name, file in (files or {"chart.tgz": chart}).items():
        data = file.read()
        if name.endswith(".tgz"):
            with suppress(zlib.error):
                data = zlib.decompressobj(wbits=31).decompress(data, LARGEST_CHART)
        if re.search(rb"\.(IsUpgrade|IsInstall)\b", data):
            return True
    return False


def split(output: bytes) -> list[bytes]:
    """A renderer's documents, without the definitions of kinds, which are large and say nothing."""
    return [part for part in re.split(rb"(?m)^---[ \t]*$", output) if not _IS_CRD.search(part)]


def parse(document: bytes) -> list[dict[str, Any]]:
    try:
        return list(objects_in(yamltree.documents(document)))
    except InputError as error:
        raise NotRendered(f"an object that it renders cannot be read: {error}") from None


def own_files(chart: File) -> list[File]:
    """Those that mean nothing without the chart."""
    files = []
    with suppress(NotRendered):
        for name, file in _walk(chart, "", 0):
            files += [file] if _ITS_OWN.fullmatch(name) else []
    return files


def _staged(job: Job, chart: File, files: dict[str, File]) -> str:
    if chart.path.is_file():
        job.used.add(chart)
        return job.stage.copy(chart, "chart.tgz")
    try:
        _gather(job, chart, "", files, 0)
    finally:
        job.used.update(file for name, file in files.items() if _ITS_OWN.fullmatch(name))
    if sum(file.path.stat().st_size for file in files.values()) > LARGEST_CHART:
        raise NotRendered(f"{chart} is larger than the limit of {LARGEST_CHART >> 20} MiB")
    name = job.stage.put({name: file.read() for name, file in files.items()})
    job.stage.sources[name] = chart
    return name


def _gather(job: Job, chart: File, prefix: str, files: dict[str, File], depth: int) -> None:
    """Its files, with the charts that `helm dependency build` would add."""
    files |= _walk(chart, prefix, depth)
    for dependency in items(chart.at(CHART).mapping(), "dependencies"):
        name, url = text(dependency, "name"), text(dependency, "repository")
        if not re.fullmatch(r"\w[-\w.]*", name):
            raise NotRendered(f"{chart} has a dependency without a valid name")
        place = f"{prefix}charts/{name}"
        if not url or any(re.match(rf"{re.escape(place)}(/|-v?\d.*\.tgz$)", n) for n in files):
            continue
        if url.startswith("file://"):
            _gather(job, chart.at(url.removeprefix("file://")), f"{place}/", files, depth + 1)
        else:
            files[f"{place}-0.tgz"] = job.fetcher.chart(url, name, text(dependency, "version"))


def _walk(folder: File, prefix: str, depth: int) -> Iterator[tuple[str, File]]:
    if depth > _DEEPEST:
        raise NotRendered(f"{folder} nests deeper than the limit of {_DEEPEST} levels")
    for name, child in folder.children():
        if child.path.is_dir():
            yield from _walk(child, f"{prefix}{name}/", depth + 1)
        else:
            yield f"{prefix}{name}", child


def _given(release: Release, defaults: Sequence[File]) -> Iterator[str]:
    yield from (value for _, _, value in release.settings)
    for layer in (*release.values, *defaults):
        with suppress(NotRendered):
            yield from yamltree.strings_in(layer.documents() if isinstance(layer, File) else layer)

"""The Applications that an ApplicationSet generates, as far as that needs no cluster."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

import msgspec

from auditor.inventory.kinds import fields
from auditor.inventory.sources.deployed import argo, charts
from auditor.inventory.sources.deployed.job import Job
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
from auditor.inventory.sources.deployed.reasons import reason
from auditor.inventory.sources.deployed.repository import File, NotRendered
from auditor.inventory.sources.deployed.stage import Failed
from auditor.kube.selectors import Requirement, from_labels, selects
from auditor.util import yamltree
from auditor.util.errors import InputError

APPLICATION_SET = "argoproj.io", "ApplicationSet"
MOST_APPLICATIONS = 5000
_NEEDS = {"clusters": "a cluster", "clusterDecisionResource": "a cluster", "plugin": "a plugin"}
_NORMALIZE = '{{ define "normalize" }}{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 '
_NORMALIZE += '| trimAll "-." }}{{ end }}'


def applications(job: Job, deployer: Deployed) -> list[Deployed]:
    expander, spec, made = _Expander(job, deployer), deployer.spec, []
    for generator in items(spec, "generators"):
        with job.going_on():
            parameters = expander.parameters(generator)
            own = next(
                (settings for settings in generator.values() if get(settings, "template")), None
            )
            template = merged(mapping(spec, "template"), mapping(own, "template"))
            parts = [template, text(spec, "templatePatch")]
            for body, patch in expander.filled(parts, parameters):
                whole = merged(body, _first_document(patch) or {})
                kind = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
                writers = tuple(expander.writers)
                made.append(Deployed(whole | kind, None, writers, deployer.namespace))
    return made


def _first_document(written: str) -> Any:
    try:
        return next(yamltree.documents(written.encode()), None)
    except InputError as error:
        raise NotRendered(f"the output of its template cannot be read: {error}") from None


class _Expander:
    def __init__(self, job: Job, deployer: Deployed) -> None:
        self._job, self._deployer = job, deployer
        self._is_go = bool(deployer.spec.get("goTemplate"))
        self.writers: list[Writer] = []

    def parameters(self, generator: Any) -> list[Json]:
        kinds = generator.keys() - {"selector"} if isinstance(generator, dict) else set()
        kind = min(kinds, default="empty")
        expand = {
            "list": self._list,
            "git": self._git,
            "matrix": self._matrix,
            "merge": self._merge,
        }
        if kind not in expand:
            needs = _NEEDS.get(kind, "a service outside the repository")
            raise NotRendered(f"its {kind[:40]} generator needs {needs}")
        selector = [
            *from_labels(fields.labels(mapping(generator, "selector.matchLabels"))),
            *(
                Requirement(
                    text(e, "key"), text(e, "operator"), tuple(map(str, items(e, "values")))
                )
                for e in items(generator, "selector.matchExpressions")
            ),
        ]
        found = []
        for one in expand[kind](mapping(generator, kind)):
            found += [one] if selects(selector, _flat(one)) else []
            if len(found) > MOST_APPLICATIONS:
                raise NotRendered(f"it makes more than {MOST_APPLICATIONS:,} Applications")
        return found

    def _list(self, settings: Json) -> Iterator[Json]:
        more = {"elements": _first_document(text(settings, "elementsYaml"))}
        listed = (*items(settings, "elements"), *items(more, "elements"))
        return (element for element in listed if isinstance(element, dict))

    def _matrix(self, settings: Json) -> Iterator[Json]:
        first, second, *_ = *items(settings, "generators"), None, None
        outer = self.parameters(first)
        for own, generator in zip(outer, self.filled(second, outer, lenient=True), strict=True):
            yield from (merged(other, own) for other in self.parameters(generator))

    def _merge(self, settings: Json) -> Iterator[Json]:
        def key(one: Json) -> tuple[str | None, ...]:
            return tuple(_flat(one).get(str(name)) for name in items(settings, "mergeKeys"))

        base, *rest = [self.parameters(one) for one in items(settings, "generators")] or [[]]
        found = {key(one): one for one in base}
        for other in (other for listed in rest for other in listed if key(other) in found):
            found[key(other)] = merged(found[key(other)], other)
        return iter(found.values())

    def _git(self, settings: Json) -> Iterator[Json]:
        is_files = not settings.get("directories")
        entries = items(settings, "files" if is_files else "directories")
        globs = [(text(entry, "path").strip("/"), bool(get(entry, "exclude"))) for entry in entries]
        found: dict[str, File] = {}
        for glob in (glob for glob, excluded in globs if not excluded):
            start = re.split(r"/?[^/]*[*?\[]", glob)[0]
            folder = argo.in_source(self._job, self._deployer, settings, start)
            found |= _below(
                folder, start, _pattern(glob, is_files), None if is_files else glob.count("/")
            )
        for path, file in sorted(found.items()):
            if file.path.is_file() == is_files and not any(
                excluded and _pattern(glob, is_files).fullmatch(path) for glob, excluded in globs
            ):
                yield from self._of_path(settings, PurePosixPath(path), file)

    def _of_path(self, settings: Json, path: PurePosixPath, file: File) -> Iterator[Json]:
        contents: list[Any] = [{}]
        folder = path
        about: Json = {}
        if file.path.is_file():
            self._job.used.add(file)
            self.writers.append(Writer(file))
            first: Any = next(iter(file.documents()), {})
            contents, folder = first if isinstance(first, list) else [first], path.parent
            about = {"filename": path.name, "filenameNormalized": _normalized(path.name)}
        about |= {"basename": folder.name, "basenameNormalized": _normalized(folder.name)}
        if self._is_go:
            own: Json = {"path": about | {"path": str(folder), "segments": list(folder.parts)}}
        else:
            own = {"path": str(folder), **{f"path.{key}": value for key, value in about.items()}}
            own |= {f"path[{index}]": part for index, part in enumerate(folder.parts)}
        own = {prefix: own} if (prefix := text(settings, "pathParamPrefix")) else own
        for content in (content for content in contents if isinstance(content, dict)):
            (values,) = self.filled(mapping(settings, "values"), [content | own])
            yield content | own | ({"values": values} if values else {})

    def filled(
        self, template: Any, parameters: Sequence[Json], *, lenient: bool = False
    ) -> list[Any]:
        """The template, for each set of parameters. `lenient` skips a generator's `values`."""
        texts: dict[str, int] = {}
        _mapped(template, lambda written: str(texts.setdefault(written, len(texts))), lenient)
        if self._is_go and texts and parameters:
            results = self._by_go(list(texts), parameters)
        else:
            results = [[_replaced(written, _flat(one)) for written in texts] for one in parameters]
        return [
            _mapped(template, dict(zip(texts, result, strict=True)).__getitem__, lenient)
            for result in results
        ]

    def _by_go(self, texts: Sequence[str], parameters: Sequence[Json]) -> list[list[str]]:
        """Helm has Go's templates and the same functions, but for `normalize`."""
        own = (re.sub(r"([({|]-?\s*)normalize\b", r'\1include "normalize"', t) for t in texts)
        defined = (f'{{{{ define "{n}" }}}}{written}{{{{ end }}}}' for n, written in enumerate(own))
        calls = ", ".join(f'{{{{ include "{n}" . | toJson }}}}' for n in range(len(texts)))
        for_each = "{{ range .Values.all }}- [" + calls + "]\n{{ end }}"
        files = {
            "Chart.yaml": "{apiVersion: v2, name: template, version: 0.0.0}",
            "values.yaml": msgspec.json.encode({"all": parameters}).decode(),
            "templates/_parts.tpl": _NORMALIZE + "".join(defined),
            "templates/all.yaml": f"kind: Texts\nall:\n{for_each}",
        }
        stage = self._job.stage
        chart = stage.put({name: content.encode() for name, content in files.items()})
        try:
            (printed,) = charts.parse(stage.render("helm", "template", "--", "set", f"./{chart}"))
        except Failed as failure:
            raise NotRendered(reason("its template", failure, stage)) from None
        return [list(map(str, result)) for result in printed["all"]]


def _mapped(value: Any, change: Callable[[str], str], lenient: bool) -> Any:
    """With each text that has an action changed, also in a key."""
    if isinstance(value, str):
        return change(value) if "{{" in value else value
    if isinstance(value, list):
        return [_mapped(item, change, lenient) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        _mapped(key, change, lenient): item
        if lenient and key == "values"
        else _mapped(item, change, lenient)
        for key, item in value.items()
    }


def _replaced(written: str, parameters: dict[str, str]) -> str:
    return re.sub(r"\{\{(.*?)\}\}", lambda tag: parameters.get(tag[1].strip(), tag[0]), written)


def _flat(value: Any, prefix: str = "") -> dict[str, str]:
    if not isinstance(value, dict | list):
        return {prefix[:-1]: fields.text(value)}
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in pairs for k, v in _flat(item, f"{prefix}{key}.").items()}


def _normalized(name: str) -> str:
    return re.sub("[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")


def _pattern(glob: str, is_files: bool) -> re.Pattern[str]:
    """For files, Argo CD's `*` also crosses folders, as in `git ls-files`."""
    parts = {"**/": "(?:.*/)?", "*": ".*" if is_files else "[^/]*", "?": "[^/]"}
    pieces = re.split(r"(\*\*/|\*+|\?)", glob)
    return re.compile(
        "".join(parts.get(p if p == "**/" else p[:1]) or re.escape(p) for p in pieces)
    )


def _below(folder: File, path: str, pattern: re.Pattern[str], depth: int | None) -> dict[str, File]:
    found = {path: folder} if pattern.fullmatch(path) else {}
    if folder.path.is_dir() and path.count("/") < (30 if depth is None else depth + (not path)):
        for name, child in folder.children():
            if not (name.startswith(".") and child.path.is_dir()):
                found |= _below(child, f"{path}/{name}".lstrip("/"), pattern, depth)
    return found

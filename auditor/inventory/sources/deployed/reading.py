"""From a folder's roots to records and notes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path

import msgspec
from msgspec import structs

from auditor.inventory.coverage import Note
from auditor.inventory.inventory import Progress
from auditor.inventory.kinds import chart, fields
from auditor.inventory.kinds.kind import Defaults, Record
from auditor.inventory.kinds.pod import EMBEDDED, EmbeddedTemplate, Pod
from auditor.inventory.kinds.unjudged import Unjudged
from auditor.inventory.sources.deployed.blame import Blame, line_with
from auditor.inventory.sources.deployed.candidates import References, candidate
from auditor.inventory.sources.deployed.fetching import Fetcher
from auditor.inventory.sources.deployed.objects import Deployed, Writer, merged, objects_in
from auditor.inventory.sources.deployed.repository import File, NotRendered, Repository, root_of
from auditor.inventory.sources.deployed.roots import Renderer, Root, is_deployer
from auditor.inventory.sources.deployed.stage import Stage
from auditor.inventory.sources.json_stream import JsonStream
from auditor.inventory.sources.objects import ObjectReader, Shared
from auditor.kube.refs import Origin
from auditor.util.errors import InputError
from auditor.util.words import some
from auditor.util.yamltree import line_of, steps

NOT_RENDERED = "not-rendered"


@dataclass
class Rendering:
    """What one command renders with. Reading the same files again runs no program again."""

    fetch: bool = False
    with_pins: bool = True  # also render the revisions at which the repository is deployed
    stage: Stage = field(default_factory=Stage)


def roots_in(
    folders: Mapping[Path, Sequence[Path]],
    rendering: Rendering,
    changed: Mapping[Path, bytes],
    namespace: str,
    is_excluded: Callable[[str], bool],
    progress: Progress,
) -> Iterator[Root]:
    """`folders` has the files of each folder that was named."""
    repositories: dict[Path, Repository] = {}
    files: dict[Repository, dict[File, None]] = defaultdict(dict)
    for folder, paths in folders.items():
        root = root_of(folder)
        repository = repositories.setdefault(root, Repository(root, folder, changed))
        real = (path for path in map(Path.resolve, paths) if path.is_relative_to(root))
        files[repository] |= dict.fromkeys(File(repository, path) for path in real)
    fetcher = Fetcher(rendering.stage, allowed=rendering.fetch)
    for repository, own in files.items():
        if found := list(filter(None, (candidate(file, namespace) for file in own))):
            references = References(repository)
            renderer = Renderer(
                rendering.stage,
                fetcher,
                references,
                lambda f: is_excluded(str(f)),
                progress,
                rendering.with_pins,
            )
            yield from renderer.render(found)


class RootReader:
    def __init__(self, shared: Shared) -> None:
        self._shared, self._blame = shared, Blame()
        self.records: list[Record] = []
        self._values: set[tuple[str, str, str]] = set()  # a kind, a name and a file
        self._deployed_elsewhere: set[Path] = set()  # by a root that was not rendered
        self._problems: dict[tuple[str, bool], dict[str, None]] = defaultdict(dict)

    def read(self, roots: Sequence[Root]) -> None:
        rendered = {file for root in roots if not root.failed for file in root.used}
        self._deployed_elsewhere = {folder.path for root in roots for folder in root.may_deploy()}
        for root in roots:
            name = self._named(root)
            inputs = {source for made in root.objects for source in made.inputs}
            self._values |= {
                (s.kind, s.name, _origin(s).file) for s in inputs if not is_deployer(s)
            }
            for made in root.objects:
                if not is_deployer(made):
                    self.records += self._records(root, made)
            if root.problems and root.deployer:  # its values are still judged, as a bare list
                for values in (root.deployer, *_with_values(root.deployer, root.lost_values)):
                    self.records += self._records(root, values)
            if root.failed:
                self.records += self._as_written(root, root.used - rendered)
            for problem in root.problems:
                self._problems[problem, True][name] = None
            for doubt in root.doubts:
                self._problems[doubt, False][name] = None
        self.records = [record for record in self.records if not self.has_applied(record)]

    def has_applied(self, record: Record) -> bool:
        """Whether it is a list in a ConfigMap of values, which has been judged in its chart."""
        if not (self._values and isinstance(record, Pod) and record.bare and record.origin):
            return False
        return (record.workload.kind, record.workload.name, record.origin.file) in self._values

    def notes(self) -> Iterator[Note]:
        for (cause, is_lost), names in sorted(self._problems.items()):
            roots = some(sorted(names))
            if is_lost:
                message = f"not rendered, or not all of it: {roots}: {cause}"
                yield Note(NOT_RENDERED, message, "partial", unjudged="workloads")
            else:
                message = f"rendered without {cause}, which could place pods: {roots}"
                yield Note("values-unknown", message, unjudged="workloads")

    def _named(self, root: Root) -> str:
        origin = root.deployer and _origin(root.deployer)
        return (
            f"{root.name} ({origin.file}:{origin.line})"
            if origin
            else root.name or str(root.start.file)
        )

    def _records(self, root: Root, made: Deployed) -> Iterator[Record]:
        origin, defaults = _origin(made), self._shared[Defaults]
        document = made.document() if made.file and made.file.is_local else None
        reader = ObjectReader(origin.file, self._shared)
        reader.yaml = document or _Line(origin.line or 1)
        self._shared[Defaults] = Defaults(made.default_namespace or defaults.given_namespace)
        try:
            reader.read(JsonStream([msgspec.json.encode(made.body)]))
        except InputError as error:
            reader.missing.append(str(error))
        finally:
            self._shared[Defaults] = defaults
        root.problems += (f"{origin.file}: {problem}" for problem in reader.missing)
        for record in reader.records:
            is_note = isinstance(record, Unjudged) and record.code == chart.NOT_RENDERED
            if is_note and is_deployer(made):
                continue  # the root's own note says more
            is_assumed = (
                isinstance(record, Pod)
                and record.namespace == "default"
                and not (root.deployer or defaults.given_namespace)
            )
            if root.renders(made):
                record.key = f"{root.start.file} {root.name} {record.key}"
                record.origin = structs.replace(
                    record.origin or origin,
                    rendered_in=Origin(str(root.start.file)),
                    root=f"{root.name} at {made.revision}" if made.revision else root.name,
                    revision=made.revision,
                    writers=dict(self._writers(made, record)),
                    is_editable=document is not None,
                    doubt=_doubt(root, is_assumed),
                )
            is_unknown = isinstance(record, Pod) and (
                fields.has_placeholder(record.namespace)
                or (is_assumed and self._is_installed_otherwise(root) and not record.node_name)
            )
            yield _bare(record) if is_unknown and isinstance(record, Pod) else record

    def _is_installed_otherwise(self, root: Root) -> bool:
        above = root.start.file.path.parents
        return bool(root.start.chart) or not self._deployed_elsewhere.isdisjoint(above)

    def _writers(self, made: Deployed, record: Record) -> Iterator[tuple[str, Origin]]:
        if not isinstance(record, Pod):
            return
        listed = msgspec.json.decode(record.as_read.tolerations)
        for index, entry in enumerate(listed) if isinstance(listed, list) else ():
            if found := isinstance(entry, dict) and self._blame.writer_of(made, entry):
                yield record.path_to(f"spec.tolerations[{index}]"), found

    def _as_written(self, root: Root, files: set[File]) -> Iterator[Record]:
        """The tolerations in its manifests, whose namespaces and labels are now unknown."""
        problems = list(root.problems)
        for file in sorted((file for file in files if file.is_local), key=str):
            with suppress(NotRendered):
                for body in objects_in(file.documents()):
                    records = self._records(root, Deployed(body, file))
                    yield from (_bare(pod) for pod in records if isinstance(pod, Pod))
        root.problems = problems


def _doubt(root: Root, is_namespace_assumed: bool) -> str:
    if root.doubts:
        return f"it was rendered without {root.doubts[0]}, which could authorize it"
    if is_namespace_assumed:
        return "nothing says in which namespace it is installed: give --default-namespace"
    return ""


class _Line(dict[str, object]):
    """Stands for a document of which only the first line is known."""

    def __init__(self, line: int) -> None:
        self.line = line


def _with_values(deployer: Deployed, files: Sequence[File]) -> Iterator[Deployed]:
    """The deployer, as if it held what its values files do, and nothing else."""
    with suppress(NotRendered):
        if values := files and reduce(merged, (file.mapping() for file in files)):
            spec = {key: deployer.spec.get(key) for key in ("destination", "targetNamespace")}
            body = deployer.body | {"spec": spec | {"valueFiles": values}}
            yield replace(deployer, body=body, writers=tuple(map(Writer, files[::-1])))


def _origin(made: Deployed) -> Origin:
    """An object from a fetched chart or base is put down to the file that asks for it."""
    for source in made.lineage():
        if source.file and source.file.is_local:
            document = source.document()
            line = (
                line_of(document, ())
                if document
                else line_with(source.file, f"kind: {source.kind}")
            )
            return Origin(str(source.file), line)
    asking = next(w.file for o in made.lineage() for w in o.writers[::-1] if w.file.is_local)
    return Origin(str(asking), 1)


def _bare(pod: Pod) -> Pod:
    """With its namespace, labels and account unknown."""
    spec, listed = pod.path_to("spec"), pod.path_to("spec.tolerations")
    embedded = pod.embedded or EmbeddedTemplate(
        spec, listed, True, steps=(steps(spec), steps(listed))
    )
    embedded = structs.replace(embedded, bare=True, namespace_known=False)
    return structs.replace(pod, kind=EMBEDDED, embedded=embedded, node_name="")

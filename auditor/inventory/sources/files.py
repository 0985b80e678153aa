"""Reading paths into an inventory, with an account of every file."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from fnmatch import fnmatchcase
from functools import partial
from itertools import filterfalse
from pathlib import Path, PurePosixPath

from auditor.inventory.coverage import Note
from auditor.inventory.filtered import has_real_nodes_and_no_pod
from auditor.inventory.inventory import Inventory, Progress, silent
from auditor.inventory.kinds.admission import AdmissionObject
from auditor.inventory.kinds.kind import Defaults, Record
from auditor.inventory.kinds.node_groups import terraform
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.kinds.rbac import BadRbac
from auditor.inventory.sources import file_names, large_json, members
from auditor.inventory.sources.content import read_content
from auditor.inventory.sources.deployed.reading import Rendering, RootReader, roots_in
from auditor.inventory.sources.deployed.repository import KUSTOMIZATIONS
from auditor.inventory.sources.helm import Charts
from auditor.inventory.sources.members import Member, Unreachable
from auditor.inventory.sources.objects import ObjectReader, Shared
from auditor.inventory.sources.stream import (
    MAX_FILE_BYTES,
    LimitError,
    ReadError,
    Stream,
    check_size,
)
from auditor.inventory.sources.unread import UnreadFile
from auditor.util import atomic, parallel
from auditor.util.errors import InputError
from auditor.util.words import some

_NARROW_DUMP = "a cluster-info dump of at most two namespaces: make it with --all-namespaces"
_VALUES = "values with tolerations: render their chart with `helm template`, and scan that"
_REFUSED = (
    "its list is empty, although the cluster has nodes. kubectl prints that when it is refused, "
    "or without --all-namespaces: save the pods again"
)
Changed = Mapping[Path, bytes]  # by a file's real path, what to read in its place


def read_files(
    paths: Sequence[str],
    exclude: Sequence[str] = (),
    progress: Progress = silent,
    default_namespace: str | None = None,
    changed: Changed | None = None,
    rendering: Rendering | None = None,
) -> Inventory:
    """A folder is read as it is deployed. Whoever gives a `rendering` closes its stage."""
    shared: Shared = {Defaults: Defaults(default_namespace)}
    reader = _Reader(exclude, progress, shared, changed or {})
    with ExitStack() as stack:
        if rendering is None:
            rendering = Rendering()
            stack.enter_context(rendering.stage)
        reader.read(paths, rendering)
    return reader.finish()


class _Reader:
    def __init__(
        self, exclude: Sequence[str], progress: Progress, shared: Shared, changed: Changed
    ) -> None:
        self._changed = changed
        self._exclude = [glob.removeprefix("./").rstrip("/") for glob in exclude]
        self._progress = progress
        self._shared = shared
        self._sources: list[str] = []
        self._files_read = 0
        self._skipped: dict[str, str] = {}  # file: reason
        self._notes: list[Note] = []
        self._records: list[Record] = []
        self._used: set[Path] = set()  # by a root
        self._has_roots = False
        self._templates: list[str] = []  # of other tools, which place pods
        self._empty_dumps: list[str] = []  # as kubectl prints them when it is refused
        self._charts = Charts()
        self._lists: dict[str, set[PurePosixPath]] = defaultdict(set)  # typed lists, by kind

    def read(self, arguments: Sequence[str], rendering: Rendering) -> None:
        found = {argument: self._members_of(argument) for argument in arguments}
        folders = {
            Path(argument): [m.path for m in own if m.path and not self._is_left_out(m.name)]
            for argument, own in found.items()
            if not any(member.named for member in own)
        }
        namespace = self._shared[Defaults].namespace
        roots = list(
            roots_in(folders, rendering, self._changed, namespace, self._excluded, self._progress)
        )
        reader = RootReader(self._shared)
        reader.read(roots)
        self._notes += reader.notes()
        used = {file for root in roots for file in (*root.used, root.start.file) if file.is_local}
        self._used = {file.path for file in used if file.path.is_file()}
        self._files_read += len(self._used)
        self._has_roots = bool(roots)
        for argument in arguments:
            self._read_members(found[argument])
        self._records = [*reader.records, *filterfalse(reader.has_applied, self._records)]
        self._drop_unlisted_policies(
            {file.path.parent for file in used if file.path.name in KUSTOMIZATIONS}
        )

    def _drop_unlisted_policies(self, kustomized: set[Path]) -> None:
        """Beside a kustomization that does not list them, they would pass for a guard."""

        def unlisted(record: Record) -> str:
            origin = record.origin if isinstance(record, AdmissionObject) else None
            if not origin or origin.root or record.from_cluster or origin.file in self._sources:
                return ""
            return origin.file if Path(origin.file).resolve().parent in kustomized else ""

        if kustomized and (files := sorted(set(filter(None, map(unlisted, self._records))))):
            self._records = list(filterfalse(unlisted, self._records))
            message = f"no kustomization lists {some(files)}, so nothing deploys its policies"
            self._notes.append(Note("policies-not-deployed", message))

    def _members_of(self, argument: str) -> list[Member]:
        path = None if argument == "-" else Path(argument)
        file = members.shown(path.as_posix()) if path else "stdin"
        self._sources.append(file)
        if path and path.is_dir() and not self._excluded(file):
            return list(members.folder_members(path, self._is_left_out))
        return [members.named_member(path, file)]

    def _is_left_out(self, file: str) -> bool:
        is_vendored = file.rpartition("/")[2] in file_names.VENDORED and file not in self._sources
        return is_vendored or self._excluded(file)

    def _read_members(self, own: Sequence[Member]) -> None:
        """A file that a root uses is judged only through that root."""
        found = (
            member
            for member in own
            if member.named
            or not (self._used and member.path and member.path.resolve() in self._used)
        )
        for member in (inner for outer in found for inner in members.unpacked(outer, self._opens)):
            try:
                self._member(member)
            except InputError as error:
                cure = ", or --exclude it" if isinstance(error, Unreachable) else ""
                if member.named or isinstance(error, LimitError):
                    raise InputError(f"{member.name}: {error}{cure}") from None
                self._note("file-unreadable", f"{member.name}: {error}{cure}")

    def finish(self) -> Inventory:
        self._shared.clear()
        self._charts.point_at_sources(self._records)
        for nodes in sorted(self._lists["NodeList"]):
            root = nodes.parent
            folders = [p for p in self._lists["PodList"] if p.parts[:-2] == root.parts]
            if nodes.name in ("nodes.json", "nodes.yaml") and _is_narrow(folders):
                self._note("dump-narrow", f"{root}: {_NARROW_DUMP}")
        if self._empty_dumps and has_real_nodes_and_no_pod(self._records):
            self._note("file-incomplete", f"{some(self._empty_dumps)}: {_REFUSED}")
        if self._templates:
            message = (
                f"another tool fills in {some(self._templates)}, which may place pods. If that is "
                "deployed, scan what the tool makes of it"
            )
            self._notes.append(Note("template-not-judged", message, unjudged="workloads"))
        return Inventory(
            sources=self._sources,
            files_read=self._files_read,
            skipped=self._skipped,
            source_notes=self._notes,
        ).adding(self._records)

    def _note(self, code: str, message: str) -> None:
        self._notes.append(Note(code, message, "partial"))

    def _excluded(self, file: str) -> bool:
        """A glob may match any run of the path's parts."""
        patterns = (f"*/{glob.removeprefix('**/').lstrip('/')}/*" for glob in self._exclude)
        return any(fnmatchcase(f"/{file}/", pattern) for pattern in patterns)

    def _opens(self, member: Member) -> bool:
        file = member.name
        if self._excluded(file) or member.size > MAX_FILE_BYTES:
            return False
        is_data = file_names.is_data(file) or file_names.may_be_packed_data(file)
        return member.named or (is_data and not file_names.is_log(file))

    def _member(self, member: Member) -> None:
        file, suffix = member.name, PurePosixPath(member.name).suffix
        if self._excluded(file):
            self._skipped[file] = "excluded"
        elif not member.named and self._is_left_out(file):
            self._skipped[file] = "another project's files"
        elif not member.named and atomic.is_draft(file):
            self._skipped[file] = "a draft that a killed run left"
        elif file.endswith(terraform.SOURCE_ENDINGS):
            with member.open() as stream:
                self._records += terraform.in_source(stream.whole(), file)
            self._skipped[file] = "Terraform's source"
        elif not member.named and file_names.is_log(file):
            self._skipped[file] = "a log"
        elif member.named or file_names.is_data(file) or file_names.may_be_packed_data(file):
            self._progress(f"Reading {file}")
            check_size(member.size)
            if self._changed and member.path and member.path.resolve() in self._changed:
                member = members.with_content(member, self._changed[member.path.resolve()])
            with member.open() as stream:
                self._read(stream, member)
        else:
            if member.is_file or not suffix:  # a link without an ending may stand for a folder
                with member.open() as stream:
                    self._glance_at(stream, file)
            self._skipped[file] = "not JSON or YAML"

    def _glance_at(self, stream: Stream, file: str) -> None:
        """It may be a log under another name, so it is never read unasked."""
        if not PurePosixPath(file).suffix:
            members.refuse_other_compression(stream.head, file)
        unread = UnreadFile(stream, file)
        if unread.looks_like_objects() and not self._is_clutter(unread, file):
            raise Unreachable("seems to hold objects; name it on the command line")
        if unread.looks_like_rbac():
            self._records.append(BadRbac(f"{file}: name it on the command line"))

    def _is_clutter(self, unread: UnreadFile, file: str) -> bool:
        """Whether it is a template that nothing deploys. Without roots, only its name tells."""
        if not (unread.is_template() if self._has_roots else file_names.is_template(file)):
            return False
        self._templates += [file] if unread.places_pods() else []
        return True

    def _read(self, stream: Stream, member: Member) -> None:
        file, named = member.name, member.named
        unread = UnreadFile(stream, file)
        is_large = member.size >= large_json.SMALLEST_FILE and parallel.usable_processes() > 1
        new_reader = partial(ObjectReader, file, self._shared, self._progress)
        try:
            found = read_content(stream, new_reader, member.path if is_large else None)
        except ReadError:
            raise
        except InputError as error:
            if not named and unread.may_hide_objects() and self._is_clutter(unread, file):
                self._skipped[file] = "another tool's template"
                return
            if cause := unread.instead_of_data():
                raise InputError(cause) from None
            if named or unread.may_hide_objects():
                raise InputError(f"{error}{unread.likely_cause()}") from None
            if unread.holds_rbac():
                self._records.append(BadRbac(f"{file}: {error}"))
            self._skip(unread, file, "no Kubernetes objects")
            return
        if not (found.kinds or found.audited or found.missing):
            if cause := unread.why_lost(named=named):
                found.missing.append(cause)
            elif file_names.is_named_for_rbac(file) and unread.is_empty():
                self._records.append(BadRbac(f"{file}: it is empty"))
        if file_names.is_rbac_error_list(file) and re.search(rb'"\w', stream.head):
            self._records.append(BadRbac(f"{file}: the bundle could not list all of them"))
        self._charts.add(file, found.chart_files, named=named)
        self._keep(found, unread)

    def _keep(self, found: ObjectReader, unread: UnreadFile) -> None:
        file, kinds = found.file, found.kinds
        self._records += found.records
        for problem in dict.fromkeys(found.missing):
            self._note("file-incomplete", f"{file}: {problem}")
        if kinds["logs"] or (kinds["NodeList"] and kinds["EventList"]):
            namespaces = {pod.namespace for pod in found.records if isinstance(pod, Pod)}
            if max(kinds["PodList"], len(namespaces)) <= 2:
                self._note("dump-narrow", f"{file}: {_NARROW_DUMP}")
        if kinds.keys() == {"List"} and not found.audited and file_names.is_dump(file):
            self._empty_dumps.append(file)
        for kind in kinds.keys() & {"NodeList", "PodList"}:
            self._lists[kind].add(PurePosixPath(file))
        if found.audited or kinds["PodList"]:
            self._files_read += 1
        elif not found.missing:
            reason = "no nodes, pods or workloads" if kinds else "no Kubernetes objects"
            self._skip(unread, file, reason)

    def _skip(self, unread: UnreadFile, file: str, reason: str) -> None:
        self._skipped[file] = _VALUES if unread.is_values_with_tolerations() else reason


def _is_narrow(pod_lists: list[PurePosixPath]) -> bool:
    """`--output-directory` writes nodes.json, and NAMESPACE/pods.json beside it."""
    return 1 <= sum(path.name in ("pods.json", "pods.yaml") for path in pod_lists) <= 2

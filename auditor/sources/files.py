"""Reading paths into an inventory, with an account of every file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath

from auditor.errors import InputError
from auditor.inventory.coverage import Note
from auditor.inventory.inventory import Inventory, Progress, silent
from auditor.kinds.kind import Defaults, Record
from auditor.kinds.pod import Pod
from auditor.kinds.rbac import BadRbac
from auditor.sources import file_names, members, stand_ins, unreadable
from auditor.sources.content import read_content
from auditor.sources.helm import Charts
from auditor.sources.members import Budget, Member
from auditor.sources.objects import ObjectReader, Shared
from auditor.sources.stream import LimitError, ReadError, Stream, check_size

_NARROW_DUMP = "a cluster-info dump of at most two namespaces: make it with --all-namespaces"
_VALUES = "values with tolerations: render their chart with `helm template`, and scan that"
Changed = Mapping[Path, bytes]  # by a file's real path, what to read in its place


def read_files(
    paths: Sequence[str],
    exclude: Sequence[str] = (),
    progress: Progress = silent,
    default_namespace: str | None = None,
    changed: Changed | None = None,
) -> Inventory:
    shared: Shared = {Defaults: Defaults(default_namespace)}
    reader = _Reader(exclude, progress, shared, changed or {})
    for path in paths:
        reader.named(path)
    return reader.finish()


def _shown(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="replace")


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
        self._charts = Charts()
        self._lists: dict[str, set[PurePosixPath]] = defaultdict(set)  # typed lists, by kind

    def named(self, argument: str) -> None:
        path = Path(argument)
        file = "stdin" if argument == "-" else _shown(path.as_posix())
        self._sources.append(file)
        try:
            if argument == "-":
                self._file(members.stdin_member(), file, named=True)
            elif self._excluded(file):
                self._skipped[file] = "excluded"
            elif path.is_dir():
                inside = members.folder_members(path, lambda n: self._excluded(f"{file}/{n}"))
                self._members(inside, file, None, 0)
            else:
                self._file(members.path_member(path), file, named=True)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None

    def finish(self) -> Inventory:
        self._shared.clear()
        self._charts.point_at_sources(self._records)
        for nodes in sorted(self._lists["NodeList"]):
            root = nodes.parent
            folders = [p for p in self._lists["PodList"] if p.parts[:-2] == root.parts]
            if nodes.name in ("nodes.json", "nodes.yaml") and _is_narrow(folders):
                self._note("dump-narrow", f"{root}: {_NARROW_DUMP}")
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

    def _members(
        self, inside: Iterable[Member], parent: str, budget: Budget | None, depth: int
    ) -> None:
        for member in inside:
            file = str(PurePosixPath(parent) / _shown(member.name).lstrip("/"))
            try:
                self._member(member, file, budget, depth)
            except LimitError as error:
                raise LimitError(f"{member.name}: {error}") from None
            except InputError as error:
                self._note("file-unreadable", f"{file}: {error}")

    def _member(self, member: Member, file: str, budget: Budget | None, depth: int) -> None:
        skipped = self._skipped
        if self._excluded(file):
            skipped[file] = "excluded"
        elif file_names.is_log(file):
            skipped[file] = "a log"
        elif member.problem:
            if file_names.is_data(file) or not PurePosixPath(file).suffix:  # perhaps a folder
                raise InputError(member.problem)
            skipped[file] = "not JSON or YAML"
        elif file_names.is_data(file) or file_names.may_be_packed_data(file):
            self._file(member, file, named=False, budget=budget, depth=depth)
        else:
            with member.open() as stream:
                if not PurePosixPath(file).suffix:
                    members.refuse_other_compression(stream.head, file)
                if unreadable.looks_like_objects(stream, file):
                    # It may be a log under another name, so it is never read unasked.
                    raise InputError(
                        "seems to hold objects; name it on the command line, or --exclude it"
                    )
                if unreadable.looks_like_rbac(stream):
                    self._records.append(BadRbac(f"{file}: name it on the command line"))
            skipped[file] = "not JSON or YAML"

    def _file(
        self,
        member: Member,
        file: str,
        *,
        named: bool,
        budget: Budget | None = None,
        depth: int = 0,
    ) -> None:
        self._progress(f"Reading {file}")
        if self._changed and member.path and member.path.resolve() in self._changed:
            member = members.bytes_member(self._changed[member.path.resolve()])
        check_size(member.size)
        with member.open() as stream:
            members.refuse_other_compression(stream.head, file)
            if not members.is_archive(stream.head):
                self._text(stream, file, named)
                return
            if depth >= members.MAX_ARCHIVE_DEPTH:
                raise LimitError(
                    f"archives nest deeper than the limit of {members.MAX_ARCHIVE_DEPTH}"
                )
            for inner, left in members.archive_members(member, stream, budget):
                if inner.name:
                    self._members([inner], file, left, depth + 1)
                elif named:
                    self._file(inner, file, named=True, budget=left, depth=depth + 1)
                else:
                    self._member(inner, str(PurePosixPath(file).with_suffix("")), left, depth + 1)

    def _text(self, stream: Stream, file: str, named: bool) -> None:
        try:
            found = read_content(stream, partial(ObjectReader, file, self._shared, self._progress))
        except ReadError:
            raise
        except InputError as error:
            if cause := stand_ins.instead_of_objects(stream.head, file):
                raise InputError(cause) from None
            if not (named or unreadable.should_hold_objects(stream, file)):
                if unreadable.holds_rbac(stream):
                    self._records.append(BadRbac(f"{file}: {error}"))
                self._skip(stream, file, "no Kubernetes objects")
                return
            if unreadable.looks_like_template(stream):
                hint = "an unrendered template? Scan `helm template` output"
                raise InputError(f"{error} ({hint})") from None
            raise
        if not (found.kinds or found.audited):
            if cause := stand_ins.instead_of_objects(stream.head, file):
                found.missing = [cause]
            elif not re.search(rb"[^\s\0\xef\xbb\xbf\xff\xfe]", stream.head):
                if named or file_names.is_never_empty(file):
                    found.missing.append("it is empty")
                elif file_names.is_named_for_rbac(file):
                    self._records.append(BadRbac(f"{file}: it is empty"))
            elif named and file_names.is_dump(file) and not found.missing:
                found.missing.append("it holds no Kubernetes objects")
        if file_names.is_rbac_error_list(file) and re.search(rb'"\w', stream.head):
            self._records.append(BadRbac(f"{file}: the bundle could not list all of them"))
        self._charts.add(file, found.chart_files, named=named)
        self._keep(found, stream)

    def _keep(self, found: ObjectReader, stream: Stream) -> None:
        file, kinds = found.file, found.kinds
        self._records += found.records
        for problem in dict.fromkeys(found.missing):
            self._note("file-incomplete", f"{file}: {problem}")
        if kinds["logs"] or (kinds["NodeList"] and kinds["EventList"]):
            namespaces = {each.namespace for each in found.records if isinstance(each, Pod)}
            if max(kinds["PodList"], len(namespaces)) <= 2:
                self._note("dump-narrow", f"{file}: {_NARROW_DUMP}")
        for kind in kinds.keys() & {"NodeList", "PodList"}:
            self._lists[kind].add(PurePosixPath(file))
        if found.audited or kinds["PodList"]:
            self._files_read += 1
        elif not found.missing:
            reason = "no nodes, pods or workloads" if kinds else "no Kubernetes objects"
            self._skip(stream, file, reason)

    def _skip(self, stream: Stream, file: str, reason: str) -> None:
        values = unreadable.is_values_with_tolerations(stream, file)
        self._skipped[file] = _VALUES if values else reason


def _is_narrow(pod_lists: list[PurePosixPath]) -> bool:
    """`--output-directory` writes nodes.json, and NAMESPACE/pods.json beside it."""
    return 1 <= sum(path.name in ("pods.json", "pods.yaml") for path in pod_lists) <= 2

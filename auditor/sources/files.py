"""Reading paths into an inventory, with an account of every file."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from auditor.errors import InputError
from auditor.inventory.coverage import Note
from auditor.inventory.inventory import Entry, Inventory, Progress, silent
from auditor.kinds import node_groups
from auditor.kinds.node_groups.definition import Definition
from auditor.kinds.pod import Pod
from auditor.sources import members
from auditor.sources.content import looks_like_objects, read_content, should_hold_objects
from auditor.sources.members import Budget, LimitError, Member
from auditor.sources.objects import Contents
from auditor.sources.slim import Slimmer
from auditor.text.encoding import Data
from auditor.text.words import count, some

_DATA_SUFFIXES = (".json", ".yaml", ".yml", ".jsonl", ".ndjson")
_LOG_NAME = re.compile(r"\.log(\.[^/]*)?$|(^|/)logs\.txt$|(^|/)(pod)?logs/.*\.txt$")
_DUMP_NAME = re.compile(r"(^|[/_-])(pods|nodes)\.\w+$")
_NARROW_DUMP = "a cluster-info dump of at most two namespaces: make it with --all-namespaces"


def read_files(
    paths: Sequence[str], exclude: Sequence[str] = (), progress: Progress = silent
) -> Inventory:
    reader = _Reader(exclude, progress)
    for path in paths:
        reader.named(path)
    return reader.finish()


def _shown(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


class _Reader:
    def __init__(self, exclude: Sequence[str], progress: Progress) -> None:
        self._exclude = [glob.removeprefix("./").rstrip("/") for glob in exclude]
        self._progress = progress
        self._slimmer = Slimmer()
        self._inventory = Inventory()
        self._entries: list[Entry] = []
        self._template_sources: list[Definition] = []
        self._unaudited: set[str] = set()
        self._lists: dict[str, set[PurePosixPath]] = defaultdict(set)  # typed lists, by kind

    def named(self, argument: str) -> None:
        path = Path(argument)
        file = "stdin" if argument == "-" else _shown(path.as_posix())
        self._inventory.sources.append(file)
        try:
            if argument == "-":
                self._data(members.read_stream(sys.stdin.buffer), file, named=True)
            elif self._excluded(file):
                self._inventory.skipped[file] = "excluded"
            elif path.is_dir():
                inside = members.folder_members(path, lambda n: self._excluded(f"{file}/{n}"))
                self._members(inside, file, None, 0)
            else:
                self._data(members.read_path(path), file, named=True)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None

    def finish(self) -> Inventory:
        inventory = self._inventory
        inventory.fill(self._entries)
        inventory.node_templates = node_groups.resolve(self._template_sources)
        for nodes in sorted(self._lists["NodeList"]):
            root = nodes.parent
            folders = [p for p in self._lists["PodList"] if p.parts[:-2] == root.parts]
            if nodes.name in ("nodes.json", "nodes.yaml") and _is_narrow(folders):
                self._note("dump-narrow", f"{root}: {_NARROW_DUMP}")
        if unknown := inventory.unknown_nodes():
            message = f"pods run on {count(len(unknown), 'node')} that the input lacks"
            self._note("node-unknown", f"{message}: {some(unknown)}")
        if self._unaudited:
            message = (
                "these kinds carry tolerations, and are not audited: "
                f"{some(sorted(self._unaudited), 10)}"
            )
            inventory.notes.append(Note("kind-not-audited", message, unjudged="workloads"))
        return inventory

    def _note(self, code: str, message: str) -> None:
        self._inventory.notes.append(Note(code, message, "partial"))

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
        skipped, lower = self._inventory.skipped, file.lower()
        if self._excluded(file):
            skipped[file] = "excluded"
        elif _LOG_NAME.search(lower):
            skipped[file] = "a log"
        elif lower.endswith(_DATA_SUFFIXES + members.ARCHIVE_SUFFIXES):
            self._data(member.read(-1), file, named=False, budget=budget, depth=depth)
        elif looks_like_objects(bytes(member.read(2**16))):
            # It may be a log under another name, so it is never read unasked.
            raise InputError("seems to hold objects; name it on the command line, or --exclude it")
        else:
            skipped[file] = "not JSON or YAML"

    def _data(
        self, data: Data, file: str, *, named: bool, budget: Budget | None = None, depth: int = 0
    ) -> None:
        self._progress(f"Reading {file}")
        if members.is_archive(data):
            self._archive(data, file, named, budget or Budget(len(data)), depth + 1)
            return
        try:
            contents = read_content(data, file, self._slimmer, self._progress)
        except InputError:
            if named or should_hold_objects(data, file):
                raise
            self._inventory.skipped[file] = "no Kubernetes objects"
            return
        if not re.search(rb"[^\s\0\xef\xbb\xbf\xff\xfe]", data):
            if named or file.endswith(".json") or _DUMP_NAME.search(file):
                contents.missing.append("it is empty")
        elif named and _DUMP_NAME.search(file) and not (contents.kinds or contents.entries):
            contents.missing.append("it holds no Kubernetes objects")
        self._keep(contents)

    def _archive(self, data: Data, file: str, named: bool, budget: Budget, depth: int) -> None:
        if depth > members.MAX_ARCHIVE_DEPTH:
            raise LimitError(f"archives nest deeper than the limit of {members.MAX_ARCHIVE_DEPTH}")
        for member in members.archive_members(data, budget):
            if member.name:
                self._members([member], file, budget, depth)
            elif named:
                self._data(member.read(-1), file, named=True, budget=budget, depth=depth)
            else:
                self._member(member, str(PurePosixPath(file).with_suffix("")), budget, depth)

    def _keep(self, contents: Contents) -> None:
        file, kinds = contents.file, contents.kinds
        self._entries += contents.entries
        self._template_sources += contents.template_sources
        self._unaudited |= contents.unaudited
        for problem in dict.fromkeys(contents.missing):
            self._note("file-incomplete", f"{file}: {problem}")
        if kinds["logs"] or (kinds["NodeList"] and kinds["EventList"]):
            records = (entry.record for entry in contents.entries)
            namespaces = {record.namespace for record in records if isinstance(record, Pod)}
            if max(kinds["PodList"], len(namespaces)) <= 2:
                self._note("dump-narrow", f"{file}: {_NARROW_DUMP}")
        for kind in kinds.keys() & {"NodeList", "PodList"}:
            self._lists[kind].add(PurePosixPath(file))
        if contents.entries or contents.template_sources or kinds["PodList"]:
            self._inventory.files_read += 1
        elif not contents.missing:
            reason = "no nodes, pods or workloads" if kinds else "no Kubernetes objects"
            self._inventory.skipped[file] = reason


def _is_narrow(pod_lists: list[PurePosixPath]) -> bool:
    """`--output-directory` writes nodes.json, and NAMESPACE/pods.json beside it."""
    return 1 <= sum(path.name in ("pods.json", "pods.yaml") for path in pod_lists) <= 2

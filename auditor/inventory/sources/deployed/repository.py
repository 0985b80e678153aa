"""The files that rendering may read: those of one repository, and none outside it."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from auditor.inventory.sources.file_names import VENDORED
from auditor.inventory.sources.members import shown
from auditor.util import yamltree
from auditor.util.encoding import as_utf8
from auditor.util.errors import InputError

LARGEST_FILE = 64 * 2**20
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
CHART = "Chart.yaml"
_REMOTE_URL = re.compile(r"(?m)^\s*url\s*=\s*((?:https?://|ssh://|[\w.-]+@)\S+)")
# GitHub and GitLab check out a commit, and name its branch and the one that it is for in these.
_BRANCHES_IN_CI = (
    "GITHUB_REF_NAME",
    "GITHUB_BASE_REF",
    "CI_COMMIT_REF_NAME",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "CI_DEFAULT_BRANCH",
)


class NotRendered(Exception):
    """Its text says why a root, or a part of it, could not be rendered. It quotes no value."""


def root_of(folder: Path) -> Path:
    """The Git root above it. Without one, the working directory if that holds it, else itself."""
    real = folder.resolve()
    with_git = (above for above in (real, *real.parents) if (above / ".git").exists())
    here = Path.cwd()
    return next(with_git, here if here in real.parents and here.parent != here else real)


def files_below(folder: Path) -> Iterator[Path]:
    for above, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in (".git", *VENDORED))
        yield from (Path(above, name) for name in sorted(names))


def _repository_name(url: str) -> str:
    """Its owner and its name. One repository has several addresses, which differ in the rest."""
    return "/".join(re.split(r"[/:]", url.rstrip("/").removesuffix(".git"))[-2:]).lower()


@dataclass(eq=False)
class Repository:
    root: Path  # with its links resolved, as is every path below
    given: Path | None = None  # a folder in it, as the user typed it. None if it was fetched
    changed: Mapping[Path, bytes] = field(default_factory=dict)  # to read in place of a file
    fetched: tuple[str, str] | None = None  # its address and revision, if it came from Git
    _documents: dict[Path, list[Any]] = field(default_factory=dict)

    def is_at(self, url: str) -> bool:
        """False only if Git knows it by other names."""
        return not (url and self._names) or _repository_name(url) in self._names

    def is_named_in(self, url: str) -> bool:
        """Whether an artifact at this address may have been built from it."""
        return any(name.rpartition("/")[2] in url.lower().split("/") for name in self._names)

    def is_elsewhere(self, url: str, revision: str) -> bool:
        """Whether a source is surely this repository, at a revision that these files are not."""
        name = revision.removeprefix("refs/heads/") or "HEAD"
        return _repository_name(url) in self._names and name not in self._heads

    @cached_property
    def _names(self) -> set[str]:
        urls = [self.fetched[0]] if self.fetched else _REMOTE_URL.findall(self._in_git("config"))
        return set(map(_repository_name, urls))

    @cached_property
    def _heads(self) -> set[str]:
        """The revisions that these files are, or will be once they are merged."""
        if self.fetched:
            return {self.fetched[1] or "HEAD"}
        current, default = (
            re.sub(r"^ref: refs/(heads|remotes/origin)/", "", self._in_git(name).strip())
            for name in ("HEAD", "refs/remotes/origin/HEAD")
        )
        in_ci = (os.environ.get(name, "") for name in _BRANCHES_IN_CI)
        return {"HEAD", current, *([default] if default else ["main", "master"]), *in_ci}

    def _in_git(self, name: str) -> str:
        git = self.root / ".git"
        if git.is_file():  # in a worktree or a submodule, it says where the folder is
            git = self.root / git.read_text(errors="replace").removeprefix("gitdir:").strip()
        is_shared = git.parent.name == "worktrees" and name != "HEAD"
        file = (git.parents[1] if is_shared else git) / name
        return file.read_text(errors="replace") if file.is_file() else ""

    def shown(self, path: Path) -> str:
        if self.given is None:
            return shown(path.relative_to(self.root).as_posix())
        return shown(os.path.normpath(self.given / os.path.relpath(path, self._real_given)))

    @cached_property
    def _real_given(self) -> Path:
        return (self.given or self.root).resolve()


@dataclass(frozen=True)
class File:
    """A file or a folder of a repository."""

    repository: Repository
    path: Path

    def __str__(self) -> str:
        return self.repository.shown(self.path)

    @property
    def parent(self) -> "File":
        return File(self.repository, self.path.parent)

    @property
    def is_local(self) -> bool:
        return self.repository.given is not None

    def at(self, reference: str) -> "File":
        """What a path in one of this folder's files leads to."""
        try:
            path = (self.path / reference).resolve()
            inside = path.is_relative_to(self.repository.root)
            if not inside or ".git" in path.relative_to(self.repository.root).parts:
                raise NotRendered(f"{self} has a path or a link that leads out of the repository")
            if path.is_file() or path.is_dir():
                return File(self.repository, path)
        except (OSError, ValueError, RuntimeError):
            pass  # it is too long, or its links go in a circle
        place = "the repository" if self.path == self.repository.root else self
        raise NotRendered(f"{place} has no {reference.partition(chr(10))[0][:200]}")

    def find(self, *references: str) -> "File | None":
        """The first of them that is there."""
        for reference in references:
            try:
                return self.at(reference)
            except NotRendered:
                continue
        return None

    def find_above(self, reference: str) -> "File | None":
        """A deployer's path starts at the root, which a copy of a repository may have lost."""
        above = (self.path, *self.path.parents)
        folders = [path for path in above if path.is_relative_to(self.repository.root)]
        found = (File(self.repository, path).find(reference.strip("/")) for path in folders[::-1])
        return next(filter(None, found), None)

    def children(self) -> Iterator[tuple[str, "File"]]:
        """By name. A link that leads nowhere is left out, and one that leads outside is refused."""
        for child in sorted(self.path.iterdir()):
            if child.name != ".git" and child.exists():
                yield child.name, self.at(child.name)

    def read(self) -> bytes:
        try:
            if not self.path.is_file() or self.path.stat().st_size > LARGEST_FILE:
                raise NotRendered(
                    f"{self} is not a file, or is larger than {LARGEST_FILE >> 20} MiB"
                )
            return self.repository.changed.get(self.path) or self.path.read_bytes()
        except OSError as error:
            raise NotRendered(f"{self}: {error.strerror}") from None

    def documents(self) -> list[Any]:
        cache = self.repository._documents
        if self.path not in cache:
            try:
                cache[self.path] = list(yamltree.documents(as_utf8(self.read())))
            except InputError as error:
                raise NotRendered(f"{self}: {error}") from None
        return cache[self.path]

    def mapping(self) -> dict[str, Any]:
        """Its one document."""
        first: Any = next(iter(self.documents()), {})
        if not isinstance(first, dict):
            raise NotRendered(f"{self} is not a mapping")
        return first

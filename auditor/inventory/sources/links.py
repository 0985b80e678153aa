"""Links in an archive. None is followed: what it points to is read under its own name."""

import posixpath
from collections.abc import Iterator
from pathlib import PurePosixPath

_MAX_STEPS = 40


class Links:
    def __init__(self) -> None:
        self._files: set[str] = set()
        self._targets: dict[str, str] = {}

    def add_file(self, name: str) -> None:
        self._files.add(posixpath.normpath(name))

    def add_link(self, name: str, target: str, *, hard: bool = False) -> None:
        name = posixpath.normpath(name)
        start = "" if hard else posixpath.dirname(name)
        self._targets[name] = posixpath.normpath(posixpath.join(start, target))

    def unfollowed(self) -> Iterator[str]:
        """The links whose content the archive lacks, or has only under another kind of name."""
        if not self._targets:
            return
        folders = {str(parent) for name in self._files for parent in PurePosixPath(name).parents}
        for name in self._targets:
            target, suffix = self._resolve(name), PurePosixPath(name).suffix
            alike = target in self._files and suffix in ("", PurePosixPath(target).suffix)
            if not (alike or target in folders):
                yield name

    def _resolve(self, name: str) -> str:
        path = PurePosixPath(name)
        for _ in range(_MAX_STEPS):
            link = next((p for p in (path, *path.parents) if str(p) in self._targets), None)
            if link is None:
                break
            path = self._targets[str(link)] / path.relative_to(link)
        return str(path)

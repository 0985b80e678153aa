"""Places that hold reports: a folder, or an object store."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from auditor.util.atomic import DRAFT, Content, drafts_of, replace_files, whole
from auditor.util.errors import IncompleteError, InputError
from auditor.util.limits import LARGEST_SAVED, check_size, read_within

_ABANDONED_AFTER = 3600  # seconds
_CONTENT_TYPES = {"html": "text/html", "csv": "text/csv", "json": "application/json"}


class Store(Protocol):
    location: str

    def read(self, name: str) -> bytes | None: ...

    def write(self, files: Mapping[str, Content]) -> None:
        """Each file appears whole or not at all, in the order given."""

    def find(self, pattern: str) -> list[str]: ...

    def walk(self) -> list[str]:
        """Every file, at any depth. A folder that cannot be listed is given with a final slash."""

    def delete(self, name: str) -> None: ...

    def sweep(self, folders: str, names: Iterable[str]) -> None:
        """Remove what a killed scan left of these files. Both arguments are globs."""


def open_store(location: str) -> Store:
    location = location.removeprefix("file://")
    return Bucket(location) if "://" in location else Folder(location)


@contextmanager
def _failing(action: str, location: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # each object store's library has exceptions of its own
        cause = getattr(error, "strerror", None) or error
        raise IncompleteError(f"cannot {action} {location}: {cause}") from None


class Folder:
    def __init__(self, location: str) -> None:
        self.location = location
        self._root = Path(location)

    def read(self, name: str) -> bytes | None:
        with (
            _failing("read", str(self._root / name)),
            suppress(FileNotFoundError, NotADirectoryError),
        ):
            return read_within(self._root / name, LARGEST_SAVED)
        return None

    def write(self, files: Mapping[str, Content]) -> None:
        paths = {self._root / name: data for name, data in files.items()}
        with _failing("write to", self.location):
            for path in paths:
                path.parent.mkdir(parents=True, exist_ok=True)
                _remove_abandoned(drafts_of(path))
            replace_files(paths)

    def sweep(self, folders: str, names: Iterable[str]) -> None:
        patterns = (f"{folders}/{DRAFT.format(name)}" for name in names)
        drafts = [self._root / name for pattern in patterns for name in self.find(pattern)]
        _remove_abandoned(drafts)
        for folder in {draft.parent for draft in drafts}:
            with suppress(OSError):  # unless it still holds something
                folder.rmdir()

    def find(self, pattern: str) -> list[str]:
        with _failing("list", self.location):
            return sorted(p.relative_to(self._root).as_posix() for p in self._root.glob(pattern))

    def walk(self) -> list[str]:
        errors: list[OSError] = []
        names, visited = [], set()
        for folder, below, files in os.walk(self._root, onerror=errors.append, followlinks=True):
            if (real := os.path.realpath(folder)) in visited:
                below.clear()
                continue
            visited.add(real)
            # Only root may list a volume's lost+found.
            below[:] = sorted(name for name in below if name != "lost+found")
            names += [Path(folder, name).relative_to(self._root).as_posix() for name in files]
        unlisted = (Path(error.filename).relative_to(self._root) for error in errors)
        return [*names, *(f"{path.as_posix()}/" for path in unlisted if path.name)]

    def delete(self, name: str) -> None:
        path = self._root / name
        with _failing("delete", str(path)):
            for file in (*drafts_of(path), path):
                file.unlink(missing_ok=True)
        with suppress(OSError):  # unless it still holds something
            path.parent.rmdir()


def _remove_abandoned(drafts: Iterable[Path]) -> None:
    """A fresh one may be another scan's. One from the future predates a clock that went back."""
    for draft in drafts:
        with suppress(OSError):
            if abs(time.time() - draft.stat().st_mtime) > _ABANDONED_AFTER:
                draft.unlink()


class Bucket:
    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/")
        try:
            import fsspec

            self._files, root = fsspec.url_to_fs(self.location, use_listings_cache=False)
        except ImportError:
            raise InputError(
                f"{location}: install taint-auditor with its s3, gcs or azure extra"
            ) from None
        except ValueError as error:
            raise InputError(f"{location}: {error}") from None
        self._root: str = root.rstrip("/")

    def read(self, name: str) -> bytes | None:
        with _failing("read", f"{self.location}/{name}"), suppress(FileNotFoundError):
            data = self._files.cat_file(f"{self._root}/{name}", end=LARGEST_SAVED + 1)
            check_size(len(data), LARGEST_SAVED)
            return bytes(data)
        return None

    def write(self, files: Mapping[str, Content]) -> None:
        with _failing("write to", self.location):
            for name, data in files.items():
                self._files.pipe_file(f"{self._root}/{name}", whole(data), **self._typed(name))

    def _typed(self, name: str) -> dict[str, Any]:
        """Without a content type, a browser downloads the page instead of showing it."""
        kind = _CONTENT_TYPES.get(name.rpartition(".")[2])
        match kind and self.location.partition("://")[0]:
            case "s3" | "s3a":
                return {"ContentType": kind}
            case "gs" | "gcs":
                return {"content_type": kind}
            case "az" | "abfs" | "abfss":
                return {"content_settings": {"content_type": kind}}
        return {}

    def find(self, pattern: str) -> list[str]:
        with _failing("list", self.location):
            found = self._files.glob(f"{self._root}/{pattern}")
        return sorted(path.removeprefix(f"{self._root}/") for path in found)

    def walk(self) -> list[str]:
        with _failing("list", self.location):
            found = self._files.find(self._root)
        # Consoles make a folder as an empty object whose name ends in a slash.
        return [path.removeprefix(f"{self._root}/") for path in found if not path.endswith("/")]

    def delete(self, name: str) -> None:
        with _failing("delete", f"{self.location}/{name}"), suppress(FileNotFoundError):
            self._files.rm_file(f"{self._root}/{name}")

    def sweep(self, folders: str, names: Iterable[str]) -> None:
        """An upload leaves no draft."""

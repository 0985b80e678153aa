"""Replacing files so that each is whole at every moment, even if the process is killed."""

import glob
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

Content = bytes | Iterable[bytes]  # whole, or in pieces that can be gone through once
DRAFT = f".{{}}.{'[0-9a-f]' * 8}.draft"  # given a file's name, a glob for its drafts


def whole(data: Content) -> bytes:
    return data if isinstance(data, bytes) else b"".join(data)


def is_draft(name: str) -> bool:
    return fnmatchcase(name.rpartition("/")[2], DRAFT.format("*"))


def drafts_of(path: Path) -> Iterator[Path]:
    return path.parent.glob(DRAFT.format(glob.escape(path.name)))


def replace_files(
    files: Mapping[Path, Content],
    *,
    keep_mode: bool = False,
    before_replacing: Callable[[], None] = lambda: None,
) -> None:
    """Writes a draft beside each file and then renames them all, so a full disk changes nothing.

    `keep_mode` keeps each file's mode and owner. An OSError's `filename` is the file that failed.
    """
    drafts: dict[Path, Path] = {}
    opener = partial(os.open, mode=0o600 if keep_mode else 0o666)
    try:
        for path, data in files.items():
            drafts[path] = path.with_name(f".{path.name}.{secrets.token_hex(4)}.draft")
            with open(drafts[path], "xb", 2**18, opener=opener) as stream:
                stream.writelines([data] if isinstance(data, bytes) else data)
                stream.flush()
                os.fsync(stream.fileno())
            if keep_mode:
                with suppress(PermissionError, AttributeError):  # only root may, and not on Windows
                    os.chown(drafts[path], path.stat().st_uid, path.stat().st_gid)
                shutil.copymode(path, drafts[path])
        before_replacing()
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        for draft in drafts.values():
            with suppress(OSError):  # it was renamed, or could not be made
                draft.unlink()

"""The files inside a folder or an archive. Archives are never unpacked to disk."""

import bz2
import errno
import gzip
import io
import lzma
import os
import re
import stat
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, Any

from auditor.inventory.sources.links import Links
from auditor.inventory.sources.stream import LimitError, ReadError, Stream, pieces_of
from auditor.util.errors import InputError

MAX_ARCHIVE_BYTES = 64 * 2**30
MAX_ARCHIVE_MEMBERS = 2_000_000
MAX_ARCHIVE_DEPTH = 3
FREE_EXPANSION, MAX_EXPANSION_RATIO = 256 * 2**20, 500

ARCHIVE_SUFFIXES = (".tar", ".tgz", ".gz", ".bz2", ".xz", ".zip", ".tbz", ".tbz2", ".txz")
# The formats that are not read, by how they start.
_NOT_READ = {
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"\x04\x22\x4d\x18": "LZ4",
    b"7z\xbc\xaf\x27\x1c": "7-Zip",
    b"Rar!\x1a\x07": "RAR",
    b"LZIP\x01": "lzip",
    b"\x89LZO": "lzop",
    b"\x1f\x9d": "compress",
    b"\xff\x06\x00\x00sNaPpY": "Snappy",
}
NOT_READ_SUFFIXES = (
    ".zst",
    ".zstd",
    ".tzst",
    ".lz4",
    ".7z",
    ".rar",
    ".lz",
    ".lzma",
    ".lzo",
    ".z",
    ".sz",
    ".br",
)
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)
_DAMAGED = "the archive is damaged or cut short: "
_DANGLING = "the link is broken: restore its target"
# Without an ending, a link may stand for a folder of manifests, or for a build's results.
_FOR_MANIFESTS = re.compile(
    r"(?i)k8s|kube|manifest|deploy|cluster|dump|base|overlay|app|chart|prod"
)
_NOT_A_FILE = "it is not a regular file: name it on the command line"
_UNFOLLOWED = "the link was not followed: pack what it points to (`tar -h`)"
_ARCHIVE_DAMAGE = (*_DAMAGE, tarfile.TarError, zipfile.BadZipFile)


class Unreachable(InputError):
    """A file's content is out of reach until the user does what this says, or leaves it out."""


@dataclass(frozen=True)
class Member:
    name: str  # its path, through any archives
    pieces: Callable[[], Generator[bytes, None, None]]
    size: int = 0  # where it is known beforehand
    path: Path | None = None  # of a regular file on disk
    named: bool = False  # on the command line, and not only found in a folder or an archive
    is_file: bool = True  # a dangling link is none, and reading it fails

    @contextmanager
    def open(self) -> Iterator[Stream]:
        with closing(self.pieces()) as pieces:
            yield Stream(pieces)


def named_member(path: Path | None, name: str) -> Member:
    """None stands for stdin."""
    if path:
        return replace(_path_member(path, name), named=True)
    if sys.stdin is None:
        return replace(_failing(name, ReadError("it is closed")), named=True)
    return Member(name, partial(_read, lambda: nullcontext(sys.stdin.buffer), ""), named=True)


def with_content(member: Member, data: bytes) -> Member:
    return replace(member, pieces=partial(_read, partial(io.BytesIO, data), ""), path=None)


def shown(name: str) -> str:
    """A file's name may hold bytes that are not text."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def _path_member(path: Path, name: str) -> Member:
    pieces = partial(_read, partial(path.open, "rb"), "")
    with suppress(OSError):  # reading it gives the cause
        if path.is_file():
            return Member(name, pieces, path.stat().st_size, path)
    return Member(name, pieces)


def _failing(name: str, error: InputError) -> Member:
    def pieces() -> Generator[bytes, None, None]:
        raise error

    return Member(name, pieces, is_file=False)


def _read(opener: Callable[[], Any], prefix: str) -> Generator[bytes, None, None]:
    try:
        with opener() as file:
            yield from pieces_of(file)
    except _ARCHIVE_DAMAGE as error:
        raise ReadError(f"{prefix}{getattr(error, 'strerror', None) or error}") from None


def folder_members(root: Path, excluded: Callable[[str], bool]) -> Iterator[Member]:
    """Files in name order. An excluded folder is one member, and is not entered."""
    seen = set()
    waiting = [root]
    while waiting:
        path = waiting.pop()
        name = shown(path.as_posix())
        try:
            info = path.stat()
            if stat.S_ISREG(info.st_mode) or (path != root and excluded(name)):
                yield _path_member(path, name)
            elif not stat.S_ISDIR(info.st_mode):
                yield _failing(name, Unreachable(_NOT_A_FILE))
            elif (info.st_dev, info.st_ino) not in seen:
                seen.add((info.st_dev, info.st_ino))
                waiting += (c for c in sorted(path.iterdir(), reverse=True) if c.name != ".git")
        except OSError as error:
            if path == root:
                raise InputError(f"{name}: the folder cannot be listed") from None
            dangling = error.errno in (errno.ENOENT, errno.ELOOP)
            if not dangling:
                yield _path_member(path, name)
            elif path.suffix or _FOR_MANIFESTS.search(path.name):
                yield _failing(name, Unreachable(_DANGLING))


def unpacked(
    member: Member, opens: Callable[[Member], bool], budget: "Budget | None" = None, depth: int = 0
) -> Iterator[Member]:
    """The member or, if it is an archive, the files in it. Read each before asking for the next.

    What `opens` declines is passed on as it is. What cannot be unpacked fails when it is read.
    An archive that is not a file on disk is held in memory, as packed as it came.
    """
    if not opens(member):
        yield member
        return
    try:
        with closing(member.pieces()) as pieces:
            head = next(pieces, b"")
            refuse_other_compression(head, member.name)
            if not is_archive(head):
                yield replace(member, pieces=lambda: (piece for piece in chain([head], pieces)))
                return
            if depth >= MAX_ARCHIVE_DEPTH:
                raise LimitError(f"archives nest deeper than the limit of {MAX_ARCHIVE_DEPTH}")
            rest = Stream(chain([head], pieces))
            with member.path.open("rb") if member.path else io.BytesIO(rest.whole()) as packed:
                budget = budget or Budget(packed.seek(0, os.SEEK_END))
                packed.seek(0)
                for inner in _unpack(packed, head, budget):
                    yield from unpacked(_inside(member, inner), opens, budget, depth + 1)
    except (InputError, *_ARCHIVE_DAMAGE) as error:
        cause = error if isinstance(error, InputError) else InputError(f"{_DAMAGED}{error}")
        yield replace(member, pieces=_failing(member.name, cause).pieces)


def _inside(archive: Member, member: Member) -> Member:
    """The content of a compressed file has no name of its own."""
    path = PurePosixPath(archive.name)
    if member.name:
        return replace(member, name=str(path / shown(member.name).lstrip("/")))
    name = archive.name if archive.named else str(path.with_suffix(""))
    return replace(member, name=name, named=archive.named)


def is_archive(data: bytes) -> bool:
    return data[:5].startswith((*_DECOMPRESSORS, b"PK\x03\x04", b"PK\x05\x06")) or _is_tar(data)


def refuse_other_compression(head: bytes, file: str) -> None:
    name = next((name for magic, name in _NOT_READ.items() if head.startswith(magic)), "")
    if name or (file.lower().endswith(NOT_READ_SUFFIXES) and not is_archive(head)):
        how = f"with {name}, which" if name else "in a format that"
        raise Unreachable(f"it is compressed {how} is not read: unpack it")


def _is_tar(data: bytes) -> bool:
    return data[257:263] in (b"ustar\0", b"ustar ") and data[99:100] == b"\0"


class Budget:
    """What one archive, with the archives inside it, may still expand to."""

    def __init__(self, packed_size: int) -> None:
        self._limit = min(MAX_ARCHIVE_BYTES, FREE_EXPANSION + MAX_EXPANSION_RATIO * packed_size)
        self._bytes = self._members = 0

    def spend(self, size: int, members: int = 1) -> None:
        self._bytes += size
        self._members += members
        if self._bytes > self._limit:
            raise LimitError(f"expands past the limit of {self._limit >> 20:,} MiB for its size")
        if self._members > MAX_ARCHIVE_MEMBERS:
            raise LimitError(f"holds more than the limit of {MAX_ARCHIVE_MEMBERS:,} files")


def _unpack(file: IO[bytes], head: bytes, budget: Budget) -> Iterator[Member]:
    if head[:2] == b"PK" and not _is_tar(head):
        yield from _zip_members(file, budget)
        return
    for magic, module in _DECOMPRESSORS.items():
        if head.startswith(magic):
            file = module.open(file)
    is_tar = _is_tar(file.read(512))
    file.seek(0)
    rest = partial(_expand, file, budget)
    yield from _tar_members(file, budget) if is_tar else [Member("", rest)]
    for piece in rest():  # the checksum is at the end
        # The library takes a damaged header for the archive's end.
        if is_tar and piece.strip(b"\0"):
            raise EOFError("data follows the last file that could be read")


def _zip_members(file: IO[bytes], budget: Budget) -> Iterator[Member]:
    links = Links()
    with zipfile.ZipFile(file) as archive:
        for info in archive.infolist():
            budget.spend(info.file_size)
            name = info.filename.replace("\\", "/")
            if stat.S_ISLNK(info.external_attr >> 16):
                with archive.open(info) as target:
                    links.add_link(name, os.fsdecode(target.read(4096)))
            elif not info.is_dir():
                links.add_file(name)
                yield _member(name, info.file_size, partial(archive.open, info))
    yield from (_failing(name, Unreachable(_UNFOLLOWED)) for name in links.unfollowed())


def _tar_members(stream: IO[bytes], budget: Budget) -> Iterator[Member]:
    links = Links()
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for info in archive:
            budget.spend(info.size)
            if info.issym() or info.islnk():
                links.add_link(info.name, info.linkname, hard=info.islnk())
            elif info.isfile():
                links.add_file(info.name)
                yield _member(info.name, info.size, partial(archive.extractfile, info))
        if stream.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise EOFError("no end-of-archive block")
    yield from (_failing(name, Unreachable(_UNFOLLOWED)) for name in links.unfollowed())


def _expand(file: IO[bytes], budget: Budget) -> Generator[bytes, None, None]:
    for piece in _read(lambda: nullcontext(file), _DAMAGED):
        budget.spend(len(piece), members=0)
        yield piece


def _member(name: str, size: int, opener: Callable[[], Any]) -> Member:
    pieces = partial(_read, opener, "cannot be read from the archive: ")
    return Member(name.removeprefix("./"), pieces, size)

"""The files inside a folder or an archive. Archives are read in memory, never unpacked to disk."""

import bz2
import gzip
import io
import lzma
import mmap
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from auditor.errors import InputError
from auditor.text.encoding import Data

MAX_FILE_BYTES = 4 * 2**30
MAX_ARCHIVE_BYTES = 64 * 2**30
MAX_ARCHIVE_MEMBERS = 2_000_000
MAX_ARCHIVE_DEPTH = 3
FREE_EXPANSION, MAX_EXPANSION_RATIO = 256 * 2**20, 500

ARCHIVE_SUFFIXES = (".tar", ".tgz", ".gz", ".bz2", ".xz", ".zip")
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)
_ARCHIVE_DAMAGE = (*_DAMAGE, tarfile.TarError, zipfile.BadZipFile)


class LimitError(InputError):
    """Past a stated limit. It ends the scan even inside a folder."""


@dataclass(frozen=True)
class Member:
    name: str  # relative to its folder or archive; '' for the content of a compressed file
    read: Callable[[int], Data]  # all of it for -1, or else that many bytes


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise LimitError(f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB for one file")


def read_stream(stream: IO[bytes]) -> bytes:
    buffer = io.BytesIO()
    while chunk := stream.read(2**24):
        buffer.write(chunk)
        _check_size(buffer.tell())
    return buffer.getvalue()


def read_path(path: Path, size: int = -1) -> Data:
    try:
        with path.open("rb") as stream:
            if size >= 0:
                return stream.read(size)
            length = os.fstat(stream.fileno()).st_size
            _check_size(length)
            if length < 2**20:  # small, or a pipe
                return read_stream(stream)
            return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None


def folder_members(root: Path, excluded: Callable[[str], bool]) -> Iterator[Member]:
    """Files in name order. An excluded folder is one member, and is not entered."""
    seen = set()

    def walk(path: Path, name: str) -> Iterator[Member]:
        try:
            info = path.stat()
            if stat.S_ISREG(info.st_mode) or (name and excluded(name)):
                yield Member(name, partial(read_path, path))
            elif stat.S_ISDIR(info.st_mode) and (info.st_dev, info.st_ino) not in seen:
                seen.add((info.st_dev, info.st_ino))
                for child in sorted(path.iterdir()):
                    if child.name != ".git":
                        yield from walk(child, f"{name}/{child.name}".lstrip("/"))
        except OSError:
            if not name:
                raise InputError("the folder cannot be listed") from None
            yield Member(name, partial(read_path, path))  # reading it gives the cause

    return walk(root, "")


def is_archive(data: Data) -> bool:
    return data[:5].startswith((*_DECOMPRESSORS, b"PK\x03\x04", b"PK\x05\x06")) or _is_tar(data)


def _is_tar(data: Data) -> bool:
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


def archive_members(data: Data, budget: Budget) -> Iterator[Member]:
    """Each member must be read, if at all, before the next is asked for."""
    try:
        stream: IO[bytes] = io.BytesIO(data)
        if data[:2] == b"PK" and not _is_tar(data):
            with zipfile.ZipFile(stream) as archive:
                for info in archive.infolist():
                    budget.spend(info.file_size)
                    if not info.is_dir():
                        name = info.filename.replace("\\", "/")
                        yield _member(name, info.file_size, partial(archive.open, info))
            return
        for magic, module in _DECOMPRESSORS.items():
            if data[:5].startswith(magic):
                stream = module.open(stream)
        is_tar = _is_tar(stream.read(512))
        stream.seek(0)
        if is_tar:
            yield from _tar_members(stream, budget)
        rest = _drain(stream, budget)  # after a tar, this verifies the checksum
        if not is_tar:
            yield Member("", lambda size: rest if size < 0 else rest[:size])
    except _ARCHIVE_DAMAGE as error:
        raise InputError(f"the archive is damaged or cut short: {error}") from None


def _tar_members(stream: IO[bytes], budget: Budget) -> Iterator[Member]:
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for info in archive:
            budget.spend(info.size)
            if info.isfile():
                yield _member(info.name, info.size, partial(archive.extractfile, info))
        if stream.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise EOFError("no end-of-archive block")


def _drain(stream: IO[bytes], budget: Budget) -> bytes:
    buffer = io.BytesIO()
    while chunk := stream.read(2**24):
        budget.spend(buffer.write(chunk), members=0)
        _check_size(buffer.tell())
    return buffer.getvalue()


def _member(name: str, length: int, opener: Callable[[], Any]) -> Member:
    def read(size: int) -> bytes:
        _check_size(length if size < 0 else size)
        try:
            content: bytes = opener().read(size)
        except _ARCHIVE_DAMAGE as error:
            raise InputError(f"cannot be read from the archive: {error}") from None
        return content

    return Member(name.removeprefix("./"), read)

"""Reading a file whole, where a stated limit keeps that from exhausting the memory."""

from functools import partial
from itertools import islice
from pathlib import Path

from auditor.util.errors import InputError

LARGEST_CONFIG = 8 * 2**20
LARGEST_SAVED = 512 * 2**20  # a report, a period, or any other file of an output folder


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"it is larger than the limit of {limit >> 20} MiB")


def read_within(path: Path, limit: int) -> bytes:
    """A pipe has no size beforehand."""
    check_size(size := path.stat().st_size, limit)
    with path.open("rb") as file:
        pieces = islice(iter(partial(file.read, 2**20), b""), (limit >> 20) + 1)
        data = file.read() if size else b"".join(pieces)
    check_size(len(data), limit)
    return data

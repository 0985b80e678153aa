"""Bytes as users save them, as UTF-8."""

import json
from mmap import mmap

from auditor.errors import InputError

Data = bytes | mmap


def as_utf8(data: Data) -> Data:
    encoding = json.detect_encoding(data[:4])
    try:
        return data if encoding == "utf-8" else str(data, encoding).encode()
    except UnicodeError as error:
        raise InputError(f"is not valid text: {error}") from None

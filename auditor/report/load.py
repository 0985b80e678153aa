"""Opening a saved report."""

import msgspec

from auditor.report.model import SCHEMA_VERSION, Report
from auditor.report.sharing import unpack
from auditor.report.upgrade import upgrade
from auditor.util.encoding import as_utf8
from auditor.util.errors import InputError


class _Version(msgspec.Struct, rename="camel"):
    schema_version: int


def parse_report(data: bytes, name: str) -> Report:
    try:
        text = as_utf8(data)
        version = msgspec.json.decode(text, type=_Version).schema_version
        if version > SCHEMA_VERSION:
            raise InputError(f"it has format version {version}; upgrade taint-auditor")
        report = msgspec.json.decode(text, type=Report)
        unpack(report)
    except (msgspec.DecodeError, UnicodeError, RecursionError, InputError) as error:
        raise InputError(f"{name}: cannot be read as a JSON report: {error}") from None
    upgrade(report)
    return report

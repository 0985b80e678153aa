"""Telling this tool's files from others of the same name, such as a test run's report.html."""

import re
from collections.abc import Iterable
from contextlib import suppress

from auditor.report.delivery.stores import Store
from auditor.util.errors import IncompleteError, InputError

# What every release has written into a file with each ending.
_MARKS = {
    "html": re.compile(rb"taint-auditor( history)?</title>"),
    "csv": re.compile(rb"cluster,(rule,severity,status|pool,verdict,basis),"),
    "json": re.compile(rb'"(crossCheck|episodes)"'),
}


def refuse_to_overwrite(store: Store, names: Iterable[str]) -> None:
    for name in names:
        with suppress(IncompleteError):  # writing it says what is wrong
            data, ending = store.read(name) or b"", name.rpartition(".")[2]
            # A report that was cut short must not stop every later scan.
            is_cut = data.startswith(b"{") and not data.rstrip().endswith(b"}")
            if data and not (is_cut or _MARKS[ending].search(data)):
                raise InputError(
                    f"{store.location.rstrip('/')}/{name} was not written by taint-auditor, and "
                    "would be overwritten: move it, or give another --output-dir"
                )

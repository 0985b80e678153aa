"""The dated folders of `--history`, and which of them to keep."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime

from auditor.report.delivery.stores import Store

MARKER = ".taint-auditor"  # in each folder that this tool made
DATED = f"history/{'[0-9]' * 8}T{'[0-9]' * 6}Z"
RECORDS, LAST_RECORD = "records", "last-record"  # what a scan leaves for the history command
RECORD_NAME = r"(\d{8})-(\d{8}T\d{6}Z)-([0-9a-f]{64})\.json\.gz"
# A second marker numbers the folders as they are written, since a clock can go back.
_MARKED = re.compile(rf"({DATED})/{re.escape(MARKER)}(?:-(\d+))?")


def dated_folders(store: Store) -> dict[str, datetime]:
    """Each with the time in its name."""
    found = {}
    for name in (*store.find(f"history/*/{MARKER}*"), *store.find("history/*/report.json")):
        with suppress(ValueError):
            if re.fullmatch(DATED, folder := name.rpartition("/")[0]):
                found[folder] = datetime.fromisoformat(folder.removeprefix("history/"))
    return found


class History:
    def __init__(self, store: Store, names: Iterable[str]) -> None:
        self._store = store
        self._names = tuple(names)  # of the files in each folder

    def files_of(self, time: datetime | None, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """The files of a scan's folder, with its markers."""
        number = 1 + max(map(max, self._folders().values()), default=0)
        marked = {MARKER: b"\n", f"{MARKER}-{number}": b"\n", **files}
        return {f"history/{time:%Y%m%dT%H%M%SZ}/{name}": data for name, data in marked.items()}

    def keep(self, length: int) -> None:
        """Remove all but the folders written last, and what killed scans left in any."""
        folders = self._folders()
        for old in sorted(folders, key=lambda name: (max(folders[name]), name))[:-length]:
            numbered = [f"{MARKER}-{number}" for number in folders[old] if number]
            for name in (*self._names, *numbered, MARKER):
                self._store.delete(f"{old}/{name}")
        self._store.sweep(DATED, [*self._names, f"{MARKER}*"])

    def _folders(self) -> dict[str, list[int]]:
        """Each with its numbers. The first release gave none, which counts as 0."""
        folders = defaultdict(list)
        for name in self._store.find(f"history/*/{MARKER}*"):
            if match := _MARKED.fullmatch(name):
                folders[match[1]].append(int(match[2] or 0))
        return folders

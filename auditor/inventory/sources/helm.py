"""Which file of a chart each document came from, by the comments that `helm template` writes."""

import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from auditor.inventory.kinds.kind import Record
from auditor.kube.refs import Origin
from auditor.util import yamltree
from auditor.util.errors import InputError

_DOCUMENT_START = re.compile(rb"(?:^---[ \t\r]*\n|^---|\A)(?:# Source: ([^\r\n]+))?", re.M)
_CHART_FILE = re.compile(r"(?!/)(?!(.*/)?\.\./)[^:\\]+/(templates|crds)/[^:\\]+")
_SEARCH_DEPTH = 3

Sources = list[tuple[int, str]]  # the line on which a document starts, and its file or ''


def sources_in(data: bytes) -> Sources:
    if b"# Source: " not in data:
        return []
    found, line, counted = [], 1, 0
    for start in _DOCUMENT_START.finditer(data):
        line, counted = line + data.count(b"\n", counted, start.start()), start.start()
        source = (start[1] or b"").decode(errors="replace").strip()
        found.append(
            (line, source if source.isprintable() and _CHART_FILE.fullmatch(source) else "")
        )
    return found


class Charts:
    def __init__(self) -> None:
        self._rendered: dict[str, tuple[Sources, bool]] = {}

    def add(self, file: str, sources: Sources, *, named: bool) -> None:
        if sources:
            self._rendered[file] = sources, named

    def point_at_sources(self, records: Iterable[Record]) -> None:
        for record in records if self._rendered else ():
            origin = record.origin
            if not (origin and origin.line and origin.file in self._rendered):
                continue
            sources, named = self._rendered[origin.file]
            source = sources[bisect_right(sources, origin.line, key=lambda start: start[0]) - 1][1]
            # Projects publish rendered charts. Without the chart, a repository edits its copy.
            if source and (file := self._on_disk(source) or (named and source)):
                record.origin = Origin(file, rendered_in=Origin(origin.file, origin.line))

    def _on_disk(self, source: str) -> str:
        """Helm's path starts with the chart's name, whatever its folder is called."""
        chart, _, rest = source.partition("/")
        found = [folder / rest for folder in self._folders[chart] if _is_file(folder / rest)]
        return found[0].as_posix() if len(found) == 1 else ""

    @cached_property
    def _folders(self) -> dict[str, list[Path]]:
        """The charts near the working directory, by name."""
        folders = defaultdict(list)
        for depth in range(_SEARCH_DEPTH + 1):
            for path in Path().glob("*/" * depth + "Chart.yaml"):
                folders[_chart_name(path)].append(path.parent)
        return folders


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (pathlib raises for a name that is too long)


def _chart_name(path: Path) -> str:
    try:
        chart = next(yamltree.documents(path.read_bytes()), None) if _is_file(path) else None
    except (OSError, InputError):
        return ""
    return str(chart.get("name")) if isinstance(chart, dict) else ""

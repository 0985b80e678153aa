"""All the roots of a repository, whichever of its folders was named."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from auditor.inventory.inventory import silent
from auditor.inventory.kinds.kind import Defaults, Record
from auditor.inventory.sources.deployed.reading import Rendering, RootReader, roots_in
from auditor.inventory.sources.deployed.repository import files_below


@dataclass(frozen=True)
class RenderedRoot:
    name: str
    start: Path  # two clusters may each have a root of one name
    files: frozenset[Path]
    problems: int
    failed: bool
    may_deploy: frozenset[Path]  # folders


@dataclass(frozen=True)
class WholeRepository:
    roots: Sequence[RenderedRoot]
    records: Sequence[Record]


def render_repository(
    rendering: Rendering, namespace: str | None, root: Path, changed: Mapping[Path, bytes]
) -> WholeRepository:
    defaults, folders = Defaults(namespace), {Path(os.path.relpath(root)): list(files_below(root))}
    roots = list(roots_in(folders, rendering, changed, defaults.namespace, lambda _: False, silent))
    reader = RootReader({Defaults: defaults})
    reader.read(roots)
    rendered = [
        RenderedRoot(
            one.name,
            one.start.file.path,
            frozenset(file.path for file in one.used),
            len(one.problems),
            one.failed,
            frozenset(folder.path for folder in one.may_deploy()),
        )
        for one in roots
    ]
    return WholeRepository(rendered, reader.records)

"""What a change to a file does to every root of its repository, even one that was not scanned."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from auditor.advise.rewrite.changes import Change
from auditor.inventory.kinds.kind import Record
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.sources.deployed.repository import root_of
from auditor.inventory.sources.deployed.whole import WholeRepository

_Placed = Pod | NodeTemplate
_Facts = frozenset[Hashable]


@dataclass
class OtherRoots:
    render: Callable[
        [Path, Mapping[Path, bytes]], WholeRepository
    ]  # a repository, with changed files
    changes_for: Callable[[Sequence[Record]], Iterator[Change]]  # what their findings ask for
    _before: dict[Path, tuple[WholeRepository, list[Change]]] = field(default_factory=dict)

    def harm(self, changed: Mapping[Path, bytes]) -> Iterator[tuple[Collection[Path], str]]:
        """Files whose change does more than a finding asks for, and why they must stay."""
        for repository in sorted({root_of(path.parent) for path in changed}):
            if repository not in self._before:
                before = self.render(repository, {})
                asked = list(self.changes_for(before.records)) if before.records else []
                self._before[repository] = before, asked
            before, asked = self._before[repository]
            if not before.roots:
                continue
            after = self.render(repository, changed)
            yield from _not_rendered(before, after, changed.keys())
            yield from _altered(before, after, asked, changed.keys())


def _not_rendered(
    before: WholeRepository, after: WholeRepository, changed: Collection[Path]
) -> Iterator[tuple[Collection[Path], str]]:
    known = {(root.name, root.start, root.problems) for root in before.roots}
    for root in after.roots:
        files = root.files.intersection(changed)
        if root.problems and (root.name, root.start, root.problems) not in known:
            yield files or changed, f"after the change, {root.name} could not be rendered"
        elif root.failed and files:
            yield files, f"{root.name} uses the file, and could not be rendered to check the change"
        elif root.may_deploy:
            below = (
                other for other in after.roots if root.may_deploy.intersection(other.start.parents)
            )
            reached = {file for other in below for file in other.files}
            reached.update(file for file in changed if root.may_deploy.intersection(file.parents))
            if files := frozenset(reached.intersection(changed)):
                yield files, f"{root.name} may deploy the file, and could not be rendered"


def _altered(
    before: WholeRepository,
    after: WholeRepository,
    asked: Sequence[Change],
    changed: Collection[Path],
) -> Iterator[tuple[Collection[Path], str]]:
    plans = {_identity(change.record): change for change in asked if not change.doubt}
    old, new = _by_identity(before), _by_identity(after)
    for identity, records in old.items():
        had, has = _facts(records), _facts(new.get(identity, ()))
        first, plan = records[0], plans.get(identity)
        to_lose = had - _facts([plan.planned]) if plan and plan.planned else frozenset()
        if had == has or (plan and (had - has == to_lose or not plan.planned)):
            continue
        files = _writers_of(records, had - has - to_lose).intersection(changed)
        what = first.workload if isinstance(first, Pod) else first.ref
        root = first.origin.root if first.origin else ""
        how = "which needs a different change" if plan else "which needs no change"
        yield files or changed, f"the change would alter {what} of {root}, {how}"


def _writers_of(records: Sequence[_Placed], lost: _Facts) -> set[Path]:
    """The files that wrote those tolerations. For any other change, all that wrote the object."""
    writers, everyone = [], []
    for record in records:
        if origin := record.origin:
            everyone += [origin, *origin.writers.values()]
        if origin and isinstance(record, Pod):
            writers += [
                origin.writers.get(record.path_to(f"spec.tolerations[{index}]"), origin)
                for index, toleration in enumerate(record.placement.tolerations)
                if toleration in lost
            ]
    return {Path(writer.file).resolve() for writer in writers or everyone}


def _by_identity(repository: WholeRepository) -> dict[Hashable, list[_Placed]]:
    found = defaultdict(list)
    for record in repository.records:
        if isinstance(record, _Placed) and record.origin and record.origin.root:
            found[_identity(record)].append(record)
    return found


def _identity(record: _Placed) -> Hashable:
    """It has no line, since a change moves the lines."""
    origin = record.origin
    root = (origin.root, origin.rendered_in.file) if origin and origin.rendered_in else None
    if isinstance(record, NodeTemplate):
        return root, record.ref, record.group
    return root, record.kind, record.namespace, record.name, record.path_to("spec")


def _facts(records: Sequence[_Placed]) -> _Facts:
    found: set[Hashable] = set()
    for record in records:
        if isinstance(record, NodeTemplate):
            found.update(record.taints)
        else:
            placement = record.placement
            found.update(placement.tolerations, placement.node_selector, placement.affinity or ())
            found.update([record.node_name] if record.node_name else [])
    return frozenset(found)

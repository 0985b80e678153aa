"""Making every safe change in memory, and auditing the result before anything is written."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import structs

from auditor.advise.fixes.edits import Edit
from auditor.advise.rewrite.changes import Change, changes_of
from auditor.advise.rewrite.manifest import Manifest
from auditor.advise.rewrite.other_roots import OtherRoots
from auditor.advise.rewrite.splices import Unsafe
from auditor.advise.rewrite.writers import as_written, in_order
from auditor.inventory.kinds.node_groups import terraform
from auditor.report.model import Finding, Report

Plans = dict[str, list[Edit]]  # by finding id
# Audits the input, with these contents in place of those on disk.
Audit = Callable[[Mapping[Path, bytes]], tuple[Report, Plans]]
_Key = tuple[str, str, str]  # an object's kind, namespace and name
# One change can call for another, and a patch or a values file gets one in each round.
_MOST_ROUNDS = 40


@dataclass
class Rehearsal:
    report: Report  # of the files as they would be
    plans: Plans
    manifests: dict[Path, Manifest] = field(default_factory=dict)
    made: list[tuple[Manifest, Change]] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # why, by finding id

    def manifest(self, file: str) -> Manifest:
        if (path := Path(file).resolve()) not in self.manifests:
            self.manifests[path] = Manifest(file)
        return self.manifests[path]

    @property
    def contents(self) -> dict[Path, bytes]:
        return {manifest.path: manifest.data for manifest in self.changed}

    @property
    def changed(self) -> list[Manifest]:
        return [
            manifest for manifest in self.manifests.values() if manifest.data != manifest.original
        ]


def rehearse(audit: Audit, others: OtherRoots) -> Rehearsal:
    """An object whose change does harm is left as it is, and the rest is tried again."""
    first = audit({})
    left: dict[_Key, str] = {}
    while True:
        trial = Rehearsal(*first)
        harmful = (
            _try(trial, audit, left)
            or dict(_harm_to_others(others, trial))
            or dict(_harm(first[0], trial))
        )
        if not harmful:
            return trial
        left |= harmful


def _key(finding: Finding) -> _Key:
    return finding.kind, finding.namespace, finding.name


def _try(trial: Rehearsal, audit: Audit, left: Mapping[_Key, str]) -> dict[_Key, str]:
    """The objects that could not be changed after all."""
    for _ in range(_MOST_ROUNDS):
        staged: list[tuple[Manifest, Change]] = []
        if half_done := _stage(trial, left, staged):
            return half_done
        if not staged:
            return {}
        for manifest in dict.fromkeys(manifest for manifest, _ in staged):
            try:
                manifest.commit()
            except Unsafe as error:
                return {_key(change.finding): str(error) for m, change in staged if m is manifest}
        trial.made += staged
        trial.report, trial.plans = audit(trial.contents)
    return {_key(change.finding): "its changes undo each other" for _, change in staged}


def _stage(
    trial: Rehearsal, left: Mapping[_Key, str], staged: list[tuple[Manifest, Change]]
) -> dict[_Key, str]:
    """A rendered object's change may span files and rounds, so a refusal undoes all of it."""
    done: set[Hashable] = set()
    half_done = {}
    for change in changes_of(trial.report.open, trial.plans):
        key = _key(change.finding)
        try:
            if why := left.get(key) or change.doubt:
                raise Unsafe(why)
            stage = _stage_at_writers if change.origin.root and change.planned else _stage_in_place
            staged += ((manifest, change) for manifest in stage(trial, change, done))
        except Unsafe as error:
            trial.refused[change.finding.id] = str(error)
            if change.origin.root and key not in left:
                half_done[key] = str(error)
    return half_done


def _stage_in_place(trial: Rehearsal, change: Change, done: set[Hashable]) -> list[Manifest]:
    if change.target.kind == terraform.KIND:
        raise Unsafe("it is Terraform's output: change the resource that has this address")
    if not (change.target.line and change.origin.is_editable):
        raise Unsafe("it was rendered from a chart: change that, or its values")
    manifest = trial.manifest(change.origin.file)
    if (place := (manifest, change.target.line, change.target.name, change.part)) in done:
        return []
    manifest.stage(change.target, change.plan)
    done.add(place)
    return [manifest]


def _stage_at_writers(trial: Rehearsal, change: Change, done: set[Hashable]) -> list[Manifest]:
    """A document gets one such change in a round, since that moves the entries of its lists."""
    writers = [writer for writer in change.origin.writers.values() if writer.steps]
    if any((Path(writer.file).resolve(), writer.steps[0]) in done for writer in writers):
        return []
    by_document = defaultdict(list)
    for manifest, operation in as_written(change, trial.manifest):
        index, *path = operation.path
        by_document[manifest, int(index)].append(structs.replace(operation, path=tuple(path)))
    if not done.isdisjoint(places := {(manifest.path, index) for manifest, index in by_document}):
        return []
    done |= places
    for (manifest, index), operations in by_document.items():
        manifest.stage_in_document(index, in_order(operations))
    return list(dict.fromkeys(manifest for manifest, _ in by_document))


def _harm_to_others(others: OtherRoots, trial: Rehearsal) -> Iterator[tuple[_Key, str]]:
    for files, why in others.harm(trial.contents):
        yield from ((_key(c.finding), why) for manifest, c in trial.made if manifest.path in files)


def _harm(before: Report, trial: Rehearsal) -> Iterator[tuple[_Key, str]]:
    """A new finding is put down to its own object, or else to the new taints, or else to all."""
    known, changed = (
        {finding.id for finding in before.open},
        {_key(c.finding) for _, c in trial.made},
    )
    tainted = {_key(change.finding) for _, change in trial.made if change.finding.node_groups}
    for new in (finding for finding in trial.report.open if finding.id not in known):
        for key in {_key(new)} & changed or tainted or changed:
            yield key, f"the change would cause {new.rule} for {new.kind} {new.target}"
    if before.complete and not trial.report.complete:
        yield from ((key, "the changed files could not be audited") for key in changed)

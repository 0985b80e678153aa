"""Making every safe change in memory, and auditing the result before anything is written."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from auditor.advise.fixes.edits import Edit
from auditor.advise.rewrite.changes import Change, changes_of
from auditor.advise.rewrite.manifest import Manifest
from auditor.advise.rewrite.splices import Unsafe
from auditor.report.model import Finding, Report

Plans = dict[str, list[Edit]]  # by finding id
# Audits the input, with these contents in place of those on disk.
Audit = Callable[[Mapping[Path, bytes]], tuple[Report, Plans]]
_Key = tuple[str, str, str]  # an object's kind, namespace and name
# One change can call for another: a new taint for a toleration, say.
_MOST_ROUNDS = 6


@dataclass
class Rehearsal:
    report: Report  # of the files as they would be
    plans: Plans
    manifests: dict[Path, Manifest] = field(default_factory=dict)
    made: list[Change] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # why, by finding id

    @property
    def changed(self) -> list[Manifest]:
        return [
            manifest for manifest in self.manifests.values() if manifest.data != manifest.original
        ]


def rehearse(audit: Audit) -> Rehearsal:
    """An object whose change does harm is left as it is, and the rest is tried again."""
    first = audit({})
    left: dict[_Key, str] = {}
    while True:
        trial = Rehearsal(*first)
        harmful = _try(trial, audit, left) or dict(_harm(first[0], trial))
        if not harmful:
            return trial
        left |= harmful


def _key(finding: Finding) -> _Key:
    return finding.kind, finding.namespace, finding.name


def _try(trial: Rehearsal, audit: Audit, left: Mapping[_Key, str]) -> dict[_Key, str]:
    """The objects that could not be changed after all."""
    for _ in range(_MOST_ROUNDS):
        staged = list(_stage(trial, left))
        if not staged:
            return {}
        for manifest in dict.fromkeys(manifest for manifest, _ in staged):
            try:
                manifest.commit()
            except Unsafe as error:
                return {_key(change.finding): str(error) for m, change in staged if m is manifest}
        trial.made += [change for _, change in staged]
        trial.report, trial.plans = audit(
            {manifest.path: manifest.data for manifest in trial.changed}
        )
    return {_key(change.finding): "its changes undo each other" for _, change in staged}


def _stage(trial: Rehearsal, left: Mapping[_Key, str]) -> Iterator[tuple[Manifest, Change]]:
    done = set()
    for change in changes_of(trial.report.open, trial.plans):
        try:
            if why := left.get(_key(change.finding)):
                raise Unsafe(why)
            if not change.target.line:
                raise Unsafe("it was rendered from a chart: change that, or its values")
            path = Path(change.origin.file).resolve()
            if (place := (path, change.target, change.part)) not in done:
                manifest = trial.manifests.get(path) or Manifest(change.origin.file)
                trial.manifests[path] = manifest
                manifest.stage(change.target, change.plan)
                done.add(place)
                yield manifest, change
        except Unsafe as error:
            trial.refused[change.finding.id] = str(error)


def _harm(before: Report, trial: Rehearsal) -> Iterator[tuple[_Key, str]]:
    """A new finding is put down to its own object, or else to the new taints, or else to all."""
    known, changed = {finding.id for finding in before.open}, {_key(c.finding) for c in trial.made}
    tainted = {_key(change.finding) for change in trial.made if change.finding.node_groups}
    for new in (finding for finding in trial.report.open if finding.id not in known):
        for key in {_key(new)} & changed or tainted or changed:
            yield key, f"the change would cause {new.rule} for {new.kind} {new.target}"
    if before.complete and not trial.report.complete:
        yield from ((key, "the changed files could not be audited") for key in changed)

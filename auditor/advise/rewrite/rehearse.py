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
        return [each for each in self.manifests.values() if each.data != each.original]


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
                return {_key(each.finding): str(error) for m, each in staged if m is manifest}
        trial.made += [each for _, each in staged]
        trial.report, trial.plans = audit({each.path: each.data for each in trial.changed})
    return {_key(each.finding): "its changes undo each other" for _, each in staged}


def _stage(trial: Rehearsal, left: Mapping[_Key, str]) -> Iterator[tuple[Manifest, Change]]:
    done = set()
    for each in changes_of(trial.report.open, trial.plans):
        try:
            if why := left.get(_key(each.finding)):
                raise Unsafe(why)
            if not each.target.line:
                raise Unsafe("it was rendered from a chart: change that, or its values")
            path = Path(each.origin.file).resolve()
            if (place := (path, each.target, each.part)) not in done:
                manifest = trial.manifests.get(path) or Manifest(each.origin.file)
                trial.manifests[path] = manifest
                manifest.stage(each.target, each.plan)
                done.add(place)
                yield manifest, each
        except Unsafe as error:
            trial.refused[each.finding.id] = str(error)


def _harm(before: Report, trial: Rehearsal) -> Iterator[tuple[_Key, str]]:
    """A new finding is put down to its own object, or else to the new taints, or else to all."""
    known, changed = {each.id for each in before.open}, {_key(c.finding) for c in trial.made}
    tainted = {_key(each.finding) for each in trial.made if each.finding.node_groups}
    for new in (each for each in trial.report.open if each.id not in known):
        for key in {_key(new)} & changed or tainted or changed:
            yield key, f"the change would cause {new.rule} for {new.kind} {new.target}"
    if before.complete and not trial.report.complete:
        yield from ((key, "the changed files could not be audited") for key in changed)

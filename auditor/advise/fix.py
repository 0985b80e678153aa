"""A whole `fix`: which files would change, and what would be left."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from auditor.advise.audit import Options, audit_with
from auditor.advise.rewrite.changes import Change, changes_of
from auditor.advise.rewrite.other_roots import OtherRoots
from auditor.advise.rewrite.rehearse import Plans, Rehearsal, rehearse
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.kind import Record
from auditor.inventory.kinds.node import Node
from auditor.inventory.sources.deployed.reading import Rendering
from auditor.inventory.sources.deployed.whole import render_repository
from auditor.report.model import Report
from auditor.scan.completeness import is_complete
from auditor.scan.judge import Judge
from auditor.scan.subjects.admission import REQUIRED_NOTE


def rehearse_fixes(
    judge: Judge,
    read: Callable[[Mapping[Path, bytes]], Inventory],
    rendering: Rendering,
    namespace: str | None,
    now: datetime,
    options: Options,
) -> Rehearsal:
    """`read` gives the input, with some files' contents in place of those on disk."""
    given = read({})

    def audit(changed: Mapping[Path, bytes]) -> tuple[Report, Plans]:
        report, plans = audit_with(judge, read(changed) if changed else given, now, options)
        # No change to a manifest rests on the cluster's RBAC, or on its admission policies.
        notes = report.coverage.notes
        notes[:] = [n for n in notes if n.unjudged != "access" and n.code != REQUIRED_NOTE]
        report.complete = is_complete(notes, allow_partial=options.allow_partial)
        return report, plans

    def changes_for(records: Sequence[Record]) -> Iterator[Change]:
        cluster = [r for r in given.records if r.from_cluster or isinstance(r, Node)]
        report, plans = audit_with(judge, Inventory().adding([*cluster, *records]), now, options)
        return changes_of(report.open, plans)

    others = OtherRoots(partial(render_repository, rendering, namespace), changes_for)
    return rehearse(audit, others)

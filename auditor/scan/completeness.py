"""Whether a scan saw enough to count."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

from auditor.inventory.coverage import Note
from auditor.policy.config.model import Pool, Scope
from auditor.scan.subjects.situation import Situation
from auditor.util import globs
from auditor.util.words import some

NOT_LISTED = "cluster-not-listed"


def is_complete(notes: Sequence[Note], *, allow_partial: bool) -> bool:
    fatal = ("error",) if allow_partial else ("error", "partial")
    return not any(note.level in fatal for note in notes)


def of_scope(situation: Situation) -> Iterator[Note]:
    """A cluster under a name that the config does not expect must not pass for want of pools."""
    scope = situation.config.scope
    if scope and not scope.cluster:
        message = (
            "the config has `clusters`, and the input has no name: every pool was judged, and no "
            "exemption with `clusters`. Give --cluster-name"
        )
        yield Note("cluster-unnamed", message)
    if scope and (there := [pool for pool in scope.other_pools if _has_nodes_of(situation, pool)]):
        message = (
            f"cluster {scope.cluster} has nodes of {some(pool.name for pool in there)}, which the "
            "config gives to other clusters, so they were not judged: add it to `clusters`, or "
            "give another --cluster-name"
        )
        yield Note(NOT_LISTED, message, "partial" if _is_misnamed(situation, scope) else "info")


def _has_nodes_of(situation: Situation, other: Pool) -> bool:
    """Beyond those that a pool of its own covers."""
    groups = situation.groups
    own = reduce(or_, groups.members.values(), 0)
    return bool(groups.scheduler.selected(other.selects) & ~own)


def _is_misnamed(situation: Situation, scope: Scope) -> bool:
    """It has no pool, or the policies of another name, or a name in a provider's long form."""
    installed = situation.drift.installed if situation.drift and situation.drift.stored else ()
    guarded = {name for policy in installed for name in policy.pools or ()}
    parts = re.split("[/:_@.]", scope.cluster)
    return (
        not situation.config.pools
        or any(pool.name in guarded for pool in scope.other_pools)
        or any(globs.matches(part, *scope.other_names) for part in parts if part)
    )


def _tells_why(note: Note) -> bool:
    return note.level == "error" or (note.level == "partial" and note.unjudged == "workloads")


def if_empty(notes: Sequence[Note], doubts: Sequence[Note], *, allow_empty: bool) -> list[Note]:
    """What to say of an input with nothing to judge, unless a note already tells why."""
    if any(note.unjudged for note in doubts) or any(map(_tells_why, notes)):
        return []
    accepted = allow_empty and all(note.level == "info" for note in notes)
    message = "nothing to audit: no node, pod or workload was found"
    return [Note("nothing-to-audit", message, "info" if accepted else "error")]

"""Whether a scan saw enough to count."""

from collections.abc import Iterator, Sequence

from auditor.inventory.coverage import Note
from auditor.scan.subjects.situation import Situation
from auditor.util.words import some


def is_complete(notes: Sequence[Note], *, allow_partial: bool) -> bool:
    fatal = ("error",) if allow_partial else ("error", "partial")
    return not any(note.level in fatal for note in notes)


def of_scope(situation: Situation) -> Iterator[Note]:
    """A cluster under a name that the config does not expect must not pass for want of pools."""
    scope, selected = situation.config.scope, situation.groups.scheduler.selected
    if scope and not scope.cluster:
        message = (
            "the config has `clusters`, and the input has no name: every pool was judged, and no "
            "exemption with `clusters`. Give --cluster-name"
        )
        yield Note("cluster-unnamed", message)
    others = scope.other_pools if scope and not situation.config.pools else ()
    if scope and (there := [pool.name for pool in others if selected(pool.selects)]):
        message = (
            f"no pool is for cluster {scope.cluster}, yet it has nodes of {some(there)}: add it to "
            "`clusters`, or give another --cluster-name"
        )
        yield Note("cluster-not-listed", message, "partial")


def _tells_why(note: Note) -> bool:
    return note.level == "error" or (note.level == "partial" and note.unjudged == "workloads")


def if_empty(notes: Sequence[Note], doubts: Sequence[Note], *, allow_empty: bool) -> list[Note]:
    """What to say of an input with nothing to judge, unless a note already tells why."""
    if any(note.unjudged for note in doubts) or any(map(_tells_why, notes)):
        return []
    accepted = allow_empty and all(note.level == "info" for note in notes)
    message = "nothing to audit: no node, pod or workload was found"
    return [Note("nothing-to-audit", message, "info" if accepted else "error")]

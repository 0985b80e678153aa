"""Whether a scan saw enough to count."""

from collections.abc import Sequence

from auditor.inventory.coverage import Note


def is_complete(notes: Sequence[Note], *, allow_partial: bool) -> bool:
    fatal = ("error",) if allow_partial else ("error", "partial")
    return not any(note.level in fatal for note in notes)


def _tells_why(note: Note) -> bool:
    return note.level == "error" or (note.level == "partial" and note.unjudged == "workloads")


def if_empty(notes: Sequence[Note], doubts: Sequence[Note], *, allow_empty: bool) -> list[Note]:
    """What to say of an input with nothing to judge, unless a note already tells why."""
    if any(note.unjudged for note in doubts) or any(map(_tells_why, notes)):
        return []
    accepted = allow_empty and all(note.level == "info" for note in notes)
    message = "nothing to audit: no node, pod or workload was found"
    return [Note("nothing-to-audit", message, "info" if accepted else "error")]

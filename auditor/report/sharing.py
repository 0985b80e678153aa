"""Storing once what many pools repeat.

Where each tenant can get into every pool, the lists would grow with the square of their number.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

from msgspec import UNSET, structs

from auditor.report.model import Report, Shared
from auditor.util.errors import InputError

# Up to this many repeats, not counting Kubernetes' own subjects, each pool has its lists whole.
MOST_REPEATS = 2_000
T = TypeVar("T", bound=Hashable)
_Slices = list[tuple[int, int]]


def packed(report: Report) -> Report:
    listed = [h for pool in report.pools for h in pool.access or () if h.standing != "system"]
    if len(listed) - len(set(listed)) <= MOST_REPEATS:
        return report
    holders, of_holders = _table([pool.access or () for pool in report.pools])
    ids, of_ids = _table([pool.findings for pool in report.pools])
    pools = [
        structs.replace(
            pool,
            access=None,
            findings=[],
            access_slices=UNSET if pool.access is None else access,
            finding_slices=findings,
        )
        for pool, access, findings in zip(report.pools, of_holders, of_ids, strict=True)
    ]
    return structs.replace(report, pools=pools, shared=Shared(holders, ids))


def unpack(report: Report) -> None:
    shared = Shared([], []) if report.shared is UNSET else report.shared
    for pool in report.pools:
        if pool.access_slices is not UNSET:
            pool.access = _joined(shared.access, pool.access_slices)
        if pool.finding_slices is not UNSET:
            pool.findings = _joined(shared.findings, pool.finding_slices)
        pool.access_slices = pool.finding_slices = UNSET
    report.shared = UNSET


def _table(lists: Sequence[Sequence[T]]) -> tuple[list[T], list[_Slices]]:
    """Each distinct entry, and each list as slices of those."""
    places: dict[T, int] = {}
    numbered = ([places.setdefault(entry, len(places)) for entry in own] for own in lists)
    slices = list(map(slices_of, numbered))
    return list(places), slices


def slices_of(places: Iterable[int]) -> _Slices:
    starts: list[int] = []
    ends: list[int] = []
    for place in places:
        if ends and ends[-1] == place:
            ends[-1] += 1
        else:
            starts.append(place)
            ends.append(place + 1)
    return list(zip(starts, ends, strict=True))


def _joined(table: list[T], slices: _Slices) -> list[T]:
    if not all(0 <= start <= end <= len(table) for start, end in slices):
        raise InputError("a pool refers to entries that `shared` does not have")
    return [entry for start, end in slices for entry in table[start:end]]

"""What `taint-auditor access` prints, as a table or as CSV."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from auditor.policy.rules.routes import ROUTES
from auditor.report.formats._holders import (
    LIMITS,
    HolderRow,
    holder_rows,
    open_to_all,
    sentence,
    summary,
    without_enforcement,
)
from auditor.report.formats.csv import BOM, row_of
from auditor.report.model import PoolPicture
from auditor.util.columns import columns, paragraph
from auditor.util.words import count, some

_COLUMNS = ("cluster", "kind", "namespace", "name", "standing", "pools", "routes", "via")
_APPROVAL = ("reason", "expires")


def notes_of(pools: Sequence[PoolPicture]) -> list[str]:
    """What a reader of the holders must know."""
    found = [sentence(note) for pool in pools for note in pool.access_notes]
    if unenforced := without_enforcement(pools):
        found.append(open_to_all(some(pool.name for pool in unenforced)))
    return list(dict.fromkeys([*found, LIMITS]))


def as_table(pools: Sequence[PoolPicture], *, system: bool, chains: bool) -> str:
    rows = holder_rows(pools)
    shown = [row for row in rows if system or row.holder.standing != "system"]
    if chains:
        lines = [line for row in shown for line in _with_chains(row, len(pools))]
    else:
        lines = []
        for standing, alike in groupby(shown, lambda row: row.holder.standing):
            cells = [_cells(row, len(pools)) for row in alike]
            lines += [*columns([[standing.upper(), "POOLS", "ROUTES", "THROUGH"], *cells]), ""]
    hints = ["--via shows each chain."] if bool(shown) and not chains else []
    if len(shown) < len(rows):
        hints.append("--system lists Kubernetes' own.")
    lines += paragraph(" ".join([summary(*pools), *hints]), "Holders", 9)
    lines += [line for note in notes_of(pools) for line in paragraph(note, "Note", 9)]
    return "\n".join(lines) + "\n"


def as_csv(pools: Sequence[PoolPicture], gaps: Sequence[str]) -> str:
    lines = [BOM + ",".join((*_COLUMNS, *_APPROVAL))]
    for gap in gaps:  # a short table would read as a whole one
        lines.append(row_of(map({"standing": "incomplete", "via": gap}.get, _COLUMNS + _APPROVAL)))
    for row in holder_rows(pools):
        holder = row.holder
        via = "\n".join(f"{route}: {'; '.join(row.via[route])}" for route in row.routes)
        about = row.cluster, holder.kind, holder.namespace, holder.name, holder.standing
        held = " ".join(row.pools), " ".join(row.routes), via
        lines.append(row_of((*about, *held, holder.reason, holder.expires)))
    return "\r\n".join([*lines, ""])


def _pools(row: HolderRow, total: int) -> str:
    return f"all {total:,}" if len(row.pools) == total > 1 else some(row.pools)


def _routes(row: HolderRow) -> str:
    lacks = [route for route in ROUTES if route not in row.via]
    if len(lacks) > 2:
        return " ".join(row.routes)
    return f"all but {' '.join(lacks)}" if lacks else "all"


def _cells(row: HolderRow, total: int) -> list[str]:
    first = dict.fromkeys(row.through[route] for route in row.routes)
    subject = f"{row.holder.kind} {row.holder.target}"
    return [subject, _pools(row, total), _routes(row), some(first, 2)]


def _with_chains(row: HolderRow, total: int) -> Iterator[str]:
    holder = row.holder
    where = count(total, "pool") if len(row.pools) == total > 1 else f"pool {some(row.pools, 10)}"
    yield from paragraph(f"{holder.kind} {holder.target}: {holder.standing} in {where}")
    for route in row.routes:
        for number, step in enumerate(row.via[route]):
            yield from paragraph(step, "" if number else f"  {route}", 13)
    yield ""

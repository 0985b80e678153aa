"""What `taint-auditor access` prints, as a table or as CSV."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from auditor.policy.rules.routes import ROUTES
from auditor.report.formats import _escapes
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
from auditor.report.model import PoolPicture, UnguardedNamespace
from auditor.util.columns import columns, paragraph
from auditor.util.shell import Kubectl
from auditor.util.words import count, printable, some

_COLUMNS = ("cluster", "kind", "namespace", "name", "standing", "pools", "routes", "via")
_APPROVAL = ("reason", "expires", "unapproved", "expired_after", "bindings")
_MOST_LINES = 10


def notes_of(pools: Sequence[PoolPicture]) -> list[str]:
    """What a reader of the holders must know."""
    found = [sentence(note) for pool in pools for note in pool.access_notes]
    if unenforced := without_enforcement(pools):
        found.append(open_to_all(some(pool.name for pool in unenforced)))
    return list(dict.fromkeys([*found, LIMITS]))


def as_table(
    pools: Sequence[PoolPicture],
    unguarded: Sequence[UnguardedNamespace],
    kubectl: Kubectl,
    *,
    system: bool,
    chains: bool,
) -> str:
    rows = holder_rows(pools)
    namespaces = _escapes.behind(rows, unguarded)
    shown = [row for row in rows if system or row.holder.standing != "system"]
    hints = ["--system lists Kubernetes' own."] if len(shown) < len(rows) else []
    lines = list(_tokens(pools))
    if chains:
        lines += [line for row in shown for line in _with_chains(row, len(pools))]
    else:
        listed, folded = _escapes.folded(shown, namespaces)
        for standing, alike in groupby(listed, lambda row: row.standing):
            cells = [_cells(row, len(pools)) for row in alike]
            lines += [*columns([[standing.upper(), "POOLS", "ROUTES", "THROUGH"], *cells]), ""]
        also = f", and the {len(folded):,} subjects that only hold escape" if folded else ""
        hints += [f"--via shows each chain{also}."] if shown else []
        if not all(row.is_in_all(route) for row in listed for route in row.routes):
            hints.append("A route with * leads into only some of the line's pools.")
    lines += [*_cause(namespaces, kubectl), *_node_owners(pools)]
    lines += paragraph(" ".join([summary(*pools), *hints]), "Holders", 9)
    lines += [line for note in notes_of(pools) for line in paragraph(note, "Note", 9)]
    return "\n".join(lines) + "\n"


def as_csv(pools: Sequence[PoolPicture], gaps: Sequence[str]) -> str:
    lines = [BOM + ",".join((*_COLUMNS, *_APPROVAL))]
    for gap in gaps:  # a short table would read as a whole one
        lines.append(row_of(map({"standing": "incomplete", "via": gap}.get, _COLUMNS + _APPROVAL)))
    for row in holder_rows(pools):
        holder = row.holder
        via = "\n".join(_csv_chains(row))
        about = row.cluster, holder.kind, holder.namespace, holder.name, holder.standing
        held = " ".join(row.pools), " ".join(row.routes), via
        approval = holder.reason, holder.expires, " ".join(holder.unapproved), holder.expired_after
        lines.append(row_of((*about, *held, *approval, "\n".join(row.bindings))))
    return "\r\n".join([*lines, ""])


def _csv_chains(row: HolderRow) -> Iterator[str]:
    for route in row.routes:
        for variant in row.variants(route):
            where = f" (in {' '.join(variant.pools)})" if row.where(variant) else ""
            yield f"{route}{where}: {'; '.join(variant.held.via)}"


def _pools(names: Sequence[str], total: int) -> str:
    return f"all {total:,}" if len(names) == total > 1 else some(names)


def _routes(row: HolderRow) -> str:
    lacks = [route for route in ROUTES if route not in row.routes]
    if len(lacks) > 3 or not all(map(row.is_in_all, row.routes)):
        return " ".join(route if row.is_in_all(route) else f"{route}*" for route in row.routes)
    return f"all but {' '.join(lacks)}" if lacks else "all"


def _lapse(row: HolderRow) -> str:
    """Why a subject that has or had an approval is unapproved, or ''."""
    holder = row.holder
    if holder.expired_after:
        return f" (approval expired after {holder.expired_after})"
    return (
        f" (not approved: {' '.join(holder.unapproved)})"
        if holder.reason and holder.unapproved
        else ""
    )


def _cells(row: HolderRow, total: int) -> list[str]:
    subject = f"{row.holder.kind} {row.holder.target}"
    return [subject, _pools(row.pools, total), _routes(row) + _lapse(row), some(row.bindings, 2)]


def _with_chains(row: HolderRow, total: int) -> Iterator[str]:
    holder = row.holder
    where = count(total, "pool") if len(row.pools) == total > 1 else f"pool {some(row.pools, 10)}"
    yield from paragraph(f"{holder.kind} {holder.target}: {row.standing} in {where}{_lapse(row)}")
    for route in row.routes:
        variants = row.variants(route)
        for variant in variants[:_MOST_LINES]:
            lines = [f"In {pools}:"] if (pools := row.where(variant)) else []
            lines += variant.held.via
            if variant.held.also_through:
                lines.append(f"Also through {some(variant.held.also_through, 5)}.")
            for number, line in enumerate(lines):
                yield from paragraph(line, "" if number else f"  {route}", 13)
        if rest := len(variants[_MOST_LINES:]):
            yield from paragraph(f"And {count(rest, 'other chain')}: see --pool.", indent=13)
    yield ""


def _cause(namespaces: Sequence[UnguardedNamespace], kubectl: Kubectl) -> Iterator[str]:
    if not namespaces:
        return
    yield from paragraph(f"{_escapes.cause(namespaces)} The label {_escapes.LABEL} closes it.")
    cells = [[n.name, some(n.subjects), _escapes.effect(n)] for n in namespaces]
    yield from columns([["NAMESPACE", "GIVES IT TO", "THE LABEL"], *cells], indent=2)
    if command := _escapes.label_command(namespaces, kubectl):
        yield from (f"  {printable(line)}" for line in command.splitlines())
    yield ""


def _tokens(pools: Sequence[PoolPicture]) -> Iterator[str]:
    alike: dict[tuple[str, str], list[str]] = defaultdict(list)
    order = {}
    for pool in pools:
        for holder in _escapes.tokens_outside(pool):
            alike[key := (holder.target, _escapes.spread(holder))].append(pool.name)
            order[key] = not holder.daemon_set, -holder.nodes_outside, holder.target
    cells = [
        [key[0], _pools(alike[key], len(pools)), key[1]]
        for key in sorted(alike, key=order.__getitem__)
    ]
    yield from _section(["TOKENS OUTSIDE THE POOL", "POOLS", "ON"], cells)


def _node_owners(pools: Sequence[PoolPicture]) -> Iterator[str]:
    alike: dict[tuple[str, str], list[str]] = defaultdict(list)
    for pool in pools:
        for owner in pool.node_owners or ():
            key = f"{owner.kind} {owner.namespace}/{owner.name}", ", ".join(owner.by)
            alike[key].append(pool.name)
    cells = [[name, _pools(own, len(pools)), by] for (name, by), own in sorted(alike.items())]
    yield from _section(["PODS INSIDE THAT OWN THEIR NODE", "POOLS", "BY"], cells)


def _section(head: list[str], cells: list[list[str]]) -> Iterator[str]:
    if cells:
        yield from columns([head, *cells[: 2 * _MOST_LINES]])
        if rest := len(cells[2 * _MOST_LINES :]):
            yield f"and {rest:,} more, with --format json"
        yield ""

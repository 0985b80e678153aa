"""A period, for a terminal of 100 columns."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from auditor.history.formats import wording
from auditor.history.formats.wording import time
from auditor.history.model import Acceptance, Change, Episode, Period
from auditor.history.period.exceptions import to_fill_in
from auditor.util.columns import paragraph, with_command
from auditor.util.words import count, printable
from auditor.util.yamlout import inline

T = TypeVar("T")
ROWS = 25
_MARGIN = len("  2027-01-15 06:00:00  ")


def render(period: Period) -> str:
    fleet = len(period.clusters) > 1

    def row(at: str, cluster: str, text: str) -> list[str]:
        return paragraph((f"{cluster}: " if fleet else "") + text, f"  {at}", _MARGIN)

    only = f", narrowed to {' and '.join(period.only)}" if period.only else ""
    lines = [*paragraph(f"From {time(period.start)} to {time(period.end)} UTC{only}"), ""]
    for pool in period.pools[:ROWS]:
        name = (f"{pool.cluster}/" if fleet else "") + pool.name
        verdict = pool.verdict.upper() + wording.exceptions(pool)
        lines += paragraph(f"{verdict}  pool {name}  ({wording.BASES[pool.basis]})")
        step = wording.next_step(pool)
        for sentence in filter(
            None, [*pool.reasons, wording.claims(pool), step and f"Next: {step}"]
        ):
            lines += with_command(sentence, indent=2)
    lines += _more(period.pools)
    opened = sorted(
        (e for e in period.episodes if e.status == "open"),
        key=lambda e: (not e.ongoing, "breached" not in e.verdicts.values()),
    )
    changes = sorted(period.changes, key=lambda change: change.kind == "membership")
    sections = {
        "Episodes": [(e.start, e.cluster, _episode(e)) for e in opened],
        "Gaps": [
            (
                g.start,
                g.cluster,
                f"for {wording.length(g.end - g.start)}: {g.reason}{_accepted(g.exception)}",
            )
            for g in period.gaps
        ],
        "Changes": [(c.time, c.cluster, _change(c)) for c in changes],
    }
    for title, rows in sections.items():
        lines += ["", title] if rows else []
        for at, name, text in sorted(rows[:ROWS], key=lambda row: row[0]):
            lines += row(time(at), name, text)
        lines += _more(rows)
    if entries := list(to_fill_in(period)):
        lines += [
            "",
            "To accept one of these, fill in its entry and give the file to --exceptions:",
        ]
        lines += ["exceptions:", *(f"  - {printable(inline(entry))}" for entry in entries[:ROWS])]
    lines += ["", wording.headline(period)]
    for cluster in period.clusters:
        said = f"{wording.basis(cluster, period)} {wording.provenance(cluster)}"
        lines += paragraph((f"{cluster.name}: " if fleet else "") + said, "Basis", 8)
    for acceptance in period.unused_exceptions:
        lines += paragraph(wording.unused(acceptance), "Unused", 8)
    if exempt := len(period.episodes) - len(opened):
        lines += paragraph(f"{count(exempt, 'episode')}, in the other formats", "Exempt", 8)
    return "\n".join(lines) + "\n"


def _episode(episode: Episode) -> str:
    pool, pods, who = wording.pools(episode), wording.objects(episode), wording.actor(episode)
    where = f" in pool {pool}" if pool else ""
    return (
        f"{episode.rule}{where}, {wording.duration(episode)}: {episode.kind} "
        f"{episode.target}{f' ({pods})' if pods else ''}{f', by {who}' if who else ''}"
    ) + _accepted(episode.exception)


def _accepted(acceptance: Acceptance | None) -> str:
    return f". {wording.accepted(acceptance)}" if acceptance else ""


def _change(change: Change) -> str:
    since = f", after {time(change.since)}" if change.since else ""
    return change.message + (f", by {wording.actor(change)}" if change.actor else since)


def _more(rows: Sequence[T]) -> Iterator[str]:
    if len(rows) > ROWS:
        yield f"  and {len(rows) - ROWS:,} more, in the CSV and JSON"

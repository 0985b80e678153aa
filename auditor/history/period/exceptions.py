"""The file of --exceptions: gaps and episodes that someone has accepted."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, field

from auditor.history.model import Acceptance, Episode, Gap, Period
from auditor.history.period.spans import SECOND
from auditor.history.period.times import typed
from auditor.policy.config.schema import Text, Texts
from auditor.policy.config.structure import Mistake, checked
from auditor.policy.rules.catalog import builtin
from auditor.policy.rules.names import ENFORCEMENT_RULE
from auditor.report.model import REVIEW
from auditor.util import globs, yamltree
from auditor.util.encoding import as_utf8
from auditor.util.errors import InputError
from auditor.util.limits import LARGEST_CONFIG, read_within
from auditor.util.words import closest

GAP = "gap"


class _Entry(Struct, rename="camel", forbid_unknown_fields=True, kw_only=True):
    rule: Text
    start: Any = field(name="from")
    end: Any = field(name="to")
    reason: Text
    approved_by: Text
    ticket: str = ""
    kind: Text = "*"
    namespace: str = "*"
    name: Text = "*"
    pools: Texts = ()
    clusters: Texts = ("*",)


class _File(Struct, forbid_unknown_fields=True):
    exceptions: tuple[_Entry, ...] | None


class Accepted(NamedTuple):
    entry: _Entry
    acceptance: Acceptance

    def covers(self, found: Gap | Episode) -> bool:
        entry, own = self
        is_within = own.start <= found.start and found.end < own.end + SECOND
        if not (is_within and globs.matches(found.cluster, *entry.clusters)):
            return False
        if isinstance(found, Gap):
            return entry.rule == GAP
        pools = [found.pool] if found.pool else list(found.verdicts)
        parts = (
            (found.kind, entry.kind),
            (found.namespace, entry.namespace),
            (found.name, entry.name),
        )
        return (
            entry.rule == found.rule
            and all(globs.matches(text, glob) for text, glob in parts)
            and (not entry.pools or all(globs.matches(name, *entry.pools) for name in pools))
        )


def load_exceptions(path: Path) -> list[Accepted]:
    try:
        trees = list(
            yamltree.documents(bytes(as_utf8(read_within(path, LARGEST_CONFIG))), strict=True)
        )
        if len(trees) != 1:
            raise InputError(f"expected one YAML document, found {len(trees)}")
        try:
            entries = checked(trees[0], _File).exceptions or ()
            return [_accepted(entry, ("exceptions", n)) for n, entry in enumerate(entries)]
        except Mistake as mistake:
            raise mistake.as_error(trees[0]) from None
    except OSError as error:
        raise InputError(f"--exceptions {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"--exceptions {path}: {error}") from None


def _accepted(entry: _Entry, path: tuple[str | int, ...]) -> Accepted:
    rules = [GAP, *(rule.name for rule in builtin().rules)]
    if entry.rule not in rules and (meant := closest(entry.rule, rules, 0.8)):
        raise Mistake((*path, "rule"), f"unknown rule {entry.rule!r}. Did you mean {meant!r}?")
    if entry.rule == GAP and (entry.pools or {entry.kind, entry.namespace, entry.name} != {"*"}):
        raise Mistake(
            path, "a gap concerns a whole cluster: give it no pools, kind, namespace or name"
        )
    texts = {"reason": entry.reason, "approvedBy": entry.approved_by, "ticket": entry.ticket}
    for key, text in texts.items():
        if text.startswith(REVIEW) or (key != "ticket" and not text.strip()):
            raise Mistake((*path, key), "fill this in")
    start, end = _time(entry.start, (*path, "from")), _time(entry.end, (*path, "to"))
    if start > end:
        raise Mistake(path, "`from` is after `to`")
    return Accepted(entry, Acceptance(entry.rule, start, end, *texts.values()))


def _time(value: Any, path: tuple[str | int, ...]) -> datetime:
    try:
        text = value.isoformat() if isinstance(value, date) else str(value)
        return typed("the time", text, day_ends=path[-1] == "to")
    except InputError as error:
        raise Mistake(path, str(error)) from None


def accept(period: Period, exceptions: Sequence[Accepted]) -> None:
    used = set()
    opened: list[Gap | Episode] = [
        *period.gaps,
        *(e for e in period.episodes if e.status == "open"),
    ]
    for found in opened:
        covering = [n for n, exception in enumerate(exceptions) if exception.covers(found)]
        used.update(covering)
        if covering:
            found.exception = exceptions[covering[0]].acceptance
    period.unused_exceptions = [e.acceptance for n, e in enumerate(exceptions) if n not in used]


def to_fill_in(period: Period) -> Iterator[dict[str, object]]:
    """An entry for each gap, and for each episode that lowers a verdict or could fail a run."""
    episodes = (e for e in period.episodes if e.counts and _matters(e))
    unaccepted: list[Gap | Episode] = [*period.open_gaps, *episodes]
    for found in unaccepted:
        entry: dict[str, object] = {"rule": GAP}
        if isinstance(found, Episode):
            about = {"kind": found.kind, "namespace": found.namespace, "name": found.name}
            entry = {"rule": found.rule, **{key: text for key, text in about.items() if text}}
            entry |= {"pools": [found.pool]} if found.pool else {}
        entry |= {"clusters": [found.cluster]} if len(period.clusters) > 1 else {}
        for key, time in (("from", found.start), ("to", found.end)):
            entry[key] = f"{time:%Y-%m-%dT%H:%M:%SZ}"
        yield entry | dict.fromkeys(("reason", "approvedBy", "ticket"), REVIEW)


def _matters(episode: Episode) -> bool:
    return bool(episode.verdicts) or episode.severity != "low" or episode.rule == ENFORCEMENT_RULE

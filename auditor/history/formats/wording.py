"""What the table and the page both say of a period."""

import math
from collections import Counter
from datetime import datetime, timedelta

from auditor.history.model import (
    Acceptance,
    Change,
    Episode,
    Gap,
    LogRead,
    Period,
    PeriodCluster,
    PeriodPool,
)
from auditor.report.formats import _wording as of_reports
from auditor.report.model import GOOD_VERDICTS, VERDICTS
from auditor.util.words import count, some

BASES = {"scans": "samples only", "watch": "watch", "auditLog": "audit log"}
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def time(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S}"


def length(span: timedelta, *, at_most: bool = False) -> str:
    """In its two largest units. An upper bound is rounded up."""
    seconds = span.total_seconds()
    if seconds < 1 and not (at_most and seconds):
        return "under a second"
    larger = next((n for n, (_, size) in enumerate(_UNITS) if seconds >= size), len(_UNITS) - 1)
    step = _UNITS[min(larger + 1, len(_UNITS) - 1)][1]
    left, parts = (math.ceil if at_most else round)(seconds / step) * step, []
    for unit, size in _UNITS:
        number, left = divmod(left, size)
        parts += [count(number, unit)] if number else []
    return " ".join(parts)


def duration(episode: Episode) -> str:
    if episode.ongoing:
        until = "still open" if episode.status == "open" else "to the end"
        return f"since before the period, {until}" if episode.began_before else until
    is_bound = episode.basis == "scans"
    within = ("at most " if is_bound else "") + length(
        episode.end - episode.start, at_most=is_bound
    )
    return f"since before the period, and {within} in it" if episode.began_before else within


def exceptions(pool: PeriodPool) -> str:
    """What must follow its verdict, wherever that is shown."""
    if not pool.exceptions:
        return ""
    said = f" with {count(pool.exceptions, 'exception')}"
    if pool.verdict_without_exceptions == pool.verdict:
        return said
    return f"{said} (otherwise {pool.verdict_without_exceptions})"


def accepted(acceptance: Acceptance | None) -> str:
    if not acceptance:
        return ""
    ticket = f", ticket {acceptance.ticket}" if acceptance.ticket else ""
    return f"Accepted by {acceptance.by}{ticket}: {acceptance.reason}"


def unused(acceptance: Acceptance) -> str:
    return (
        f"The exception for {acceptance.rule} from {time(acceptance.start)} to "
        f"{time(acceptance.end)} covers nothing: {acceptance.reason}"
    )


def uses(episode: Episode) -> str:
    """What an unapproved subject did with its route, or ''."""
    done = dict.fromkeys(f"{visit.kind} {visit.name}" for visit in episode.objects)
    users = dict.fromkeys(visit.by for visit in episode.objects if visit.by)
    return f"used by {some(users)}, on {some(done)}" if episode.used and done else ""


def actor(deed: Episode | Change) -> str:
    return (deed.actor or "") + (
        f", impersonated by {deed.impersonator}" if deed.impersonator else ""
    )


def headline(period: Period) -> str:
    tally = Counter(pool.verdict for pool in period.pools)
    if not tally:
        return "No pool was judged"
    found: list[Gap | Episode] = [*period.gaps, *period.episodes]
    number = sum(bool(part.exception) for part in found)
    excepted = f", with {count(number, 'exception')}" if number else ""
    first, *rest = (verdict for verdict in VERDICTS if verdict in tally)
    if first in GOOD_VERDICTS and not (rest or period.open_gaps or number):
        sampled = any(pool.basis == "scans" for pool in period.pools)
        when = "in every scan" if sampled else "throughout"
        return f"{count(tally[first], 'pool')} {first} {when}"
    counts = [f"{count(tally[first], 'pool')} {first}", *(f"{tally[v]:,} {v}" for v in rest)]
    return ", ".join(counts) + excepted


def claims(pool: PeriodPool) -> str:
    return of_reports.claims(pool.claims)


def next_step(pool: PeriodPool) -> str:
    """What keeps a clean pool from `isolated`, or ''."""
    unproven = (claim.reason for claim in pool.claims.values() if claim.state == "unproven")
    between = (
        "Scans do not show the time between them: run `taint-auditor watch`, or add --audit-log."
    )
    return next(unproven, between) if pool.verdict == "clean" else ""


def subject(period: Period) -> str:
    """The clusters, and the pools if the period was narrowed to some."""
    names = [cluster.name for cluster in period.clusters]
    clusters = names[0] if len(names) == 1 else f"{count(len(names), 'cluster')}: {some(names)}"
    return clusters + (f", narrowed to {' and '.join(period.only)}" if period.only else "")


def dates(period: Period) -> str:
    return f"{time(period.start)} to {time(period.end)} UTC"


def has_samples(cluster: PeriodCluster, period: Period) -> bool:
    """Whether some of the cluster's time rests on scans alone."""
    if not (cluster.log or cluster.watched):
        return True
    return any(pool.basis == "scans" for pool in period.pools if pool.cluster == cluster.name)


def basis(cluster: PeriodCluster, period: Period) -> str:
    scans = count(cluster.scans, "scan")
    has_gaps = any(gap.cluster == cluster.name for gap in period.gaps)
    but = ", but there are gaps" if has_gaps else ""
    if cluster.log is None and cluster.watched:
        rest = " Part of the period has only scans." if has_samples(cluster, period) else ""
        return (
            f"A watch, which left {count(cluster.scans, 'record')}. Every change that it saw was "
            f"judged{but}. It does not see who made a change, or an exec into a pod.{rest}"
        )
    if cluster.log is None:
        return (
            f"Samples only: {scans}, and no watch or audit log. A pod that came and went between "
            "two scans is not in this report."
        )
    quiet = (
        ""
        if cluster.log.pod_writes
        else " It has no write to a pod: check that its policy logs those."
    )
    return (
        f"The audit log{', a watch' if cluster.watched else ''} and {scans}. Every pod and node "
        f"that the log shows was judged{but}. {log(cluster.log)}{quiet}"
    )


def log(read: LogRead) -> str:
    entries = f"{read.entries:,} {'entry' if read.entries == 1 else 'entries'}"
    servers = f" of {count(len(read.servers), 'API server')}" if read.servers else ""
    return (
        f"The log has {entries} in {count(read.files, 'file')}{servers}, from {time(read.first)} "
        f"to {time(read.last)} UTC."
    )


def provenance(cluster: PeriodCluster) -> str:
    """Which cluster it is, and which of its scans did not simply read it at their time."""
    said = [f"The cluster's uid is {' and then '.join(cluster.uids) or 'unknown'}."]
    for what, times in (
        ("read files instead of the cluster", cluster.scans_of_files),
        ("had their time set by hand", cluster.scans_with_set_clock),
    ):
        if times:
            some_scans = f"These scans {what}: {some(map(time, times), 10)}."
            said.append(f"All scans {what}." if len(times) == cluster.scans else some_scans)
    return " ".join(said)


def signatures(cluster: PeriodCluster) -> str:
    if cluster.verified:
        return "The signature of every record was checked."
    return (
        "The records were not all verified by a signature, so anyone who can write to their "
        "folder could have changed them."
    )


def objects(episode: Episode, limit: int = 3) -> str:
    if episode.used:
        return uses(episode)
    pods = (visit for visit in episode.objects if visit.kind == "Pod")
    return some((visit.name + (f" on {visit.node}" if visit.node else "") for visit in pods), limit)


def pools(episode: Episode) -> str:
    return episode.pool or some(episode.verdicts)

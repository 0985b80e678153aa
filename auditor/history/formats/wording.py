"""What the table and the page both say of a period."""

from collections import Counter
from datetime import datetime, timedelta

from auditor.history.model import Change, Episode, LogRead, Period, PeriodCluster, PeriodPool
from auditor.report.formats import _wording as of_reports
from auditor.report.model import GOOD_VERDICTS, VERDICTS
from auditor.util.words import count, some

BASES = {"scans": "samples only", "auditLog": "audit log"}
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def time(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S}"


def length(span: timedelta) -> str:
    seconds = span.total_seconds()
    for unit, size in _UNITS:
        if seconds >= 2 * size or seconds == size or (size == 1 and seconds >= 1):
            return count(round(seconds / size), unit)
    return "under a second"


def duration(episode: Episode) -> str:
    if episode.ongoing:
        return "still open" if episode.status == "open" else "to the end"
    return ("at most " if episode.basis == "scans" else "") + length(episode.end - episode.start)


def actor(deed: Episode | Change) -> str:
    return (deed.actor or "") + (
        f", impersonated by {deed.impersonator}" if deed.impersonator else ""
    )


def headline(period: Period) -> str:
    tally = Counter(pool.verdict for pool in period.pools)
    if not tally:
        return "No pool was judged"
    first, *rest = (verdict for verdict in VERDICTS if verdict in tally)
    if first in GOOD_VERDICTS and not (rest or period.gaps):
        sampled = any(pool.basis == "scans" for pool in period.pools)
        when = "in every scan" if sampled else "throughout"
        return f"{count(tally[first], 'pool')} {first} {when}"
    return ", ".join(
        [f"{count(tally[first], 'pool')} {first}", *(f"{tally[v]:,} {v}" for v in rest)]
    )


def claims(pool: PeriodPool) -> str:
    return of_reports.claims(pool.claims)


def next_step(pool: PeriodPool) -> str:
    """What keeps a clean pool from `isolated`, or ''."""
    unproven = (claim.reason for claim in pool.claims.values() if claim.state == "unproven")
    between = "Scans do not show the time between them: add --audit-log."
    return next(unproven, between) if pool.verdict == "clean" else ""


def basis(cluster: PeriodCluster, period: Period) -> str:
    scans = count(cluster.scans, "scan")
    if cluster.log is None:
        return (
            f"Samples only: {scans}, and no audit log. A pod that came and went between two scans "
            "is not in this report."
        )
    whole = not any(gap.cluster == cluster.name for gap in period.gaps)
    quiet = (
        ""
        if cluster.log.pod_writes
        else " It has no write to a pod: check that its policy logs those."
    )
    return (
        f"The audit log and {scans}: every pod and node that the log shows was judged"
        f"{'' if whole else ', but there are gaps'}. {log(cluster.log)}{quiet}"
    )


def log(read: LogRead) -> str:
    entries = f"{read.entries:,} {'entry' if read.entries == 1 else 'entries'}"
    servers = f" of {count(len(read.servers), 'API server')}" if read.servers else ""
    return (
        f"The log has {entries} in {count(read.files, 'file')}{servers}, from {time(read.first)} "
        f"to {time(read.last)} UTC."
    )


def signatures(cluster: PeriodCluster) -> str:
    if cluster.verified:
        return "Every scan's signature was checked."
    return "No signature vouches for all scans: whoever may write their folder can change them."


def max_gaps(period: Period) -> str:
    limits = sorted({cluster.max_gap_seconds for cluster in period.clusters})
    return " or ".join(length(timedelta(seconds=limit)) for limit in limits)


def objects(episode: Episode, limit: int = 3) -> str:
    pods = (visit for visit in episode.objects if visit.kind == "Pod")
    return some((visit.name + (f" on {visit.node}" if visit.node else "") for visit in pods), limit)


def pools(episode: Episode) -> str:
    return episode.pool or some(episode.verdicts)

"""What the page says that its evidence cannot show. That differs for scans, a watch and a log."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from auditor.history.formats import wording
from auditor.history.model import Period, PeriodCluster
from auditor.util.words import count


def sources(period: Period) -> str:
    """What the period rests on, in one sentence for any number of clusters."""
    tally = Counter(_source(cluster, period) for cluster in period.clusters)
    if len(period.clusters) == 1:
        return f"{next(iter(tally)).capitalize()}."
    parts = (f"{source} for {count(number, 'cluster')}" for source, number in tally.items())
    return f"{'; '.join(parts).capitalize()}."


def unverified(period: Period) -> str:
    number = sum(not cluster.verified for cluster in period.clusters)
    if not number:
        return "The signature of every record was checked."
    return f"The records of {count(number, 'cluster')} were not all verified by a signature."


def episodes(period: Period) -> Iterator[str]:
    yield "An episode is a time during which a workload, a node or a subject had a finding."
    if any(episode.basis == "scans" for episode in period.episodes):
        yield (
            "One that only scans saw is counted from the last scan before it to the first scan "
            "after it."
        )
    if _has_log(period):
        yield (
            "“By” names who created the workload or the pod, who changed the node, or who gave "
            "the subject its access."
        )
    else:
        yield "Only an audit log shows who caused one."


def gaps(period: Period) -> Iterator[str]:
    if sampled := _sampled(period):
        seconds = sorted({cluster.max_gap_seconds for cluster in sampled})
        longest = " or ".join(wording.length(timedelta(seconds=limit)) for limit in seconds)
        yield f"Where there are only scans, more than {longest} without a scan is a gap."
    if _has_watch(period):
        unless = ", unless an audit log covers it" if _has_log(period) else ""
        yield (
            "Any time for which the watch cannot show that it saw every change is a gap, however "
            f"short{unless}."
        )
    if _has_log(period):
        unless = ", unless a watch covers it" if _has_watch(period) else ""
        yield f"What the audit log is missing is a gap until the next scan{unless}."
    yield "A record that was removed or changed also makes a gap."
    yield "With a gap that was not accepted, no pool of that cluster can be clean or isolated."


def limits(period: Period) -> Iterator[str]:
    if _sampled(period):
        yield (
            "A scan shows one moment. Where there are only scans, anything that came and went "
            "between two of them is missed."
        )
    if any(cluster.watched and not cluster.log for cluster in period.clusters):
        yield (
            "A watch does not see who made a change, an exec into a pod, or a request that was "
            "refused. It dates a change by when it arrived."
        )
    if _has_watch(period):
        yield (
            "The watch's records follow pods, nodes, RBAC and the admission policies. Workloads "
            "without pods, node templates, custom rules, escapes through a pod, and whether a "
            "workload could leave its pool are judged only each time that it writes a report."
        )
    if any(cluster.log and not cluster.watched for cluster in period.clusters):
        yield (
            "An audit log shows only the requests that its policy records. Workloads without "
            "pods, node templates and custom rules are judged only at each scan."
        )
    yield "A container that is started on a node itself, without the API server, is not seen."
    yield (
        "This report is evidence for continuous monitoring (NIST SP 800-53 CA-7). It is not a "
        "certification."
    )


def _source(cluster: PeriodCluster, period: Period) -> str:
    if cluster.log:
        followed = "a watch and an audit log" if cluster.watched else "an audit log and scans"
    elif cluster.watched:
        followed = "a watch"
    else:
        return "scans only"
    if wording.has_samples(cluster, period):
        return f"{followed}, and in part scans only"
    return followed


def _sampled(period: Period) -> list[PeriodCluster]:
    return [cluster for cluster in period.clusters if wording.has_samples(cluster, period)]


def _has_watch(period: Period) -> bool:
    return any(cluster.watched for cluster in period.clusters)


def _has_log(period: Period) -> bool:
    return any(cluster.log for cluster in period.clusters)

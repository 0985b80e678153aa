"""Prometheus' text format."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import get_args

from auditor.admission.drift import Enforcement
from auditor.policy.rules.catalog import SEVERITIES
from auditor.report.model import CLAIM_STATES, VERDICTS, Report
from auditor.util.words import printable

LAST_SUCCESS = "taint_auditor_last_success_timestamp_seconds"
Sample = tuple[dict[str, str], int]


def metric(name: str, about: str, samples: Iterable[Sample]) -> str:
    lines = []
    for labels, value in samples:
        pairs = (
            f"{key}={json.dumps(printable(text), ensure_ascii=False)}"
            for key, text in labels.items()
        )
        lines.append(f"{name}{{{','.join(pairs)}}} {value}\n")
    kind = "counter" if name.endswith("_total") else "gauge"
    return f"# HELP {name} {about}\n# TYPE {name} {kind}\n" + "".join(lines) if lines else ""


def last_success(times: Iterable[Sample]) -> str:
    return metric(LAST_SUCCESS, "When the last complete scan ran.", times)


def completeness(report: Report) -> str:
    failed = {note.cluster for note in report.coverage.notes if note.level == "error"}
    samples = (
        ({"cluster": c.name}, int(c.complete and c.name not in failed)) for c in report.clusters
    )
    return metric("taint_auditor_scan_complete", "Whether the last scan was complete.", samples)


def verdicts(report: Report) -> str:
    """With all else that an incomplete scan must not leave as the last one had it."""
    return (
        _state(report, "verdict", VERDICTS)
        + _state(report, "enforcement", get_args(Enforcement))
        + _claims(report)
        + _new_findings(report)
    )


def _state(report: Report, key: str, values: Iterable[str]) -> str:
    samples = (
        ({"cluster": pool.cluster, "pool": pool.name, key: value}, int(getattr(pool, key) == value))
        for pool in report.pools
        for value in values
    )
    return metric(f"taint_auditor_pool_{key}", f"1 for the {key} that a pool has.", samples)


def _claims(report: Report) -> str:
    samples = (
        (
            {"cluster": pool.cluster, "pool": pool.name, "claim": name, "state": state},
            int(claim.state == state),
        )
        for pool in report.pools
        for name, claim in pool.claims.items()
        for state in CLAIM_STATES
    )
    return metric("taint_auditor_pool_claim", "1 for the state that a pool's claim has.", samples)


def _new_findings(report: Report) -> str:
    new = Counter(
        (finding.cluster, finding.severity) for finding in report.open if finding.change == "new"
    )
    samples = (
        ({"cluster": cluster.name, "severity": severity}, new[cluster.name, severity])
        for cluster in report.clusters
        if report.baseline and cluster.name not in report.baseline.not_compared
        for severity in SEVERITIES
    )
    return metric("taint_auditor_new_findings", "Open findings that the baseline lacks.", samples)


def render(report: Report) -> str:
    keys = ("cluster", "rule", "severity", "pool", "namespace")
    found = Counter((f.cluster, f.rule, f.severity, f.pool or "", f.namespace) for f in report.open)
    samples = ((dict(zip(keys, values, strict=True)), n) for values, n in sorted(found.items()))
    times = [
        ({"cluster": cluster.name}, int(cluster.scanned_at.timestamp()))
        for cluster in report.clusters
        if cluster.complete and cluster.scanned_at and not cluster.future
    ]
    findings = metric("taint_auditor_open_findings", "Open findings.", samples)
    narrowed = [({"to": str(report.narrowed)}, 1)] if report.narrowed else []
    findings += metric("taint_auditor_report_narrowed", "The rest is only a part.", narrowed)
    return verdicts(report) + findings + completeness(report) + last_success(times)

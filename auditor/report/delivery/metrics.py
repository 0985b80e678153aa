"""Metrics for a node exporter's text-file collector, or for a Pushgateway.

After an incomplete scan, both keep the time of the last success.
"""

import base64
from functools import cached_property, partial
from pathlib import Path

from auditor.report.delivery.stores import Folder
from auditor.report.formats import prometheus
from auditor.report.model import Report
from auditor.util.deadline import within
from auditor.util.errors import IncompleteError

_TIMEOUT = 30


class MetricsFile:
    """For one scan. It remembers the last success, so a report can be written again as failed."""

    def __init__(self, path: Path) -> None:
        self._folder, self._name = Folder(str(path.parent)), path.name

    def write(self, report: Report) -> None:
        earlier = self._last_success
        text = prometheus.render(report) + ("" if report.complete else earlier)
        self._folder.write({self._name: text.encode()})

    @cached_property
    def _last_success(self) -> str:
        text = (self._folder.read(self._name) or b"").decode(errors="replace")
        lines = text.splitlines(keepends=True)
        return "".join(line for line in lines if prometheus.LAST_SUCCESS in line.partition("{")[0])


def push_metrics(report: Report, url: str) -> None:
    import requests

    cluster = base64.urlsafe_b64encode(report.clusters[0].name.encode()).decode()
    # PUT replaces the whole group. POST replaces only the metrics that it names.
    method, text = (
        ("PUT", prometheus.render(report))
        if report.complete
        else ("POST", prometheus.verdicts(report) + prometheus.completeness(report))
    )
    push = partial(
        requests.request,
        method,
        f"{url.rstrip('/')}/metrics/job/taint-auditor/cluster@base64/{cluster}",
        data=text.encode(),
        headers={"Content-Type": "text/plain; version=0.0.4"},
        timeout=_TIMEOUT,
    )
    try:
        reply = within(_TIMEOUT, push)
    except OSError as error:  # its text would show a password in the URL
        raise IncompleteError(f"cannot reach the Pushgateway ({type(error).__name__})") from None
    if not reply.ok:
        raise IncompleteError(
            f"the Pushgateway answered HTTP {reply.status_code}: {reply.text[:200]}"
        )

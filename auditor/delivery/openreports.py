"""Publishing findings in the cluster, as OpenReports objects."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from auditor.admission.render import MANAGED_BY
from auditor.errors import IncompleteError
from auditor.report.model import Finding, Report
from auditor.sources.cluster.api import Api, ApiError

Json = dict[str, Any]
RESULTS_PER_OBJECT = 1000
_VERSION = "openreports.io/v1alpha1"
_SOURCE = "taint-auditor"
_STATUS = "taint-auditor-incomplete"
_LONGEST_TEXT = 400  # keeps 1,000 results within what etcd stores


def publish(report: Report, api: Api) -> None:
    """After an incomplete scan, only say so: the last complete results stay as they are."""
    selector = ",".join(f"{key}={value}" for key, value in MANAGED_BY.items())
    try:
        ours = {
            _path(each["metadata"]): each["metadata"]["resourceVersion"]
            for resource in ("reports", "clusterreports")
            for each in api.objects(f"/apis/{_VERSION}/{resource}", labelSelector=selector)
            if each["metadata"]["name"].startswith(f"{_SOURCE}-")
        }
        for each in _objects(report) if report.complete else [_incomplete(report)]:
            path = _path(each["metadata"])
            if version := ours.pop(path, None):
                each["metadata"]["resourceVersion"] = version
                api.request("PUT", path, each)
            else:  # fails, as it should, if someone else's report has this name
                api.request("POST", path.rpartition("/")[0], each)
        for path in ours if report.complete else ():
            api.request("DELETE", path)
    except ApiError as error:
        hint = " (are the OpenReports CRDs installed?)" if error.status == 404 else ""
        raise IncompleteError(f"cannot publish: {error}{hint}") from None


def _path(metadata: Json) -> str:
    scope = (
        f"namespaces/{metadata['namespace']}/reports"
        if metadata.get("namespace")
        else "clusterreports"
    )
    return f"/apis/{_VERSION}/{scope}/{metadata['name']}"


def _object(namespace: str, name: str, results: list[Json]) -> Json:
    return {
        "apiVersion": _VERSION,
        "kind": "Report" if namespace else "ClusterReport",
        "metadata": {"name": name, "labels": MANAGED_BY}
        | ({"namespace": namespace} if namespace else {}),
        "source": _SOURCE,
        "summary": dict.fromkeys(("pass", "fail", "warn", "error", "skip"), 0)
        | Counter(r["result"] for r in results),
        "results": results,
    }


def _incomplete(report: Report) -> Json:
    notes = [note for note in report.coverage.notes if note.level != "info"]
    results = [{"policy": note.code, "result": "error", "message": note.message} for note in notes]
    return _object("", _STATUS, results)


def _objects(report: Report) -> Iterator[Json]:
    results = defaultdict(list)
    results[""] = [
        {
            "policy": rule.name,
            "result": "pass" if rule.result == "passed" else "skip",
            "message": rule.description
            if rule.result == "passed"
            else f"Not evaluated: {rule.reason}",
        }
        for rule in report.rules
        if rule.result != "failed"
    ]
    for finding in report.findings:
        results[finding.namespace].append(_result(finding))
    seconds = int(report.scanned_at.timestamp()) if report.scanned_at else 0
    common = {
        "source": _SOURCE,
        "category": "Node isolation",
        "timestamp": {"seconds": seconds, "nanos": 0},
    }
    for namespace, found in sorted(results.items()):
        for number, start in enumerate(range(0, len(found), RESULTS_PER_OBJECT), 1):
            part = [common | each for each in found[start : start + RESULTS_PER_OBJECT]]
            yield _object(namespace, f"{_SOURCE}-{number}", part)


def _result(finding: Finding) -> Json:
    facts = {
        "id": finding.id,
        "pool": finding.pool,
        "pods": str(finding.pods),
        "exempt": finding.reason,
    }
    return {
        "policy": finding.rule,
        "result": "fail" if finding.status == "open" else "skip",
        "severity": finding.severity,
        "message": finding.message[:_LONGEST_TEXT],
        "resources": [{"kind": finding.kind, "namespace": finding.namespace, "name": finding.name}],
        "properties": {key: value[:_LONGEST_TEXT] for key, value in facts.items() if value},
    }
